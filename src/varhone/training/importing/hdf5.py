"""Reading an HDF5 file that nobody vouches for, in another process: damage can hang or crash the library."""

import io
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

from varhone.errors import InputError
from varhone.training.importing import hdf5_reader


class Content(NamedTuple):
    texts: dict[str, str]
    arrays: dict[str, np.ndarray]
    """float32, by path."""


def read_hdf5(file: Path, group: str, attributes: tuple[str, ...]) -> Content:
    """All arrays under `group`, and those of the root's `attributes` that it has."""
    command = [sys.executable, "-P", hdf5_reader.__file__, str(file), group, *attributes]
    reader = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if reader.returncode == hdf5_reader.REFUSED:
        raise InputError(file, reader.stdout.decode(), "give a model as Keras saved it")
    if reader.returncode:
        raise InputError(file, "is a damaged or truncated HDF5 file", "copy it again")
    with np.load(io.BytesIO(reader.stdout)) as found:
        texts = {name: found[name].tobytes().decode(errors="replace") for name in attributes if name in found}
        return Content(texts, {path: found[path] for path in found if path not in attributes})
