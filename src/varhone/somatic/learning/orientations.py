"""A sampling's fragments and mismatches, by the strand of the original molecule that each was read from."""

from typing import Any, NamedTuple

import numpy as np

from varhone.compiled import helper, kernel, load_u8
from varhone.genome.reference import Stretch
from varhone.reads.records import (
    base_at,
    cigar_step,
    is_aligned,
    is_base,
    is_top_strand,
    quality_at,
    uses_query,
    uses_reference,
)
from varhone.somatic.learning.contexts import base_index, trinucleotide
from varhone.somatic.learning.sampling import Piece
from varhone.somatic.scanning.scan import GOOD_QUALITY, MISMATCHES
from varhone.somatic.weighing.evidence import name_hash

CONTEXTS = ("A", "C", "CpG C", "CpG G", "G", "T")
"""In an order that makes the last less a context's index that of its complement, as for bases."""
CONTEXT_BASES = (0, 1, 1, 2, 2, 3)
TOP, BOTTOM = range(2)


class Sites(NamedTuple):
    """Where a molecule can show one substitution: on its `own` strand, against the `other` one."""

    own_alt: np.ndarray
    own_depth: np.ndarray
    other_alt: np.ndarray
    other_depth: np.ndarray


@helper
def context_of(bases: Any) -> Any:
    """The index in CONTEXTS of the middle of a `trinucleotide`, or of each of several."""
    before, base, after = bases >> 4, bases >> 2 & 3, bases & 3
    return base + (base == 1) * (after == 2) + (base >= 2) * (2 - (base == 2) * (before == 1))


class Orientations:
    """Only good bases count as showing an allele; poor ones are summed apart."""

    def __init__(self, min_mapq: int) -> None:
        self._min_mapq = min_mapq
        self._depths = [np.empty((0, 3), np.int32)]
        """Context, then depth by orientation, of each position."""
        self._mismatches = [np.empty((0, 6), np.int32)]
        """Context, allele, then the allele's fragments and the depth by orientation."""
        self._poor_mismatches = 0

    def add(self, piece: Piece) -> None:
        data, table = piece.reads
        # Positions are numbered without those that no read lies over.
        shifts = np.cumsum(np.maximum(table["start"] - np.r_[0, table["reach"][:-1]], 0))
        size = int(table["reach"][-1] - shifts[-1])
        steps, alleles = np.zeros((size + 1, 2), np.int32), np.zeros((size, 4, 2), np.int32)
        self._poor_mismatches += _count(
            data, table, piece.scan.differences, piece.stretch, self._min_mapq, shifts, steps, alleles
        )
        most = int(piece.scan.differences[:, MISMATCHES].sum())
        depths, mismatches = _list_sites(
            table, shifts, piece.stretch, piece.start, piece.stop, steps, alleles, most
        )
        self._depths.append(depths.copy())
        self._mismatches.append(mismatches.copy())

    def showing(self, context: int, allele: int) -> Sites:
        """The sites where either strand shows a substitution, named as the `own` strand reads it."""
        rows = _joined(self._mismatches)
        top = rows[(rows[:, 0] == context) & (rows[:, 1] == allele), 2:]
        bottom = rows[(rows[:, 0] == len(CONTEXTS) - 1 - context) & (rows[:, 1] == 3 - allele), 2:]
        return Sites(*np.vstack([top, bottom[:, [2, 3, 0, 1]]]).astype(np.int64).T)

    def own_depths(self, context: int) -> np.ndarray:
        """At all sites of a context, whether or not they show anything."""
        contexts, top, bottom = _joined(self._depths).T
        return np.append(top[contexts == context], bottom[contexts == len(CONTEXTS) - 1 - context])

    def poor_error_rate(self) -> float:
        """Of any one substitution."""
        return self._poor_mismatches / 3 / max(int(_joined(self._depths)[:, 1:].sum()), 1)


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    if len(parts) > 1:
        parts[:] = [np.concatenate(parts)]
    return parts[0]


@kernel
def _count(
    data: np.ndarray,
    table: np.ndarray,
    differences: np.ndarray,
    stretch: Stretch,
    min_mapq: int,
    shifts: np.ndarray,
    steps: np.ndarray,
    alleles: np.ndarray,
) -> int:
    """Note changes of depth and good mismatches, and return the poor ones. A mate counts past its mate."""
    poor, slots = 0, np.zeros((4 * len(table) + 1, 2), np.int64)
    for row in range(len(table)):
        read = table[row]
        if read["mapq"] < min_mapq:
            continue
        counted_to, name = 0, name_hash(data, read)
        if name:
            slot = name % len(slots)
            while slots[slot, 0] and slots[slot, 0] != name:
                slot = (slot + 1) % len(slots)
            counted_to, slots[slot, 0], slots[slot, 1] = slots[slot, 1], name, read["end"]
        side = TOP if is_top_strand(read) else BOTTOM
        offset, position = 0, read["start"]
        for index in range(read["operations"]):
            operation, length = cigar_step(data, read, index)
            first, stop = max(position, counted_to), position + length
            if is_aligned(operation) and first < stop:
                steps[first - shifts[row], side] += 1
                steps[stop - shifts[row], side] -= 1
                for at in range(first, stop if differences[row, MISMATCHES] else first):
                    code = base_at(data, read, offset + at - position)
                    expected = load_u8(stretch.codes, at - stretch.origin)
                    if code != expected and is_base(code) and is_base(expected):
                        good = quality_at(data, read, offset + at - position) >= GOOD_QUALITY
                        alleles[at - shifts[row], base_index(code), side] += good
                        poor += not good
            offset += length * uses_query(operation)
            position += length * uses_reference(operation)
    return poor


@kernel
def _list_sites(
    table: np.ndarray,
    shifts: np.ndarray,
    stretch: Stretch,
    start: int,
    stop: int,
    steps: np.ndarray,
    alleles: np.ndarray,
    most_mismatches: int,
) -> tuple[np.ndarray, np.ndarray]:
    depths, mismatches = np.empty((len(alleles), 3), np.int32), np.empty((most_mismatches, 6), np.int32)
    top = bottom = row = sites = count = 0
    for site in range(len(alleles)):
        while table[row]["reach"] - shifts[row] <= site:
            row += 1
        top, bottom, position = top + steps[site, TOP], bottom + steps[site, BOTTOM], site + shifts[row]
        at = position - stretch.origin
        if not (start <= position < stop and is_base(load_u8(stretch.codes, at))):
            continue
        context = context_of(trinucleotide(stretch.codes, at))
        depths[sites, 0], depths[sites, 1], depths[sites, 2] = context, top, bottom
        sites += 1
        for allele in range(4):
            if alleles[site, allele, TOP] or alleles[site, allele, BOTTOM]:
                mismatches[count, 0], mismatches[count, 1] = context, allele
                mismatches[count, 2], mismatches[count, 3] = alleles[site, allele, TOP], top
                mismatches[count, 4], mismatches[count, 5] = alleles[site, allele, BOTTOM], bottom
                count += 1
    return depths[:sites], mismatches[:count]
