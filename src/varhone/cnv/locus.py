"""Samples and their references over calls and their flanks. A call's own sample is the first of its group.

Calls of like size are padded to one width and worked on together, so that the time goes into NumPy, where
threads can share it. Every array's first axis is the call.
"""

from typing import NamedTuple

import numpy as np

from varhone.cnv.expectation import LEAST_LEVEL, NOISIEST_VARIANCE, RUN_LENGTHS, Expectation, log_ratio
from varhone.cnv.genotyping import RATIOS, carrier_shifts

FLANK = 8
_STATE_SHIFTS = log_ratio(RATIOS)


class Loci(NamedTuple):
    members: np.ndarray
    """By sample."""
    weights: np.ndarray
    """By sample, and the sample that predicts it."""
    rows: np.ndarray
    """By target: the left flank, the call, the right flank."""
    inside: np.ndarray
    level: np.ndarray
    logged: np.ndarray
    """By target and sample, as are the next two."""
    residuals: np.ndarray
    variances: np.ndarray
    """Infinite where there is nothing to judge by, as in the padding."""

    @property
    def used(self) -> np.ndarray:
        return self.inside & (self.variances[..., 0] < np.inf)

    def only(self, chosen: np.ndarray) -> "Loci":
        return self if chosen.all() else Loci(*(column[chosen] for column in self))


class Averages(NamedTuple):
    """By sample, over each call."""

    logged: np.ndarray
    residuals: np.ndarray
    spreads: np.ndarray
    waviness: np.ndarray
    shifts: np.ndarray
    """The log ratio of each carrier; 0 for the rest."""
    leaks: np.ndarray
    """What other samples' CNVs took from each one's residual."""


def loci_of(expectation: Expectation, samples: np.ndarray, under: np.ndarray, inside: np.ndarray) -> Loci:
    """`under` has each call's rows where `inside` is true. The samples have equally many references."""
    members, weights = map(np.array, zip(*map(expectation.group, samples.tolist()), strict=True))
    firsts = expectation.targets.firsts
    first = np.where(inside, under, firsts[-1]).min(1, keepdims=True)
    last = np.where(inside, under, 0).max(1, keepdims=True)
    before, after = first + np.arange(-FLANK, 0), last + 1 + np.arange(FLANK)
    contig = np.searchsorted(firsts, first, "right")
    present = np.hstack([before >= firsts[contig - 1], inside, after < firsts[contig]])
    rows = np.where(present, np.hstack([before, under, after]), first)

    logged = expectation.logged(rows[..., None], members[:, None])
    level, centre = expectation.level_and_centre(logged[..., 0], np.moveaxis(logged[..., 1:], 2, 0), rows)
    known = np.isfinite(logged)
    logged = np.where(known, logged, centre[..., None])
    trends = _weighted_sums(expectation.covariates(rows, level), expectation.trends[members])
    variances = _weighted_sums(expectation.noise_terms(rows, level), expectation.noise[members])
    noisiest = NOISIEST_VARIANCE if members.shape[1] > 1 else np.inf
    usable = known & (present & (level > LEAST_LEVEL))[..., None] & (variances < noisiest)
    residuals = logged - logged.astype(float) @ weights.mT - trends
    inside, variances = np.pad(inside, [(0, 0), (FLANK, FLANK)]), np.where(usable, variances, np.inf)
    return Loci(members, weights, rows, inside, level, logged - trends, residuals, variances)


def _weighted_sums(terms: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """By call, target and sample; from terms by call and target, and coefficients by call and sample."""
    return np.ascontiguousarray(np.moveaxis(terms, 0, 2)) @ coefficients.mT


def average(expectation: Expectation, loci: Loci) -> Averages:
    """Every sample is averaged with the same weights, so that the averages compare."""
    used = loci.used
    shares = used / (loci.variances[..., 0].astype(float) + 0.005)
    shares /= shares.sum(1, keepdims=True)
    logged, residuals = _over_targets(shares, loci.logged), _over_targets(shares, loci.residuals)
    below, share = divmod(np.minimum(np.log2(used.sum(1, keepdims=True)), len(RUN_LENGTHS) - 1.001), 1)
    shorter, longer = (expectation.waviness[loci.members, below.astype(int) + step] for step in (0, 1))
    waviness = (1 - share) * shorter + share * longer
    variances = _over_targets(shares**2, np.minimum(loci.variances, 4 * NOISIEST_VARIANCE)) * waviness**2
    variances[_over_targets(shares, loci.variances < np.inf) == 0] = np.inf
    starts = np.column_stack([np.full(len(used), np.nan), spaced(logged, variances < np.inf)])
    first = np.take_along_axis(loci.rows, used.argmax(1, keepdims=True), 1)
    haploid = expectation.copies[expectation.sexes[loci.members], first] == 1
    shifts = carrier_shifts(logged, residuals, variances, loci.weights, haploid, _STATE_SHIFTS, starts)
    leaks = (loci.weights @ shifts[..., None])[..., 0]
    return Averages(logged, residuals, np.sqrt(variances), waviness, shifts, leaks)


def _over_targets(shares: np.ndarray, values: np.ndarray) -> np.ndarray:
    return (shares[:, None] @ values.astype(float, copy=False))[:, 0]


def spaced(values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The least, three quartiles and greatest of each row's chosen values; zeros if there are none."""
    counts = chosen.sum(1, keepdims=True)
    ranks = (np.arange(5) * (counts - 1) + 2) // 4
    return np.where(counts, np.take_along_axis(np.sort(np.where(chosen, values, np.inf)), ranks, 1), 0)
