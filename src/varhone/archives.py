"""What the zip-based stored formats, models and panels, check when they are opened."""

import zipfile
import zlib
from pathlib import Path

from varhone.errors import InputError

DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError, OSError)
"""What reading a damaged archive, or one of another kind, may raise."""


def unpacked_bytes(archive: zipfile.ZipFile) -> int:
    return sum(member.file_size for member in archive.infolist())


def refuse_newer(file: Path, version: int, newest_known: int) -> None:
    if version > newest_known:
        cause = f"has format version {version}, and this release reads {newest_known}"
        raise InputError(file, cause, "upgrade varhone")
