"""The inputs of the sieve and the network. Training and calling both build them here."""

from typing import NamedTuple

import numpy as np

from varhone.somatic.candidates import find_candidates
from varhone.somatic.counts import count_features
from varhone.somatic.evidence import gather_evidence
from varhone.somatic.matrix import STORED_CHANNELS, WIDTH, draw_matrices
from varhone.somatic.rules import CandidateRules
from varhone.somatic.statistics import context_features, evidence_features
from varhone.somatic.tally import Tally
from varhone.somatic.windows import Window

LAYOUT = "somatic-1"
"""Stored in models and training sets. Any change to what an input means needs a new name."""
CHANNELS = STORED_CHANNELS + 3
CENTRE_CHANNEL = STORED_CHANNELS
COVERAGE_CAP = 300
COUNT_FEATURES, STATISTICS = 29, 149
"""The statistics begin with the sieve's count features."""


class Described(NamedTuple):
    """Candidates in the compact form that training sets store, one row each."""

    matrix: np.ndarray
    centre: np.ndarray
    coverage: np.ndarray
    statistics: np.ndarray


def counted_candidates(
    window: Window, rules: CandidateRules, start: int, stop: int
) -> tuple[np.ndarray, np.ndarray]:
    """The candidates in [start, stop), and the sieve's input for each."""
    tumor, normal = Tally(window.tumor.scan), Tally(window.normal.scan)
    candidates = find_candidates(window, tumor, rules, start, stop)
    return candidates, count_features(window, tumor, normal, candidates)


def pair_evidence(window: Window, candidates: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """Evidence indexed by candidate, sample (tumour, normal), verdict and measure."""
    samples = (window.tumor, window.normal)
    return np.stack([gather_evidence(window, sample, candidates, pool) for sample in samples], axis=1)


def describe(window: Window, candidates: np.ndarray, counts: np.ndarray, evidence: np.ndarray) -> Described:
    features = evidence_features(evidence[:, 0], evidence[:, 1])
    statistics = np.hstack([counts, features, context_features(window.stretch, candidates)])
    return Described(*draw_matrices(window, candidates), statistics)


def network_inputs(described: Described) -> dict[str, np.ndarray]:
    """The 26-channel matrix and the statistics, by the names that a network's graph takes them."""
    matrix = np.empty((len(described.matrix), CHANNELS, *described.matrix.shape[2:]), np.float32)
    np.divide(described.matrix, np.float32(255), out=matrix[:, :STORED_CHANNELS])
    is_centre = np.arange(WIDTH) == described.centre[:, None]
    matrix[:, CENTRE_CHANNEL] = (is_centre * matrix[:, 0].max((1, 2))[:, None])[:, None]
    coverage = (np.minimum(described.coverage / COVERAGE_CAP, 1) * 255).astype(np.float32)
    matrix[:, CENTRE_CHANNEL + 1 :] = (coverage / 255)[:, :, None, None]
    matrix[:, :3] *= 2
    matrix[:, :3] -= 1
    return {"matrix": matrix, "statistics": np.ascontiguousarray(described.statistics)}
