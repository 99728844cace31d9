"""Reads and aligned bases on each of some intervals."""

import numpy as np

from varhone.compiled import helper, kernel
from varhone.reads.alignments import Alignments
from varhone.reads.flags import UNTRUSTED
from varhone.reads.records import DELETION, Read, cigar_step, is_aligned, uses_reference
from varhone.reads.stream import ReadStream

WINDOW_BYTES = 1 << 20
"""Small, so that reads are still in the processor's cache when they are counted."""


@helper
def _overlap(data: np.ndarray, read: Read, start: int, end: int) -> tuple[bool, int]:
    """Whether a read has a base or a deletion in an interval, and how many bases. A skip is neither."""
    touches, bases, at = False, 0, read["start"]
    for index in range(read["operations"]):
        operation, length = cigar_step(data, read, index)
        if uses_reference(operation):
            shared = min(at + length, end) - max(at, start)
            if shared > 0:
                touches |= is_aligned(operation) or operation == DELETION
                bases += shared * is_aligned(operation)
            at += length
            if at >= end:
                break
    return touches, bases


@kernel
def _add_reads(
    data: np.ndarray,
    table: np.ndarray,
    min_mapq: int,
    start: int,
    stop: int,
    starts: np.ndarray,
    ends: np.ndarray,
    totals: np.ndarray,
) -> None:
    first = 0
    for read in table:
        if read["mapq"] < min_mapq:
            continue
        while first < len(ends) and ends[first] <= read["start"]:
            first += 1
        for row in range(first, len(starts)):
            if starts[row] >= read["end"]:
                break
            if start <= max(read["start"], starts[row]) < stop and ends[row] > read["start"]:
                touches, bases = _overlap(data, read, starts[row], ends[row])
                totals[0, row] += touches
                totals[1, row] += bases


class DepthCounter:
    """Not thread-safe: give each thread its own."""

    def __init__(self, alignments: Alignments, min_mapq: int) -> None:
        self._stream, self._min_mapq = ReadStream(alignments, None, UNTRUSTED), min_mapq

    def count(self, contig: str, start: int, stop: int, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Two rows, reads and aligned bases, by interval. Intervals are sorted by start and may overlap.

        A read counts if it first meets the interval within [start, stop), so the totals of regions that
        tile an interval add up to the same wherever they are cut.
        """
        totals = np.zeros((2, len(starts)), np.int64)
        self._stream.seek(contig, start, stop)
        while start < stop:
            reads, reached = self._stream.take(start, start + 1, stop, WINDOW_BYTES)
            _add_reads(*reads, self._min_mapq, start, reached, starts, ends, totals)
            start = reached
        return totals
