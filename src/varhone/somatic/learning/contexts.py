"""The classes of allele that err alike, and how many reads had the chance to show each."""

import numpy as np

from varhone.compiled import helper, kernel, load_u8
from varhone.genome.reference import Stretch
from varhone.reads.records import is_base
from varhone.somatic.scanning.candidates import DEL, MAX_TRACT, SUBSTITUTION

LONGEST_UNIT, MOST_UNITS, MOST_COPIES = 4, 4, 24
MOTIFS = ("A/T", "C/G", "2-base", "3-base", "4-base")
SNV_SHAPE = (4, 4, 4, 4)
"""The base before, the reference's, the base after and the allele's, as 0 to 3 for A, C, G and T."""
INDEL_SHAPE = (2, MOST_UNITS, len(MOTIFS), MOST_COPIES + 1)
"""DEL or INS, the units gained or lost less one, the motif, and its copies in the reference."""
SNV_CLASSES = 256
"""A class is a flat index into SNV_SHAPE or, from here on, into INDEL_SHAPE."""
NEARBY_COPIES = np.exp(-(np.subtract(*np.indices((MOST_COPIES + 1,) * 2)) ** 2) / 8)
"""How much a repeat of one number of copies says about those of another."""

TRACT = np.dtype([(field, np.int64) for field in ("position", "motif", "copies", "depth")])
"""A repeat after the base at `position`. Its depth is the reads that span it."""
FEWEST_COPIES = 4
SPANNING_FLANK = 4
"""Aligners hide an indel that lies closer than this to a read's end."""


@helper
def base_index(code: int) -> int:
    """0 to 3 for A, C, G and T, so that a complement is 3 less the index. N counts as A."""
    return (code >> 1) - (code >> 3) if is_base(code) else 0


@helper
def trinucleotide(codes: np.ndarray, at: int) -> int:
    before, after = base_index(load_u8(codes, at - 1)), base_index(load_u8(codes, at + 1))
    return before << 4 | base_index(load_u8(codes, at)) << 2 | after


@helper
def _unit(codes: np.ndarray, at: int, length: int) -> int:
    """The length of the shortest unit that codes[at : at + length] is whole copies of."""
    for unit in range(1, min(length // 2, LONGEST_UNIT) + 1):
        same = unit
        while same < length and codes[at + same] == codes[at + same - unit]:
            same += 1
        if same == length and length % unit == 0:
            return unit
    return length


@helper
def _motif(unit: int, code: int) -> int:
    return min(unit, LONGEST_UNIT) if unit > 1 else 1 if code & 6 else 0


@kernel
def classify(candidates: np.ndarray, pool: np.ndarray, stretch: Stretch) -> tuple[np.ndarray, np.ndarray]:
    """Each CANDIDATE's class, and by how many steps its unit or size is beyond the largest that have one."""
    classes, beyond = np.empty(len(candidates), np.int64), np.zeros(len(candidates), np.int64)
    codes = stretch.codes
    for row in range(len(candidates)):
        candidate = candidates[row]
        at, kind, length = candidate["position"] - stretch.origin, candidate["kind"], candidate["length"]
        if kind == SUBSTITUTION:
            classes[row] = trinucleotide(codes, at) << 2 | base_index(load_u8(pool, candidate["pool_at"]))
            continue
        if kind == DEL:
            unit, code = _unit(codes, at + 1, min(length, len(codes) - at - 1)), codes[at + 1]
        else:
            unit, code = _unit(pool, candidate["pool_at"], length), pool[candidate["pool_at"]]
        units, copies = length // unit, (candidate["tract"] + length * (kind == DEL)) // unit
        series = (kind * MOST_UNITS + min(units, MOST_UNITS) - 1) * (LONGEST_UNIT + 1) + _motif(unit, code)
        classes[row] = SNV_CLASSES + series * (MOST_COPIES + 1) + min(copies, MOST_COPIES)
        beyond[row] = max(unit - LONGEST_UNIT, 0) + max(units - MOST_UNITS, 0)
    return classes, beyond


@kernel
def count_chances(
    stretch: Stretch,
    start: int,
    stop: int,
    block_starts: np.ndarray,
    block_stops: np.ndarray,
    trinucleotides: np.ndarray,
    repeats: np.ndarray,
    tracts: np.ndarray,
) -> int:
    """Add the depths in [start, stop) to `trinucleotides`, and to `repeats` by motif and copies.

    Repeats of FEWEST_COPIES or more, at most one a position, are written to `tracts`; returns how many.
    """
    codes, opened, closed, count, position = stretch.codes, 0, 0, 0, start - 1
    while position + 1 < stop and closed < len(block_stops):
        position += 1
        while opened < len(block_starts) and block_starts[opened] <= position:
            opened += 1
        while closed < len(block_stops) and block_stops[closed] <= position:
            closed += 1
        at, depth = position - stretch.origin, opened - closed
        if depth == 0 and opened < len(block_starts):
            position = block_starts[opened] - 1
        if depth == 0 or not is_base(load_u8(codes, at)):
            continue
        trinucleotides[trinucleotide(codes, at)] += depth
        for unit in range(1, LONGEST_UNIT + 1):
            tract = 0
            while tract < MAX_TRACT and codes[at + 1 + tract] == codes[at + 1 + tract + unit]:
                tract += 1
            motif, copies = _motif(unit, codes[at + 1]), 1
            if tract >= unit:
                if not is_base(load_u8(codes, at + 1)) or _unit(codes, at + 1, unit) < unit:
                    continue
                copies = min(tract // unit + 1, MOST_COPIES)
            spanning = depth * (codes[at] != codes[at + unit])  # only a left-aligned indel counts
            if copies >= FEWEST_COPIES and spanning:
                ended, far_side = closed, position + tract + unit + SPANNING_FLANK
                while ended < opened and block_stops[ended] <= far_side:
                    ended += 1
                spanning, found = opened - ended, tracts[count]
                found["position"], found["motif"] = position, motif
                found["copies"], found["depth"] = copies, spanning
                count += 1
            repeats[motif, copies] += spanning
    return count
