"""A hidden Markov model along one sample's targets: the probability of each copy number at each."""

import numpy as np

from varhone.cnv.cohort import Targets
from varhone.cnv.expectation import log_ratio
from varhone.compiled import kernel

# A state's change in copies, its chance to begin at a target, and to end at the next. Half a copy is what
# one copy of duplicated sequence shows as; the states that hardly end are for arms and whole chromosomes.
CHANGES, _BEGINS, _ENDS = np.array([
    (0, 0.9972, 1),
    (-2, 1e-4, 0.3), (-1, 1e-3, 0.3), (-0.5, 3e-4, 0.2), (-1, 1e-7, 0.001),
    (2, 1e-4, 0.3), (1, 1e-3, 0.3), (0.5, 3e-4, 0.2), (1, 1e-7, 0.001),
]).T.copy()  # fmt: skip
IS_LONG = _ENDS < 0.01
_RATIOS = np.maximum(1 + CHANGES / np.array([[1], [1], [2]]), 0)
_RATIOS += 0.1 * (1 - _RATIOS) * (_RATIOS > 0)  # stray reads make a change look a little smaller than it is
SHIFTS = log_ratio(_RATIOS)
"""By normal copy number and state."""
_NOISE = np.where(_RATIOS > 0, np.maximum(_RATIOS, 0.1) ** -0.55, 1)
"""Fewer reads are noisier."""
_TYPICAL_REACH = 500_000
_FREEDOM = 31


def state_of(change: float) -> int:
    return CHANGES.tolist().index(change)


def links_between(targets: Targets, copies: np.ndarray) -> np.ndarray:
    """By sex, how likely an event is to carry on into each target. Contigs and PARs begin afresh."""
    gaps = np.maximum(targets.starts - np.roll(targets.ends, 1), 0)
    links = np.maximum(np.exp(-gaps / _TYPICAL_REACH), 0.05) * (copies == np.roll(copies, 1, axis=1))
    links[:, targets.firsts[:-1]] = 0
    return links


def state_probabilities(
    residuals: np.ndarray, variances: np.ndarray, copies: np.ndarray, links: np.ndarray
) -> np.ndarray:
    """By target and state. A target with infinite variance says nothing."""
    return _forward_backward(residuals, variances, copies, links, SHIFTS, _NOISE, _BEGINS, _ENDS)


@kernel
def _forward_backward(
    residuals: np.ndarray,
    variances: np.ndarray,
    copies: np.ndarray,
    links: np.ndarray,
    shifts: np.ndarray,
    noise: np.ndarray,
    begins: np.ndarray,
    ends: np.ndarray,
) -> np.ndarray:
    """A state either carries on or is drawn afresh, so a step costs one pass over the states."""
    count, states = len(residuals), len(begins)
    fits, chances, carried = np.ones((count, states)), np.empty((count, states)), np.zeros(states)
    for row in range(count):
        own, afresh, total = shifts[copies[row]], 1.0, 0.0
        if variances[row] < np.inf:
            value = min(residuals[row], own.max() + 0.2)  # higher gains are all one state
            for state in range(states):
                # Events vary in strength. The tails are Student's.
                precision = 1 / (variances[row] * noise[copies[row], state] + 0.008 * own[state] ** 2)
                misfit = 1 + (value - own[state]) ** 2 * precision / _FREEDOM
                fits[row, state] = np.sqrt(precision) / misfit ** ((_FREEDOM + 1) // 2)
        for state in range(states):
            carried[state] *= (1 - ends[state]) * links[row]
            afresh -= carried[state]
        for state in range(states):
            carried[state] = (carried[state] + afresh * begins[state]) * fits[row, state]
            total += carried[state]
        for state in range(states):
            carried[state] /= total
            chances[row, state] = carried[state]
    carried[:] = 1
    for row in range(count - 1, -1, -1):
        afresh = total = 0.0
        for state in range(states):
            chances[row, state] *= carried[state]
            total += chances[row, state]
            carried[state] *= fits[row, state]
            afresh += carried[state] * begins[state]
        for state in range(states):
            chances[row, state] /= total
            stays = (1 - ends[state]) * links[row]
            carried[state] = stays * carried[state] / afresh + 1 - stays
    return chances
