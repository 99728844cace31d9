"""Choosing a somatic model's thresholds on the validation regions, and scoring it there."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from varhone.somatic.candidates import SUBSTITUTION
from varhone.somatic.scoring import qual
from varhone.training.examples import PairExamples

SIEVE_LOSS = 0.001
"""The share of true candidates that the sieve may drop."""
_NEAR_MISS = 5.0
"""How far below passing, in log odds, a record is still written."""


def sieve_threshold(true_log_odds: np.ndarray) -> float:
    return float(np.quantile(true_log_odds, SIEVE_LOSS, method="lower"))


def qual_thresholds(
    pairs: Sequence[PairExamples],
    pair_of: np.ndarray,
    labels: np.ndarray,
    log_odds: np.ndarray,
    false_per_mb: float,
) -> dict[str, float]:
    """The loosest PASS threshold that keeps to `false_per_mb`, but never below even odds.

    Pairs without any true variant decide alone if there are some: planted variants are hundreds of times
    denser than real ones, and so are the false calls that their edited reads cause.
    """
    deciding = _deciding_pairs(pairs)
    allowed = int(false_per_mb * sum(pairs[number].validation_bases for number in deciding) / 1e6)
    false = np.sort(log_odds[~labels["somatic"] & labels["may_pass"] & np.isin(pair_of, deciding)])[::-1]
    threshold = max(float(false[allowed]), 0.0) if allowed < len(false) else 0.0
    return {
        "pass_qual": round(qual(threshold) + 0.01, 2),
        "report_qual": max(qual(threshold - _NEAR_MISS), 0.1),
    }


def _deciding_pairs(pairs: Sequence[PairExamples]) -> list[int]:
    return [number for number, pair in enumerate(pairs) if not pair.truths] or list(range(len(pairs)))


def validation_scores(
    pairs: Sequence[PairExamples],
    pair_of: np.ndarray,
    labels: np.ndarray,
    sieved_in: np.ndarray,
    log_odds: np.ndarray,
    pass_qual: float,
) -> dict[str, Any]:
    """Where the validation truth is lost, stage by stage. The arrays hold every validation candidate."""
    passed = (
        sieved_in & labels["may_pass"] & (np.array([qual(score) for score in log_odds.tolist()]) >= pass_qual)
    )
    scores: dict[str, Any] = {}
    for number, name in enumerate(("snv", "indel")):
        own = (labels["kind"] == SUBSTITUTION) == (name == "snv")
        truths, true = sum(pair.validation_truths[number] for pair in pairs), own & labels["somatic"]
        scores[name] = {
            "truth": truths,
            "lost_to_candidate_rules": truths - int(true.sum()),
            "lost_to_sieve": int((true & ~sieved_in).sum()),
            "passed": int((true & passed).sum()),
            "false": int((own & ~labels["somatic"] & passed).sum()),
        }
    deciding = _deciding_pairs(pairs)
    counted = np.isin(pair_of, deciding) & ~labels["somatic"]
    scores["background"] = {
        "bases": sum(pairs[number].validation_bases for number in deciding),
        "candidates": int(labels["stands_for"][counted].sum()),
        "past_sieve": int(labels["stands_for"][counted & sieved_in].sum()),
        "false": int((counted & passed).sum()),
    }
    return scores
