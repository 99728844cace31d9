"""Counting the reads over some intervals by the filter that drops them."""

import numpy as np

from varhone.compiled import helper, kernel, load_i32, load_u8, load_u16, load_u32
from varhone.reads.flags import DUPLICATE, QC_FAILED, SECONDARY, SUPPLEMENTARY, UNMAPPED
from varhone.reads.records import FIXED_BYTES, uses_reference

FATES = ("unmapped", "secondary", "supplementary", "qc_failed", "duplicate", "no_bases", "low_mapq", "used")
"""A read has the first that applies."""
_FLAGS = (UNMAPPED, SECONDARY, SUPPLEMENTARY, QC_FAILED, DUPLICATE)
_NO_BASES, _LOW_MAPQ, _USED = range(len(_FLAGS), len(FATES))


class ReadCounter:
    """Of the reads that overlap the sorted `intervals`, those that start at `earliest` or later."""

    def __init__(self, intervals: np.ndarray, earliest: int, ignored_flags: int, min_mapq: int) -> None:
        self._choice = np.ascontiguousarray(intervals), earliest, ignored_flags, min_mapq
        self._counts = np.zeros(len(FATES), np.int64)

    @property
    def counts(self) -> dict[str, int]:
        return dict(zip(FATES, self._counts.tolist(), strict=True))

    def add(self, records: np.ndarray) -> None:
        """Whole records, in order, that `index_records` has passed."""
        _count(records, *self._choice, self._counts)


@kernel
def _count(
    data: np.ndarray, intervals: np.ndarray, earliest: int, ignored: int, min_mapq: int, counts: np.ndarray
) -> None:
    at = row = 0
    while at < len(data):
        start = load_i32(data, at + 8)
        while row < len(intervals) and intervals[row, 1] <= start:
            row += 1
        if row == len(intervals):
            return
        if start >= earliest and (start >= intervals[row, 0] or start + _span(data, at) > intervals[row, 0]):
            counts[_fate(data, at, ignored, min_mapq)] += 1
        at += 4 + load_i32(data, at)


@helper
def _span(data: np.ndarray, at: int) -> int:
    cigar, span = at + FIXED_BYTES + load_u8(data, at + 12), 0
    for index in range(load_u16(data, at + 16)):
        word = load_u32(data, cigar + 4 * index)
        span += (word >> 4) * uses_reference(word & 15)
    return span


@helper
def _fate(data: np.ndarray, at: int, ignored: int, min_mapq: int) -> int:
    flag = load_u16(data, at + 18) & ignored
    if flag:
        for fate in range(len(_FLAGS)):
            if flag & _FLAGS[fate]:
                return fate
    if load_u32(data, at + 20) == 0 or load_u16(data, at + 16) == 0:
        return _NO_BASES
    return _LOW_MAPQ if load_u8(data, at + 13) < min_mapq else _USED
