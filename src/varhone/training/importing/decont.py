"""A DECoNT model, saved by Keras, as a CNV model.

Its description is read as JSON and checked against the one architecture that we rebuild. The Lambda layers
of a multi-GPU file hold bytecode, which is never looked at.
"""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from varhone.cnv import decont
from varhone.cnv.calls import DEL, DUP, NO_CALL
from varhone.cnv.scoring import CLASSES, TASK
from varhone.errors import InputError
from varhone.models.file import Model
from varhone.training.importing.decont_graph import GATES, Affine, Lstm, Weights, build_graph
from varhone.training.importing.hdf5 import read_hdf5

_THEIR_CLASSES = (NO_CALL, DUP, DEL)
_CHAIN = (
    *("InputLayer", "Masking", "BatchNormalization", "Bidirectional", "BatchNormalization"),
    *("Concatenate", "Dense", "Dense"),
)
_REMEDY = "give a DECoNT model, as Keras saved it with model.save"


class _NotDecont(Exception):
    """Says how a file differs."""


class _Description(NamedTuple):
    layers: list[dict[str, Any]]
    """The settings of each layer of _CHAIN."""
    steps: int
    gate: str
    counts_copies: bool


def convert_decont(file: Path) -> Model:
    texts, arrays = read_hdf5(file, "model_weights", ("model_config", "keras_version"))
    if "model_config" not in texts:
        raise InputError(file, "is HDF5, but describes no Keras model (weights alone do not)", _REMEDY)
    try:
        description = _describe(json.loads(texts["model_config"])["config"], texts.get("keras_version", ""))
        weights = _weights(description, arrays)
    except _NotDecont as difference:
        raise InputError(file, f"is not a whole DECoNT model: {str(difference)[:200]}", _REMEDY) from None
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
        raise InputError(file, "its model_config is damaged, or is not DECoNT's", _REMEDY) from None
    layout = decont.COPIES_LAYOUT if description.counts_copies else decont.TYPES_LAYOUT
    graph = build_graph(weights, description.gate, description.counts_copies)
    card = {"tool": "DECoNT", "parameters": sum(array.size for array in arrays.values())}
    return Model(TASK, layout, {"network": graph}, {"steps": float(description.steps)}, card)


def _require(condition: object, difference: str) -> None:
    if not condition:
        raise _NotDecont(difference)


def _describe(network: dict[str, Any], keras_version: str) -> _Description:
    # Keras 3 gave hard_sigmoid another slope.
    _require(not re.match(r"[3-9]\.", keras_version), f"it is from Keras {keras_version}, not Keras 2")
    layers = _chain(_unwrapped(network))
    sequence, mask, _, both_ways, _, _, hidden, last = layers
    lstm = both_ways["layer"]["config"]
    _, steps, width = sequence["batch_input_shape"]
    _require(
        width == 1 and steps == int(steps) and 1 <= steps <= decont.MOST_STEPS, "its input has another shape"
    )
    _require(both_ways["layer"]["class_name"] == "LSTM", "its recurrent layer is not an LSTM")
    _require(not both_ways.get("backward_layer"), "its two directions differ")
    for layer, setting, allowed in (
        (mask, "mask_value", [-1]),
        (both_ways, "merge_mode", ["concat"]),
        (lstm, "activation", ["tanh"]),
        (lstm, "recurrent_activation", list(GATES)),
        (lstm, "return_sequences", [False]),
        (lstm, "go_backwards", [False]),
        (lstm, "stateful", [False]),
        (hidden, "activation", ["relu"]),
        (last, "activation", ["relu" if last["units"] == 1 else "softmax"]),
    ):
        _require(layer[setting] in allowed, f"{layer['name']} has {setting} {layer[setting]!r}")
    return _Description(layers, int(steps), lstm["recurrent_activation"], last["units"] == 1)


def _unwrapped(network: dict[str, Any]) -> dict[str, Any]:
    """A multi-GPU wrapper only cuts the batch, runs the real network on each piece, and joins the results."""
    inner = [layer for layer in network["layers"] if layer["class_name"] in ("Model", "Functional")]
    if not inner:
        return network
    around = {layer["class_name"] for layer in network["layers"]} - {inner[0]["class_name"]}
    _require(len(inner) == 1 and around <= {"InputLayer", "Lambda", "Concatenate"}, "it has other layers")
    return inner[0]["config"]


def _chain(network: dict[str, Any]) -> list[dict[str, Any]]:
    """The layers from the sequence to the output, found by their connections rather than their names."""
    by_name = {layer["config"]["name"]: layer for layer in network["layers"]}
    _require(len(by_name) == len(_CHAIN) + 1 and len(network["output_layers"]) == 1, "it has other layers")
    name, chain = network["output_layers"][0][0], []
    for kind in reversed(_CHAIN):
        layer = by_name[name]
        _require(layer["class_name"] == kind, f"{name} is a {layer['class_name']}, not a {kind}")
        chain.append(layer["config"])
        sources = [source[0] for node in layer["inbound_nodes"] for source in node]
        beside = [by_name[source]["class_name"] for source in sources[1:]]
        _require(beside == ["InputLayer"] * (kind == "Concatenate"), f"{name} has other inputs")
        name = sources[0] if sources else None
    return chain[::-1]


def _weights(description: _Description, arrays: dict[str, np.ndarray]) -> Weights:
    _, _, before, both_ways, after, _, hidden, last = description.layers
    units, width = both_ways["layer"]["config"]["units"], hidden["units"]

    def find(layer: dict[str, Any], part: str, *shape: int, side: str = "") -> np.ndarray:
        # The start of a path differs between flat and nested files, and its middle between Keras releases.
        ending = re.compile(rf"/{re.escape(layer['name'])}/{side and side + '.*/'}{part}:0$")
        found = [array for path, array in arrays.items() if ending.search(path)]
        name = "/".join(filter(None, (layer["name"], side, part)))
        _require(len(found) == 1, f"it has {len(found)} arrays for {name}")
        _require(found[0].shape == shape, f"{name} has shape {found[0].shape}, not {shape}")
        _require(np.isfinite(found[0]).all(), f"{name} holds impossible values")
        return found[0]

    def batch_norm(layer: dict[str, Any], size: int) -> Affine:
        parts = ("gamma", "beta", "moving_mean", "moving_variance")
        gamma, beta, mean, variance = (find(layer, part, size).astype(float) for part in parts)
        _require(
            0 < layer["epsilon"] < 1 and (variance >= 0).all(), f"{layer['name']} has a negative variance"
        )
        scale = gamma / np.sqrt(variance + layer["epsilon"])
        return Affine(scale, beta - mean * scale)

    def dense(layer: dict[str, Any], inputs: int, outputs: int) -> Affine:
        return Affine(find(layer, "kernel", inputs, outputs), find(layer, "bias", outputs))

    def both_sides(part: str, *shape: int) -> np.ndarray:
        return np.stack([find(both_ways, part, *shape, side=side) for side in ("forward", "backward")])

    if description.counts_copies:
        appended, head = 1, dense(last, width, 1)
    else:
        order = [_THEIR_CLASSES.index(name) for name in CLASSES]
        appended, head = 2, Affine(*(array[..., order] for array in dense(last, width, 3)))
    lstm = Lstm(
        both_sides("kernel", 1, 4 * units),
        both_sides("recurrent_kernel", units, 4 * units),
        both_sides("bias", 4 * units),
    )
    return Weights(
        batch_norm(before, 1),
        lstm,
        batch_norm(after, 2 * units),
        dense(hidden, 2 * units + appended, width),
        head,
    )
