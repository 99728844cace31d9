"""How numba kernels are compiled and cached, and the machine operations that they share."""

import hashlib
import logging
import math
import os
import re
import struct
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba.core import event, types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic, overload, register_jitable
from numpy.typing import DTypeLike

Function = TypeVar("Function", bound=Callable[..., Any])
_PACKAGE = Path(__file__).parent
_log = logging.getLogger(__name__)


def kernel(function: Function) -> Function:
    """Compile an entry point: cached on disk and free of the GIL."""
    folder = _cache_folder(_source_stamp(function.__module__))
    # numba reads this setting once, when decorating, so other users of numba never see ours.
    theirs = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder or theirs)
    try:
        return numba.njit(cache=folder is not None, nogil=True, error_model="numpy")(function)
    finally:
        numba.config.CACHE_DIR = theirs


def helper(function: Function) -> Function:
    """Make a function callable from kernels. It may not allocate, and so pays for no reference counts."""
    return register_jitable(_nrt=False, error_model="numpy", no_cfunc_wrapper=True)(function)


@cache
def _cache_folder(stamp: str) -> Path | None:
    """The first that can be written to, if any can: numba raises at import when given another."""
    for root in _cache_roots():
        with suppress(OSError):
            (root / stamp).mkdir(parents=True, exist_ok=True)
            if os.access(root / stamp, os.W_OK):
                return root / stamp
    _announce_no_cache()
    return None


def _cache_roots() -> Iterator[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen).absolute() / "varhone"
    yield _PACKAGE / "__pycache__"
    # In a container the user may have no name and no home, and then ~ stays as it is.
    home_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    if home_cache.is_absolute():
        yield home_cache / "varhone"
    with suppress(OSError):
        shared = Path(tempfile.gettempdir()) / f"varhone-{os.getuid()}"
        shared.mkdir(mode=0o700, exist_ok=True)
        status = shared.lstat()
        # Cached kernels are code, so nobody else may have had a hand in this folder.
        if status.st_uid == os.getuid() and not status.st_mode & 0o077:
            yield shared


@cache
def _announce_no_cache() -> None:
    _log.warning("no folder can keep compiled kernels, so each run compiles them; set NUMBA_CACHE_DIR to one")


@cache
def _source_stamp(module: str) -> str:
    """A digest of a module and all it imports from us: numba itself watches only the kernel's own file."""
    source = (_PACKAGE.parent / f"{module.replace('.', '/')}.py").read_bytes()
    imported = re.findall(rb"^from (varhone\.[\w.]+) import", source, re.MULTILINE)
    stamps = "".join(_source_stamp(name.decode()) for name in imported)
    return hashlib.sha256(source + stamps.encode()).hexdigest()[:16]


@cache
def _announce_compiling() -> None:
    _log.info("compiling kernels that this machine has not needed before; it takes up to half a minute")


class _CompileNotice(event.Listener):
    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("varhone."):
            _announce_compiling()

    def on_end(self, ended: event.Event) -> None:
        """Required by numba; there is nothing to say."""


event.register("numba:compile", _CompileNotice())


def _loader(width: int, signed: bool) -> Callable[[np.ndarray, int], int]:
    """A function that reads a little-endian integer at any byte offset: one instruction when compiled."""
    letter = {1: "b", 2: "h", 4: "i", 8: "q"}[width]
    unpack = struct.Struct(f"<{letter if signed else letter.upper()}").unpack_from

    def load(data: np.ndarray, at: int) -> int:
        return unpack(data.data, at)[0]

    @intrinsic
    def unaligned(typing: Any, data: Any, at: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            array = context.make_array(signature.args[0])(context, builder, arguments[0])
            address = builder.gep(array.data, [arguments[1]])
            value = builder.load(builder.bitcast(address, ir.IntType(8 * width).as_pointer()), align=1)
            return (builder.sext if signed else builder.zext)(value, ir.IntType(64))

        return types.int64(data, types.int64), generate

    @overload(load, jit_options={"_nrt": False, "no_cfunc_wrapper": True}, strict=False)
    def compiled(data: Any, at: Any) -> Any:
        if numba.config.BOUNDSCHECK:
            # Touching both ends lets numba's own check see the load.
            return lambda data, at: unaligned(data, at) + 0 * (data[at] + data[at + width - 1])
        return lambda data, at: unaligned(data, at)

    return load


load_u8 = _loader(1, signed=False)
load_u16 = _loader(2, signed=False)
load_u32 = _loader(4, signed=False)
load_i32 = _loader(4, signed=True)
load_i64 = _loader(8, signed=True)


def lowest_bit(word: int) -> int:
    """The index of the lowest set bit of a non-zero word."""
    return (word & -word).bit_length() - 1


@overload(lowest_bit, jit_options={"no_cfunc_wrapper": True}, strict=False)
def _lowest_bit(word: Any) -> Any:
    return lambda word: trailing_zeros(word)


def prefetch(data: np.ndarray, at: int) -> None:
    """Start loading a byte's cache line. Any offset is harmless."""


@intrinsic
def _prefetch_instruction(typing: Any, data: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        address, word = builder.gep(array.data, [arguments[1]]), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, word(0), word(3), word(1)])  # to read, to keep, as data
        return context.get_dummy_value()

    return types.none(data, types.int64), generate


@overload(prefetch, jit_options={"_nrt": False, "no_cfunc_wrapper": True}, strict=False)
def _prefetch(data: Any, at: Any) -> Any:
    return lambda data, at: _prefetch_instruction(data, at)


_scratch = threading.local()


def scratch(name: str, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """An uninitialised array that is this thread's until it next asks for `name`.

    Mapping and unmapping large arrays for every window would stall the other threads too.
    """
    size = math.prod(shape)
    kept = getattr(_scratch, name, None)
    if kept is None or len(kept) < size:
        kept = np.empty(size + size // 4, dtype)
        setattr(_scratch, name, kept)
    return kept[:size].reshape(shape)
