"""A quick look at real samples before reads are edited or mixed: where they have depth, and their alleles."""

from typing import NamedTuple

import numpy as np

from varhone.genome.regions import Interval, Regions
from varhone.genome.variants import Variant
from varhone.somatic.candidates import as_variants, find_candidates
from varhone.somatic.evidence import FRAGMENTS, Support, supports
from varhone.somatic.inputs import Inputs
from varhone.somatic.layout import pair_evidence
from varhone.somatic.rules import DEFAULT_RULES
from varhone.somatic.support import ALT
from varhone.somatic.tally import Tally
from varhone.somatic.windows import Window

MIN_DEPTH = 10
_LEAST_FRACTION = 0.12


class Allele(NamedTuple):
    variant: Variant
    tract: int
    first: Support
    second: Support

    @property
    def interval(self) -> Interval:
        return self.variant.contig, self.variant.position, self.variant.stop + self.tract


class Survey(NamedTuple):
    covered: Regions
    """The part of the regions where both samples have MIN_DEPTH."""
    alleles: list[Allele]
    """Those that the first sample shows too often to be sequencing errors."""
    depths: tuple[float, float]
    """Each sample's mean over the covered regions."""


def survey(inputs: Inputs, threads: int) -> Survey:
    def look(window: Window) -> tuple[list[Interval], list[Allele], np.ndarray]:
        positions = np.arange(window.start, window.stop)
        depths = np.stack([window.tumor.scan.depth(positions), window.normal.scan.depth(positions)])
        covered = (depths.min(0) >= MIN_DEPTH) & inputs.regions.near(window.contig, positions)
        edges = window.start + np.flatnonzero(np.diff(covered, prepend=False, append=False))
        intervals = [(window.contig, start, stop) for start, stop in edges.reshape(-1, 2).tolist()]
        return intervals, _alleles(window), depths[:, covered].sum(1)

    intervals, alleles, bases = [], [], np.zeros(2)
    for window_intervals, window_alleles, window_bases in inputs.map_windows(look, DEFAULT_RULES, threads):
        intervals += window_intervals
        alleles += window_alleles
        bases += window_bases
    covered = Regions(intervals)
    first, second = (bases / max(covered.size, 1)).tolist()
    return Survey(covered, alleles, (first, second))


def _alleles(window: Window) -> list[Allele]:
    candidates = find_candidates(window, Tally(window.tumor.scan), DEFAULT_RULES, window.start, window.stop)
    evidence = pair_evidence(window, candidates, window.tumor.scan.pool)
    counts = evidence[:, 0, :, FRAGMENTS]
    common = counts[:, ALT] >= np.maximum(_LEAST_FRACTION * counts.sum(1), 2)
    found = candidates[common]
    rows = zip(as_variants(found, window), found["tract"].tolist(), supports(evidence[common]), strict=True)
    return [Allele(variant, tract, *both) for variant, tract, both in rows]
