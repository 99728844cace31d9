"""Finding which other samples carry a CNV at a locus, so that they do not distort the expected depth."""

import numpy as np

from varhone.compiled import kernel

RATIOS = np.array([0, 0.5, 1, 1.5, 2])
_NORMAL = 2
_PRIOR_COUNTS = np.array([0.05, 0.25, 3.0, 0.2, 0.03])
_CARRIER_COST = 0.3
_MOST_SWEEPS = 4


@kernel
def carrier_shifts(
    means: np.ndarray,
    residuals: np.ndarray,
    variances: np.ndarray,
    weights: np.ndarray,
    state_shifts: np.ndarray,
    starts: np.ndarray,
) -> np.ndarray:
    """Each sample's likeliest shift in log depth, one of `state_shifts`, from its mean and its residual.

    Every guess in `starts` at the two-copy level is refined by sweeps over the samples; the best fit wins.
    That finds the level even when most samples are carriers. A NaN guess starts everyone as normal.
    """
    count, kinds = len(means), len(state_shifts)
    best, best_cost = np.zeros(count), np.inf
    states, tally = np.zeros(count, np.int64), np.zeros(kinds)
    for start in starts:
        for state in range(kinds):
            tally[state] = _PRIOR_COUNTS[state]
        for sample in range(count):
            states[sample], offset = _NORMAL, means[sample] - start
            for state in range(kinds):
                if abs(offset - state_shifts[state]) < abs(offset - state_shifts[states[sample]]):
                    states[sample] = state
            tally[states[sample]] += 1
        cost = 0.0
        for _ in range(_MOST_SWEEPS):
            cost, settled = 0.0, True
            for sample in range(count):
                value = residuals[sample]
                for other in range(count):
                    value += weights[sample, other] * state_shifts[states[other]]
                chosen, likeliest = _NORMAL, 0.0
                tally[states[sample]] -= 1
                for state in range(kinds):
                    # Few reads are left after a loss, so its level is less certain; the tails are Student's.
                    shift = state_shifts[state]
                    variance = variances[sample] * min(max(1 - shift, 1), 4) + 0.01 * shift**2
                    odds = tally[state] / (
                        np.sqrt(variance) * (1 + (value - shift) ** 2 / (5 * variance)) ** 3
                    )
                    if odds > likeliest:
                        chosen, likeliest = state, odds
                settled &= chosen == states[sample]
                states[sample] = chosen
                tally[chosen] += 1
                if likeliest > 0:
                    cost += _CARRIER_COST * (chosen != _NORMAL) - np.log(likeliest)
            if settled:
                break
        if cost < best_cost:
            best_cost = cost
            for sample in range(count):
                best[sample] = state_shifts[states[sample]]
    return best
