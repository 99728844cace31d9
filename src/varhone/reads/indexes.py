"""Finding an index, and proving it well formed: a damaged one can crash htslib."""

import gzip
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from varhone.compiled import helper, kernel, load_i64, load_u32
from varhone.errors import InputError
from varhone.files import BGZF_END, input_file, numbered_lines
from varhone.genome.contigs import MOST_CONTIGS
from varhone.reads.bgzf import MAX_BLOCK_BYTES

LARGEST_INDEX = 1 << 28
_BAI, _CSI, _TBI = (int.from_bytes(magic, "little") for magic in (b"BAI\1", b"CSI\1", b"TBI\1"))
_MALFORMED = 1 << 62
"""An offset past the end of any file."""
_CRAI_LINE = re.compile("\t".join(["(-1|[0-9]{1,9})", *["([0-9]{1,18})"] * 5]))


class Slice(NamedTuple):
    """A line of a .crai: what one slice holds of one contig."""

    contig: int
    start: int
    """1-based."""
    span: int
    container: int
    offset: int
    size: int


def find_index(path: Path, *suffixes: str) -> Path:
    """In the order that htslib looks."""
    names = (name for suffix in suffixes for name in (Path(f"{path}{suffix}"), path.with_suffix(suffix)))
    if (index := next(filter(Path.exists, names), None)) is None:
        raise InputError(path, "has no readable index", "make one with `samtools index`")
    return input_file(index)


def stale_index(path: Path) -> InputError:
    return InputError(path, "does not match its index", "index it again with `samtools index`")


def damaged_index(index: Path) -> InputError:
    return InputError(index, "is damaged, or is the index of another file", "make the index again")


def read_crai(index: Path) -> Iterator[Slice]:
    for _, line in numbered_lines(index):
        if not (found := _CRAI_LINE.fullmatch(line)) or int(found[1]) >= MOST_CONTIGS:
            raise damaged_index(index)
        yield Slice(*map(int, found.groups()))


def require_well_formed(index: Path, path: Path) -> None:
    """For a .bai, .csi or .crai, of the file at `path`."""
    size = path.stat().st_size
    if index.suffix == ".crai":
        if any(row.container + row.offset + row.size > size for row in read_crai(index)):
            raise damaged_index(index)
    else:
        _last_offset(index, size)


def require_whole_tabix(index: Path, path: Path) -> None:
    """Refuse an index of bgzipped text that does not end in the file's last block: it would hide records."""
    size = path.stat().st_size
    block, within = divmod(last := _last_offset(index, size), MAX_BLOCK_BYTES)
    fits = size - block <= MAX_BLOCK_BYTES + len(BGZF_END) if within else size - block in (0, len(BGZF_END))
    if last and not fits:
        raise damaged_index(index)


def _last_offset(index: Path, size: int) -> int:
    try:
        with index.open("rb") if index.suffix == ".bai" else gzip.open(index) as file:
            content = file.read(LARGEST_INDEX + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise damaged_index(index) from None
    if len(content) > LARGEST_INDEX:
        raise InputError(index, f"holds over {LARGEST_INDEX >> 20} MB", "make it again, with the usual bins")
    if (last := _walk(np.frombuffer(content, np.uint8))) > size << 16:
        raise damaged_index(index)
    return last


@helper
def _highest(data: np.ndarray, at: int, count: int) -> int:
    if at + 8 * count > len(data):
        return _MALFORMED
    highest = 0
    for number in range(count):
        offset = load_i64(data, at + 8 * number)
        highest = max(highest, offset if offset >= 0 else _MALFORMED)
    return highest


@kernel
def _walk(data: np.ndarray) -> int:
    """The highest offset in an index, if all that it counts is there. Negative counts read as too large."""
    magic, levels, at = load_u32(data, 0) if len(data) >= 8 else 0, 5, 8
    if magic == _CSI and len(data) >= 16 and len(data) >= 20 + load_u32(data, 12):
        levels, at = load_u32(data, 8), 20 + load_u32(data, 12)
        if levels > 9 or load_u32(data, 4) + 3 * levels > 62:
            return _MALFORMED
    elif magic == _TBI and len(data) >= 36:
        at = 36 + load_u32(data, 32)
    elif magic != _BAI:
        return _MALFORMED
    highest, summary_bin, bin_bytes = 0, (8 ** (levels + 1) - 1) // 7 + 1, 16 if magic == _CSI else 8
    for _ in range(load_u32(data, at - 4 if magic == _CSI else 4)):
        if at + 4 > len(data):
            return _MALFORMED
        bins, at = load_u32(data, at), at + 4
        for _ in range(bins):
            if at + bin_bytes > len(data):
                return _MALFORMED
            number, chunks, at = load_u32(data, at), load_u32(data, at + bin_bytes - 4), at + bin_bytes
            # The summary's two chunks are the contig's extent and its counts of reads.
            if number > summary_bin or (number == summary_bin and chunks != 2):
                return _MALFORMED
            highest = max(highest, _highest(data, at, 2 if number == summary_bin else 2 * chunks))
            at += 16 * chunks
        if magic != _CSI:
            if at + 4 > len(data):
                return _MALFORMED
            highest = max(highest, _highest(data, at + 4, load_u32(data, at)))
            at += 4 + 8 * load_u32(data, at)
    return highest if at <= len(data) else _MALFORMED
