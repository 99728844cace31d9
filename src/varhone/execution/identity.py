"""What a result was made from, so that results of different inputs or settings are never joined."""

import hashlib
import json
import os
from typing import Any

from varhone.files import PathArg, input_file

Identity = dict[str, str]
"""By the name that the user knows each thing by."""

_READ_WHOLE, _READ_OF_EACH_END = 8 << 20, 1 << 16


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def fingerprint(path: PathArg) -> str:
    """Of a small file's content. A large one is known by its size, its two ends and when it last changed."""
    with input_file(path).open("rb") as file:
        status = os.fstat(file.fileno())
        if status.st_size <= _READ_WHOLE:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
        ends = (
            os.pread(file.fileno(), _READ_OF_EACH_END, at) for at in (0, status.st_size - _READ_OF_EACH_END)
        )
        return digest([status.st_size, int(status.st_mtime), hashlib.sha256(b"".join(ends)).hexdigest()])


def with_parts(identity: Identity, parts: Any) -> Identity:
    return identity | {"parts": digest(parts)}


def differences(first: Identity, second: Identity) -> str:
    """The names of what differs. The cut into parts follows from the rest, so is named only if alone."""
    names = [name for name in first | second if first.get(name) != second.get(name)]
    return ", ".join([name for name in names if name != "parts"] or names)
