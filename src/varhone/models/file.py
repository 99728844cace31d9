"""The model file: a zip of `model.json` and ONNX graphs. Loading one never runs code from it."""

import json
import math
import zipfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from varhone.archives import open_archive, read_member, refuse_newer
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
_MOST_METADATA_BYTES = 16 << 20
# As protobuf spells them, since calling has no ONNX parser: the key of a tensor's external data, after its
# length or the padding of one, and the operator Loop.
_UNSAFE = {
    "takes weights from another file": (b"\x08location", b"\x00location"),
    "holds a loop, which need never end": (b"\x22\x04Loop",),
}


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
    """Raises InputError for a file that is not a sound model, or whose graphs are not self-contained."""
    file = input_file(path)
    with open_archive(
        file, "model", MAX_MODEL_BYTES, "give a whole model file, as varhone wrote it"
    ) as archive:
        if archive.getinfo(METADATA).file_size > _MOST_METADATA_BYTES:
            raise ValueError(METADATA)
        metadata = json.loads(read_member(archive, METADATA))
        refuse_newer(file, metadata["format_version"], FORMAT_VERSION)
        graphs = {name: read_member(archive, f"{name}.onnx") for name in dict.fromkeys(metadata["graphs"])}
        thresholds = {name: float(value) for name, value in dict(metadata["thresholds"]).items()}
        model = Model(
            str(metadata["task"]), str(metadata["layout"]), graphs, thresholds, dict(metadata["card"])
        )
    for name, value in thresholds.items():
        if not math.isfinite(value):
            raise InputError(file, f"its threshold {name[:40]!r} is {value}", "train it again")
    for cause, signs in _UNSAFE.items():
        if any(sign in graph for sign in signs for graph in graphs.values()):
            raise InputError(file, f"has a graph that {cause}", "give a model as varhone wrote it")
    return model


def load_model_for(task: str, layouts: Collection[str], path: PathArg) -> Model:
    model = load_model(path)
    if model.task != task:
        raise InputError(path, f"is a model for {model.task[:40]!r}", f"give a {task} model")
    if model.layout not in layouts:
        raise InputError(path, f"needs the unknown input layout {model.layout[:40]!r}", "upgrade varhone")
    return model
