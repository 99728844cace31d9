"""What QUAL means, and models stored before it was calibrated."""

import math
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import varhone
from tests.helpers import records
from varhone.somatic.odds import log_odds_at, qual
from varhone.training.examples import FOLDS, LABEL
from varhone.training.validation import Validation

FIRST_RELEASED = Path(__file__).parent / "stored/somatic-1.model"


def test_qual_is_the_phred_chance_of_a_false_call():
    assert qual(math.log(99)) == pytest.approx(20)
    assert [log_odds_at(qual(each)) for each in (-20, 0, 50)] == pytest.approx([-20, 0, 50], abs=1e-6)


def test_a_stated_mutation_rate_moves_the_odds_and_not_the_calls(pair, calls, tmp_path):
    output = varhone.call_somatic(*pair.files[:3], tmp_path / "calls.vcf", mutation_rate=100).output
    assert "##assumedMutationsPerMb=100\n" in output.read_text()
    for usual, moved in zip(records(calls), records(output), strict=True):
        assert usual._replace(qual=0) == moved._replace(qual=0)
        assert log_odds_at(moved.qual) - log_odds_at(usual.qual) == pytest.approx(math.log(100), abs=0.03)


def test_min_qual_is_on_the_scale_of_the_stated_rate(pair, tmp_path):
    output = varhone.call_somatic(
        *pair.files[:3], tmp_path / "calls.vcf", mutation_rate=50, min_qual=20
    ).output
    judged = {(each.filter, each.qual >= 20) for each in records(output) if ";" not in each.filter}
    assert judged == {("PASS", True), ("LowQual", False)}


def test_calibration_finds_the_true_odds_at_one_mutation_per_mb():
    """Scores of N(6, 2) against N(-2, 2) have a log likelihood ratio of 2 * score - 4."""
    generator, true, false = np.random.default_rng(0), 20_000, 400_000
    labels = np.zeros(true + false, LABEL)
    labels["somatic"][:true], labels["may_pass"], labels["stands_for"] = True, True, 1
    pairs = [
        SimpleNamespace(truths=np.eye(FOLDS, 2, dtype=int) * [count, 0], bases=np.full(FOLDS, 4_000_000_000))
        for count in (true, 0)
    ]
    pool = SimpleNamespace(labels=labels, pairs=pairs, pair_of=(~labels["somatic"]).astype(int))
    validation = Validation(pool, 1, generator.normal(np.where(labels["somatic"], 6, -2), 2))
    assert validation.calibration() == pytest.approx((2, -4 - math.log(false / 4000)), abs=0.25)
    assert validation.scores(validation.loosest_threshold(0.5))["background"]["false"] in range(1990, 2001)


def test_the_first_released_model_still_calls(pair, tmp_path):
    output = varhone.call_somatic(*pair.files[:3], tmp_path / "calls.vcf", model=FIRST_RELEASED).output
    for score in varhone.evaluate_somatic(output, pair.truth, pair.reference, regions=pair.regions)[:2]:
        assert score.f1 > 0.9
    assert "assumedMutationsPerMb" not in output.read_text()
    assert min(each.qual for each in records(output) if each.filter == "PASS") >= 16.8
    with pytest.raises(varhone.InputError, match="not calibrated"):
        varhone.call_somatic(*pair.files[:3], output, model=FIRST_RELEASED, mutation_rate=5)
