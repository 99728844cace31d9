"""The page about a model file: its training curves, and the rest of its card."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from varhone.errors import InputError
from varhone.models.file import load_model
from varhone.report import charts
from varhone.report.page import Tile, render

_CURVES = ("training_losses", "validation_losses")
_TASKS = {"somatic": "Somatic calling", "cnv": "CNVs"}


def model_page(path: Path) -> str:
    model = load_model(path)
    cards = {"Polisher" if model.task == "cnv" else "Network": model.card}
    if isinstance(model.card.get("caller"), dict):
        cards["Caller"] = model.card["caller"]
    try:
        losses = {
            name: [np.array(card.get(key, []), float).ravel() for key in _CURVES]
            for name, card in cards.items()
        }
    except (TypeError, ValueError):
        raise InputError(path, "has losses in its card that are not numbers", "copy it again") from None
    tiles = [Tile("Task", _TASKS.get(str(model.task), str(model.task)), f"Input layout {model.layout}")]
    curves = {name: pair for name, pair in losses.items() if len(pair[1])}
    for name, (_, validation) in curves.items():
        detail = f"Lowest validation loss {validation.min():.4g}, at epoch {validation.argmin() + 1}"
        tiles.append(Tile(name, f"{len(validation)} epoch{'s' * (len(validation) > 1)}", detail))
    facts = {"Model": [], "Thresholds": list(_flattened(model.thresholds))}
    for key, value in model.card.items():
        if isinstance(value, dict):
            facts[_plain(key).capitalize()] = list(_flattened(value))
        else:
            facts["Model"] += _flattened({key: value})
    drawn = {name: charts.losses(*pair) for name, pair in curves.items()}
    return render("model.html", file=path.name, notes=[], tiles=tiles, curves=drawn, facts=facts)


def _flattened(card: Mapping[str, Any], within: str = "") -> Iterator[tuple[str, str]]:
    for key, value in card.items():
        name = within + _plain(key)
        if isinstance(value, dict):
            yield from _flattened(value, f"{name}: ")
        elif key not in _CURVES and value is not None:
            form = ".4g" if isinstance(value, float) else "," if type(value) is int else ""
            yield name, format(value, form)


def _plain(key: str) -> str:
    return key.replace("_", " ")
