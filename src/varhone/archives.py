"""Opening the zip-based stored formats, models and panels, whatever the file turns out to hold."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from varhone.errors import InputError

DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, LookupError, OverflowError, TypeError, ValueError, RuntimeError,
    OSError,
)  # fmt: skip
"""What reading a damaged archive, or one of another kind, may raise."""


@contextmanager
def open_archive(file: Path, kind: str, most_bytes: int, remedy: str) -> Iterator[zipfile.ZipFile]:
    """Whatever is amiss while it is open is told as its not being a sound one of this `kind`."""
    too_large = InputError(file, f"holds over {most_bytes >> 20} MB, the limit for a {kind}", remedy)
    if file.stat().st_size > most_bytes:
        raise too_large
    try:
        with zipfile.ZipFile(file) as archive:
            if unpacked_bytes(archive) > most_bytes:
                raise too_large
            yield archive
    except DAMAGE:
        raise InputError(file, f"is not a varhone {kind}, or is damaged", remedy) from None


def unpacked_bytes(archive: zipfile.ZipFile) -> int:
    return sum(member.file_size for member in archive.infolist())


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Unpacks no more than the stated size, which `ZipFile.read`, bzip2 and LZMA would all go past."""
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(name)
    with archive.open(member) as content:
        return content.read(member.file_size + 1)  # only reading to the end checks the CRC


def refuse_newer(file: Path, version: int, newest_known: int) -> None:
    if version > newest_known:
        cause = f"has format version {version}, and this release reads {newest_known}"
        raise InputError(file, cause, "upgrade varhone")
