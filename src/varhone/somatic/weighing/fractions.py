"""One grid of allele fractions, over which any hypothesis about a site is a vector of weights."""

import numpy as np

FRACTIONS = np.geomspace(1e-6, 0.995, 96)
LOWEST_REAL = 0.02
MUTATIONS_PER_BASE = 1e-6
_TINY = 1e-300


def normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(-1, keepdims=True)


def log_uniform(lowest: float, highest: float) -> np.ndarray:
    return normalised(1.0 * (FRACTIONS.clip(lowest, highest) == FRACTIONS))


def log_normal(median: np.ndarray | float, spread: float) -> np.ndarray:
    """Weights along a new last axis."""
    return normalised(np.exp(-0.5 * (np.log(FRACTIONS / np.expand_dims(median, -1)) / spread) ** 2))


SOMATIC = log_uniform(LOWEST_REAL, 1)


def likelihoods(alt: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Binomial, by site and fraction; each site's are scaled so that the best is 1."""
    logs = alt[:, None] * np.log(FRACTIONS) + (depth - alt)[:, None] * np.log1p(-FRACTIONS)
    return np.exp(logs - logs.max(1, keepdims=True))


def marginal(by_fraction: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Not a matrix product, which would round differently for different numbers of sites."""
    return (by_fraction * weights).sum(-1) + _TINY


def distinct(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The different rows of some columns of counts, as columns again, and how often each row occurs."""
    table = np.array(columns, np.int64)
    table = table[:, np.lexsort(table)]
    firsts = np.flatnonzero(np.diff(table, prepend=-1).any(0))
    return table[:, firsts], np.diff(firsts, append=table.shape[1])
