"""Writing BAM byte by byte, so that tests choose the block boundaries and can store what pysam will not."""

import struct
import zlib
from typing import NamedTuple

import pysam

OPERATIONS = "MIDNSHP=X"
LETTERS = "=ACMGRSVTWYHKDBN"
_FORMATS = dict(zip("cCsSiIf", "bBhHiIf", strict=True))


class Record(NamedTuple):
    contig: int
    start: int
    cigar: list
    """Pairs of operation letter and length."""
    bases: str
    qualities: bytes | None = None
    name: str = "read"
    flag: int = 0
    mapq: int = 60
    tags: bytes = b""
    cigar_in_tag: bool = False


def tag(name, kind, value):
    """`kind` is a type letter, or B and the type letter of its items."""
    head = (name + kind).encode()
    if kind in "AZH":
        return head + value.encode() + b"\0" * (kind != "A")
    if kind[0] == "B":
        return head + struct.pack(f"<I{len(value)}{_FORMATS[kind[1]]}", len(value), *value)
    return head + struct.pack(f"<{_FORMATS[kind]}", value)


def record_bytes(record):
    length, tags = len(record.bases), record.tags
    words = [size << 4 | OPERATIONS.index(operation) for operation, size in record.cigar]
    if record.cigar_in_tag:
        span = sum(size for operation, size in record.cigar if operation in "MDN=X")
        words, tags = [length << 4 | 4, span << 4 | 3], tags + tag("CG", "BI", words)
    digits = "".join(f"{LETTERS.index(base):x}" for base in record.bases) + "0" * (length % 2)
    fixed = (record.contig, record.start, len(record.name) + 1, record.mapq, 0, len(words), record.flag)
    body = struct.pack("<iiBBHHHIiii", *fixed, length, -1, -1, 0) + record.name.encode() + b"\0"
    body += struct.pack(f"<{len(words)}I", *words) + bytes.fromhex(digits)
    body += (record.qualities or b"\xff" * length) + tags
    return struct.pack("<i", len(body)) + body


def header_bytes(contigs, more=""):
    text = "@HD\tVN:1.6\tSO:coordinate\n"
    text += "".join(f"@SQ\tSN:{name}\tLN:{len(bases)}\n" for name, bases in contigs.items()) + more
    header = (
        b"BAM\1" + struct.pack("<i", len(text.encode())) + text.encode() + struct.pack("<i", len(contigs))
    )
    for name, bases in contigs.items():
        header += struct.pack(f"<i{len(name) + 1}si", len(name) + 1, name.encode(), len(bases))
    return header


def block(data, level=6, extra=b""):
    """One BGZF block; `extra` holds gzip subfields to go before the size."""
    payload = zlib.compress(data, level, wbits=-15)
    fields = extra + b"BC" + struct.pack("<HH", 2, len(extra) + len(payload) + 25)
    head = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff" + struct.pack("<H", len(fields)) + fields
    return head + payload + struct.pack("<II", zlib.crc32(data), len(data))


def bam_bytes(contigs, body, block_bytes, header=""):
    """Blocks are stored, not compressed, so that an index still fits after bytes of `body` change."""
    blocks = [block(body[at : at + block_bytes], 0) for at in range(0, len(body), block_bytes)]
    return b"".join([block(header_bytes(contigs, header), 0), *blocks, block(b"")])


def write_bam(path, contigs, records, block_bytes=997, index_options=(), header=""):
    path.write_bytes(bam_bytes(contigs, b"".join(map(record_bytes, records)), block_bytes, header))
    pysam.index(*index_options, str(path))
    return path


def write_fasta(path, contigs):
    path.write_text("".join(f">{name}\n{bases}\n" for name, bases in contigs.items()))
    pysam.faidx(str(path))
    return path
