"""A quick look at real samples before reads are edited or mixed: where they have depth, and their alleles."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from varhone.genome.regions import Interval, Regions
from varhone.genome.variants import Variant
from varhone.somatic.features.layout import pair_evidence
from varhone.somatic.inputs import Inputs
from varhone.somatic.rules import DEFAULT_RULES, CandidateRules
from varhone.somatic.scanning.candidates import as_variants, find_candidates
from varhone.somatic.scanning.tally import READS, Tally
from varhone.somatic.scanning.windows import Window
from varhone.somatic.weighing.evidence import FRAGMENTS, Support, supports
from varhone.somatic.weighing.support import ALT
from varhone.synth.traits import Traits

MIN_DEPTH = 10
_LEAST_FRACTION, _LEAST_IN_LONG_READS = 0.12, 0.22
_LONG_READ_RULES = CandidateRules(
    snv_min_fraction=0.15,
    snv_min_reads=10**9,
    snv_min_quality=0,
    short_indel_min_fraction=0.1,
    short_indel_min_reads=10**9,
    long_indel_min_fraction=0.1,
)


class Allele(NamedTuple):
    variant: Variant
    tract: int
    as_aligned: float
    """The share of the first sample's reads whose alignment has exactly this allele."""
    first: Support
    second: Support
    """The same, where one sample has both roles."""

    @property
    def interval(self) -> Interval:
        return self.variant.contig, self.variant.position, self.variant.stop + self.tract

    @property
    def fraction(self) -> float:
        return self.first.alt / self.first.depth

    def may_be_real(self, traits: Traits) -> bool:
        """Whether the first sample shows it more often than its platform's errors explain."""
        if not traits.is_long:
            return self.fraction >= _least_fraction(traits)
        # Support counts every noisy read that is nearer the allele than the reference, which many errors are.
        if self.tract >= 2 and abs(len(self.variant.ref) - len(self.variant.alt)) <= 4:
            # Noisy reads get a long homopolymer wrong as often as right.
            return self.as_aligned >= min(_LEAST_IN_LONG_READS + 12 * traits.gap_rate, 0.7)
        return self.as_aligned >= _least_fraction(traits)


def _least_fraction(traits: Traits) -> float:
    return _LEAST_IN_LONG_READS + traits.gap_rate if traits.is_long else _LEAST_FRACTION


class Survey(NamedTuple):
    covered: Regions
    """The part of the regions where both samples have MIN_DEPTH."""
    alleles: list[Allele]
    """Those that the first sample shows too often to be random errors."""
    depths: tuple[float, float]
    """Each sample's mean over the covered regions."""


def survey(inputs: Inputs, traits: Traits, threads: int, enough_fragments: float = np.inf) -> Survey:
    """`traits` are the first sample's. An allele in `enough_fragments` is listed whatever its fraction."""
    rules = _LONG_READ_RULES if traits.is_long else DEFAULT_RULES

    def look(window: Window) -> tuple[list[Interval], list[Allele], np.ndarray]:
        depths = depths_within(window, inputs.regions)
        covered = depths.min(0) >= MIN_DEPTH
        edges = window.start + np.flatnonzero(np.diff(covered, prepend=False, append=False))
        intervals = [(window.contig, start, stop) for start, stop in edges.reshape(-1, 2).tolist()]
        return (
            intervals,
            _alleles(window, rules, _least_fraction(traits), enough_fragments),
            depths.sum(1, where=covered),
        )

    intervals, alleles, bases = [], [], np.zeros(2)
    for window_intervals, window_alleles, window_bases in inputs.map_windows(look, rules, threads):
        intervals += window_intervals
        alleles += window_alleles
        bases += window_bases
    covered = Regions(intervals)
    first, second = (bases / max(covered.size, 1)).tolist()
    return Survey(covered, alleles, (first, second))


def depths_within(window: Window, regions: Regions) -> np.ndarray:
    """The tumour's and the normal's at each of the window's positions; 0 outside the regions."""
    scans = window.tumor.scan, window.normal.scan
    depths = np.stack([_layers(window, scan.block_starts, scan.block_stops) for scan in scans])
    return depths * _layers(window, *regions.on(window.contig).T)


def _layers(window: Window, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """At each of the window's positions, how many intervals lie over it. Both their ends are sorted."""
    steps = np.zeros(window.stop - window.start, np.int64)
    for edges, sign in ((starts, 1), (stops, -1)):
        first, last = bisect_left(edges, window.start), bisect_left(edges, window.stop)
        steps += sign * np.bincount(edges[first:last] - window.start, minlength=len(steps))
        steps[0] += sign * first
    return steps.cumsum()


def _alleles(window: Window, rules: CandidateRules, fraction: float, enough_fragments: float) -> list[Allele]:
    scan, tally = window.tumor.scan, Tally(window.tumor.scan)
    candidates = find_candidates(window, tally, rules, window.start, window.stop)
    evidence = pair_evidence(window, candidates, scan.pool)
    counts = evidence[:, 0, :, FRAGMENTS]
    common = counts[:, ALT] >= np.clip(fraction * counts.sum(1), 2, enough_fragments)
    found = candidates[common]
    as_aligned = tally.lookup(found["id"])[READS] / np.maximum(scan.depth(found["position"]), 1)
    columns = (
        as_variants(found, window),
        found["tract"].tolist(),
        as_aligned.tolist(),
        supports(evidence[common]),
    )
    return [
        Allele(variant, tract, share, *both) for variant, tract, share, both in zip(*columns, strict=True)
    ]
