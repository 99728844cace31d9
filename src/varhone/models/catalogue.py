"""The models that come with the package."""

from pathlib import Path
from typing import NamedTuple

from varhone.models.file import BUNDLED, load_model

_PURPOSES = {
    "short-read": "somatic calls from short reads",
    "long-read": "somatic calls from HiFi or ONT reads",
    "ensemble": "somatic calls from short reads and other callers' files",
    "cnv": "polishing and calling exome CNVs",
}


class BundledModel(NamedTuple):
    name: str
    task: str
    layout: str
    purpose: str
    path: Path
    """For `load_model`, or for any function's `model`."""


def list_models() -> list[BundledModel]:
    """The bundled models. Each job picks the one that suits its input, unless it is given another."""
    loaded = {name: load_model(path) for name, path in BUNDLED.items()}
    return [
        BundledModel(name, model.task, model.layout, _PURPOSES[name], BUNDLED[name])
        for name, model in loaded.items()
    ]
