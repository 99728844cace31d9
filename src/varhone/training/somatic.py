"""Training a somatic model from labelled pairs: the sieve, then the network, then the thresholds."""

import hashlib
import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

from varhone import __version__
from varhone.errors import InputError, require_range
from varhone.execution.workers import Progress, thread_count
from varhone.files import PathArg, check_output
from varhone.models.file import Model
from varhone.somatic import scoring
from varhone.somatic.layout import COUNT_FEATURES, LAYOUT, Described, network_inputs
from varhone.somatic.matrix import STORED_CHANNELS, WIDTH
from varhone.somatic.pileup import ROWS
from varhone.synth.pair import PairFolder
from varhone.training.examples import BLOCK, PairExamples, pair_examples
from varhone.training.loop import Dataset, choose_device, export, fit
from varhone.training.recipes import RECIPES, SIEVE_RECIPE, Recipe
from varhone.training.somatic_networks import ARCHITECTURES, Sieve
from varhone.training.thresholds import qual_thresholds, sieve_threshold, validation_scores

_NOT_SOMATIC = 2


def train_somatic(
    pairs: Sequence[PathArg],
    output: PathArg,
    *,
    architecture: str = "compact",
    recipe: str = "default",
    epochs: int | None = None,
    false_per_mb: float = 1.0,
    work_dir: PathArg | None = None,
    device: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Model:
    """Train on pair folders and write one model file. A fifth of the regions is held back for validation.

    Examples and checkpoints go to `work_dir`, and the same call resumes from them. It defaults to
    OUTPUT.work, which is removed on success.
    """
    for what, name, names in (("architecture", architecture, ARCHITECTURES), ("recipe", recipe, RECIPES)):
        if name not in names:
            raise InputError(what, f"{name!r} is unknown", f"choose from {', '.join(names)}")
    plan = RECIPES[recipe] if epochs is None else replace(RECIPES[recipe], epochs=epochs)
    require_range("epochs", plan.epochs, 1)
    require_range("false_per_mb", false_per_mb, 0, 1e6)
    require_range("seed", seed, 0)
    output, threads, where = Path(output), thread_count(threads), choose_device(device)
    folders = [PairFolder(Path(pair)) for pair in pairs]
    check_output(output, [file for folder in folders for file in folder.files])
    work = Path(work_dir or f"{output}.work")
    work.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(threads)

    examples = []
    for folder in folders:
        examples.append(pair_examples(folder, work, threads))
        if progress:
            progress(len(examples), len(folders))
    pool = _Pool(examples)
    labels, held_back = pool.labels, pool.labels["validation"]
    if len(np.unique(2 * held_back + labels["somatic"])) < 4:
        cause = "the training and the validation regions each need both true and false candidates"
        raise InputError(
            ", ".join(map(str, pairs)) or "pairs",
            cause,
            f"give pairs with truth over {10 * BLOCK} bases or more",
        )
    run = hashlib.sha256(repr((__version__, [pair.key for pair in examples], seed)).encode())

    torch.manual_seed(seed)
    counts = labels["statistics"][:, :COUNT_FEATURES]
    sieve, data = Sieve(counts[~held_back]), pool.for_sieve()
    fit(sieve, data, SIEVE_RECIPE, work / f"sieve-{run.hexdigest()[:16]}.pt", seed, where)
    graphs = {"sieve": export(sieve, data.load(data.validation[:2]))}
    sieve_log_odds = scoring.Sieve(graphs["sieve"]).log_odds(counts)
    thresholds = {"sieve_log_odds": sieve_threshold(sieve_log_odds[labels["somatic"]])}
    sieved_in = sieve_log_odds >= thresholds["sieve_log_odds"]

    torch.manual_seed(seed)
    network, data = (
        ARCHITECTURES[architecture](labels["statistics"][~held_back]),
        pool.for_network(sieved_in, plan),
    )
    run.update(repr((architecture, plan)).encode())
    losses = fit(network, data, plan, work / f"network-{run.hexdigest()[:16]}.pt", seed, where)
    graphs["network"] = export(network, data.load(data.validation[:2]))

    log_odds = np.full(len(labels), -np.inf)
    exported = scoring.Network(graphs["network"])
    for rows in np.array_split(np.flatnonzero(held_back & sieved_in), len(labels) // 10_000 + 1):
        log_odds[rows] = exported.log_odds(pool.described(rows), labels["kind"][rows])
    judged = examples, pool.pair_of[held_back], labels[held_back]
    thresholds |= qual_thresholds(*judged, log_odds[held_back], false_per_mb)
    card = {
        "trained_with": f"varhone {__version__}",
        "architecture": architecture,
        "parameters": sum(weights.numel() for weights in network.parameters()),
        "recipe": {"name": recipe, **asdict(plan)},
        "seed": seed,
        "pairs": [folder.path.resolve().name for folder in folders],
        "true_training_candidates": int((labels["somatic"] & ~held_back).sum()),
        "validation_losses": [round(loss, 6) for loss in losses],
        "validation": validation_scores(
            *judged, sieved_in[held_back], log_odds[held_back], thresholds["pass_qual"]
        ),
    }
    model = Model(scoring.TASK, LAYOUT, graphs, thresholds, card)
    model.save(output)
    if work_dir is None:
        shutil.rmtree(work)
    return model


class _Pool:
    """The examples of all pairs under one numbering. Matrices stay on disk."""

    def __init__(self, pairs: list[PairExamples]) -> None:
        sizes = [len(pair.labels) for pair in pairs]
        self.labels = np.concatenate([pair.labels for pair in pairs])
        self.pair_of = np.repeat(np.arange(len(pairs)), sizes)
        self._firsts = np.cumsum([0, *sizes])
        self._pairs = pairs

    def described(self, rows: np.ndarray) -> Described:
        labels, pairs = self.labels[rows], self.pair_of[rows]
        matrices = np.empty((len(rows), STORED_CHANNELS, ROWS, WIDTH), np.uint8)
        for index, (pair, row) in enumerate(
            zip(pairs.tolist(), (rows - self._firsts[pairs]).tolist(), strict=True)
        ):
            self._pairs[pair].read_matrix(row, matrices[index])
        return Described(matrices, labels["centre"], labels["coverage"], labels["statistics"])

    def for_sieve(self) -> Dataset:
        def load(rows: np.ndarray) -> dict[str, np.ndarray]:
            labels = self.labels[rows]
            counts, somatic = labels["statistics"][:, :COUNT_FEATURES], labels["somatic"].astype(np.float32)
            return {"counts": counts.copy(), "somatic": somatic, "weight": labels["stands_for"].copy()}

        held_back = self.labels["validation"]
        return Dataset(load, lambda _: np.flatnonzero(~held_back), np.flatnonzero(held_back))

    def for_network(self, sieved_in: np.ndarray, recipe: Recipe) -> Dataset:
        somatic, held_back = self.labels["somatic"], self.labels["validation"]
        # Some of what the sieve drops is shown too, so that the network is not lost where the sieve errs.
        shown = sieved_in | somatic | (np.arange(len(somatic)) % 5 == 0)
        positives, negatives = (
            np.flatnonzero(shown & ~held_back & (somatic == side)) for side in (True, False)
        )
        drawn = len(negatives)
        if recipe.negatives_per_positive:
            drawn = min(drawn, int(recipe.negatives_per_positive * len(positives)))
        types = np.where(somatic, self.labels["kind"], _NOT_SOMATIC).astype(np.int64)
        lengths = (np.minimum(self.labels["length"], 3) * somatic).astype(np.int64)

        def weights(classes: np.ndarray) -> np.ndarray:
            by_class = np.ones(4)
            if recipe.balance_classes:
                share = np.bincount(classes[np.r_[positives, negatives[:drawn]]], minlength=4) / (
                    len(positives) + drawn
                )
                by_class = (1 - share) / ((1 - share) @ share)
            return (by_class[classes] * np.where(somatic, 1, recipe.negative_weight)).astype(np.float32)

        targets = {
            "type": types,
            "length": lengths,
            "weight": weights(types),
            "length_weight": weights(lengths),
        }
        targets |= {"somatic": somatic.astype(np.float32), "centre": self.labels["centre"].astype(np.float32)}
        return Dataset(
            lambda rows: (
                network_inputs(self.described(rows))
                | {name: column[rows] for name, column in targets.items()}
            ),
            lambda generator: np.r_[positives, generator.choice(negatives, drawn, replace=False)],
            np.flatnonzero(shown & held_back),
        )
