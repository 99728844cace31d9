"""Checking inputs, and writing outputs whole or not at all."""

import gzip
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from varhone.errors import InputError

PathArg = str | os.PathLike[str]


def input_file(path: PathArg) -> Path:
    """The path of a readable local file. Nothing else may reach htslib, which would fetch a URL."""
    file = Path(path)
    if not file.is_file():
        raise InputError(file, "not a regular file" if file.exists() else "no such file", "check the path")
    if not os.access(file, os.R_OK):
        raise InputError(file, "not readable", "check its permissions")
    return file


def numbered_lines(path: PathArg) -> Iterator[tuple[int, str]]:
    """The non-blank lines of a plain or gzipped text file, stripped, with their line numbers."""
    file = input_file(path)
    opener = gzip.open if file.suffix.lower() in (".gz", ".bgz") else open
    try:
        with opener(file, "rt", encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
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
def staged(output: Path) -> Iterator[Path]:
    """Yield a scratch path for `output`; on success it, and its siblings, take their real names."""
    with tempfile.TemporaryDirectory(dir=output.parent, prefix=f".{output.name}.") as scratch:
        draft = Path(scratch) / output.name
        yield draft
        for sibling in set(draft.parent.iterdir()) - {draft}:
            sibling.replace(output.parent / sibling.name)
        draft.replace(output)


@contextmanager
def staged_folder(output: Path) -> Iterator[Path]:
    """Yield a new scratch folder that becomes `output`, which must be absent or empty."""
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise InputError(output, "already exists", "remove it or choose another folder")
    output = output.resolve()
    output.parent.mkdir(parents=True, exist_ok=True)
    with staged(output) as draft:
        draft.mkdir()
        yield draft
