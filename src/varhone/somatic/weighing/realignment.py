"""Which allele a long read supports: its bases around the site, aligned afresh to both haplotypes."""

import numpy as np

from varhone.compiled import helper, load_u8
from varhone.genome.reference import Stretch
from varhone.reads.records import SKIP, Read, base_at, quality_at
from varhone.somatic.scanning.candidates import SUBSTITUTION, alt_length, first_changed, ref_length
from varhone.somatic.weighing.support import ALT, FLANK, OTHER, REF, SILENT, locate

ROOM = 1024
"""The most bases of a haplotype or a read that are aligned."""
_LEAST_FLANK = 4
_HAPLOTYPE, _SEGMENT = range(2)


@helper
def site_window(candidate: Read, contig_length: int) -> tuple[int, int, int]:
    """Where a candidate's haplotypes start, where they part, and where the reference one stops."""
    parting = first_changed(candidate)
    stop = parting + ref_length(candidate) + candidate["tract"] + FLANK
    return max(parting - FLANK, 0), parting, min(stop, contig_length)


@helper
def lay_haplotype(candidate: Read, pool: np.ndarray, stretch: Stretch, bases: np.ndarray) -> int:
    """Write the candidate's haplotype into its row of the scratch `bases`, and return its length."""
    first, parting, stop = site_window(candidate, stretch.contig_length)
    before, own, resumes = parting - first, alt_length(candidate), parting + ref_length(candidate)
    for index in range(before):
        bases[_HAPLOTYPE, index] = stretch.codes[first + index - stretch.origin]
    for index in range(own):
        bases[_HAPLOTYPE, before + index] = pool[candidate["pool_at"] + index]
    for index in range(stop - resumes):
        bases[_HAPLOTYPE, before + own + index] = stretch.codes[resumes + index - stretch.origin]
    return before + own + stop - resumes


@helper
def edit_distance(
    first: np.ndarray,
    at: int,
    length: int,
    second: np.ndarray,
    other_length: int,
    most: int,
    rows: np.ndarray,
) -> int:
    """Between first[at : at + length] and second[:other_length], but no more than `most`.

    This is Ukkonen's method, whose cost grows with the distance: each diagonal keeps how far it has come.
    """
    goal = other_length - length
    if abs(goal) >= most:
        return most
    for distance in range(most):
        now, before = rows[distance & 1], rows[~distance & 1]
        for diagonal in range(-distance, distance + 1):
            come = 0 if distance == 0 else -ROOM
            if abs(diagonal) < distance:
                come = before[ROOM + diagonal] + 1
            if diagonal > 1 - distance:
                come = max(come, before[ROOM + diagonal - 1])
            if diagonal < distance - 1:
                come = max(come, before[ROOM + diagonal + 1] + 1)
            limit = min(length, other_length - diagonal)
            come = min(come, limit)
            while max(0, -diagonal) <= come < limit and (
                load_u8(first, at + come) == load_u8(second, come + diagonal)
            ):
                come += 1
            now[ROOM + diagonal] = come
            if diagonal == goal and come == length:
                return distance
    return most


@helper
def realigned_support(
    data: np.ndarray,
    read: Read,
    candidate: Read,
    stretch: Stretch,
    haplotype_length: int,
    bases: np.ndarray,
    rows: np.ndarray,
) -> tuple[int, int, int, int, int]:
    """The verdict, the lowest quality at the site, its offset, the better edit distance, and its lead."""
    first, parting, stop = site_window(candidate, stretch.contig_length)
    # A read that ends in a flank, as every read of an amplicon may, is judged on what it has.
    skipped, short_by = max(read["start"] - first, 0), max(stop - read["end"], 0)
    first, stop, haplotype_length = first + skipped, stop - short_by, haplotype_length - skipped - short_by
    needed = _LEAST_FLANK * (candidate["kind"] != SUBSTITUTION)
    if (skipped and first > parting - needed) or (
        short_by and stop < parting + ref_length(candidate) + candidate["tract"] + needed
    ):
        return SILENT, 0, 0, 0, 0
    begin = locate(data, read, first)[1]
    operation, offset = locate(data, read, parting)
    last_operation, end = locate(data, read, stop - 1)
    end, offset = min(end + 1, read["length"]), min(offset, read["length"] - 1)
    if operation == SKIP or last_operation == SKIP:
        return SILENT, 0, 0, 0, 0
    if end - begin > ROOM:
        return OTHER, 0, offset, 0, 0
    for index in range(end - begin):
        bases[_SEGMENT, index] = base_at(data, read, begin + index)

    # A read that fits neither haplotype shows some third allele, or nothing but errors.
    change = max(ref_length(candidate), alt_length(candidate))
    hopeless = 2 + min(stop - first, haplotype_length) // 3 + change // 5
    most = hopeless + min(change, 8)
    segment, length = bases[_SEGMENT], end - begin
    to_ref = edit_distance(stretch.codes, first - stretch.origin, stop - first, segment, length, most, rows)
    to_alt = edit_distance(bases[_HAPLOTYPE], skipped, haplotype_length, segment, length, most, rows)
    misfit, lead = min(to_ref, to_alt), abs(to_ref - to_alt)
    if misfit >= hopeless or lead == 0:
        return OTHER, 0, offset, 0, 0

    quality = quality_at(data, read, offset)
    if candidate["kind"] != SUBSTITUTION:  # a doubt about a repeat's length is marked at either of its ends
        for index in range(max(offset - 1, 0), min(offset + candidate["tract"] + 2, end)):
            quality = min(quality, quality_at(data, read, index))
    return ALT if to_alt < to_ref else REF, quality, offset, misfit, lead
