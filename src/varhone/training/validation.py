"""A somatic model's calibration, PASS threshold and scores, from candidates that it did not train on."""

from typing import Any

import numpy as np

from varhone.somatic.odds import MUTATIONS_PER_MB, Calibration
from varhone.somatic.scanning.candidates import SUBSTITUTION
from varhone.training.pool import Pool

_SLOPE_SPREAD = 0.3
"""How far from 1 the slope is expected to be: it decides where false calls are too few to."""


class Validation:
    """`raw` holds the network's own scores of the first `folds` folds: minus infinity where sieved out."""

    def __init__(self, pool: Pool, folds: int, raw: np.ndarray) -> None:
        rows = np.flatnonzero(pool.labels["fold"] < folds)
        self._labels, self._raw = pool.labels[rows], raw[rows]
        self._truths = np.sum([pair.truths[:folds] for pair in pool.pairs], axis=(0, 1)).tolist()
        # Planted variants are hundreds of times denser than real ones, and so are the false calls that
        # their edited reads cause. So pairs without any measure the background alone, if there are some.
        bases = [int(pair.bases[:folds].sum()) for pair in pool.pairs]
        quiet = [number for number, pair in enumerate(pool.pairs) if bases[number] and not pair.truths.any()]
        background = quiet or list(range(len(pool.pairs)))
        self.megabases = max(sum(bases[number] for number in background), 1) / 1e6
        self._background = np.isin(pool.pair_of[rows], background) & ~self._labels["somatic"]

    def loosest_threshold(self, false_per_mb: float) -> float:
        """The lowest raw score that keeps to `false_per_mb`, but never below even odds."""
        false = self._background & self._labels["may_pass"]
        order = np.argsort(-self._raw[false])
        too_many = np.cumsum(self._labels["stands_for"][false][order]) > false_per_mb * self.megabases
        return float(self._raw[false][order][too_many].max(initial=0)) + 0.001

    def calibration(self) -> Calibration:
        """Logistic regression, with the true variants weighed down to as many as a real tumour would have."""
        somatic = self._labels["somatic"]
        rows = (somatic | self._background) & self._labels["may_pass"] & np.isfinite(self._raw)
        each_true = MUTATIONS_PER_MB * self.megabases / sum(self._truths)
        weights = np.where(somatic, each_true, self._labels["stands_for"])[rows]
        inputs = np.column_stack([self._raw[rows], np.ones(len(weights))])
        expected, firmness = np.array([1, np.log(each_true)]), np.diag([_SLOPE_SPREAD**-2, 0.1])
        fitted = expected.copy()
        for _ in range(100):
            chance = (1 + np.tanh(inputs @ fitted / 2)) / 2
            slope = inputs.T @ (weights * (chance - somatic[rows])) + firmness @ (fitted - expected)
            curvature = (inputs.T * weights * chance * (1 - chance)) @ inputs + firmness
            step = np.linalg.solve(curvature, slope)
            fitted -= step / max(1, abs(step[0]) / 0.1, abs(step[1]))  # Newton's full step can overshoot
        return Calibration(*fitted.tolist())

    def scores(self, threshold: float) -> dict[str, Any]:
        """Where true variants are lost, stage by stage, and how many false ones get past a raw score."""
        labels, sieved_in = self._labels, self._raw > -np.inf
        passed = labels["may_pass"] & (self._raw >= threshold)

        def count(rows: np.ndarray) -> int:
            return int(labels["stands_for"][rows].sum(dtype=float))

        scores: dict[str, Any] = {}
        for name, truths in zip(("snv", "indel"), self._truths, strict=True):
            own = (labels["kind"] == SUBSTITUTION) == (name == "snv")
            true = own & labels["somatic"]
            scores[name] = {
                "truth": truths,
                "lost_to_candidate_rules": truths - count(true),
                "lost_to_sieve": count(true & ~sieved_in),
                "passed": count(true & passed),
                "false": count(own & ~true & passed),
            }
        scores["background"] = {
            "bases": round(1e6 * self.megabases),
            "candidates": count(self._background),
            "past_sieve": count(self._background & sieved_in),
            "false": count(self._background & passed),
            "distinct_false_sites": len(np.unique(labels["site"][self._background & passed])),
        }
        return scores
