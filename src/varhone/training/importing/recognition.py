"""The whole import: tell which tool a file is from, convert it, and save the model."""

import hashlib
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from varhone import __version__
from varhone.archives import DAMAGE
from varhone.errors import InputError, needing_extra
from varhone.files import PathArg, check_output, input_file
from varhone.models.file import MAX_MODEL_BYTES, METADATA, Model

_PICKLE, _ZIP, _HDF5 = b"\x80", b"PK\3\4", b"\x89HDF"
_LFS_POINTER = b"version https://git-lfs"
_KNOWN = "give a NeuSomatic checkpoint (.pth) or a DECoNT model (.h5)"


def import_model(file: PathArg, output: PathArg) -> Model:
    """Write a NeuSomatic checkpoint or a DECoNT model, recognised from its content, as a model file.

    Raises InputError for any other file, or a damaged one, and then leaves no output.
    """
    file, output = input_file(file), Path(output)
    check_output(output, [file])
    if file.stat().st_size > MAX_MODEL_BYTES:
        raise InputError(file, f"is over {MAX_MODEL_BYTES >> 20} MB", _KNOWN)
    with needing_extra("import", "importing"):
        convert = _converter_for(file)
    model = convert(file)
    with file.open("rb") as handle:
        source = {"file": file.name, "sha256": hashlib.file_digest(handle, "sha256").hexdigest()}
    card = {"imported_with": f"varhone {__version__}", "source": source, **model.card}
    model = replace(model, card=card | {"licence": "that of the source file"})
    model.save(output)
    return model


def _converter_for(file: Path) -> Callable[[Path], Model]:
    """Each is imported only if needed, since they need different libraries."""
    with file.open("rb") as handle:
        start = handle.read(len(_LFS_POINTER))
    if start == _LFS_POINTER:
        raise InputError(file, "is a Git LFS pointer, not the weights", "fetch them with git lfs pull")
    if start.startswith(_HDF5):
        from varhone.training.importing.decont import convert_decont

        return convert_decont
    with suppress(*DAMAGE), zipfile.ZipFile(file) as archive:
        if METADATA in archive.namelist():
            raise InputError(file, "is a varhone model already", "give it to --model as it is")
    if start.startswith((_PICKLE, _ZIP)):
        from varhone.training.importing.neusomatic import convert_neusomatic

        return convert_neusomatic
    raise InputError(file, "is neither a PyTorch nor an HDF5 file", _KNOWN)
