"""A window of reads that slides along a region, inflating each block once."""

import math
from bisect import bisect_left
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from varhone.errors import InputError
from varhone.reads.alignments import Alignments
from varhone.reads.counting import ReadCounter
from varhone.reads.records import (
    ASSUMED_QUALITY,
    FIXED_BYTES,
    NEED_BYTES,
    PASSED_STOP,
    READ,
    TABLE_FULL,
    TOO_LONG,
    UNSORTED,
    Reads,
    index_records,
    read_too_long,
)

MAX_WINDOW_BYTES = (1 << 31) - (1 << 23)
"""Offsets into a window are 32 bits wide."""
_UNCHECKED_BYTES = 3 << 26
"""Before a window grows beyond this, the reads ahead are counted, to see that it will fit."""
_ROOM = 1 << 21
_SLACK = 8  # kernels load whole words, which may reach past a record's end
_BEYOND_ANY_READ = 1 << 62
_MAX_OVERHANG = 1 << 20  # reads may run off the end of a circular contig


class ReadStream:
    """Not thread-safe: give each thread its own.

    Without a reference it tells only where reads lie: those stored without bases are kept, with a length
    of 0, and those of a CRAM all come so. Reads stored without qualities get `missing_quality`.
    """

    def __init__(
        self,
        alignments: Alignments,
        reference: Path | None,
        ignored_flags: int,
        missing_quality: int = ASSUMED_QUALITY,
    ) -> None:
        self._alignments, self._ignored_flags = alignments, ignored_flags
        self._reference, self._missing_quality = reference, missing_quality
        self._shortest = 1 if reference else 0
        self._numbers = {contig: number for number, contig in enumerate(alignments.lengths)}
        self._source = alignments.source(reference)
        self._data = np.empty(2 * _ROOM, np.uint8)
        self._table = np.empty(1 << 14, READ)
        self._contig = ""
        self._parsed = self._filled = self._rows = self._previous = self._counted = 0
        self._counter: ReadCounter | None = None
        self._drained = True

    def seek(self, contig: str, start: int, stop: int, counter: ReadCounter | None = None) -> None:
        """Begin a region, within which `take` must then move only forward. `counter` sees its records."""
        self._contig, self._counter = contig, counter
        self._parsed = self._filled = self._rows = self._counted = 0
        self._previous = -1
        number = self._numbers.get(contig)
        self._drained = number is None or not self._source.seek(number, max(start, 0), stop)

    def take(self, start: int, at_least: int, at_most: int, budget: int) -> tuple[Reads, int]:
        """Reads that overlap [start, stop), valid until the next call, and that stop.

        The stop is `at_most`, unless `budget` bytes are used up after passing `at_least`. Reads that
        begin before `start` are not charged: one very long read would else shrink every window under it.
        """
        self._forget_before(start)
        stop, will_fit = at_most, False
        while self._filled or not self._drained:
            status = self._index(start, at_most)
            if status == PASSED_STOP:
                break
            if status == TABLE_FULL:
                self._table = np.concatenate([self._table, np.empty_like(self._table)])
            elif self._drained:
                if self._parsed < self._filled:
                    raise InputError(self._alignments.path, "ends inside a record", "copy it again")
                break
            elif self._parsed >= budget and self._previous >= at_least and self._bytes_from(start) >= budget:
                stop = self._previous
                break
            else:
                if (
                    self._filled > _UNCHECKED_BYTES
                    and self._rows
                    and self._previous < at_least
                    and not will_fit
                ):
                    self._require_room(at_least)
                    will_fit = True
                self._read_more()
        return Reads(self._data, self._table[: self._rows]), stop

    def _require_room(self, stop: int) -> None:
        scout, first = ReadStream(self._alignments, self._reference, 0), int(self._table["start"][0])
        scout.seek(self._contig, first, stop)
        scout._pass_over(first, math.inf)
        if scout._pass_over(stop, MAX_WINDOW_BYTES) > MAX_WINDOW_BYTES:
            raise self._too_deep()

    def _pass_over(self, stop: int, most: float) -> int:
        """The bytes of the records that begin before `stop`, none of which is kept, or else over `most`."""
        passed = -self._parsed
        while self._index(_BEYOND_ANY_READ, stop) == NEED_BYTES and not self._drained and passed <= most:
            passed += self._parsed
            self._read_more()
        return passed + self._parsed

    def _too_deep(self) -> InputError:
        cause = f"has over 2 GB of reads within a few kb of {self._place()}"
        return InputError(
            self._alignments.path, cause, "downsample it, or leave that place out of the regions"
        )

    def _bytes_from(self, start: int) -> int:
        first = bisect_left(self._table["start"], start, hi=self._rows)
        return self._parsed - int(self._table["name"][first]) + FIXED_BYTES if first < self._rows else 0

    def _index(self, start: int, stop: int) -> int:
        farthest_end = self._alignments.lengths[self._contig] + _MAX_OVERHANG
        status, self._parsed, self._rows, self._previous = index_records(
            self._data, self._parsed, self._filled, self._table, self._rows, self._previous,
            self._numbers[self._contig], start, stop, farthest_end, self._ignored_flags, self._shortest,
            self._missing_quality,
        )  # fmt: skip
        if status in (NEED_BYTES, TABLE_FULL, PASSED_STOP):
            if self._counter and self._parsed > self._counted:
                self._counter.add(self._data[self._counted : self._parsed])
                self._counted = self._parsed
            return status
        if status == TOO_LONG:
            raise read_too_long(self._alignments.path)
        fault = "reads out of order" if status == UNSORTED else "a malformed record"
        cause = f"has {fault} after {self._place()}: it is corrupt, or its index is from another file"
        raise InputError(self._alignments.path, cause, "sort and index it again")

    def _place(self) -> str:
        return f"{self._contig}:{self._previous + 1}"

    def _forget_before(self, start: int) -> None:
        first = int(np.searchsorted(self._table["reach"][: self._rows], start, "right"))
        keep = self._parsed
        if first < self._rows:
            # The few reads that stay are indexed again at their new offsets.
            keep, self._previous = int(self._table["name"][first]) - FIXED_BYTES, -1
        self._drop_bytes(keep)

    def _drop_bytes(self, count: int) -> None:
        self._filled -= count
        self._counted -= count
        self._data[: self._filled] = self._data[count : count + self._filled]
        self._parsed = self._rows = 0

    def _read_more(self) -> None:
        if not self._rows:
            self._drop_bytes(self._parsed)
        if self._filled > MAX_WINDOW_BYTES:
            raise self._too_deep()
        if self._filled + _ROOM + _SLACK > len(self._data):
            larger = np.empty(2 * len(self._data), np.uint8)
            larger[: self._filled] = self._data[: self._filled]
            self._data = larger
        made = self._source.read_into(self._data[self._filled : self._filled + _ROOM])
        self._filled += made
        self._drained = made == 0


def take_together(
    streams: Iterable[ReadStream], start: int, at_least: int, at_most: int, budget: int
) -> tuple[list[Reads], int]:
    """`take` from each, and the stop that all have reached. Earlier streams may give reads beyond it."""
    taken = []
    for stream in streams:
        reads, at_most = stream.take(start, at_least, at_most, budget)
        taken.append(reads)
    return taken, at_most
