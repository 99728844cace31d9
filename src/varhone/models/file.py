"""The model file: a zip of `model.json` and ONNX graphs. Loading one never runs code from it."""

import json
import zipfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from varhone.archives import DAMAGE, refuse_newer, unpacked_bytes
from varhone.errors import InputError
from varhone.files import PathArg, input_file, staged

FORMAT_VERSION = 1
MAX_MODEL_BYTES = 500 << 20
SHORT_READ_MODEL = Path(__file__).parent / "bundled" / "short-read.model"
LONG_READ_MODEL = SHORT_READ_MODEL.with_name("long-read.model")
ENSEMBLE_MODEL = SHORT_READ_MODEL.with_name("ensemble.model")
CNV_MODEL = SHORT_READ_MODEL.with_name("cnv.model")
BUNDLED = {path.stem: path for path in (SHORT_READ_MODEL, LONG_READ_MODEL, ENSEMBLE_MODEL, CNV_MODEL)}
METADATA = "model.json"


@dataclass(frozen=True)
class Model:
    task: str
    layout: str
    """Names the inputs that the graphs expect."""
    graphs: dict[str, bytes]
    thresholds: dict[str, float]
    card: dict[str, Any]
    """How it was made and how it scored. Nothing is computed from this."""

    def save(self, output: Path) -> None:
        metadata = {"format_version": FORMAT_VERSION, **vars(self), "graphs": list(self.graphs)}
        members = {METADATA: json.dumps(metadata, indent=2).encode()}
        members |= {f"{name}.onnx": graph for name, graph in self.graphs.items()}
        with staged(output) as draft, zipfile.ZipFile(draft, "w") as archive:
            for name, content in members.items():
                # A bare ZipInfo has a fixed date, so the same model gives the same bytes.
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def load_model(path: PathArg) -> Model:
    file = input_file(path)
    try:
        with zipfile.ZipFile(file) as archive:
            if unpacked_bytes(archive) > MAX_MODEL_BYTES:
                raise InputError(file, f"unpacks to over {MAX_MODEL_BYTES >> 20} MB", "give a varhone model")
            metadata = json.loads(archive.read(METADATA))
            refuse_newer(file, metadata["format_version"], FORMAT_VERSION)
            graphs = {name: archive.read(f"{name}.onnx") for name in metadata["graphs"]}
            thresholds = {name: float(value) for name, value in dict(metadata["thresholds"]).items()}
            return Model(metadata["task"], metadata["layout"], graphs, thresholds, dict(metadata["card"]))
    except DAMAGE:
        raise InputError(file, "is not a varhone model, or is damaged", "copy it again") from None


def load_model_for(task: str, layouts: Collection[str], path: PathArg) -> Model:
    model = load_model(path)
    if model.task != task:
        raise InputError(path, f"is a model for {model.task!r}", f"give a {task} model")
    if model.layout not in layouts:
        raise InputError(path, f"needs the unknown input layout {model.layout!r}", "upgrade varhone")
    return model
