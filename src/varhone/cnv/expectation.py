"""What depth each sample should have at each target, and how far it usually strays from that.

A sample is regressed on the samples most like it, and on GC, depth and target length. It is never its own
reference, so its CNVs cannot explain themselves away; and all noise is measured, not taken from read counts,
so the unit and scale of depth do not matter.
"""

import math
from collections.abc import Collection

import numpy as np

from varhone.cnv.levels import Levels, autosomal
from varhone.execution.workers import run_in_order

REFERENCES = 32
FLOOR = 0.1
"""Added to a depth ratio before its logarithm, so that a homozygous loss is finite."""
RUN_LENGTHS = 2 ** np.arange(8)
NOISIEST_VARIANCE = 0.8
"""Of a log2 ratio: about that of three expected reads."""
LEAST_LEVEL = 0.01
FEWEST_TARGETS = 30
_BLOCK, _BLOCKS = 2 * int(RUN_LENGTHS[-1]), 48
_CELLS_AT_ONCE = 1 << 19
_RIDGE = 20.0
_OUTLYING = np.array([[2.5], [3.5]])


def log_ratio(ratio: np.ndarray | float) -> np.ndarray:
    return np.log2((ratio + FLOOR) / (1 + FLOOR))


def as_ratio(logged: np.ndarray) -> np.ndarray:
    return np.maximum((1 + FLOOR) * 2**logged - FLOOR, 0.0)


class Expectation:
    """Fitted for the `wanted` samples, by default all, and their references: the panel's, if there is one."""

    def __init__(self, levels: Levels, wanted: Collection[int] | None = None, threads: int = 1) -> None:
        self._levels, self._floor, count = levels, _floors(levels, threads), len(levels.sexes)
        self.targets, self.sexes, self.copies = levels.cohort.targets, levels.sexes, levels.copies
        self._lengths = np.clip(self.targets.ends - self.targets.starts, 50, 5000).astype(np.float32) / 200
        self.gc = np.nan_to_num(self.targets.gc - 0.48).astype(np.float32)
        self._gc_cubed = (5 * self.gc) ** 3  # slow, for a negative number

        self.reference_counts = np.zeros(count, int)
        self.references = np.zeros((count, REFERENCES), int)
        self.weights = np.zeros((count, REFERENCES), np.float32)
        self.trends = np.zeros((count, 7), np.float32)
        self.noise = np.full((count, 3), np.nan, np.float32)
        self.waviness = np.ones((count, len(RUN_LENGTHS)), np.float32)
        """How much more a run of targets strays than independent noise would, by RUN_LENGTHS."""
        self.outliers = np.zeros((count, 2 * len(_OUTLYING)), np.float32)
        """The share of targets that stray alone, down and up, by each of the _OUTLYING z-scores."""
        self._groups: dict[int, tuple[np.ndarray, np.ndarray]] = {}

        self.baseline = autosomal(self.copies)
        """The rows that define a sample's normal depth."""
        self._fit_all(np.arange(count) if wanted is None else np.array(list(wanted), int), threads)

    def works(self, sample: int) -> bool:
        """Whether the sample has enough depth, on enough targets, for anything to be said of it."""
        return math.isfinite(self.noise[sample, 0])

    def references_of(self, sample: int) -> np.ndarray:
        return self.references[sample, : self.reference_counts[sample]]

    def logged(self, rows: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """For each pair of a row and a sample, which broadcast together."""
        return np.log2(self._levels.at(rows, samples) + self._floor[rows])

    def level_and_centre(
        self, own: np.ndarray, others: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """From logged depths: the references' depth, where 1 is a typical target's, and their mean."""
        centre = _known_mean(others, 0)
        if len(others):
            return _known_mean(np.exp2(others) - self._floor[rows], 0), centre
        # Alone, a sample cannot tell a dead probe from a homozygous loss.
        return (np.exp2(own) - self._floor[rows] > 0.02).astype(np.float32), centre

    def group(self, sample: int) -> tuple[np.ndarray, np.ndarray]:
        """A sample and then its references, and the weights by which each is predicted from the rest."""
        if sample not in self._groups:
            members = np.append(sample, self.references_of(sample))
            weights = (self.weights[members, :, None] * (self.references[members, :, None] == members)).sum(1)
            # A reference's own references may lie outside the group; its fellows stand in for those.
            fellows = 1 - np.eye(len(members))
            fellows[:, 0] *= len(members) == 2
            missing = (1 - weights.sum(1)) / np.maximum(fellows.sum(1), 1)
            self._groups[sample] = members, weights + missing[:, None] * fellows
        return self._groups[sample]

    def along(self, sample: int, rows: np.ndarray, logged: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sample's residuals and variances, from `logged` by sample and row; 0 and inf if unusable."""
        own, others = logged[sample], logged[self.references_of(sample)]
        level, centre = self.level_and_centre(own, others, rows)
        expected = self.weights[sample, : len(others)] @ np.where(np.isfinite(others), others, centre)
        residuals = own - expected - self.trends[sample] @ self.covariates(rows, level)
        variances = self.noise[sample] @ self.noise_terms(rows, level)
        usable = np.isfinite(own) & (level > LEAST_LEVEL) & (variances < NOISIEST_VARIANCE)
        return np.where(usable, residuals, 0), np.where(usable, variances, np.inf)

    def covariates(self, rows: np.ndarray, level: np.ndarray) -> np.ndarray:
        gc, depth = 5 * self.gc[rows], np.log2(np.clip(level, 0.05, 20)) / 2
        cubed, length = self._gc_cubed[rows], np.log2(self._lengths[rows])
        return np.array([np.ones_like(gc), gc, gc**2, cubed, depth, depth**2, length])

    def noise_terms(self, rows: np.ndarray, level: np.ndarray) -> np.ndarray:
        """A variance is a sum of these: systematic, sampling of read counts, and sampling of mean depths."""
        sampling = 1 / np.maximum(level, 1e-3)
        return np.array([np.ones_like(sampling), sampling, sampling / self._lengths[rows]])

    def _fit_all(self, wanted: np.ndarray, threads: int) -> None:
        rows = _spread_blocks(self.baseline)
        logged = np.ascontiguousarray(np.log2(self._levels.on(rows) + self._floor[rows, None]).T)
        working = np.flatnonzero(np.isfinite(logged).mean(1) > 0.3)
        distances = _distances(logged[working])
        may_serve = working >= (len(self._levels.cohort.samples) if self._levels.panel else 0)

        def fit(place: int) -> np.ndarray:
            sample = working[place]
            eligible = may_serve & (working != sample)
            references = _nearest(logged, sample, working[eligible], distances[place, eligible])
            self._fit(sample, references, rows, logged)
            return references

        def fit_each(samples: np.ndarray) -> list[np.ndarray]:
            places: list[int] = np.flatnonzero(np.isin(working, samples)).tolist()
            return list(run_in_order(lambda: fit, places, threads))

        fit_each(np.setdiff1d(np.concatenate([wanted, *fit_each(wanted)]), wanted))

    def _fit(self, sample: int, references: np.ndarray, rows: np.ndarray, logged: np.ndarray) -> None:
        count = self.reference_counts[sample] = len(references)
        self.references[sample, :count] = references
        others = logged[references]
        level, centre = self.level_and_centre(logged[sample], others, rows)
        live = np.flatnonzero((level > 0.03) & np.isfinite(logged[sample]))
        if len(live) < FEWEST_TARGETS:
            return
        live = live[_outside_large_events((logged[sample] - centre)[live])]
        rows, level, centre = rows[live], level[live], centre[live]
        design = np.vstack([_known_within_two(others.take(live, 1) - centre), self.covariates(rows, level)])
        observed, terms = logged[sample, live] - centre, self.noise_terms(rows, level)

        residual = observed - _median(observed)
        noise = np.array([0.6, 0.2, 0.2], np.float32) * (_median(residual**2) + 1e-4)
        # The ridge pulls towards the plain mean of the references, which is best when targets are few.
        ridge = np.diag(np.r_[np.full(count, _RIDGE * max(count, 1)), 1e-6, np.full(6, 10 * _RIDGE)])
        for _ in range(2):
            noise = _fit_noise(residual, terms, noise)
            variance = noise @ terms
            weighted = design / (variance + residual**2 / 6)  # outliers, such as CNVs, count for little
            fitted = np.linalg.solve(weighted @ design.T + ridge, weighted @ observed).astype(np.float32)
            residual = observed - fitted @ design
        noise = _fit_noise(residual, terms, noise)
        if count and _median(noise @ terms) > NOISIEST_VARIANCE:
            return
        self.noise[sample] = noise
        self.weights[sample, :count] = fitted[:count] + (1 - fitted[:count].sum()) / max(count, 1)
        self.trends[sample] = fitted[count:]
        self.waviness[sample] = _waviness(residual, noise @ terms)
        self.outliers[sample] = _lone_outliers(residual / np.sqrt(noise @ terms))


def _median(values: np.ndarray) -> np.floating:
    """Sorting is quicker than NumPy's own search."""
    return np.median(np.sort(values))


def _known_mean(values: np.ndarray, axis: int) -> np.ndarray:
    known = np.isfinite(values)
    if known.all():
        return values.sum(axis) / np.float32(max(values.shape[axis], 1))
    return np.where(known, values, 0).sum(axis) / np.maximum(known.sum(axis), 1).astype(np.float32)


def _known_within_two(differences: np.ndarray) -> np.ndarray:
    """Clips them, and zeroes the unknown ones, in place."""
    differences[np.isnan(differences)] = 0
    return differences.clip(-2, 2, out=differences)


def _floors(levels: Levels, threads: int) -> np.ndarray:
    """What is added to each target's levels before their logarithm."""

    def of(rows: np.ndarray) -> np.ndarray:
        references = levels.panel.values[rows] if levels.panel else levels.on(rows)
        return FLOOR * _upper_quartile(references) + np.float32(0.002)

    rows = np.arange(len(levels.cohort.targets))
    chunks = np.array_split(rows, min(len(rows) * len(levels.sexes) // _CELLS_AT_ONCE + 1, len(rows)))
    return np.concatenate(list(run_in_order(lambda: of, chunks, threads)))


def _upper_quartile(values: np.ndarray) -> np.ndarray:
    """Of each row's known values: still a covered sample where most have lost the target."""
    ordered, known = np.sort(values, axis=1), np.isfinite(values).sum(1)  # NaN sorts last
    return np.nan_to_num(ordered[np.arange(len(values)), 3 * known // 4 - (known == 0)])


def _spread_blocks(rows: np.ndarray) -> np.ndarray:
    """A bounded sample of rows, in runs, so that waves along the genome still show."""
    if len(rows) <= _BLOCK * _BLOCKS:
        return rows
    firsts = np.linspace(0, len(rows) - _BLOCK, _BLOCKS).astype(int)
    return rows[(firsts[:, None] + np.arange(_BLOCK)).ravel()]


def _distances(logged: np.ndarray) -> np.ndarray:
    """The variance of the difference between each two samples."""
    centred = _known_within_two(logged - _known_mean(logged, 0))
    centred -= centred.mean(1, keepdims=True)
    products = centred @ centred.T / logged.shape[1]
    return products.diagonal()[:, None] + products.diagonal() - 2 * products


def _nearest(logged: np.ndarray, sample: int, others: np.ndarray, distances: np.ndarray) -> np.ndarray:
    order = np.argsort(distances, kind="stable")
    # The same reads under another name, as when a sample is in its panel, would cancel its CNVs.
    copies = 0
    while copies < len(order) and np.nanmedian(abs(logged[others[order[copies]]] - logged[sample])) < 0.002:
        copies += 1
    order = order[copies : copies + REFERENCES]
    if not len(order):
        return order
    # Samples far beyond the nearest are from another kit or batch, or have failed.
    return others[order[distances[order] <= 8 * distances[order[:2]].mean()]]


def _outside_large_events(differences: np.ndarray) -> np.ndarray:
    """On a small panel one CNV can cover a third of the targets, and would pass for noise."""
    run = 15
    smooth = np.convolve(
        np.pad(differences.clip(-1.5, 1.5), run // 2, "reflect"), np.full(run, 1 / run), "valid"
    )
    # The middle of the narrowest half: the median would be pulled towards the event.
    ordered, half = np.sort(smooth), len(smooth) // 2
    first = (ordered[half:] - ordered[: len(ordered) - half]).argmin()
    low, high = ordered[first], ordered[first + half]
    return abs(smooth - (low + high) / 2) < max(0.3, 2.5 * (high - low))


def _fit_noise(residual: np.ndarray, terms: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Multiplicative steps towards the likeliest non-negative variance terms, with outliers capped."""
    squares = residual**2
    for _ in range(6):
        precision = 1 / (noise @ terms)
        noise = (
            noise * (terms @ (np.minimum(squares * precision, 9) * precision)) / (terms @ precision) + 1e-6
        )
    return noise.astype(np.float32)


def _lone_outliers(scores: np.ndarray) -> np.ndarray:
    """Heavy tails make a z-score worth less. Runs do not count: they may be CNVs."""
    lone = scores[1:-1][np.maximum(abs(scores[:-2]), abs(scores[2:])) < 2]
    return (np.vstack([lone < -_OUTLYING, lone > _OUTLYING]).sum(1) + 1) / (len(lone) + 300)


def _waviness(residual: np.ndarray, variance: np.ndarray) -> np.ndarray:
    sums, precisions = np.cumsum(residual / variance, dtype=float), np.cumsum(1 / variance, dtype=float)
    spreads = [1.0]
    for length in RUN_LENGTHS[1:].tolist():
        scores = np.diff(sums[::length]) / np.sqrt(np.diff(precisions[::length]))
        # The 68th percentile of a standard normal's size is 1, and CNVs hardly move it.
        measured = np.sort(abs(scores))[int(0.68 * len(scores))] if len(scores) >= 12 else spreads[-1]
        spreads.append(max(measured, spreads[-1]))
    return np.array(spreads)
