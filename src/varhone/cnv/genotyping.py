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
_SECOND_ALLELE_COST, _UNPAIRED_COST = 3.0, 1.5
_SWEEPS = 5


@kernel
def carrier_shifts(
    means: np.ndarray,
    residuals: np.ndarray,
    variances: np.ndarray,
    weights: np.ndarray,
    haploid: np.ndarray,
    state_shifts: np.ndarray,
    starts: np.ndarray,
) -> np.ndarray:
    """By call, each sample's shift in log depth, from its mean and residual: 0, or near a state's shift."""
    best, count = np.zeros(means.shape), means.shape[1]
    tried = np.zeros((starts.shape[1], count), np.int64)
    scratch = np.zeros(count, np.int64), np.zeros(count), np.zeros(len(state_shifts)), tried
    for call in range(len(means)):
        locus = means[call], residuals[call], variances[call], weights[call], haploid[call]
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
    means, residuals, variances, weights, haploid = locus
    states, shifts, tally, tried = scratch
    count, kinds, best_cost = len(means), len(state_shifts), np.inf
    for guess, start in enumerate(starts):
        for state in range(kinds):
            tally[state] = _PRIOR_COUNTS[state]
        for sample in range(count):
            states[sample], offset = _NORMAL, means[sample] - start
            for state in range(kinds):
                if abs(offset - state_shifts[state]) < abs(offset - state_shifts[states[sample]]):
                    states[sample] = state
            shifts[sample] = state_shifts[states[sample]]
            tally[states[sample]] += 1
            tried[guess, sample] = states[sample]
        if _is_repeated(tried, guess):  # it would end as it did before
            continue
        # Some loci scatter in everyone. Without a term for that, the looser fit of carriers would win.
        cost = scatter = 0.0
        for _ in range(_SWEEPS):
            cost = excess = total = 0.0
            for sample in range(count):
                value = residuals[sample]
                for other in range(count):
                    value += weights[sample, other] * shifts[other]
                tally[states[sample]] -= 1
                states[sample], shifts[sample] = _NORMAL, 0.0
                likeliest = square = expected = 0.0
                for state in range(kinds):
                    shift = state_shifts[state]
                    # Events vary in strength, and few reads are left after a loss. The tails are Student's.
                    leeway = 0.01 * shift**2
                    variance = variances[sample] * min(max(1 - shift, 1), 4) + leeway + scatter
                    if state == 0:  # where most have lost a target, no depth lies further down
                        shift = min(shift, value)
                    misfit = 1 + (value - shift) ** 2 / (5 * variance)
                    odds = tally[state] / (np.sqrt(variance) * misfit**3)
                    if haploid[sample] and state % 2:  # half of one copy
                        odds *= 0.05
                    if odds > likeliest:
                        states[sample], likeliest = state, odds
                        square, expected = 1.2 * (value - shift) ** 2 / misfit, variance
                        # The worse a carrier fits its copy number, the more its own depth is believed.
                        doubt = 1 - (1 - leeway / variance) / misfit
                        shifts[sample] = 0 if state == _NORMAL else shift + doubt * (value - shift)
                tally[states[sample]] += 1
                if likeliest > 0:
                    cost += _CARRIER_COSTS[states[sample]] - np.log(max(likeliest, _ODD_DENSITY))
                    excess += (square - expected) / expected**2
                    total += 1 / expected**2
            if total > 0:
                scatter = max(scatter + 1.5 * excess / total * count / (count + 3), 0)
        cost += _allele_cost(states, haploid, variances)
        if cost < best_cost:
            best_cost = cost
            for sample in range(count):
                best[sample] = shifts[sample]


@helper
def _is_repeated(rows: np.ndarray, row: int) -> bool:
    for earlier in range(row):
        differing = 0
        for column in range(rows.shape[1]):
            differing += rows[earlier, column] != rows[row, column]
        if not differing:
            return True
    return False


@helper
def _allele_cost(states: np.ndarray, haploid: np.ndarray, variances: np.ndarray) -> float:
    """Copies of 0, 1 and 2 have the ratios of 0, 2 and 4, but need one allele and leave no gaps."""
    losses = gains = lost_twice = gained_twice = 0
    for sample in range(len(states)):
        change = states[sample] - _NORMAL if variances[sample] < np.inf else 0
        losses, gains = losses + (change < 0), gains + (change > 0)
        if not haploid[sample]:  # an allele that many have twice, more have once
            lost_twice += int(change == -2) - int(change == -1)
            gained_twice += int(change == 2) - int(change == 1)
    cost = _UNPAIRED_COST * max(gained_twice - 1, 0)
    if losses and gains:
        cost += _SECOND_ALLELE_COST + _UNPAIRED_COST * max(lost_twice - 1, 0)
    return cost
