"""A NeuSomatic checkpoint as a somatic model."""

import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from varhone.archives import unpacked_bytes
from varhone.errors import InputError
from varhone.models.file import MAX_MODEL_BYTES, Model
from varhone.somatic.scoring import TASK
from varhone.training.loop import export
from varhone.training.somatic_networks import NeuSomatic

_LAYOUT_BY_CHANNELS = {26: "neusomatic-1", 119: "neusomatic-ensemble-1"}
_SCORE_THRESHOLDS = {"pass_threshold": 0.7, "lowqual_threshold": 0.4}
"""The tool's defaults; a checkpoint does not store them."""
_IN_BLOCK = {"conv_r1": 0, "bn_r1": 1, "conv_r2": 3, "bn_r2": 4}
_THEIR_LAYERS = {
    "body.0": "conv1",
    "body.1": "bn1",
    **{
        f"body.{4 + block}.layers.{place}": f"res_layers.{block}.{name}"
        for block in range(4)
        for name, place in _IN_BLOCK.items()
    },
    "body.9": "fc1",
    **{f"heads.{head}": f"fc{2 + head}" for head in range(3)},
}
_STEP_COUNTER = ".num_batches_tracked"
_REMEDY = "give a whole checkpoint that NeuSomatic wrote"


def convert_neusomatic(file: Path) -> Model:
    """The graph's `type` keeps the tool's order: DEL, INS, NONE, SNV."""
    saved = _load(file)
    tensors = {
        re.sub(r"^(module\.)+", "", name): tensor
        for name, tensor in saved["state_dict"].items()
        if not name.endswith(_STEP_COUNTER)
    }
    channels = _channels(file, tensors)
    network = NeuSomatic(channels).eval()
    _fill(file, network, tensors)
    thresholds = _settings(file, saved) | _SCORE_THRESHOLDS
    graph = export(network, {"matrix": np.zeros((2, channels, 5, 32), np.float32)})
    card = {
        "tool": "NeuSomatic",
        "parameters": sum(weights.numel() for weights in network.parameters()),
        **{key: saved[key] for key in ("tag", "epoch") if isinstance(saved.get(key), str | int)},
    }
    return Model(TASK, _LAYOUT_BY_CHANNELS[channels], {"network": graph}, thresholds, card)


def _load(file: Path) -> dict[str, Any]:
    try:
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                if unpacked_bytes(archive) > MAX_MODEL_BYTES:
                    raise ValueError("too large")
        # An open file, because torch chooses other loaders by a path's suffix.
        with file.open("rb") as handle, warnings.catch_warnings(action="ignore"):
            saved = torch.load(handle, map_location="cpu", weights_only=True)
    except Exception:  # unpickling damaged bytes can raise anything
        cause = "is damaged, or holds more than tensors and plain values (code is never run)"
        raise InputError(file, cause, _REMEDY) from None
    state = saved.get("state_dict") if isinstance(saved, dict) else None
    if not isinstance(state, dict) or not all(
        isinstance(name, str) and isinstance(tensor, torch.Tensor) for name, tensor in state.items()
    ):
        raise InputError(file, "is not a NeuSomatic checkpoint: it has no state_dict of tensors", _REMEDY)
    return saved


def _channels(file: Path, tensors: dict[str, torch.Tensor]) -> int:
    first = tensors.get("conv1.weight")
    if first is None or first.is_nested or first.dim() != 4:
        raise InputError(file, "is not a NeuSomatic checkpoint: it lacks that tool's conv1.weight", _REMEDY)
    if first.shape[1] not in _LAYOUT_BY_CHANNELS:
        remedy = "give a stand-alone checkpoint (26) or an ensemble one (119)"
        raise InputError(file, f"takes {first.shape[1]} channels", remedy)
    return first.shape[1]


def _fill(file: Path, network: NeuSomatic, tensors: dict[str, torch.Tensor]) -> None:
    wanted = {
        f"{_THEIR_LAYERS[layer]}.{part}": ours
        for name, ours in network.state_dict().items()
        if not name.endswith(_STEP_COUNTER)
        for layer, part in [name.rsplit(".", 1)]
    }
    for name in sorted(wanted.keys() ^ tensors.keys()):
        cause = f"lacks {name}" if name in wanted else f"has {name[:60]!r}, which NeuSomatic's network lacks"
        raise InputError(file, cause, _REMEDY)
    for name, ours in wanted.items():
        theirs = tensors[name]
        is_plain = theirs.layout == torch.strided and not (theirs.is_nested or theirs.is_meta)
        if not (is_plain and theirs.is_floating_point() and theirs.shape == ours.shape):
            raise InputError(file, f"{name} is not {' x '.join(map(str, ours.shape))} real numbers", _REMEDY)
        ours.copy_(theirs.detach())
        if not ours.isfinite().all() or (name.endswith("running_var") and (ours < 0).any()):
            raise InputError(file, f"{name} holds impossible values", _REMEDY)


def _settings(file: Path, saved: dict[str, Any]) -> dict[str, float]:
    cap, normalize = saved.get("coverage_thr"), saved.get("normalize_channels", False)
    if not (isinstance(cap, int | float) and 1 <= cap < 1e9):
        raise InputError(file, "has no positive coverage_thr, on which its inputs depend", _REMEDY)
    if not (isinstance(normalize, int) and normalize in (0, 1)):
        raise InputError(file, "its normalize_channels is neither true nor false", _REMEDY)
    return {"coverage_thr": float(cap), "normalize_channels": float(normalize)}
