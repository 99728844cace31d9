"""Which bases of a read are changed by substitution artefacts."""

import random
from typing import NamedTuple

import numpy as np

from varhone.compiled import helper, kernel, lowest_bit
from varhone.genome.bases import N
from varhone.genome.reference import Stretch
from varhone.reads.flags import REVERSE, SECOND_MATE
from varhone.synth.hashing import DRAWS, hashed

# Sets of read classes. A class is 2 for a reversed read, plus 1 if its molecule was the bottom strand.
TOP, FORWARD, ALL = 0b0101, 0b0011, 0b1111
LONGEST_MOTIF = 16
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
        self._found = np.empty((0, 4), np.int64)

    def of(self, reads: np.ndarray, contig: int, stretch: Stretch) -> np.ndarray:
        """For a batch's table, rows of read, position, old base and new base, valid until the next call."""
        while (count := _find(self._rules, reads, contig << 32, stretch, self._found)) > len(self._found):
            self._found = np.empty((2 * count, 4), np.int64)
        return self._found[:count]


@kernel
def _find(rules: np.ndarray, reads: np.ndarray, contig_key: int, stretch: Stretch, found: np.ndarray) -> int:
    """Count all, and note those that fit in `found`. Nothing in the choice differs between two mates."""
    count = 0
    for row in range(len(reads)):
        read = reads[row]
        is_reverse, is_second = read["flag"] & REVERSE > 0, read["flag"] & SECOND_MATE > 0
        read_class, fragment = 2 * is_reverse + (is_reverse != is_second), hashed(read["fragment"])
        for position in range(read["start"], read["end"]):
            ref = int(stretch.codes[position - stretch.origin])
            for rule in rules:
                if not (rule["classes"] >> read_class & 1 and rule["context"][rule["offset"]] & ref):
                    continue
                site = hashed(rule["salt"] + contig_key + position)
                draw = hashed(site + fragment)
                if draw >= rule["rate"] * DRAWS or site >= rule["site_share"] * DRAWS or ref == rule["alt"]:
                    continue
                if _fits(rule, stretch.codes, position - stretch.origin - rule["offset"]):
                    alt = other_base(ref, hashed(draw) / DRAWS) if rule["alt"] == N else rule["alt"]
                    if count < len(found):
                        found[count, 0], found[count, 1] = row, position
                        found[count, 2], found[count, 3] = ref, alt
                    count += 1
                    break
    return count


@helper
def _fits(rule: np.ndarray, codes: np.ndarray, first: int) -> bool:
    for index in range(rule["length"]):
        if codes[first + index] == N or not codes[first + index] & rule["context"][index]:
            return False
    return True


@helper
def other_base(base: int, draw: float) -> int:
    """One of the other three bases, picked by a number in [0, 1)."""
    return 1 << (lowest_bit(int(base)) + 1 + int(3 * draw)) % 4
