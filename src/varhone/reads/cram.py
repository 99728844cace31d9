"""A CRAM region decoded by htslib and laid out as BAM record bytes."""

import ctypes
import weakref
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate, groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from varhone.compiled import kernel, load_i32, load_i64, load_u8, load_u16, load_u32
from varhone.errors import InputError
from varhone.reads.htslib import (
    TID,
    CramReference,
    IndexedFile,
    copy_memory,
    free_query,
    free_record,
    has_placed_reads,
    new_record,
    next_record,
)
from varhone.reads.indexes import Slice, read_crai, stale_index
from varhone.reads.records import FIXED_BYTES, MAX_RECORD_BYTES, SKIP, SOFT_CLIP, read_too_long

# Byte offsets in bam1_t (htslib/sam.h).
_POS, _MAPQ, _NAME_PADDING, _FLAG, _NAME_BYTES = 0, 14, 15, 16, 18
_OPERATIONS, _LENGTH, _DATA, _DATA_BYTES, _RECORD_BYTES = 20, 24, 56, 64, 72
_MATE_TID, _MATE_POS, _TEMPLATE_LENGTH = 28, 32, 40
_MORE, _END, _UNDECODABLE, _TOO_LONG = range(4)
_UNINDEXED_BYTES = 100
"""The end-of-file container, and a container header less its 5 bytes a slice."""
_LARGEST_BATCH = 1 << 21
_CIGAR_TAG = int.from_bytes(b"CGBI", "little")


@kernel
def _decode(
    advance: Any, copy: Any, handle: int, query: int, record: np.ndarray, waiting: bool, out: np.ndarray
) -> tuple[int, int]:
    """Fill `out` with whole records. One that did not fit is left `waiting` in `record`.

    Returns why it stopped and the bytes written, or with _TOO_LONG the bytes needed.
    """
    filled = 0
    fixed = np.zeros(FIXED_BYTES // 4, np.int32)
    marks = np.zeros(4, np.uint32)
    while True:
        if not waiting:
            result = advance(0, query, np.int64(record.ctypes.data), handle)
            if result < 0:
                return _END if result == -1 else _UNDECODABLE, filled
        waiting = False
        padded_name = load_u16(record, _NAME_BYTES)
        name, rest = padded_name - load_u8(record, _NAME_PADDING), load_i32(record, _DATA_BYTES) - padded_name
        operations = load_u32(record, _OPERATIONS)
        in_tag = operations > 0xFFFF
        size = FIXED_BYTES + name + rest + marks.nbytes * in_tag
        if filled + size > len(out) or filled > _LARGEST_BATCH:
            return (_MORE, filled) if filled else (_TOO_LONG, size)
        fixed[0] = size - 4
        fixed[1], fixed[2] = load_i32(record, TID), load_i64(record, _POS)
        fixed[3] = name | load_u8(record, _MAPQ) << 8
        fixed[4] = (2 if in_tag else operations) | load_u16(record, _FLAG) << 16
        fixed[5] = load_i32(record, _LENGTH)
        fixed[6], fixed[7] = load_i32(record, _MATE_TID), load_i64(record, _MATE_POS)
        fixed[8] = load_i64(record, _TEMPLATE_LENGTH)
        target, source = np.int64(out.ctypes.data) + filled, load_i64(record, _DATA)
        copy(target, np.int64(fixed.ctypes.data), FIXED_BYTES)
        copy(target + FIXED_BYTES, source, name)
        target, source = target + FIXED_BYTES + name, source + padded_name
        if in_tag:  # as in BAM: a CIGAR that clips the whole read, and the real one in a last tag
            marks[0], marks[1], marks[2], marks[3] = fixed[5] << 4 | SOFT_CLIP, SKIP, _CIGAR_TAG, operations
            after_cigar = rest - 4 * operations
            copy(target, np.int64(marks.ctypes.data), 8)
            copy(target + 8, source + 4 * operations, after_cigar)
            copy(target + 8 + after_cigar, np.int64(marks.ctypes.data) + 8, 8)
            target, rest = target + 16 + after_cigar, 4 * operations
        copy(target, source, rest)
        filled += size


class CramSource:
    def __init__(self, path: Path, index: Path, reference: CramReference | None) -> None:
        self._path, self._index, self._reference = path, index, reference
        self._indexed = IndexedFile(path, index, reference)
        address = new_record()
        weakref.finalize(self, free_record, address).atexit = False
        self._record = np.ctypeslib.as_array((ctypes.c_uint8 * _RECORD_BYTES).from_address(address))
        self._query, self._region = 0, (0, 0, 0)
        self._free_query = weakref.finalize(self, free_query, self._query)
        self._waiting = self._finished = False
        self._overflow = np.empty(0, np.uint8)

    def seek(self, contig: int, start: int, stop: int) -> bool:
        self._free_query()
        self._region = contig, start, stop
        self._query = ctypes.cast(self._indexed.query(contig, start, stop), ctypes.c_void_p).value or 0
        self._free_query = weakref.finalize(self, free_query, self._query)
        self._waiting = self._finished = False
        self._overflow = np.empty(0, np.uint8)
        if not self._query:
            raise stale_index(self._path)
        return True

    @cached_property
    def _slices(self) -> dict[int, tuple[list[Slice], list[int]]]:
        """By contig: its slices in order, and the farthest end up to each."""
        slices = {}
        for contig, group in groupby(sorted(read_crai(self._index)), attrgetter("contig")):
            rows = list(group)
            slices[contig] = rows, list(accumulate((row.start - 1 + row.span for row in rows), max))
        return slices

    def _slices_over(self, contig: int, start: int, stop: int) -> list[Slice]:
        rows, reaches = self._slices.get(contig, ([], []))
        return rows[bisect_right(reaches, start) : bisect_right(rows, stop, key=attrgetter("start"))]

    def stored_bytes(self, contig: int, start: int, stop: int) -> int:
        """Those of the slices that the region overlaps, by the index alone."""
        return sum(row.size for row in self._slices_over(contig, start, stop))

    def check_index(self) -> None:
        """Refuse an index whose last slice does not end where the file does: it would hide reads silently."""
        slices = [(row.container, row.offset, row.size) for row in read_crai(self._index)]
        if not slices:
            if has_placed_reads(self._path):
                raise stale_index(self._path)
            return
        last = max(slices)
        in_last_container = {row[1] for row in slices if row[0] == last[0]}
        if not 0 <= self._path.stat().st_size - sum(last) <= _UNINDEXED_BYTES + 5 * len(in_last_container):
            raise stale_index(self._path)

    def read_into(self, out: np.ndarray) -> int:
        """Write the next bytes to `out`. Zero means the end of the region."""
        if len(self._overflow):
            piece, self._overflow = self._overflow[: len(out)], self._overflow[len(out) :]
            out[: len(piece)] = piece
            return len(piece)
        if self._finished:
            return 0
        status, made = _decode(
            next_record, copy_memory, self._indexed.handle, self._query, self._record, self._waiting, out
        )
        if status == _END and not all(map(self._indexed.has_sound_header, self._slices_over(*self._region))):
            cause = "is corrupt, or its index is from another file: a slice's header fails its check"
            raise InputError(self._path, cause, "copy it again, and index it again")
        if status == _UNDECODABLE:
            if not self._reference:
                raise InputError(self._path, "cannot be decoded: it is corrupt", "copy it again")
            cause = f"cannot be decoded: it is corrupt, or was not made with {self._reference.path}"
            raise InputError(self._path, cause, "give the reference that it was aligned to, or copy it again")
        if status == _TOO_LONG:
            if made > MAX_RECORD_BYTES:
                raise read_too_long(self._path)
            self._waiting, whole = True, np.empty(made, np.uint8)
            self.read_into(whole)
            self._overflow = whole
            return self.read_into(out)
        self._waiting, self._finished = status == _MORE, status == _END
        return made
