"""Training a somatic model from labelled pairs: the sieve, then the network, then the thresholds."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from varhone import __version__
from varhone.errors import InputError, require_choice, require_range
from varhone.execution.workers import Progress, thread_count
from varhone.files import PathArg, check_output
from varhone.models.file import Model
from varhone.somatic import scoring
from varhone.somatic.layout import COUNT_FEATURES, LAYOUT
from varhone.synth.pair import PairFolder
from varhone.training.examples import BLOCK, FOLDS, pair_examples
from varhone.training.loop import Dataset, Trainable, choose_device, export, fit, work_folder
from varhone.training.pool import Pool
from varhone.training.recipes import RECIPES, SIEVE_RECIPE, Recipe
from varhone.training.somatic_networks import ARCHITECTURES, Sieve
from varhone.training.validation import Validation

_SIEVE_LOSS = 0.002
"""The share of true candidates that the sieve may drop."""


def train_somatic(
    pairs: Sequence[PathArg],
    output: PathArg,
    *,
    architecture: str = "compact",
    recipe: str = "default",
    epochs: int | None = None,
    false_per_mb: float = 1.0,
    cross_validate: bool = False,
    work_dir: PathArg | None = None,
    device: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Model:
    """Train on pair folders and write one model file. A fifth of the regions is held back for validation.

    `cross_validate` trains four more models, one without each other fifth, so that the PASS threshold and the
    scores rest on all the regions. Examples and checkpoints go to `work_dir`, and the same call resumes from
    them. It defaults to OUTPUT.work, which is removed on success.
    """
    require_choice("architecture", architecture, ARCHITECTURES)
    require_choice("recipe", recipe, RECIPES)
    plan = RECIPES[recipe] if epochs is None else replace(RECIPES[recipe], epochs=epochs)
    require_range("epochs", plan.epochs, 1)
    require_range("false_per_mb", false_per_mb, 0, 1e6)
    require_range("seed", seed, 0, 1e18)
    output, threads, where = Path(output), thread_count(threads), choose_device(device)
    folders = [PairFolder(Path(pair)) for pair in pairs]
    check_output(output, [file for folder in folders for file in folder.files])
    torch.set_num_threads(threads)

    with work_folder(output, work_dir) as work:
        examples = []
        for folder in folders:
            examples.append(pair_examples(folder, work, threads))
            if progress:
                progress(len(examples), len(folders))
        pool, folds = Pool(examples), FOLDS if cross_validate else 1
        for fold in range(folds):
            if len(np.unique(2 * (pool.labels["fold"] == fold) + pool.labels["somatic"])) < 4:
                cause = "the training and the validation regions each need both true and false candidates"
                remedy = f"give pairs with variants over {2 * FOLDS * BLOCK} bases or more"
                raise InputError(", ".join(map(str, pairs)) or "pairs", cause, remedy)

        log_odds = np.full(len(pool.labels), np.nan)
        trainer = _FoldTrainer(pool, architecture, plan, work, seed, where)
        shipped, *_ = [trainer.train(fold, log_odds) for fold in range(folds)]
        validation = Validation(pool, folds, log_odds)
        thresholds = {"sieve_log_odds": shipped.sieve_log_odds, **validation.thresholds(false_per_mb)}
        card = {
            "trained_with": f"varhone {__version__}",
            "architecture": architecture,
            "parameters": shipped.parameters,
            "recipe": {"name": recipe, **asdict(plan)},
            "seed": seed,
            "pairs": len(folders),
            "true_training_candidates": int(pool.labels["somatic"][pool.labels["fold"] > 0].sum()),
            "validation_losses": [round(loss, 6) for loss in shipped.losses],
            "validation": {"folds": folds, **validation.scores(thresholds["pass_qual"])},
        }
        model = Model(scoring.TASK, LAYOUT, shipped.graphs, thresholds, card)
        model.save(output)
    return model


class _Trained(NamedTuple):
    graphs: dict[str, bytes]
    sieve_log_odds: float
    parameters: int
    losses: list[float]


@dataclass(frozen=True)
class _FoldTrainer:
    pool: Pool
    architecture: str
    recipe: Recipe
    work: Path
    seed: int
    device: torch.device

    def train(self, fold: int, log_odds: np.ndarray) -> _Trained:
        """Train without one fold, and score its rows into `log_odds` with the exported graphs."""
        labels = self.pool.labels
        held_back, counts = labels["fold"] == fold, labels["statistics"][:, :COUNT_FEATURES]
        torch.manual_seed(self.seed)
        sieve, _ = self._fit(Sieve(counts[~held_back]), self.pool.for_sieve(held_back), SIEVE_RECIPE, fold)
        sieve_log_odds = scoring.Sieve(sieve).log_odds(counts)
        threshold = float(np.quantile(sieve_log_odds[labels["somatic"]], _SIEVE_LOSS, method="lower"))
        sieved_in = sieve_log_odds >= threshold

        torch.manual_seed(self.seed)
        network = ARCHITECTURES[self.architecture](labels["statistics"][~held_back])
        data = self.pool.for_network(held_back, sieved_in, self.recipe)
        graph, losses = self._fit(network, data, self.recipe, fold)
        log_odds[held_back] = -np.inf
        exported = scoring.Network(graph)
        for rows in np.array_split(np.flatnonzero(held_back & sieved_in), len(labels) // 10_000 + 1):
            log_odds[rows] = exported.log_odds(self.pool.described(rows), labels["kind"][rows])
        parameters = sum(weights.numel() for weights in network.parameters())
        return _Trained({"sieve": sieve, "network": graph}, threshold, parameters, losses)

    def _fit(self, network: Trainable, data: Dataset, recipe: Recipe, fold: int) -> tuple[bytes, list[float]]:
        run = __version__, [pair.key for pair in self.pool.pairs], self.seed, fold, network, recipe
        checkpoint = self.work / f"{hashlib.sha256(repr(run).encode()).hexdigest()[:16]}.pt"
        losses = fit(network, data, recipe, checkpoint, self.seed, self.device)
        return export(network, data.load(data.validation[:2])), losses
