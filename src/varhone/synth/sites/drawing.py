"""Drawing random variants of the kinds and sizes that genomes show."""

import random
import re
from typing import NamedTuple

from varhone.genome.reference import Reference
from varhone.genome.variants import Variant

MAX_INDEL = 100
NEARBY = 5
"""The most unchanged bases between an indel and a substitution that belongs to it, or could be thought to."""
_LONGEST_SLIDE, _REACH = 300, 1000
_REPEAT = re.compile(r"([ACGT])\1{4,}|([ACGT]{2,4}?)\2{2,}")
_TRANSITION = dict(zip("ACGT", "GTAC", strict=True))


class Sequence(NamedTuple):
    contig: str
    origin: int
    text: str

    @classmethod
    def around(cls, reference: Reference, contig: str, start: int, stop: int) -> "Sequence":
        """Enough for any variant drawn in [start, stop)."""
        return cls(contig, start - _REACH, reference.sequence(contig, start - _REACH, stop + _REACH))

    def between(self, start: int, stop: int) -> str:
        return self.text[start - self.origin : stop - self.origin]


def repeats(sequence: Sequence, start: int, stop: int) -> list[tuple[int, int, str]]:
    """The start, stop and unit of each short tandem repeat in a range."""
    found = _REPEAT.finditer(sequence.text, start - sequence.origin, stop - sequence.origin)
    return [
        (match.start() + sequence.origin, match.end() + sequence.origin, match[1] or match[2])
        for match in found
    ]


def slippery_repeats(sequence: Sequence, start: int, stop: int) -> list[tuple[int, int, str]]:
    return [found for found in repeats(sequence, start + 1, stop - 1) if found[1] - found[0] >= 8]


def slip(sequence: Sequence, start: int, unit: str, copies: int) -> Variant:
    """The repeat that begins at `start` with `copies` more units, or fewer if that is negative."""
    anchor = sequence.text[start - 1 - sequence.origin]
    return Variant(
        sequence.contig, start - 1, anchor + unit * max(-copies, 0), anchor + unit * max(copies, 0)
    )


def footprint(sequence: Sequence, variant: Variant) -> tuple[int, int]:
    """The bases that a variant changes, wherever its gap is aligned, and any repeat that it breaks."""
    if not variant.is_indel:
        return variant.position, variant.stop
    start, stop = variant.position - _LONGEST_SLIDE, variant.stop + _LONGEST_SLIDE
    old = sequence.between(start, stop)
    new = old[:_LONGEST_SLIDE] + variant.alt + old[-_LONGEST_SLIDE:]
    deleted = max(len(old) - len(new), 0)
    leftmost = stop - _shared_length(old[::-1], new[::-1]) - deleted - 1
    rightmost = start + _shared_length(old, new) + deleted
    found = repeats(sequence, variant.position + 1, variant.stop + MAX_INDEL)
    broken = [end for begin, end, _ in found if begin <= variant.stop]
    return min(variant.position, leftmost), max(variant.stop, rightmost, *broken)


def _shared_length(first: str, second: str) -> int:
    size = min(len(first), len(second))
    differences = int.from_bytes(first[:size].encode()) ^ int.from_bytes(second[:size].encode())
    return size - (differences.bit_length() + 7) // 8


def draw_snv(sequence: Sequence, position: int, rng: random.Random) -> Variant | None:
    ref = sequence.between(position, position + 1)
    return None if ref == "N" else Variant(sequence.contig, position, ref, _mutate(ref, rng))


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
    return None if variant.position < 0 or "N" in variant.ref + variant.alt else variant


def _mutate(base: str, rng: random.Random) -> str:
    return _TRANSITION.get(base, base) if rng.random() < 0.3 else rng.choice("ACGT".replace(base, ""))


def _draw_slip(sequence: Sequence, position: int, rng: random.Random) -> Variant | None:
    if not (found := repeats(sequence, position + 1, position + MAX_INDEL)):
        return None
    start, stop, unit = rng.choices(found, [(stop - start) ** 2 for start, stop, _ in found])[0]
    copies = min(1 + int(rng.expovariate(0.9)), (stop - start) // len(unit) - 1)
    return slip(sequence, start, unit, rng.choice([-copies, copies]))


def _draw_indel(sequence: Sequence, position: int, rng: random.Random) -> Variant:
    longest = rng.choices([0, 50, MAX_INDEL], [60, 37, 3])[0]
    size = rng.randint(4, longest) if longest else 1 + int(rng.expovariate(0.6))
    anchor, following = (
        sequence.between(position, position + 1),
        sequence.between(position + 1, position + 1 + size),
    )
    if rng.random() < 0.5:
        plain = Variant(sequence.contig, position, anchor + following, anchor)
    else:
        inserted = following if rng.random() < 0.3 else "".join(rng.choices("ACGT", k=size))
        plain = Variant(sequence.contig, position, anchor, anchor + inserted)
    return _complicate(sequence, plain, rng) if rng.random() < (0.55 if size >= 10 else 0.05) else plain


def _complicate(sequence: Sequence, plain: Variant, rng: random.Random) -> Variant:
    """A plain indel with bases replaced against its gap, or substitutions near it, on one side."""
    if rng.random() < 0.5:
        distances = list(range(rng.randint(1, 6)))
    else:
        distances = rng.sample(range(1, NEARBY + 1), rng.randint(1, 3))
    width = max(distances) + 1

    def changed(outwards: str) -> str:
        return "".join(_mutate(base, rng) if at in distances else base for at, base in enumerate(outwards))

    contig, position, ref, alt = plain
    if rng.random() < 0.5:
        flank = sequence.between(plain.stop, plain.stop + width)
        return Variant(contig, position, ref + flank, alt + changed(flank))
    start = position - width  # one base more, so that every indel begins with an unchanged one
    flank = sequence.between(start, position + 1)
    return Variant(contig, start, flank + ref[1:], changed(flank[::-1])[::-1] + alt[1:])
