"""The header of a BAM or CRAM file."""

import gzip
import re
import zlib
from pathlib import Path
from typing import NamedTuple

from varhone.errors import InputError
from varhone.reads.htslib import header_of

LARGEST_HEADER = 1 << 28


class Header(NamedTuple):
    is_cram: bool
    lengths: dict[str, int]
    samples: list[str]
    is_sorted_by_name: bool


def read_header(file: Path) -> Header:
    is_cram = _is_cram(file)
    text, contigs = header_of(file)
    try:
        lengths = {name.decode(): length for name, length in contigs}
        samples = sorted(name.decode() for name in _values(text, b"@RG", b"SM"))
    except UnicodeDecodeError:
        cause = "names a contig or a sample in other than UTF-8"
        raise InputError(file, cause, "mend its header with `samtools reheader`") from None
    if len(lengths) < len(contigs):
        raise InputError(file, "names a contig twice", "mend its header with `samtools reheader`")
    return Header(is_cram, lengths, samples, b"queryname" in _values(text, b"@HD", b"SO"))


def _is_cram(file: Path) -> bool:
    """Or else BAM. Nothing else may reach htslib, which follows the URLs in an htsget ticket."""
    with file.open("rb") as raw:
        if raw.read(4) == b"CRAM":
            return True
    try:
        with gzip.open(file) as inflated:
            start = inflated.read(8)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        start = b""
    if not start.startswith(b"BAM\1"):
        raise InputError(file, "is not BAM or CRAM, or is corrupt", "make a BAM with `samtools sort`")
    if int.from_bytes(start[4:], "little") > LARGEST_HEADER:
        cause = f"has a header of over {LARGEST_HEADER >> 20} MB"
        raise InputError(file, cause, "shorten it with `samtools reheader`")
    return False


def _values(text: bytes, record: bytes, key: bytes) -> set[bytes]:
    return set(re.findall(rb"^%b(?:\t[^\t\n]*)*?\t%b:([^\t\r\n]*)" % (record, key), text, re.MULTILINE))
