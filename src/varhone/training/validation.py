"""A somatic model's PASS threshold and scores, from candidates in regions that it did not train on."""

from typing import Any

import numpy as np

from varhone.somatic.candidates import SUBSTITUTION
from varhone.somatic.scoring import qual
from varhone.training.pool import Pool

_NEAR_MISS = 5.0
"""How far below passing, in log odds, a record is still written."""


class Validation:
    """`log_odds` holds the scores of the first `folds` folds: minus infinity for what the sieve dropped."""

    def __init__(self, pool: Pool, folds: int, log_odds: np.ndarray) -> None:
        rows = np.flatnonzero(pool.labels["fold"] < folds)
        self._labels = pool.labels[["somatic", "kind", "may_pass", "stands_for"]][rows]
        self._log_odds = log_odds[rows]
        self._truths = np.sum([pair.truths[:folds] for pair in pool.pairs], axis=(0, 1)).tolist()
        # Planted variants are hundreds of times denser than real ones, and so are the false calls that
        # their edited reads cause. So pairs without any measure the background alone, if there are some.
        quiet = [number for number, pair in enumerate(pool.pairs) if not pair.truths.any()]
        background = quiet or list(range(len(pool.pairs)))
        self._bases = int(sum(pool.pairs[number].bases[:folds].sum() for number in background))
        self._background = np.isin(pool.pair_of[rows], background) & ~self._labels["somatic"]

    def thresholds(self, false_per_mb: float) -> dict[str, float]:
        """The loosest PASS threshold that keeps to `false_per_mb`, but never below even odds."""
        false = np.sort(self._log_odds[self._background & self._labels["may_pass"]])[::-1]
        allowed = int(false_per_mb * self._bases / 1e6)
        highest_failing = float(false[allowed:].max(initial=0))
        return {
            "pass_qual": round(float(qual(highest_failing)) + 0.01, 2),
            "report_qual": max(float(qual(highest_failing - _NEAR_MISS)), 0.1),
        }

    def scores(self, pass_qual: float) -> dict[str, Any]:
        """Where true variants are lost, stage by stage, and how many false ones get through."""
        labels, sieved_in = self._labels, self._log_odds > -np.inf
        passed = labels["may_pass"] & (qual(self._log_odds) >= pass_qual)
        scores: dict[str, Any] = {}
        for name, truths in zip(("snv", "indel"), self._truths, strict=True):
            own = (labels["kind"] == SUBSTITUTION) == (name == "snv")
            true = own & labels["somatic"]
            scores[name] = {
                "truth": truths,
                "lost_to_candidate_rules": truths - int(true.sum()),
                "lost_to_sieve": int((true & ~sieved_in).sum()),
                "passed": int((true & passed).sum()),
                "false": int((own & ~true & passed).sum()),
            }
        scores["background"] = {
            "bases": self._bases,
            "candidates": int(labels["stands_for"][self._background].sum()),
            "past_sieve": int(labels["stands_for"][self._background & sieved_in].sum()),
            "false": int((self._background & passed).sum()),
        }
        return scores
