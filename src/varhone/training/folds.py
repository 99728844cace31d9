"""From a pool of examples to a somatic model: the sieve, then the network, then the thresholds."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from varhone import __version__
from varhone.models.file import Model
from varhone.models.inference import usable
from varhone.somatic import scoring
from varhone.somatic.odds import qual
from varhone.training.examples import FOLDS
from varhone.training.keys import work_key
from varhone.training.loop import Dataset, Trainable, curves, export, fit
from varhone.training.pool import Pool
from varhone.training.recipes import SIEVE_RECIPE, Recipe
from varhone.training.somatic_networks import ARCHITECTURES, Sieve, Tuned
from varhone.training.validation import Validation

_SIEVE_LOSS = {False: 0.01, True: 0.03}
"""The share of true candidates that the sieve may drop, of short reads and of long ones.

Planted variants are faint by design: those dropped are far too faint for the network to pass.
"""
_NEAR_MISS = 7.0
"""How far below passing, in the network's own log odds, a record is still written."""
_ENOUGH_FALSE_CALLS = 10
"""A threshold that rests on fewer would be noisier than the one that a tuned model inherits."""


class _Trained(NamedTuple):
    graphs: dict[str, bytes]
    sieve_log_odds: float
    parameters: int
    losses: dict[str, list[float]]


@dataclass(frozen=True)
class Trainer:
    pool: Pool
    architecture: str
    recipe: Recipe
    base: scoring.SomaticModel | None
    """The model to tune; without one, training starts from random weights."""
    work: Path
    seed: int
    device: torch.device

    def model(self, cross_validate: bool, false_per_mb: float, judged: Pool | None = None) -> Model:
        """`judged` holds the pairs to validate on, if there are more of them than are trained on."""
        pool, folds = judged or self.pool, FOLDS if cross_validate else 1
        raw = np.full(len(pool.labels), np.nan)
        for fold in range(folds):
            trained = self._train(fold)
            _score(pool, trained.graphs, trained.sieve_log_odds, fold, raw)
        if cross_validate:
            trained = self._train(FOLDS)
        validation = Validation(pool, folds, raw)
        threshold, calibration = validation.loosest_threshold(false_per_mb), validation.calibration()
        card: dict[str, object] = {
            "trained_with": f"varhone {__version__}",
            "architecture": self.architecture,
            "parameters": trained.parameters,
            "recipe": asdict(self.recipe),
            "seed": self.seed,
            "pairs": len(self.pool.pairs),
            "true_candidates": int(pool.labels["somatic"].sum()),
            "false_per_mb": false_per_mb,
            **trained.losses,
        }
        if self.base:
            before = np.full(len(pool.labels), np.nan)
            for fold in range(folds):
                _score(pool, self.base.file.graphs, self.base.sieve_log_odds, fold, before)
            slope, shift = self.base.calibration
            old_threshold = (self.base.pass_log_odds - shift) / slope
            card["base_validation"] = Validation(pool, folds, before).scores(old_threshold)
            if false_per_mb * validation.megabases < _ENOUGH_FALSE_CALLS:
                allowed = max(false_per_mb, 1e-3) / max(self.base.file.card.get("false_per_mb", 1), 1e-3)
                threshold, calibration = old_threshold - np.log(allowed) / slope, self.base.calibration
        card["validation"] = {"folds": folds, **validation.scores(threshold)}
        passing, reported = calibration(np.array([threshold, threshold - _NEAR_MISS])).tolist()
        thresholds = {"sieve_log_odds": trained.sieve_log_odds, **calibration._asdict()}
        thresholds |= {"pass_qual": qual(passing), "report_qual": qual(reported)}
        return Model(scoring.TASK, pool.layout.name, trained.graphs, thresholds, card)

    def without_fold(self, model: Model, fold: int) -> Model:
        """The cross-validated `model` as it was trained without one fold, from the checkpoints."""
        trained = self._train(fold)
        thresholds = model.thresholds | {"sieve_log_odds": trained.sieve_log_odds}
        return replace(model, graphs=trained.graphs, thresholds=thresholds)

    def _train(self, fold: int) -> _Trained:
        pool, held_back = self.pool, self.pool.labels["fold"] == fold
        seen = pool.typical_statistics(~held_back)
        torch.manual_seed(self.seed)
        if self.base:
            sieve, threshold = self.base.file.graphs["sieve"], self.base.sieve_log_odds
            sieve_log_odds = pool.sieve_log_odds(sieve, np.arange(len(held_back)))
            with usable(self.base.path):
                network: Trainable = Tuned.from_graph(self.base.file.graphs["network"], seen)
        else:
            untrained = Sieve(seen[:, : pool.layout.counts])
            sieve, _ = self._fit(untrained, pool.for_sieve(held_back), SIEVE_RECIPE, fold)
            sieve_log_odds = pool.sieve_log_odds(sieve, np.arange(len(held_back)))
            loss = _SIEVE_LOSS[pool.layout.long_reads]
            threshold = float(np.quantile(sieve_log_odds[pool.labels["somatic"]], loss, method="lower"))
            torch.manual_seed(self.seed)
            network = ARCHITECTURES[self.architecture](seen)
        data = pool.for_network(held_back, sieve_log_odds >= threshold, self.recipe)
        graph, losses = self._fit(network, data, self.recipe, fold)
        parameters = sum(weights.numel() for weights in network.parameters())
        return _Trained({"sieve": sieve, "network": graph}, threshold, parameters, losses)

    def _fit(
        self, network: Trainable, data: Dataset, recipe: Recipe, fold: int
    ) -> tuple[bytes, dict[str, list[float]]]:
        base = self.base and (self.base.file.graphs, self.base.sieve_log_odds)
        run = [pair.key for pair in self.pool.pairs], self.seed, fold, network, recipe, base
        checkpoint = self.work / f"{work_key(*run)}.pt"
        fit(network, data, recipe, checkpoint, self.seed, self.device)
        return export(network, data.load(data.validation[:2])), curves(checkpoint)


def _score(pool: Pool, graphs: dict[str, bytes], sieve_log_odds: float, fold: int, raw: np.ndarray) -> None:
    """Score one fold into `raw` with the graphs that calling will run."""
    rows = np.flatnonzero(pool.labels["fold"] == fold)
    raw[rows] = -np.inf
    rows = rows[pool.sieve_log_odds(graphs["sieve"], rows) >= sieve_log_odds]
    raw[rows] = pool.network_log_odds(graphs["network"], rows)
