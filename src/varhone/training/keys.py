"""Names for what training keeps in a work folder, so that it resumes only from its own results."""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import varhone
from varhone.execution.identity import digest, fingerprint
from varhone.files import PathArg


def work_key(*settings: object, files: Iterable[PathArg | None] = ()) -> str:
    """Changes with the settings' `repr`, with the files and with our source."""
    return digest([_source_digest(), repr(settings), [file and fingerprint(file) for file in files]])


@cache
def _source_digest() -> str:
    """Most of what shapes an example, such as the planting and the candidate rules, is set in code."""
    files = sorted(Path(varhone.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
