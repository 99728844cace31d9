"""A change as the bases that take the place of a stretch of the reference, and as a candidate."""

from typing import NamedTuple

import numpy as np

from varhone.genome.bases import decode, encode
from varhone.genome.reference import Stretch
from varhone.reads.aligner import BWA_MEM, align_whole
from varhone.reads.records import DELETION, INSERTION
from varhone.somatic.scanning.candidates import DEL, INS, SUBSTITUTION, alt_length, first_changed, ref_length
from varhone.somatic.scanning.gaps import CODE_BITS, left_aligned_id

_FARTHEST_SLIDE = 99


class Edit(NamedTuple):
    start: int
    stop: int
    bases: str

    @property
    def growth(self) -> int:
        return len(self.bases) - (self.stop - self.start)

    @property
    def is_complex(self) -> bool:
        return bool(self.bases) and self.stop > self.start


def as_edit(candidate: np.void, pool: np.ndarray) -> Edit:
    start, at = int(first_changed(candidate)), candidate["pool_at"]
    return Edit(start, start + int(ref_length(candidate)), decode(pool[at : at + alt_length(candidate)]))


def rewrite(candidate: np.void, edit: Edit, pool_at: int) -> None:
    candidate["kind"] = INS if edit.growth > 0 else DEL if edit.growth else SUBSTITUTION
    candidate["position"], candidate["pool_at"] = edit.start - bool(edit.growth), pool_at
    candidate["length"] = abs(edit.growth) or len(edit.bases)
    candidate["replaced"] = min(len(edit.bases), edit.stop - edit.start) if edit.growth else 0


def edits_between(haplotype: str, reference: str, start: int) -> list[Edit]:
    """Each gap and each changed base."""
    edits, offset, at = [], 0, 0
    for operation, length in align_whole(encode(haplotype), encode(reference), BWA_MEM):
        used, passed = length * (operation != DELETION), length * (operation != INSERTION)
        if used != passed:
            edits.append(Edit(start + at, start + at + passed, haplotype[offset : offset + used]))
        pairs = enumerate(
            zip(haplotype[offset : offset + used], reference[at : at + passed], strict=False), start + at
        )
        edits += [Edit(place, place + 1, new) for place, (new, old) in pairs if new != old]
        offset, at = offset + used, at + passed
    return edits


def left_aligned(edit: Edit, stretch: Stretch) -> Edit | None:
    """Of a plain insertion or deletion."""
    bases, deleted = encode(edit.bases + "N"), edit.stop - edit.start
    gap_id = left_aligned_id(stretch, edit.start - 1, edit.growth, bases, _FARTHEST_SLIDE)
    if gap_id is None:
        return None
    start = (gap_id >> CODE_BITS) + 1
    return Edit(start, start + deleted, decode(bases[:-1]))
