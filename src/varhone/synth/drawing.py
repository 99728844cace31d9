"""Drawing random variants of the kinds and sizes that genomes show."""

import random
import re
from typing import NamedTuple

from varhone.genome.variants import Variant

MAX_INDEL = 100
_REPEAT = re.compile(r"([ACGT])\1{4,}|([ACGT]{2,4}?)\2{2,}")
_TRANSITION = dict(zip("ACGT", "GTAC", strict=True))


class Sequence(NamedTuple):
    contig: str
    origin: int
    text: str


def repeats(sequence: Sequence, start: int, stop: int) -> list[tuple[int, int, str]]:
    """The start, stop and unit of each short tandem repeat in a range."""
    found = _REPEAT.finditer(sequence.text, start - sequence.origin, stop - sequence.origin)
    return [
        (match.start() + sequence.origin, match.end() + sequence.origin, match[1] or match[2])
        for match in found
    ]


def slip(sequence: Sequence, start: int, unit: str, copies: int) -> Variant:
    """The repeat that begins at `start` with `copies` more units, or fewer if that is negative."""
    anchor = sequence.text[start - 1 - sequence.origin]
    return Variant(
        sequence.contig, start - 1, anchor + unit * max(-copies, 0), anchor + unit * max(copies, 0)
    )


def draw_variant(sequence: Sequence, position: int, indel_share: float, rng: random.Random) -> Variant | None:
    """A variant at `position`, or in a repeat a little after it; None where the reference is unknown."""
    at = position - sequence.origin
    if position < 1 or "N" in sequence.text[at - 1 : at + 4]:
        return None
    if rng.random() >= indel_share:
        ref = sequence.text[at : at + rng.choices([1, 2, 3], [92, 6, 2])[0]]
        return Variant(sequence.contig, position, ref, "".join(_mutate(base, rng) for base in ref))
    variant = (rng.random() < 0.45 and _draw_slip(sequence, position, rng)) or _draw_indel(
        sequence, position, rng
    )
    return None if "N" in variant.ref + variant.alt else variant


def _mutate(base: str, rng: random.Random) -> str:
    return _TRANSITION[base] if rng.random() < 0.3 else rng.choice("ACGT".replace(base, ""))


def _draw_slip(sequence: Sequence, position: int, rng: random.Random) -> Variant | None:
    if not (found := repeats(sequence, position + 1, position + MAX_INDEL)):
        return None
    start, stop, unit = rng.choices(found, [(stop - start) ** 2 for start, stop, _ in found])[0]
    copies = min(1 + int(rng.expovariate(0.9)), (stop - start) // len(unit) - 1)
    return slip(sequence, start, unit, rng.choice([-copies, copies]))


def _draw_indel(sequence: Sequence, position: int, rng: random.Random) -> Variant:
    longest = rng.choices([0, 50, MAX_INDEL], [60, 37, 3])[0]
    size = rng.randint(4, longest) if longest else 1 + int(rng.expovariate(0.6))
    at = position - sequence.origin
    anchor, following = sequence.text[at], sequence.text[at + 1 : at + 1 + size]
    if rng.random() < 0.5:
        return Variant(sequence.contig, position, anchor + following, anchor)
    inserted = following if rng.random() < 0.3 else "".join(rng.choices("ACGT", k=size))
    return Variant(sequence.contig, position, anchor, anchor + inserted)
