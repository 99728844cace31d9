"""A sample and its references over one call and its flanks. The sample is always the first of them."""

from typing import NamedTuple

import numpy as np

from varhone.cnv.expectation import NOISIEST_VARIANCE, RUN_LENGTHS, Expectation, log_ratio
from varhone.cnv.genotyping import RATIOS, carrier_shifts

FLANK = 8
_STATE_SHIFTS = log_ratio(RATIOS)


class Locus(NamedTuple):
    """Arrays by target, or by target and sample."""

    rows: np.ndarray
    inside: np.ndarray
    level: np.ndarray
    logged: np.ndarray
    residuals: np.ndarray
    variances: np.ndarray
    """Infinite where there is nothing to judge by."""

    @property
    def used(self) -> np.ndarray:
        return self.inside & (self.variances[:, 0] < np.inf)


class Averages(NamedTuple):
    """Arrays by sample, over the call."""

    logged: np.ndarray
    residuals: np.ndarray
    spreads: np.ndarray
    waviness: np.ndarray
    shifts: np.ndarray
    """The log ratio of each carrier; 0 for the rest."""
    leaks: np.ndarray
    """What other samples' CNVs took from each one's residual."""


def locus_of(expectation: Expectation, sample: int, contig: range, under: np.ndarray) -> Locus:
    members, weights = expectation.group(sample)
    first, last = int(under[0]), int(under[-1])
    before, after = (
        np.arange(max(first - FLANK, contig.start), first),
        np.arange(last + 1, min(last + 1 + FLANK, contig.stop)),
    )
    rows = np.concatenate([before, under, after])
    logged = expectation.logged(rows, members)
    level, centre = expectation.level_and_centre(logged[:, 0], logged[:, 1:].T, rows)
    known = np.isfinite(logged)
    logged = np.where(known, logged, centre[:, None])
    trends = (expectation.trends[members] @ expectation.covariates(rows, level)).T
    variances = (expectation.noise[members] @ expectation.noise_terms(rows, level)).T
    usable = (
        known & (level[:, None] > 0.01) & (variances < (NOISIEST_VARIANCE if len(members) > 1 else np.inf))
    )
    residuals = logged - logged @ weights.T - trends
    inside = (rows >= first) & (rows <= last)
    return Locus(rows, inside, level, logged - trends, residuals, np.where(usable, variances, np.inf))


def average(expectation: Expectation, sample: int, locus: Locus) -> Averages:
    """Every sample is averaged with the same weights, so that the averages compare."""
    members, weights = expectation.group(sample)
    used = locus.used
    by_target = locus.variances[used].astype(float)
    shares = 1 / (by_target[:, 0] + 0.005)
    shares /= shares.sum()
    logged, residuals = shares @ locus.logged[used], shares @ locus.residuals[used]
    below, share = divmod(min(np.log2(len(shares)), len(RUN_LENGTHS) - 1.001), 1)
    waviness = expectation.waviness[members, int(below) : int(below) + 2] @ [1 - share, share]
    variances = shares**2 @ np.minimum(by_target, 4 * NOISIEST_VARIANCE) * waviness**2
    variances[by_target.min(0) == np.inf] = np.inf
    starts = np.append(np.nan, spaced(logged[variances < np.inf]))
    shifts = carrier_shifts(logged, residuals, variances, weights, _STATE_SHIFTS, starts)
    return Averages(logged, residuals, np.sqrt(variances), waviness, shifts, weights @ shifts)


def spaced(values: np.ndarray) -> np.ndarray:
    """The least, the three quartiles and the greatest; zeros if there are no values."""
    return np.sort(values)[(np.arange(5) * (len(values) - 1) + 2) // 4] if len(values) else np.zeros(5)
