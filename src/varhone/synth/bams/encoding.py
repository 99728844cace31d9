"""A batch of reads as BAM records."""

import numpy as np

from varhone.compiled import helper, kernel
from varhone.reads.records import FIXED_BYTES, SKIP, SOFT_CLIP, Read
from varhone.synth.bams.batches import NO_TAG, TAG_NAMES, Batch, put, stored_bytes

_MOST_OPERATIONS = 0xFFFF
_INTEGER, _CIGAR_TAG = ord("i"), int.from_bytes(b"CGBI", "little")
_MOST_OTHER_BYTES = FIXED_BYTES + 1 + 7 * len(TAG_NAMES) + 16
"""The fixed fields, the name's end, the integer tags, and what it takes to put the CIGAR in a tag."""


def encoded(batch: Batch, contig: int, read_group: str) -> tuple[Batch, np.ndarray]:
    """The same reads with nothing but their records, in order, as data; and where each record ends."""
    table, group = batch.table.copy(), np.frombuffer(bytearray(f"RGZ{read_group}\0".encode()), np.uint8)
    sizes = stored_bytes(table["operations"], table["length"]) + table["name_length"]
    out = np.empty(sizes.sum(dtype=np.int64) + len(table) * (_MOST_OTHER_BYTES + len(group)), np.uint8)
    ends = np.empty(len(table), np.int64)
    used = _encode(batch.data, table, contig, group, out, ends)
    return Batch(batch.contig, out[:used], table), ends


@kernel
def _encode(
    data: np.ndarray, table: np.ndarray, contig: int, group: np.ndarray, out: np.ndarray, ends: np.ndarray
) -> int:
    at = 0
    for row in range(len(table)):
        read, record = table[row], at
        length, cigar = np.int64(read["length"]), data[read["cigar"] : read["cigar"] + 4 * read["operations"]]
        in_tag = read["operations"] > _MOST_OPERATIONS
        at = _put_fixed(out, at, read, contig, 2 if in_tag else read["operations"])
        read["name"], at = at, _copy(out, at, data[read["name"] : read["name"] + read["name_length"]])
        out[at], at = 0, at + 1
        if in_tag:  # its place is taken by one that clips the whole read
            at = put(out, at, length << 4 | SOFT_CLIP, 4)
            at = put(out, at, read["end"] - read["start"] << 4 | SKIP, 4)
        else:
            read["cigar"], at = at, _copy(out, at, cigar)
        read["bases"], at = at, _copy(out, at, data[read["bases"] : read["bases"] + (length + 1) // 2])
        read["qualities"], at = at, _copy(out, at, data[read["qualities"] : read["qualities"] + length])
        for number in range(len(TAG_NAMES)):
            if read["tags"][number] != NO_TAG:
                at = put(
                    out, at, np.int64(read["tags"][number]) << 24 | _INTEGER << 16 | TAG_NAMES[number], 7
                )
        at = _copy(out, at, group)
        if in_tag:
            at = put(out, at, np.int64(read["operations"]) << 32 | _CIGAR_TAG, 8)
            read["cigar"], at = at, _copy(out, at, cigar)
        put(out, record, at - record - 4, 4)
        ends[row] = at
    return at


@helper
def _put_fixed(out: np.ndarray, at: int, read: Read, contig: int, operations: int) -> int:
    """All but the record's length, which comes first."""
    fields = (
        contig,
        read["start"],
        read["name_length"] + 1 | read["mapq"] << 8 | _bin(read["start"], read["end"]) << 16,
        operations | read["flag"] << 16,
        np.int64(read["length"]),
        np.int64(read["mate_contig"]),
        np.int64(read["mate_start"]),
        np.int64(read["template_length"]),
    )
    at += 4
    for field in fields:
        at = put(out, at, field, 4)
    return at


@helper
def _bin(start: int, end: int) -> int:
    """The smallest bin of the BAI scheme that holds a range."""
    for shift in range(14, 29, 3):
        if start >> shift == end - 1 >> shift:
            return (1 << 29 - shift) // 7 + (start >> shift)
    return 0


@helper
def _copy(out: np.ndarray, at: int, source: np.ndarray) -> int:
    target = out[at : at + len(source)]  # an index that cannot be negative lets the loop be vectorised
    for index in range(len(source)):
        target[index] = source[index]
    return at + len(source)
