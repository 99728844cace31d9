"""The record bytes of a BAM file, from where its index points."""

import os
import weakref
from pathlib import Path

import numpy as np

from varhone.errors import InputError
from varhone.reads.bgzf import DAMAGED, FINE, MAX_BLOCK_BYTES, Inflater
from varhone.reads.htslib import UNPLACED, IndexedFile, free_query, has_placed_reads
from varhone.reads.indexes import stale_index

_LARGEST_READ = 1 << 19


class BamSource:
    def __init__(self, path: Path, index: Path) -> None:
        self._path = path
        self._indexed = IndexedFile(path, index, None)
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self._inflater, self._packed = Inflater(), np.empty(_LARGEST_READ, np.uint8)
        self._offset = self._skip = self._last_block = 0
        self._expected_contig: int | None = None

    def seek(self, contig: int, start: int, stop: int) -> bool:
        """Go to the first record that may overlap the region; false if there is none."""
        if extent := self._extent(contig, start, stop):
            self._go_to(extent[0], contig)
            self._last_block = extent[1] >> 16
        return extent is not None

    def stored_bytes(self, contig: int, start: int, stop: int) -> int:
        """About how much of the file the region takes, by the index alone."""
        extent = self._extent(contig, start, stop)
        return max((extent[1] >> 16) - (extent[0] >> 16), 1) if extent else 0

    def _extent(self, contig: int, start: int, stop: int) -> tuple[int, int] | None:
        """The virtual offsets between which the region's records lie."""
        query = self._indexed.query(contig, start, stop)
        chunks = query.contents.n_off if query else 0
        extent = (query.contents.off[0][0], query.contents.off[chunks - 1][1]) if chunks else None
        free_query(query)
        return extent

    def _go_to(self, virtual_offset: int, contig: int) -> None:
        """The index says that a record of `contig` begins there."""
        self._expected_contig = contig
        self._offset, self._skip = divmod(virtual_offset, 1 << 16)

    def read_into(self, out: np.ndarray) -> int:
        """Write the next bytes to `out`, which has room for a block. Zero means the end of the file."""
        made = 0
        while not made:
            wanted = min(max(self._last_block - self._offset, 0) + MAX_BLOCK_BYTES, _LARGEST_READ)
            packed = self._packed[: os.preadv(self._descriptor, [self._packed[:wanted].data], self._offset)]
            if not len(packed):
                return 0
            status, used, made = self._inflater.inflate(packed, out)
            if status != FINE or not used or made < self._skip:
                raise self._damage(status, used)
            self._offset += used
            if self._skip:
                made -= self._skip
                out[:made] = out[self._skip : self._skip + made]
                self._skip = 0
        # The middle of a record would else pass for a later contig's, and so for the end of the region.
        if made >= 8 and self._expected_contig not in (None, out[4:8].view("<i4")[0]):
            raise stale_index(self._path)
        self._expected_contig = None
        return made

    def _damage(self, status: int, used: int) -> InputError:
        where = f"at byte {self._offset + used}"
        if status == DAMAGED:
            return InputError(self._path, f"is corrupt: the block {where} fails its check", "copy it again")
        cause = f"has no whole block {where}: it is corrupt, or its index is from another file"
        return InputError(self._path, cause, "index it again, or copy it again")

    def check_index(self) -> None:
        """Refuse an index that does not end where the placed reads do: it would hide reads silently."""
        query = self._indexed.query(UNPLACED, 0, 0)
        end_of_placed = query.contents.curr_off if query else 0
        free_query(query)
        if end_of_placed:
            self._go_to(end_of_placed, -1)
            self.read_into(np.empty(2 * MAX_BLOCK_BYTES, np.uint8))
        elif has_placed_reads(self._path):
            raise stale_index(self._path)
