"""Depth given on some intervals, restated on the user's targets."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from varhone.cnv.cohort import Cohort, Targets
from varhone.cnv.depth_tables.blocks import Block, require_samples
from varhone.cnv.measures import Measure
from varhone.cnv.targets import LONGEST_CONTIG

_LEAST_COVERED = 0.5
"""The share of a target that must have a depth for the whole to be given one."""


class Projector:
    """Lays all contigs end to end on one axis, so that any rows can be looked up at once."""

    def __init__(self, targets: Targets) -> None:
        self.targets = targets
        self._origins = np.repeat(targets.firsts[:-1], np.diff(targets.firsts)) * LONGEST_CONTIG
        self._starts, self._ends = self._origins + targets.starts, self._origins + targets.ends
        self._reach, self._lengths = np.maximum.accumulate(self._ends), targets.ends - targets.starts

    def _origins_of(self, contigs: list[str]) -> np.ndarray:
        return np.array([(self.targets.on(name) or [-1])[0] * LONGEST_CONTIG for name in contigs], np.int64)

    def _overlaps(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each pair of a row and a target that overlap, and by how many bases."""
        first = np.searchsorted(self._reach, starts, "right")
        counts = np.maximum(np.searchsorted(self._starts, ends) - first, 0)
        rows = np.repeat(np.arange(len(starts)), counts)
        targets = np.arange(len(rows)) + (first + counts - np.cumsum(counts))[rows]
        bases = np.minimum(ends[rows], self._ends[targets]) - np.maximum(starts[rows], self._starts[targets])
        return rows[bases > 0], targets[bases > 0], bases[bases > 0]

    def _total(self, targets: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        return np.bincount(targets, amounts, len(self.targets))

    def _average(self, sums: np.ndarray, covered: np.ndarray) -> np.ndarray:
        return np.where(covered >= _LEAST_COVERED * self._lengths, sums / np.maximum(covered, 1), np.nan)

    def project(self, cohort: Cohort, measure: Measure) -> Cohort:
        """A target that the cohort has keeps its depth and GC; others average what overlaps them."""
        theirs = cohort.targets
        origins = np.repeat(self._origins_of(theirs.contigs), np.diff(theirs.firsts))
        lengths = theirs.ends - theirs.starts
        rows, targets, bases = self._overlaps(origins + theirs.starts, origins + theirs.ends)
        same = (bases == lengths[rows]) & (bases == self._lengths[targets])
        copied, kept = rows[same], targets[same]
        gc = self.targets.gc.copy()
        gc[kept] = theirs.gc[copied]
        if len(kept) == len(theirs) == len(self.targets) and np.array_equal(copied, kept):
            return replace(cohort, targets=replace(self.targets, gc=gc))
        rows, targets, bases = (column[~np.isin(targets, kept)] for column in (rows, targets, bases))
        weights = bases * (self._lengths[targets] / lengths[rows] if measure == "reads" else 1)
        depth = np.empty((len(cohort.samples), len(self.targets)), np.float32)
        for ours, given in zip(depth, cohort.depth, strict=True):
            values = given[rows]
            sums = self._total(targets, np.nan_to_num(values) * weights)
            ours[:] = self._average(sums, self._total(targets, bases * ~np.isnan(values)))
            ours[kept] = given[copied]
        return replace(cohort, targets=replace(self.targets, gc=gc), depth=depth)

    def project_bases(self, path: Path, blocks: Iterable[Block], omits_zeros: bool) -> Cohort:
        """Mean depths from one-sample blocks, which are too many to hold. A contig never named has none."""
        totals: dict[str, np.ndarray] = {}
        named: set[int] = set()
        for block in blocks:
            origins = self._origins_of(block.contigs.names)
            named.update(origins[np.flatnonzero(np.bincount(block.contigs.codes))].tolist())
            origins = origins[block.contigs.codes]
            rows, targets, bases = self._overlaps(origins + block.starts, origins + block.ends)
            values = block.values[rows, 0]
            if block.samples[0] not in totals:
                require_samples(path, len(totals) + 1)
                totals[block.samples[0]] = np.zeros((2, len(self.targets)))
            sums, covered = totals[block.samples[0]]
            np.add.at(sums, targets, np.nan_to_num(values) * bases)
            np.add.at(covered, targets, np.where(np.isnan(values), 0.0, bases))
        whole = self._lengths * np.isin(self._origins, list(named))
        depth = [self._average(sums, whole if omits_zeros else covered) for sums, covered in totals.values()]
        return Cohort(self.targets, list(totals), np.array(depth, np.float32))
