"""The few functions of pysam's htslib that we call directly: headers, indexes and raw CRAM decoding."""

import ctypes
import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import POINTER, c_char_p, c_int, c_int64, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any, NamedTuple

import pysam.libchtslib

from varhone.errors import InputError
from varhone.files import truncated, writing
from varhone.genome.contigs import require_few_contigs
from varhone.genome.fasta_index import Place, read_fai
from varhone.reads.indexes import Slice, damaged_index

UNPLACED = -2
"""The contig number that asks the index where the unplaced reads begin."""
TID = 8
"""The byte offset of the contig's number in bam1_t (htslib/sam.h)."""
_CRAM_FD = 56  # the byte offset of fp.cram in htsFile (htslib/hts.h)
_REQUIRED_FIELDS = 18  # CRAM_OPT_REQUIRED_FIELDS (htslib/hts.h)
_PLACEMENT = 0x3E  # FLAG, RNAME, POS, MAPQ and CIGAR
_library = ctypes.CDLL(pysam.libchtslib.__file__)


class Query(ctypes.Structure):
    """The leading fields of hts_itr_t (htslib/hts.h)."""

    _fields_ = (
        ("flags", c_uint32),
        ("tid", c_int),
        ("n_off", c_int),
        ("i", c_int),
        ("n_reg", c_int),
        ("beg", c_int64),
        ("end", c_int64),
        ("reg_list", c_void_p),
        ("curr_tid", c_int),
        ("curr_reg", c_int),
        ("curr_intv", c_int),
        ("curr_beg", c_int64),
        ("curr_end", c_int64),
        ("curr_off", c_uint64),
        ("nocoor_off", c_uint64),
        ("off", POINTER(c_uint64 * 3)),
    )


def _declare(name: str, result: Any, *arguments: Any) -> Any:
    function = getattr(_library, name)
    function.restype, function.argtypes = result, arguments
    return function


_open = _declare("hts_open", c_void_p, c_char_p, c_char_p)
_close = _declare("hts_close", c_int, c_void_p)
_set_reference = _declare("hts_set_fai_filename", c_int, c_void_p, c_char_p)
_set_option = _declare("hts_set_opt", c_int, c_void_p, c_int)
_has_end_marker = _declare("hts_check_EOF", c_int, c_void_p)
_read_header = _declare("sam_hdr_read", c_void_p, c_void_p)
_free_header = _declare("sam_hdr_destroy", None, c_void_p)
_header_text = _declare("sam_hdr_str", c_char_p, c_void_p)
_contig_count = _declare("sam_hdr_nref", c_int, c_void_p)
_contig_name = _declare("sam_hdr_tid2name", c_char_p, c_void_p, c_int)
_contig_length = _declare("sam_hdr_tid2len", c_int64, c_void_p, c_int)
_read_record = _declare("sam_read1", c_int, c_void_p, c_void_p, c_void_p)
_load_index = _declare("sam_index_load3", c_void_p, c_void_p, c_char_p, c_char_p, c_int)
free_index = _declare("hts_idx_destroy", None, c_void_p)
_query = _declare("sam_itr_queryi", POINTER(Query), c_void_p, c_int, c_int64, c_int64)
free_query = _declare("hts_itr_destroy", None, c_void_p)
new_record = _declare("bam_init1", c_void_p)
free_record = _declare("bam_destroy1", None, c_void_p)
_seek_cram = _declare("cram_seek", c_int, c_void_p, c_int64, c_int)
_read_container = _declare("cram_read_container", c_void_p, c_void_p)
_free_container = _declare("cram_free_container", None, c_void_p)
_read_block = _declare("cram_read_block", c_void_p, c_void_p)
_check_block = _declare("cram_uncompress_block", c_int, c_void_p)
_free_block = _declare("cram_free_block", None, c_void_p)
new_index = _declare("hts_idx_init", c_void_p, c_int, c_int, c_uint64, c_int, c_int)
finish_index = _declare("hts_idx_finish", c_int, c_void_p, c_uint64)
save_index = _declare("hts_idx_save_as", c_int, c_void_p, c_char_p, c_char_p, c_int)
# Pointers travel as integers in the functions that kernels call.
next_record = _declare("hts_itr_next", c_int, c_int64, c_int64, c_int64, c_int64)
add_to_index = _declare("hts_idx_push", c_int, c_int64, c_int, c_int64, c_int64, c_int64, c_int)
copy_memory = ctypes.CFUNCTYPE(c_int64, c_int64, c_int64, c_int64)(("memcpy", ctypes.CDLL(None)))


def _release(handle: int, index: int) -> None:
    free_index(index)
    _close(handle)


@contextmanager
def _past_the_header(path: Path) -> Iterator[tuple[int, int]]:
    """The open file and its header. pysam would load the index too, and may print a traceback."""
    pysam.set_verbosity(0)  # htslib's own messages would repeat ours
    handle, header = _open(os.fsencode(path.absolute()), b"r"), None
    try:
        if handle and not _has_end_marker(handle):
            raise truncated(path)
        if not handle or not (header := _read_header(handle)):
            raise InputError(path, "is corrupt: its header cannot be read", "copy it again")
        yield handle, header
    finally:
        _free_header(header)
        if handle:
            _close(handle)


def header_of(path: Path) -> tuple[bytes, list[tuple[bytes, int]]]:
    """Its text, and each contig's name and length."""
    with _past_the_header(path) as (_, header):
        require_few_contigs(count := _contig_count(header), path)
        contigs = [(_contig_name(header, n), _contig_length(header, n)) for n in range(count)]
        return _header_text(header) or b"", contigs


def has_placed_reads(path: Path) -> bool:
    """Of a sorted file, without its index. A first record that cannot be read counts as one."""
    with _past_the_header(path) as (handle, header):
        _set_option(handle, _REQUIRED_FIELDS, c_int(_PLACEMENT))
        record = new_record()
        result, contig = _read_record(handle, header, record), c_int.from_address(record + TID).value
        free_record(record)
    return result < -1 or (result >= 0 and contig >= 0)


class CramReference(NamedTuple):
    """The FASTA that a CRAM is decoded with."""

    path: Path
    contigs: dict[str, tuple[str, int]]
    """The FASTA's name and the length, by the CRAM's name."""

    def attach_to(self, handle: int) -> None:
        """htslib seeks contigs by name, then through REF_PATH and UR tags, which may be URLs.

        So it gets an index of them all, by the CRAM's names. Any that the FASTA lacks lie past its end.
        """
        fasta, places = self.path.absolute(), read_fai(self.path)
        with (
            writing(Path(tempfile.gettempdir())),
            tempfile.NamedTemporaryFile("w", encoding="utf-8") as index,
        ):
            for spelt, (name, length) in self.contigs.items():
                print(spelt, *places.get(name, Place(length, 1 << 60, 1, 2)), sep="\t", file=index)
            index.flush()
            if _set_reference(handle, os.fsencode(f"{fasta}##idx##{index.name}")):
                raise InputError(self.path, "cannot be used to decode CRAM", "index it again")


class IndexedFile:
    """An open BAM or CRAM with its index. Without a reference, CRAM yields no bases and looks for none."""

    def __init__(self, path: Path, index: Path, reference: CramReference | None) -> None:
        name = os.fsencode(path.absolute())
        self.handle = _open(name, b"r")
        if not self.handle:
            raise InputError(path, "cannot be opened", "check that it is still there")
        self._index = _load_index(self.handle, name, os.fsencode(index.absolute()), 0)
        weakref.finalize(self, _release, self.handle, self._index).atexit = False
        if reference:
            reference.attach_to(self.handle)
        else:
            _set_option(self.handle, _REQUIRED_FIELDS, c_int(_PLACEMENT))
        if not self._index:
            raise damaged_index(index)

    def has_sound_header(self, part: Slice) -> bool:
        """htslib skips a CRAM's slices by their headers, and never tests those blocks' checksums itself."""
        cram = c_void_p.from_address(self.handle + _CRAM_FD)
        if _seek_cram(cram, part.container, os.SEEK_SET) or not (container := _read_container(cram)):
            return False
        _free_container(container)
        if _seek_cram(cram, part.offset, os.SEEK_CUR) or not (block := _read_block(cram)):
            return False
        failed = _check_block(block)
        _free_block(block)
        return not failed

    def query(self, contig: int, start: int, stop: int) -> Any:
        """A pointer to a Query, for `free_query` to free; null where the index has no answer."""
        return _query(self._index, contig, start, stop)
