"""Raw BAM records: the table that points into them, and the accessors that kernels use.

Kernels do no bounds checks, so `index_records` proves every length before anything else reads a record.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from varhone.compiled import helper, kernel, load_i32, load_u8, load_u16, load_u32
from varhone.errors import InputError
from varhone.reads.flags import MATE_UNMAPPED, PAIRED, REVERSE, SECOND_MATE

MATCH, INSERTION, DELETION, SKIP, SOFT_CLIP, HARD_CLIP, PADDING, EQUAL, DIFFERENT = range(9)

ASSUMED_QUALITY = 25
"""For reads stored without qualities."""
MAX_RECORD_BYTES = 1 << 27
LONGEST_SPAN = 10_000_000
FIXED_BYTES = 36
"""The length field and the fixed fields that begin a record."""

# name, cigar, bases, qualities and next are byte offsets. `reach` is the largest end so far,
# which makes the reads that overlap a position a range that bisection can find.
# The step fields are a bookmark in the CIGAR: see `move_to`. `memo` starts at 0, for the pile-up's use.
# `shared` is how many of the last reference bases under the read its mate covers too.
READ = np.dtype(
    [(field, np.int64) for field in ("start", "end", "reach")]
    + [
        (field, np.int32)
        for field in ("name", "cigar", "operations", "bases", "qualities", "length", "shared")
    ]
    + [
        (field, np.int32)
        for field in ("next", "flag", "mapq", "step", "step_from_start", "step_offset", "memo")
    ]
)
Read = Any
"""One row of a READ table."""

NEED_BYTES, TABLE_FULL, PASSED_STOP, MALFORMED, UNSORTED, TOO_LONG = range(6)


def read_too_long(path: Path) -> InputError:
    cause = f"holds a read of over {MAX_RECORD_BYTES >> 20} MB or that spans over {LONGEST_SPAN // 10**6} Mb"
    return InputError(path, cause, "remove that read or, if the file is corrupt, copy it again")


class Reads(NamedTuple):
    """Inflated records, and a row for each usable one, in order of start."""

    data: np.ndarray
    table: np.ndarray


@helper
def is_aligned(operation: int) -> bool:
    return (0b110000001 >> operation) & 1 == 1


@helper
def uses_query(operation: int) -> bool:
    return (0b110010011 >> operation) & 1 == 1


@helper
def uses_reference(operation: int) -> bool:
    return (0b110001101 >> operation) & 1 == 1


@helper
def cigar_step(data: np.ndarray, read: Read, index: int) -> tuple[int, int]:
    """The operation and length of one CIGAR element."""
    word = load_u32(data, read["cigar"] + 4 * index)
    return word & 15, word >> 4


@helper
def move_to(data: np.ndarray, read: Read, position: int) -> tuple[int, int, int]:
    """The index, position and read offset of the CIGAR element over `position`, or else the first or last.

    The walk starts where the last one ended, so a long read's CIGAR is not walked anew for every site.
    """
    index, at, offset = read["step"], read["start"] + read["step_from_start"], read["step_offset"]
    while at > position and index > 0:
        index -= 1
        operation, length = cigar_step(data, read, index)
        at, offset = at - length * uses_reference(operation), offset - length * uses_query(operation)
    while position >= read["start"] and index + 1 < read["operations"]:
        operation, length = cigar_step(data, read, index)
        if position < at + length * uses_reference(operation):
            break
        at, offset = at + length * uses_reference(operation), offset + length * uses_query(operation)
        index += 1
    read["step"], read["step_from_start"], read["step_offset"] = index, at - read["start"], offset
    return index, at, offset


@helper
def name_length(data: np.ndarray, read: Read) -> int:
    return load_u8(data, read["name"] - FIXED_BYTES + 12) - 1


@helper
def base_at(data: np.ndarray, read: Read, offset: int) -> int:
    return (load_u8(data, read["bases"] + (offset >> 1)) >> (4 - 4 * int(offset & 1))) & 15


@helper
def quality_at(data: np.ndarray, read: Read, offset: int) -> int:
    return min(load_u8(data, read["qualities"] + offset), 93)


@helper
def is_base(code: int) -> bool:
    """Whether a code is A, C, G or T."""
    return (0b100010110 >> code) & 1 == 1


@helper
def is_top_strand(read: Read) -> bool:
    """Whether it was read from the forward strand of the original molecule."""
    return (read["flag"] & REVERSE != 0) == (read["flag"] & SECOND_MATE != 0)


@helper
def clipped_ends(data: np.ndarray, read: Read) -> tuple[bool, bool]:
    first, last = cigar_step(data, read, 0)[0], cigar_step(data, read, read["operations"] - 1)[0]
    return SOFT_CLIP <= first <= HARD_CLIP, SOFT_CLIP <= last <= HARD_CLIP


@helper
def reads_overlapping(table: np.ndarray, start: int, stop: int) -> tuple[int, int]:
    """A range of rows that holds every read overlapping [start, stop), and maybe some that end earlier."""
    first, high = 0, len(table)
    while first < high:
        middle = (first + high) // 2
        first, high = (middle + 1, high) if table[middle]["reach"] <= start else (first, middle)
    last, high = first, len(table)
    while last < high:
        middle = (last + high) // 2
        last, high = (middle + 1, high) if table[middle]["start"] < stop else (last, middle)
    return first, last


@helper
def _value_width(kind: int) -> int:
    letter = kind | 32
    if letter == 97 or letter == 99:  # A, c, C
        return 1
    if letter == 115:  # s, S
        return 2
    return 4 if letter == 105 or letter == 102 else 0  # i, I, f


@helper
def find_tag(data: np.ndarray, read: Read, name: int) -> int:
    """The offset of the type letter of a whole, well-formed tag, or -1. `name` is its two bytes."""
    at, end = read["qualities"] + read["length"], read["next"]
    while at + 4 <= end:
        kind = load_u8(data, at + 2)
        after = at + 3 + _value_width(kind)
        if kind == 90 or kind == 72:  # Z, H
            while after < end and load_u8(data, after) != 0:
                after += 1
            after += 1
        elif kind == 66 and at + 8 <= end:  # B
            after = at + 8 + _value_width(load_u8(data, at + 3)) * load_u32(data, at + 4)
        if after > end or after == at + 3:
            break
        if load_u16(data, at) == name:
            return at + 2
        at = after
    return -1


@helper
def integer_tag(data: np.ndarray, read: Read, name: int, default: int) -> int:
    at = find_tag(data, read, name)
    if at < 0:
        return default
    kind = load_u8(data, at)
    width = _value_width(kind)
    if width == 0 or kind == 65 or kind == 102:  # not a number, A, f
        return default
    value = 0
    for byte in range(width):
        value |= load_u8(data, at + 1 + byte) << (8 * byte)
    is_signed = kind >= 97  # lower case
    return value - (1 << (8 * width)) if is_signed and value >> (8 * width - 1) else value


def tag_name(letters: str) -> int:
    return int.from_bytes(letters.encode(), "little")


_CG = tag_name("CG")
_ARRAY_OF_U32 = tag_name("BI")


@helper
def _locate_fields(data: np.ndarray, at: int, size: int, read: Read) -> bool:
    """Point `read` at the fields of the record at `at`; false if they do not fit in it."""
    name_bytes, operations, length = load_u8(data, at + 12), load_u16(data, at + 16), load_u32(data, at + 20)
    cigar = at + FIXED_BYTES + name_bytes
    bases = cigar + 4 * operations
    qualities = bases + (length + 1) // 2
    if name_bytes == 0 or qualities + length > at + 4 + size:
        return False
    read["name"], read["cigar"], read["operations"] = at + FIXED_BYTES, cigar, operations
    read["bases"], read["qualities"], read["length"] = bases, qualities, length
    read["next"] = at + 4 + size
    read["flag"], read["mapq"] = load_u16(data, at + 18), load_u8(data, at + 13)
    if operations == 2 and load_u32(data, cigar) == length << 4 | SOFT_CLIP:
        tag = find_tag(data, read, _CG)  # where a CIGAR of over 65,535 elements is kept
        if tag >= 0 and load_u16(data, tag) == _ARRAY_OF_U32:
            read["cigar"], read["operations"] = tag + 6, load_u32(data, tag + 2)
    return True


@helper
def _reference_span(data: np.ndarray, read: Read) -> int:
    """Reference bases under a read, or -1 if its CIGAR is invalid or disagrees with its length."""
    query = span = 0
    for index in range(read["operations"]):
        operation, length = cigar_step(data, read, index)
        if operation > DIFFERENT:
            return -1
        query += length * uses_query(operation)
        span += length * uses_reference(operation)
    return span if query == read["length"] or read["length"] == 0 else -1


@helper
def _shared_with_mate(data: np.ndarray, at: int, read: Read) -> int:
    """By the mate fields alone, and only for the earlier read of a pair that has no intron."""
    mate_start, has_template = load_i32(data, at + 28), load_i32(data, at + 32) != 0
    is_pair = read["flag"] & (PAIRED | MATE_UNMAPPED) == PAIRED and has_template
    if not is_pair or mate_start >= read["end"] or load_i32(data, at + 24) != load_i32(data, at + 4):
        return 0
    for index in range(read["operations"]):
        if cigar_step(data, read, index)[0] == SKIP:
            return 0
    is_earlier = read["start"] + (1 if read["flag"] & SECOND_MATE else 0) <= mate_start
    return read["end"] - mate_start if is_earlier else 0


@helper
def _store_step(data: np.ndarray, read: Read, index: int, word: int) -> None:
    for byte in range(4):
        data[read["cigar"] + 4 * index + byte] = word >> 8 * byte & 0xFF


@helper
def _simplify_cigar(data: np.ndarray, read: Read) -> None:
    """Drop padding and empty elements and join like neighbours, in place. The words left over become 0M."""
    kept = 0
    for index in range(read["operations"]):
        operation, length = cigar_step(data, read, index)
        _store_step(data, read, index, 0)
        if length == 0 or operation == PADDING:
            continue
        previous, joined = cigar_step(data, read, max(kept - 1, 0))
        if kept and previous == operation and joined + length < 1 << 28:
            kept, length = kept - 1, joined + length
        _store_step(data, read, kept, length << 4 | operation)
        kept += 1
    read["operations"] = kept


@kernel
def index_records(
    data: np.ndarray,
    at: int,
    filled: int,
    table: np.ndarray,
    rows: int,
    previous: int,
    contig: int,
    start: int,
    stop: int,
    farthest_end: int,
    ignored_flags: int,
    shortest: int,
    missing_quality: int,
) -> tuple[int, int, int, int]:
    """Append the usable records of data[at:filled] that overlap [start, stop) to table[:rows].

    `previous` is the start of the record before `at`. Returns why it stopped, then the new `at`,
    `rows` and `previous`.
    """
    while at + FIXED_BYTES <= filled:
        size, position = load_i32(data, at), load_i32(data, at + 8)
        if not FIXED_BYTES - 4 <= size <= MAX_RECORD_BYTES:
            return TOO_LONG if size > MAX_RECORD_BYTES else MALFORMED, at, rows, previous
        record_contig = load_u32(data, at + 4)  # unplaced reads, -1, sort last
        if record_contig > contig or (record_contig == contig and position >= stop):
            return PASSED_STOP, at, rows, previous
        if record_contig < contig or position < previous:
            return UNSORTED, at, rows, previous
        if at + 4 + size > filled:
            break
        if rows == len(table):
            return TABLE_FULL, at, rows, previous
        read = table[rows]
        if not _locate_fields(data, at, size, read):
            return MALFORMED, at, rows, previous
        if read["flag"] & ignored_flags == 0 and read["length"] >= shortest and read["operations"] > 0:
            span = _reference_span(data, read)
            if span < 0 or position + span > farthest_end:
                return MALFORMED, at, rows, previous
            if span > LONGEST_SPAN:
                return TOO_LONG, at, rows, previous
            if span > 0 and position >= 0 and position + span > start:
                read["start"], read["end"] = position, position + span
                read["reach"] = max(position + span, table[rows - 1]["reach"] if rows else 0)
                read["step"] = read["step_from_start"] = read["step_offset"] = read["memo"] = 0
                read["shared"] = _shared_with_mate(data, at, read)
                if read["operations"] > 1:
                    _simplify_cigar(data, read)
                if read["length"] and load_u8(data, read["qualities"]) == 0xFF:
                    for offset in range(read["length"]):
                        data[read["qualities"] + offset] = missing_quality
                rows += 1
        previous = position
        at += 4 + size
    return NEED_BYTES, at, rows, previous
