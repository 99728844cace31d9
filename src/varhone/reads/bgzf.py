"""Inflating BGZF blocks straight into an array, and deflating them, with libdeflate and without the GIL."""

import ctypes
import struct
import weakref
from ctypes import c_int, c_int64, c_uint32
from typing import Any

import numpy as np
from deflate import _deflate

from varhone.compiled import kernel, load_u16, load_u32
from varhone.files import BGZF_HEADER

MAX_BLOCK_BYTES = 1 << 16
FULL_BLOCK_BYTES = 0xFF00
"""What we put in a block: even if it will not compress, it fits."""
_FASTEST = 1
FINE, NOT_A_BLOCK, DAMAGED = range(3)
_MAGIC = 0x04088B1F
_SIZE_FIELD = 0x00024342  # "BC", two bytes long

_library = ctypes.CDLL(_deflate.__file__)
_allocate = ctypes.CFUNCTYPE(c_int64)(("libdeflate_alloc_decompressor", _library))
_free = ctypes.CFUNCTYPE(None, c_int64)(("libdeflate_free_decompressor", _library))
_inflate = ctypes.CFUNCTYPE(c_int, *[c_int64] * 6)(("libdeflate_deflate_decompress", _library))
_crc32 = ctypes.CFUNCTYPE(c_uint32, c_uint32, c_int64, c_int64)(("libdeflate_crc32", _library))
_new_deflater = ctypes.CFUNCTYPE(c_int64, c_int)(("libdeflate_alloc_compressor", _library))
_free_deflater = ctypes.CFUNCTYPE(None, c_int64)(("libdeflate_free_compressor", _library))
_deflate_block = ctypes.CFUNCTYPE(c_int64, *[c_int64] * 5)(("libdeflate_deflate_compress", _library))


@kernel
def _inflate_blocks(
    inflate: Any, crc32: Any, state: int, packed: np.ndarray, out: np.ndarray
) -> tuple[int, int, int]:
    # The C functions are arguments because numba cannot cache a kernel that holds their addresses.
    at = filled = 0
    while at + 18 <= len(packed):
        if load_u32(packed, at) != _MAGIC:
            return NOT_A_BLOCK, at, filled
        field, payload = at + 12, at + 12 + load_u16(packed, at + 10)
        if payload > len(packed):
            break
        while field + 6 <= payload and load_u32(packed, field) != _SIZE_FIELD:
            field += 4 + load_u16(packed, field + 2)
        if field + 6 > payload:
            return NOT_A_BLOCK, at, filled
        end = at + load_u16(packed, field + 4) + 1
        if end > len(packed):
            break
        if end - 8 < payload or load_u32(packed, end - 4) > MAX_BLOCK_BYTES:
            return DAMAGED, at, filled
        size = load_u32(packed, end - 4)
        if filled + size > len(out):
            break
        source, target = np.int64(packed.ctypes.data) + payload, np.int64(out.ctypes.data) + filled
        failed = inflate(state, source, end - 8 - payload, target, size, 0)
        if failed or crc32(0, target, size) != load_u32(packed, end - 8):
            return DAMAGED, at, filled
        at, filled = end, filled + size
    return FINE, at, filled


class Inflater:
    def __init__(self) -> None:
        self._state = _allocate()
        weakref.finalize(self, _free, self._state).atexit = False

    def inflate(self, packed: np.ndarray, out: np.ndarray) -> tuple[int, int, int]:
        """Inflate and check as many whole blocks as fit. Returns a status, bytes used and bytes made."""
        return _inflate_blocks(_inflate, _crc32, self._state, packed, out)


def deflate_blocks(data: np.ndarray) -> list[bytes]:
    """Contiguous bytes as blocks of FULL_BLOCK_BYTES, and one with the rest."""
    blocks, payload = [], np.empty(MAX_BLOCK_BYTES - len(BGZF_HEADER) - 10, np.uint8)
    if not (state := _new_deflater(_FASTEST)):
        raise MemoryError
    try:
        for at in range(0, len(data), FULL_BLOCK_BYTES):
            source, size = data.ctypes.data + at, min(len(data) - at, FULL_BLOCK_BYTES)
            used = _deflate_block(state, source, size, payload.ctypes.data, len(payload))
            head = BGZF_HEADER + struct.pack("<H", len(BGZF_HEADER) + used + 9)
            blocks.append(
                b"".join([head, payload.data[:used], struct.pack("<II", _crc32(0, source, size), size)])
            )
    finally:
        _free_deflater(state)
    return blocks
