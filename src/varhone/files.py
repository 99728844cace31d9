"""Checking inputs, and writing outputs whole or not at all."""

import gzip
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TextIO

from varhone.errors import InputError

PathArg = str | os.PathLike[str]
LONGEST_LINE = 16_000_000
BGZF_HEADER = bytes.fromhex("1f8b08040000000000ff060042430200")
BGZF_END = BGZF_HEADER + bytes.fromhex("1b0003000000000000000000")


def as_paths(paths: Sequence[PathArg] | PathArg | None) -> list[PathArg]:
    """One name is a sequence too, of letters."""
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths or [])


def input_file(path: PathArg) -> Path:
    """The path of a readable local file. Nothing else may reach htslib, which would fetch a URL."""
    file = Path(path)
    if not file.is_file():
        raise InputError(file, "not a regular file" if file.exists() else "no such file", "check the path")
    if not os.access(file, os.R_OK):
        raise InputError(file, "not readable", "check its permissions")
    return file


def truncated(path: Path) -> InputError:
    return InputError(path, "is truncated: its end-of-file marker is missing", "copy it again")


def is_gzipped(file: Path) -> bool:
    return file.suffix.lower() in (".gz", ".bgz", ".crai")


def open_text(file: Path) -> TextIO:
    if not is_gzipped(file):
        return file.open(encoding="utf-8-sig")
    # A killed bgzip leaves whole blocks, which gzip would take for a whole file.
    with file.open("rb") as packed:
        if packed.read(len(BGZF_HEADER)) == BGZF_HEADER:
            packed.seek(max(file.stat().st_size - len(BGZF_END), 0))
            if packed.read() != BGZF_END:
                raise truncated(file)
    return gzip.open(file, "rt", encoding="utf-8-sig")


def numbered_lines(path: PathArg) -> Iterator[tuple[int, str]]:
    """The non-blank lines of a plain or gzipped text file, stripped, with their line numbers."""
    file = input_file(path)
    try:
        with open_text(file) as lines:
            for number, line in enumerate(iter(partial(lines.readline, LONGEST_LINE + 1), ""), 1):
                if len(line) > LONGEST_LINE:
                    cause = f"has over {LONGEST_LINE:,} characters"
                    raise InputError(f"{file}, line {number}", cause, "check that this is the right file")
                if stripped := line.strip():
                    yield number, stripped
    except UnicodeDecodeError:
        raise InputError(
            file, "not UTF-8 text", "save it as UTF-8, or name it .gz if it is gzipped"
        ) from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(file, "not a whole gzip file", "copy or compress it again") from None


def check_output(output: Path, inputs: Iterable[PathArg | None]) -> None:
    """Refuse, before any work is done, an output that cannot be written or would replace an input."""
    if not output.parent.is_dir():
        raise InputError(output, "its folder does not exist", "create the folder first")
    if not os.access(output.parent, os.W_OK):
        raise InputError(output, "its folder is not writable", "choose another folder")
    if not output.exists():
        return
    if not output.is_file():
        raise InputError(output, "exists and is not a regular file", "give the name of a file")
    if any(path and Path(path).exists() and output.samefile(path) for path in inputs):
        raise InputError(output, "is also an input", "choose another name for the output")


@contextmanager
def writing(output: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # Readers raise InputError, so what is left came from writing; htslib's errors carry no true reason.
        reason = os.strerror(error.errno) if error.errno else "a write failed"
        raise InputError(
            output, f"cannot be written ({reason})", "check the disk's space and permissions"
        ) from error


@contextmanager
def _scratch(folder: Path, output: Path) -> Iterator[Path]:
    with writing(output), tempfile.TemporaryDirectory(dir=folder, prefix=f".{output.name}.") as scratch:
        yield Path(scratch)


@contextmanager
def staged(output: Path, within: Path | None = None) -> Iterator[Path]:
    """Yield a scratch path, beside `output` or `within` a folder of its file system.

    On success it, and its siblings, take their real names.
    """
    target = output.resolve()  # write through a symbolic link, as the shell would
    with _scratch(within or target.parent, output) as scratch:
        draft = scratch / output.name
        yield draft
        for sibling in set(scratch.iterdir()) - {draft}:
            shutil.move(sibling, output.parent / sibling.name)
        draft.replace(target)


@contextmanager
def staged_folder(output: Path) -> Iterator[Path]:
    """Yield a new scratch folder whose content becomes that of `output`, which must be absent or empty."""
    if not output.exists():
        with writing(output):
            output.parent.mkdir(parents=True, exist_ok=True)
        with staged(output) as draft:
            draft.mkdir()
            yield draft
        return
    if not output.is_dir() or any(output.iterdir()):
        raise InputError(output, "already exists", "remove it or choose another folder")
    # The folder itself stays: it may be a mount point, or someone's working directory.
    with _scratch(output, output) as draft:
        yield draft
        for made in list(draft.iterdir()):
            made.replace(output / made.name)
