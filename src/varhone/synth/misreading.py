"""Which bases of a read are changed by substitution artefacts."""

import random
from typing import NamedTuple

import numpy as np

from varhone.compiled import helper, kernel
from varhone.genome.bases import A, C, G, N, T
from varhone.genome.reference import Stretch
from varhone.genome.variants import Variant
from varhone.synth.bams import Read
from varhone.synth.long_editing import other_base
from varhone.synth.planting import chance

# Sets of read classes. A class is 2 for a reversed read, plus 1 if its molecule was the bottom strand.
TOP, FORWARD, ALL = 0b0101, 0b0011, 0b1111
LONGEST_MOTIF = 16
_DRAWS = 1 << 52
_LETTERS = {A: "A", C: "C", G: "G", T: "T"}
_RULE = np.dtype(
    [("context", np.uint8, LONGEST_MOTIF), ("rate", float), ("site_share", float)]
    + [(field, np.int64) for field in ("length", "offset", "alt", "classes", "salt")]
)


class Rule(NamedTuple):
    """A substitution as the top strand has it."""

    context: list[int]
    """The bases allowed at each place, as the bits of their codes."""
    offset: int
    alt: int
    """N for any other base."""
    classes: int
    rate: float
    """The mean over the sites that fit, though only `site_share` of them get any."""
    site_share: float = 1

    def on_the_bottom_strand(self) -> "Rule":
        return self._replace(
            context=[_complement(code) for code in reversed(self.context)],
            offset=len(self.context) - 1 - self.offset,
            alt=_complement(self.alt),
            classes=ALL ^ self.classes or ALL,
        )


def _complement(code: int) -> int:
    return int(f"{code:04b}"[::-1], 2)


class Substitutions:
    def __init__(self, rules: list[Rule], rng: random.Random) -> None:
        rules = rules + [rule.on_the_bottom_strand() for rule in rules]
        self._rules = np.zeros(len(rules), _RULE)
        for row, (context, offset, alt, classes, rate, site_share) in zip(self._rules, rules, strict=True):
            row["context"][: len(context)], row["length"], row["offset"] = context, len(context), offset
            row["alt"], row["classes"], row["salt"] = alt, classes, rng.getrandbits(62)
            row["rate"], row["site_share"] = rate / site_share, site_share
        self._found = np.empty((0, 3), np.int64)

    def of(self, read: Read, contig: str, stretch: Stretch) -> list[Variant]:
        start, stop = read.reference_start, read.reference_end or 0
        if len(self._found) < stop - start:
            self._found = np.empty((2 * (stop - start), 3), np.int64)
        fragment = int(chance(read.query_name or "", "") * (1 << 48))
        read_class = 2 * read.is_reverse + (read.is_reverse != read.is_read2)
        place = read.reference_id << 32
        count = _find(
            self._rules, stretch.codes, stretch.origin, start, stop, place, fragment, read_class, self._found
        )
        rows = self._found[:count].tolist() if count else []
        return [Variant(contig, at, _LETTERS[ref], _LETTERS[alt]) for at, ref, alt in rows]


@kernel
def _find(
    rules: np.ndarray,
    codes: np.ndarray,
    origin: int,
    start: int,
    stop: int,
    contig_key: int,
    fragment: int,
    read_class: int,
    found: np.ndarray,
) -> int:
    """Fill rows of position, old base and new base. Nothing in the choice differs between two mates."""
    count = 0
    for position in range(start, stop):
        ref = int(codes[position - origin])
        for rule in rules:
            if not (rule["classes"] >> read_class & 1 and rule["context"][rule["offset"]] & ref):
                continue
            site = _mixed(rule["salt"] + contig_key + position)
            draw = _mixed(site + fragment)
            if draw >= rule["rate"] * _DRAWS or site >= rule["site_share"] * _DRAWS or ref == rule["alt"]:
                continue
            if _fits(rule, codes, position - origin - rule["offset"]):
                other = other_base(ref, _mixed(draw) / _DRAWS)
                found[count, 0], found[count, 1] = position, ref
                found[count, 2], count = (other if rule["alt"] == N else rule["alt"]), count + 1
                break
    return count


@helper
def _fits(rule: np.ndarray, codes: np.ndarray, first: int) -> bool:
    for index in range(rule["length"]):
        if codes[first + index] == N or not codes[first + index] & rule["context"][index]:
            return False
    return True


@helper
def _mixed(value: int) -> int:
    """A hash below _DRAWS. Unsigned, since the compiler assumes that signed products never overflow."""
    word = np.uint64(value)
    for _ in range(3):
        word = (word ^ (word >> np.uint64(31))) * np.uint64(0x2545F4914F6CDD1D)
    return int(np.int64(word >> np.uint64(12)))
