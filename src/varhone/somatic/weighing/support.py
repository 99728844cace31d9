"""Which allele one read supports at a candidate."""

import numpy as np

from varhone.compiled import helper, load_u8
from varhone.genome.reference import Stretch
from varhone.reads.records import (
    DELETION,
    Read,
    base_at,
    cigar_step,
    is_aligned,
    is_base,
    move_to,
    quality_at,
)
from varhone.somatic.scanning.candidates import alt_length, ref_length

REF, ALT, OTHER, SILENT = range(4)
"""SILENT reads say nothing either way, and so are not depth."""

FLANK = 12
_LONGEST_LAID = 300
"""Longer insertions are judged by the CIGAR alone; laying them out would reach beyond the halo."""
_MISMATCH_CAP = 30
_CLEAR_MARGIN = 40
"""More than any one base can give, so that a sequencing error at a read's end is not taken for an indel."""


@helper
def locate(data: np.ndarray, read: Read, position: int) -> tuple[int, int]:
    """The operation over a position in a read's span, and the read's offset there (in a gap: after it)."""
    index, at, offset = move_to(data, read, position)
    operation = cigar_step(data, read, index)[0]
    return operation, offset + (position - at) * is_aligned(operation)


@helper
def substitution_support(
    data: np.ndarray, read: Read, candidate: Read, pool: np.ndarray, stretch: Stretch
) -> tuple[int, int, int]:
    """The read's verdict, the lowest quality among the bases that give it, and its offset at the site."""
    position, length = candidate["position"], candidate["length"]
    if read["start"] > position or read["end"] < position + length:
        return SILENT, 0, 0
    is_ref = is_alt = True
    quality, offset = 93, 0
    for index in range(length):
        operation, offset = locate(data, read, position + index)
        if not is_aligned(operation):
            return OTHER if operation == DELETION else SILENT, 0, min(offset, read["length"] - 1)
        code = base_at(data, read, offset)
        if not is_base(code):
            return SILENT, 0, 0
        is_ref &= code == load_u8(stretch.codes, position + index - stretch.origin)
        is_alt &= code == load_u8(pool, candidate["pool_at"] + index)
        quality = min(quality, quality_at(data, read, offset))
    return ALT if is_alt else REF if is_ref else OTHER, quality, offset


@helper
def _misfit(data: np.ndarray, read: Read, offset: int, codes: np.ndarray, at: int, length: int) -> int:
    """Summed qualities of the read's bases, from `offset` on, that differ from codes[at : at + length]."""
    cost = 0
    for index in range(max(0, -offset), min(length, read["length"] - offset)):
        code = base_at(data, read, offset + index)
        if code != load_u8(codes, at + index) and is_base(code):
            cost += min(quality_at(data, read, offset + index), _MISMATCH_CAP)
    return cost


@helper
def diagonal(data: np.ndarray, read: Read, position: int) -> int:
    """Read offset minus reference position, at the point of the read's span nearest to `position`."""
    inside = min(max(position, read["start"]), read["end"] - 1)
    return locate(data, read, inside)[1] - inside


@helper
def _indel_misfit(
    data: np.ndarray, read: Read, offset: int, candidate: Read, pool: np.ndarray, codes: np.ndarray, at: int
) -> int:
    """The misfit to the indel's haplotype, from a flank before it to a flank after its repeat."""
    inserted, resumes = alt_length(candidate), at + FLANK + ref_length(candidate)
    cost = _misfit(data, read, offset, codes, at, FLANK)
    cost += _misfit(data, read, offset + FLANK, pool, candidate["pool_at"], inserted)
    return cost + _misfit(data, read, offset + FLANK + inserted, codes, resumes, candidate["tract"] + FLANK)


@helper
def indel_support(
    data: np.ndarray, read: Read, candidate: Read, pool: np.ndarray, stretch: Stretch, shows_gap: bool
) -> tuple[int, int, int]:
    """As `substitution_support`, but from the read's bases laid against both haplotypes.

    The read is laid from its alignment on each side of the indel, so clipped and mis-gapped reads count,
    and reads that end inside the repeat do not. `shows_gap` says that the scan saw this very indel in it.
    """
    position, tract, codes = candidate["position"], candidate["tract"], stretch.codes
    inserted = alt_length(candidate)
    first = position + 1 - FLANK
    past_repeat = position + 1 + ref_length(candidate) + tract
    last, compared = past_repeat + FLANK, 2 * FLANK + tract + inserted
    left, right = diagonal(data, read, first), diagonal(data, read, last - 1)
    has_left, has_right = read["start"] <= position, read["end"] > past_repeat
    offset = position + left if has_left else past_repeat - 1 + right
    offset = min(max(offset, 0), read["length"] - 1)
    quality = quality_at(data, read, offset)
    if shows_gap:
        return ALT, quality, offset
    covers = has_left and read["end"] > position
    if not (has_left or has_right):
        return SILENT, 0, 0
    if covers:
        operation = locate(data, read, position)[0]
        if not is_aligned(operation):
            return OTHER if operation == DELETION else SILENT, 0, offset

    if inserted > _LONGEST_LAID:
        return REF if covers and has_right and left == right else SILENT, quality, offset
    ref_cost = alt_cost = 1 << 30
    for side in range(2):
        if has_right if side else has_left:
            # The reference is cut to the same bases of the read as the indel's haplotype.
            begin = last - compared if side else first
            laid = begin + (right if side else left)
            ref_cost = min(ref_cost, _misfit(data, read, laid, codes, begin - stretch.origin, compared))
            cost = _indel_misfit(data, read, laid, candidate, pool, codes, first - stretch.origin)
            alt_cost = min(alt_cost, cost)

    # A read that the aligner gave some other gap here must fit all but perfectly to be claimed.
    ungapped = left == right
    allowed = (_MISMATCH_CAP + 5 if ungapped else _MISMATCH_CAP // 2) + _MISMATCH_CAP * (inserted // 10)
    if alt_cost <= allowed and ref_cost - alt_cost >= _CLEAR_MARGIN:
        return ALT, quality, offset
    if covers and ref_cost <= allowed and alt_cost - ref_cost >= _CLEAR_MARGIN:
        return REF, quality, offset
    if read["start"] <= position - 2 and read["end"] >= past_repeat + 3:
        # A gap in the flank, germline or an intron, says nothing of this site.
        gap_is_elsewhere = diagonal(data, read, position - 2) == diagonal(data, read, past_repeat + 2)
        is_ref = ref_cost < alt_cost if ungapped else gap_is_elsewhere
        return (REF, quality, offset) if is_ref else (OTHER, 0, offset)
    return SILENT, 0, 0
