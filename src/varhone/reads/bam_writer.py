"""Writing sorted BAM records and their index in one pass."""

import os
import struct
import weakref
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from varhone.compiled import kernel
from varhone.files import BGZF_END
from varhone.reads.bgzf import FULL_BLOCK_BYTES, deflate_blocks
from varhone.reads.htslib import add_to_index, finish_index, free_index, new_index, save_index

_CSI, _BAI = 0, 1  # HTS_FMT_* (htslib/hts.h)
_BIN_BITS, _BAI_LEVELS = 14, 5
_SHARE_BYTES = 4 * FULL_BLOCK_BYTES


class BamWriter:
    def __init__(
        self, file: BinaryIO, header: str, lengths: dict[str, int], pool: ThreadPoolExecutor | None
    ) -> None:
        self._file, self._map = file, pool.map if pool else map
        self._write_blocks(np.frombuffer(_header_bytes(header, lengths), np.uint8))
        levels = _BAI_LEVELS
        while max(lengths.values()) >= 1 << _BIN_BITS + 3 * levels:
            levels += 1
        self._format = _BAI if levels == _BAI_LEVELS else _CSI
        self._index = new_index(len(lengths), self._format, file.tell() << 16, _BIN_BITS, levels)
        weakref.finalize(self, free_index, self._index).atexit = False

    def write(self, contig: int, records: np.ndarray, places: np.ndarray) -> None:
        """`places` has a row a record: its start and end on the contig, and where its bytes end."""
        block_starts = self._write_blocks(records)
        blocks, within = np.divmod(places[:, 2], FULL_BLOCK_BYTES)
        offsets = block_starts[blocks] << 16 | within
        offsets[-1:] = block_starts[-1] << 16
        if not _index_records(add_to_index, self._index, contig, places, offsets):
            raise RuntimeError(f"reads on contig {contig} were written out of order")

    def _write_blocks(self, data: np.ndarray) -> np.ndarray:
        """Returns where each block starts in the file, and then where the next will."""
        shares = (data[at : at + _SHARE_BYTES] for at in range(0, len(data), _SHARE_BYTES))
        start, blocks = self._file.tell(), list(chain.from_iterable(self._map(deflate_blocks, shares)))
        self._file.writelines(blocks)
        return np.cumsum([start, *map(len, blocks)])

    def finish(self, path: Path) -> None:
        end = self._file.tell() << 16
        self._file.write(BGZF_END)
        self._file.flush()  # first, since htslib warns of an index that is older than its file
        name = os.fsencode(path.absolute())
        if finish_index(self._index, end) or save_index(self._index, name, None, self._format):
            raise OSError("the index was not written")


@contextmanager
def indexed_bam(path: Path, header: str, lengths: dict[str, int], threads: int) -> Iterator[BamWriter]:
    """The index is a .bai, or a .csi if a contig is too long for that. `threads` compress."""
    with path.open("wb") as file, ThreadPoolExecutor(threads) as pool:
        writer = BamWriter(file, header, lengths, pool if threads > 1 else None)
        yield writer
        writer.finish(path)


def _header_bytes(header: str, lengths: dict[str, int]) -> bytes:
    def counted(text: str) -> bytes:
        return struct.pack("<i", len(text.encode())) + text.encode()

    contigs = (counted(f"{contig}\0") + struct.pack("<i", length) for contig, length in lengths.items())
    return b"".join([b"BAM\1", counted(header), struct.pack("<i", len(lengths)), *contigs])


@kernel
def _index_records(add: Any, index: int, contig: int, places: np.ndarray, offsets: np.ndarray) -> bool:
    row = 0
    while row < len(places) and add(index, contig, places[row, 0], places[row, 1], offsets[row], 1) == 0:
        row += 1
    return row == len(places)
