"""Finding which other samples carry a CNV at a locus, so that they do not distort the expected depth."""

import numpy as np

from varhone.compiled import helper, kernel

RATIOS = np.array([0, 0.5, 1, 1.5, 2])
_NORMAL = 2
_PRIOR_COUNTS = np.array([0.05, 0.25, 3.0, 0.2, 0.03])
_CARRIER_COSTS = np.array([0.3, 0.3, 0, 0.6, 1.0])
"""Without these, all samples at four copies would fit as well as all at two."""
_ODD_DENSITY = 0.01
"""Of a depth that fits no copy number, as when an event covers only part of the call."""
_SWEEPS = 4


@kernel
def carrier_shifts(
    means: np.ndarray,
    residuals: np.ndarray,
    variances: np.ndarray,
    weights: np.ndarray,
    state_shifts: np.ndarray,
    starts: np.ndarray,
) -> np.ndarray:
    """By call, each sample's shift in log depth, from its mean and residual: 0, or near a state's shift."""
    best, count = np.zeros(means.shape), means.shape[1]
    scratch = np.zeros(count, np.int64), np.zeros(count), np.zeros(len(state_shifts))
    for call in range(len(means)):
        locus = means[call], residuals[call], variances[call], weights[call]
        _fit_locus(locus, state_shifts, starts[call], scratch, best[call])
    return best


@helper
def _fit_locus(
    locus: tuple[np.ndarray, ...],
    state_shifts: np.ndarray,
    starts: np.ndarray,
    scratch: tuple[np.ndarray, ...],
    best: np.ndarray,
) -> None:
    """Every guess in `starts` at the two-copy level is refined by sweeps over the samples; the best fit wins.

    That finds the level even when most samples are carriers. A NaN guess starts everyone as normal.
    """
    means, residuals, variances, weights = locus
    states, shifts, tally = scratch
    count, kinds, best_cost = len(means), len(state_shifts), np.inf
    for start in starts:
        for state in range(kinds):
            tally[state] = _PRIOR_COUNTS[state]
        for sample in range(count):
            states[sample], offset = _NORMAL, means[sample] - start
            for state in range(kinds):
                if abs(offset - state_shifts[state]) < abs(offset - state_shifts[states[sample]]):
                    states[sample] = state
            shifts[sample] = state_shifts[states[sample]]
            tally[states[sample]] += 1
        cost = 0.0
        for _ in range(_SWEEPS):
            cost = 0.0
            for sample in range(count):
                value = residuals[sample]
                for other in range(count):
                    value += weights[sample, other] * shifts[other]
                tally[states[sample]] -= 1
                states[sample], shifts[sample], likeliest = _NORMAL, 0.0, 0.0
                for state in range(kinds):
                    shift = state_shifts[state]
                    # Events vary in strength, and few reads are left after a loss. The tails are Student's.
                    leeway = 0.01 * shift**2
                    variance = variances[sample] * min(max(1 - shift, 1), 4) + leeway
                    misfit = 1 + (value - shift) ** 2 / (5 * variance)
                    odds = tally[state] / (np.sqrt(variance) * misfit**3)
                    if odds > likeliest:
                        states[sample], likeliest = state, odds
                        # The worse a carrier fits its copy number, the more its own depth is believed.
                        doubt = 1 - (1 - leeway / variance) / misfit
                        shifts[sample] = 0 if state == _NORMAL else shift + doubt * (value - shift)
                tally[states[sample]] += 1
                if likeliest > 0:
                    cost += _CARRIER_COSTS[states[sample]] - np.log(max(likeliest, _ODD_DENSITY))
        if cost < best_cost:
            best_cost = cost
            for sample in range(count):
                best[sample] = shifts[sample]
