"""Many reads of one contig as two arrays, so that rewriting a sample makes no Python object for each."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from varhone.compiled import helper, kernel, load_i32, load_u8
from varhone.genome.bases import SAME_AS_REFERENCE, N
from varhone.genome.reference import Reference, Stretch
from varhone.reads.records import (
    DELETION,
    FIXED_BYTES,
    HARD_CLIP,
    INSERTION,
    MATCH,
    SOFT_CLIP,
    Read,
    Reads,
    base_at,
    cigar_step,
    integer_tag,
    is_aligned,
    is_base,
    name_length,
    tag_name,
    uses_reference,
)
from varhone.synth.hashing import scrambled

BATCH_BYTES = 4 << 20
MARGIN = 2000
"""How much reference must lie on each side of a read; no edit moves a read farther left than this."""
TAGS = ("NM", "AS", "XS")
"""The only ones that calling reads. Others, such as MD, OQ and MC, would betray edits."""
TAG_NAMES = tuple(map(tag_name, TAGS))
NO_TAG, NO_QUALITY = -(1 << 31), 0xFF
_LONGEST_RENAMED, _COLON, _ZERO = 250, ord(":"), ord("0")
_OFFSETS = ("name", "cigar", "bases", "qualities")

# The offsets point at fields as BAM stores them, which need not lie together: an edit appends new ones.
# `fragment` is a hash of the name. `given_start`, `gaps` and `unclipped` are of the read as it came.
ROW = np.dtype(
    [(field, np.int64) for field in (*_OFFSETS, "start", "end", "given_start", "fragment")]
    + [(field, np.int32) for field in ("name_length", "operations", "length", "flag", "mapq", "edited")]
    + [(field, np.int32) for field in ("mate_contig", "mate_start", "template_length", "gaps", "unclipped")]
    + [("sample", np.int32), ("tags", np.int32, len(TAGS))],
    align=True,
)


class Batch(NamedTuple):
    contig: str
    data: np.ndarray
    table: np.ndarray
    """Of ROW, in any order."""

    def only(self, chosen: np.ndarray) -> "Batch":
        return self._replace(table=self.table.compress(chosen))

    def extended(self, added: np.ndarray) -> "Batch":
        return self._replace(data=np.concatenate([self.data, added]))

    def keep_tags(self, tags: Sequence[str]) -> None:
        self.table["tags"][:, [tag not in tags for tag in TAGS]] = NO_TAG


def joined(batches: Sequence[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    # As bytes, since NumPy would copy the rows a field at a time.
    table = np.concatenate([batch.table.view(np.uint8) for batch in batches]).view(ROW)
    sizes, counts = np.array([(len(batch.data), len(batch.table)) for batch in batches]).T
    shifts = np.repeat(np.cumsum(sizes) - sizes, counts)
    for field in _OFFSETS:
        table[field] += shifts
    return Batch(batches[0].contig, np.concatenate([batch.data for batch in batches]), table)


def surroundings(reference: Reference, batch: Batch) -> Stretch:
    """All the reference that editing a batch can need."""
    pad = MARGIN + int(batch.table["length"].max())
    start, stop = int(batch.table["start"].min()), int(batch.table["end"].max())
    return reference.stretch(batch.contig, start - pad, stop + pad)


def copied(contig: str, reads: Reads, sample: int, renames: bool) -> Batch:
    """Of one record or more. If it `renames`, names get a colon and `sample`, which is 0 to 9."""
    first, last = reads.table["name"][0] - FIXED_BYTES, reads.table["next"][-1]
    data, table = reads.data[first:last].copy(), np.zeros(len(reads.table), ROW)
    _point_at(data, table, reads.data, reads.table, int(first), sample if renames else -1)
    table["sample"] = sample
    _describe(data, table)
    return Batch(contig, data, table)


def new_batch(
    contig: str,
    names: Sequence[str],
    starts: np.ndarray,
    cigar: np.ndarray,
    bases: np.ndarray,
    qualities: np.ndarray,
) -> Batch:
    """Reads with one CIGAR, given as rows of operation and length, and as yet no flags, mates or tags."""
    table, text = np.zeros(len(names), ROW), np.frombuffer("".join(names).encode("ascii"), np.uint8)
    table["name_length"] = [len(name) for name in names]
    table["name"], table["start"] = np.cumsum(table["name_length"]) - table["name_length"], starts
    table["mate_contig"], table["mate_start"], table["tags"] = -1, -1, NO_TAG
    fields = np.empty(len(names) * stored_bytes(len(cigar), bases.shape[1]), np.uint8)
    _store_each(table, cigar, bases, qualities, fields, len(text))
    data = np.concatenate([text, fields])
    _describe(data, table)
    return Batch(contig, data, table)


@helper
def put(data: np.ndarray, at: int, value: int | np.int64, width: int) -> int:
    """Write a little-endian integer, and return where it ends."""
    for byte in range(width):
        data[at + byte] = value >> 8 * byte & 0xFF
    return at + width


@kernel
def _point_at(
    data: np.ndarray, table: np.ndarray, records: np.ndarray, reads: np.ndarray, first: int, sample: int
) -> None:
    """`data` is a copy of `records` from byte `first` on."""
    for index in range(len(reads)):
        row, read = table[index], reads[index]
        row["name"], row["name_length"] = read["name"] - first, name_length(records, read)
        row["cigar"], row["operations"] = read["cigar"] - first, read["operations"]
        row["bases"], row["qualities"] = read["bases"] - first, read["qualities"] - first
        row["start"], row["length"] = read["start"], read["length"]
        row["flag"], row["mapq"] = read["flag"], read["mapq"]
        row["mate_contig"] = load_i32(records, read["name"] - 12)
        row["mate_start"] = load_i32(records, read["name"] - 8)
        row["template_length"] = load_i32(records, read["name"] - 4)
        for number in range(len(TAG_NAMES)):
            row["tags"][number] = integer_tag(records, read, TAG_NAMES[number], NO_TAG)
        if sample >= 0:
            # The longer name grows back over the fixed fields, which the row now holds.
            name, length = row["name"] - 2, min(row["name_length"], _LONGEST_RENAMED)
            for offset in range(length):
                data[name + offset] = records[read["name"] + offset]
            data[name + length], data[name + length + 1] = _COLON, _ZERO + sample
            row["name"], row["name_length"] = name, length + 2


@kernel
def _describe(data: np.ndarray, table: np.ndarray) -> None:
    """Fill in what follows from names and CIGARs. = and X become M, since edited reads would lack them."""
    for read in table:
        word = np.uint64(read["name_length"])
        for at in range(read["name"], read["name"] + read["name_length"]):
            word = scrambled(word + np.uint64(data[at]))
        read["fragment"] = np.int64(word)
        read["given_start"] = read["end"] = read["start"]
        read["unclipped"], kept, previous, run = read["length"], 0, -1, 0
        for index in range(read["operations"]):
            operation, length = cigar_step(data, read, index)
            read["end"] += length * uses_reference(operation)
            read["gaps"] += INSERTION <= operation <= DELETION
            read["unclipped"] -= length * (operation == SOFT_CLIP)
            operation = MATCH if is_aligned(operation) else operation
            kept, run = (kept, run + length) if operation == previous == MATCH else (kept + 1, length)
            put(data, read["cigar"] + 4 * (kept - 1), run << 4 | operation, 4)
            previous = operation
        read["operations"] = kept


class Unpacked(NamedTuple):
    cigar: np.ndarray
    """Rows of operation and length."""
    places: np.ndarray
    """Each base's reference position: clips run on from the alignment, insertions repeat their anchor."""
    bases: np.ndarray
    qualities: np.ndarray


@kernel
def unpack(data: np.ndarray, read: Read, stretch: Stretch) -> Unpacked:
    """`stretch` must reach the read's length beyond both its ends."""
    cigar, places = np.empty((np.int64(read["operations"]), 2), np.int64), np.empty(read["length"], np.int64)
    bases, qualities = np.empty(read["length"], np.uint8), np.empty(read["length"], np.uint8)
    at, offset = read["start"], 0
    for index in range(len(cigar)):
        cigar[index, 0], cigar[index, 1] = cigar_step(data, read, index)
    for index in range(len(cigar)):
        if not SOFT_CLIP <= cigar[index, 0] <= HARD_CLIP:
            break
        at -= cigar[index, 1] * (cigar[index, 0] == SOFT_CLIP)
    for index in range(len(cigar)):
        operation, length = cigar[index, 0], cigar[index, 1]
        if operation in (MATCH, SOFT_CLIP, INSERTION):
            for step in range(length):
                places[offset + step] = at - 1 if operation == INSERTION else at + step
            offset += length
        at += length * (uses_reference(operation) or operation == SOFT_CLIP)
    for offset in range(len(bases)):
        bases[offset] = plain_base(data, read, offset, stretch.codes[places[offset] - stretch.origin])
        qualities[offset] = load_u8(data, read["qualities"] + offset)
    return Unpacked(cigar, places, bases, qualities)


@helper
def plain_base(data: np.ndarray, read: Read, offset: int, reference_base: int) -> int:
    """A, C, G, T or N."""
    code = base_at(data, read, offset)
    return code if is_base(code) else reference_base if code == SAME_AS_REFERENCE else N


@helper
def stored_bytes(operations: Any, length: Any) -> Any:
    """Of one read's CIGAR, bases and qualities, or of each one's."""
    return 4 * operations + (length + 1) // 2 + length


@kernel
def store(
    read: Read, cigar: np.ndarray, bases: np.ndarray, qualities: np.ndarray, out: np.ndarray, origin: int
) -> int:
    """Give a read new fields at the start of `out`, which is to lie at `origin` in its batch's data.

    Empty CIGAR elements are left out. Returns the bytes used, at most `stored_bytes`.
    """
    at, read["end"] = 0, read["start"]
    for index in range(len(cigar)):
        if cigar[index, 1]:
            at = put(out, at, cigar[index, 1] << 4 | cigar[index, 0], 4)
            read["end"] += cigar[index, 1] * uses_reference(cigar[index, 0])
    read["cigar"], read["operations"], read["length"] = origin, at // 4, len(bases)
    read["bases"] = origin + at
    for offset in range(0, len(bases), 2):
        out[at], at = bases[offset] << 4 | (bases[offset + 1] if offset + 1 < len(bases) else 0), at + 1
    read["qualities"] = origin + at
    for offset in range(len(bases)):
        out[at + offset] = qualities[offset]
    return at + len(bases)


@kernel
def _store_each(
    table: np.ndarray,
    cigar: np.ndarray,
    bases: np.ndarray,
    qualities: np.ndarray,
    out: np.ndarray,
    origin: int,
) -> None:
    used = 0
    for row in range(len(table)):
        used += store(table[row], cigar, bases[row], qualities[row], out[used:], origin + used)
