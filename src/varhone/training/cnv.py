"""Training a CNV polisher, and tuning the caller."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from varhone import __version__
from varhone.cnv import evidence, scoring, windows
from varhone.cnv.callers import read_calls, read_truth
from varhone.cnv.callers.reading import call_files
from varhone.cnv.capture import captured
from varhone.cnv.depth_files import load_depth
from varhone.cnv.depth_tables.finding import depth_files
from varhone.cnv.expectation import Expectation
from varhone.cnv.genome_build import settled_build
from varhone.cnv.levels import levels_of
from varhone.cnv.polish import sample_numbers
from varhone.errors import InputError, require_choice, require_range
from varhone.evaluate.cnv_truth import Truth, read_unknown
from varhone.execution.workers import Progress, thread_count
from varhone.files import PathArg, check_output
from varhone.models.file import CNV_MODEL, Model, load_model
from varhone.models.inference import Graph, as_columns
from varhone.training.cnv_examples import (
    TESTING,
    TRAINING,
    VALIDATION,
    Example,
    Split,
    labelled,
    planted_round,
)
from varhone.training.cnv_networks import ARCHITECTURES, Contextual
from varhone.training.cnv_segments import segment_round, with_own_cnvs
from varhone.training.keys import work_key
from varhone.training.loop import Dataset, choose_device, curves, export, fit, work_folder
from varhone.training.recipes import CNV_CALLER_TUNING_RECIPE, CNV_RECIPES, Recipe

Columns = dict[str, np.ndarray]
_FEWEST_SAMPLES = 3
_log = logging.getLogger(__name__)


def train_cnv(
    depth: Sequence[PathArg],
    output: PathArg,
    *,
    calls: Sequence[PathArg] = (),
    truth: Sequence[PathArg] = (),
    unknown: PathArg | None = None,
    targets: PathArg | None = None,
    reference: PathArg | None = None,
    build: str | None = None,
    architecture: str = "contextual",
    rounds: int = 100,
    epochs: int | None = None,
    work_dir: PathArg | None = None,
    device: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Model:
    """Train on `calls` labelled by `truth` or, given neither, on `rounds` of CNVs planted in the depth.

    Planted CNVs also tune the bundled caller, so that model serves `call_cnv` too.
    Calls in the `unknown` BED are not taken to be false. The same call resumes an interrupted one.
    """
    require_choice("architecture", architecture, ARCHITECTURES)
    require_range("rounds", rounds, 1)
    require_range("epochs", 1 if epochs is None else epochs, 1)
    require_range("seed", seed, 0, 1e18)
    if bool(calls) != bool(truth):
        raise InputError(
            [*calls, *truth][0], "calls and truth go together", "give both, or neither to plant CNVs"
        )
    output, layout, where = Path(output), ARCHITECTURES[architecture][1], choose_device(device)
    depth = depth_files(depth, targets)
    check_output(output, [*depth, *call_files(calls), *call_files(truth), unknown, targets, reference])
    cohort = load_depth(depth, targets=targets, reference=reference, threads=threads, progress=progress)
    if len(cohort.samples) < _FEWEST_SAMPLES:
        cause = f"has {len(cohort.samples)} samples, too few to hold some back"
        raise InputError(depth[0], cause, f"give at least {_FEWEST_SAMPLES}")
    cohort = cohort if layout == windows.LAYOUT else captured(cohort)
    found = read_calls(calls, cohort.samples)
    cohort = cohort.renamed_for({call.sample for call in found})
    build, split = settled_build(build, cohort.targets, cohort), Split(cohort)
    unjudged = read_unknown(unknown) if unknown else None

    examples: list[Example] = []
    segments: list[Example] = []
    tunes_caller = not calls and layout == evidence.LAYOUT
    if calls:
        events = read_truth(truth, cohort.samples)
        sample_numbers(found, cohort)
        known = {
            event.sample for event in events
        }  # without a truth of its own, all of a sample's calls would be false
        parts = [
            (call, part)
            for call in found
            if call.sample in known and (part := split.part_of(call)) is not None
        ]
        described = labelled(
            layout,
            cohort,
            Expectation(levels_of(cohort, build)),
            parts,
            Truth(events, cohort.targets, unjudged),
        )
        examples = [example for _, example in described]
    else:
        polymorphic = with_own_cnvs(cohort, build, unjudged) if tunes_caller else None
        for number in range(rounds):
            examples += planted_round(layout, cohort, build, split, unjudged, [seed, number])
            if polymorphic is not None and number % 2 == 0:  # tuning needs fewer examples
                segments += segment_round(cohort, build, split, polymorphic, [seed, number, 1])
            if progress:
                progress(number + 1, rounds)
    if not _are_enough(examples):
        cause = f"gives {len(examples)} examples: too few for true and false calls in each part of the split"
        raise InputError([*calls, *depth][0], cause, "give more calls, samples or targets")

    with work_folder(output, work_dir) as work:
        torch.set_num_threads(thread_count(threads))
        model = fit_polisher(as_columns(examples), architecture, epochs, work, seed, where)
        if tunes_caller:
            model = _with_tuned_caller(model, segments, epochs, work, seed, where)
        model.save(output)
    return model


def _are_enough(examples: list[Example]) -> bool:
    return all(
        len({int(example["class"]) for example in examples if example["part"] == part}) > 1
        for part in (TRAINING, VALIDATION, TESTING)
    )


def _with_tuned_caller(
    model: Model, segments: list[Example], epochs: int | None, work: Path, seed: int, device: torch.device
) -> Model:
    graph, recipe = load_model(CNV_MODEL).graphs[scoring.CALLER_GRAPH], CNV_CALLER_TUNING_RECIPE
    if not _are_enough(segments):
        _log.warning(
            "warning: %d segments are too few to tune the caller; it stays as bundled", len(segments)
        )
        return replace(model, graphs=model.graphs | {scoring.CALLER_GRAPH: graph})
    recipe = replace(recipe, epochs=min(epochs or recipe.epochs, recipe.epochs))
    return with_caller(model, as_columns(segments), graph, recipe, work, seed, device)


def with_caller(
    model: Model, columns: Columns, start: bytes, recipe: Recipe, work: Path, seed: int, device: torch.device
) -> Model:
    """The polisher, and beside it a caller that began as the graph `start`."""
    graph, card = _fit(columns, "contextual", recipe, work, seed, device, start)
    name = scoring.CALLER_GRAPH
    return replace(model, graphs=model.graphs | {name: graph}, card=model.card | {name: card})


def fit_polisher(
    columns: Columns, architecture: str, epochs: int | None, work: Path, seed: int, device: torch.device
) -> Model:
    recipe = replace(CNV_RECIPES[architecture], epochs=epochs or CNV_RECIPES[architecture].epochs)
    graph, card = _fit(columns, architecture, recipe, work, seed, device)
    return Model(scoring.TASK, ARCHITECTURES[architecture][1], {"network": graph}, {}, card)


def _fit(
    columns: Columns,
    architecture: str,
    recipe: Recipe,
    work: Path,
    seed: int,
    device: torch.device,
    start: bytes = b"",
) -> tuple[bytes, dict[str, Any]]:
    training, validation, testing = (
        np.flatnonzero(columns["part"] == part) for part in (TRAINING, VALIDATION, TESTING)
    )
    counts = np.maximum(np.bincount(columns["class"][training], minlength=3), 1)
    weights = (counts.mean() / counts if recipe.balance_classes else np.ones(3)).astype(np.float32)

    def load(rows: np.ndarray) -> Columns:
        return {name: column[rows] for name, column in columns.items()} | {
            "weight": weights[columns["class"][rows]]
        }

    torch.manual_seed(seed)
    network = ARCHITECTURES[architecture][0](load(training[:50_000]))
    if start and isinstance(network, Contextual):
        network.start_from(start)
    run = hashlib.sha256(work_key(seed, network, recipe).encode() + start)
    for column in columns.values():
        run.update(column.data)
    checkpoint = work / f"{run.hexdigest()[:16]}.pt"
    fit(network, Dataset(load, lambda _: training, validation), recipe, checkpoint, seed, device)
    graph = export(network, load(validation[:2]))
    return graph, {
        "trained_with": f"varhone {__version__}",
        "architecture": architecture,
        "parameters": sum(weights.numel() for weights in network.parameters()),
        "recipe": asdict(recipe),
        "seed": seed,
        "examples": {"training": len(training), "validation": len(validation), "testing": len(testing)},
        **curves(checkpoint),
        "testing": _scores(Graph(graph, scoring.BATCH), load(testing)),
    }


def _scores(graph: Graph, columns: Columns) -> dict[str, Any]:
    called = scoring.predict(graph, columns, columns["ploidy"])[0].argmax(1)
    was_right, is_right = columns["caller_class"] == columns["class"], called == columns["class"]
    shares = {
        "precision_before": was_right,
        "precision_after": is_right[called > 0],
        "true_kept": is_right[was_right],
        "false_dropped": (is_right | (called == 0))[~was_right],
    }
    return {name: round(float(hits.mean()), 4) if len(hits) else None for name, hits in shares.items()}
