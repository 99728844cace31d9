"""Finding CNVs in depth alone: the chain proposes segments, and a network judges them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from varhone.cnv import evidence
from varhone.cnv.calls import DEL, NO_CALL, Breakpoints, CnvCall, Verdict
from varhone.cnv.chain import SHIFTS, links_between, state_of
from varhone.cnv.cohort import Targets
from varhone.cnv.expectation import Expectation
from varhone.cnv.merging import leaders
from varhone.cnv.scoring import judge
from varhone.cnv.segments import Segment, joined, segments_of
from varhone.cnv.tracks import Track, tracks_of
from varhone.execution.workers import Progress, run_in_order
from varhone.models.inference import Graph

CALLER = "varhone"
SEEN, GAIN_MISSED, BOTH_MISSED, NO_DEPTH = range(4)
STEPS_A_DOUBLING = 32
_BLOCK, _HALO = 4096, 128
_LONE_Z = 3.0
_COMMON_CARRIERS, _COMMON_ODDS = 1.8, 2
_CLEAR_Z = 6.0
"""A lone target's change is found at least nine times in ten if it is this many standard deviations."""


class Survey(NamedTuple):
    """By sample, and then by target."""

    segments: list[list[Segment]]
    sight: np.ndarray
    """SEEN, or which change of one copy would be missed."""
    departures: np.ndarray
    """Log ratios to the expected depth, in STEPS_A_DOUBLING."""


def survey(expectation: Expectation, count: int, threads: int = 1) -> Survey:
    """Of the first `count` samples. One that has failed, or has no references, has no depth anywhere."""
    size, links = len(expectation.targets), links_between(expectation.targets, expectation.copies)
    samples = [
        sample
        for sample in range(count)
        if expectation.works(sample) and expectation.reference_counts[sample]
    ]
    sight = np.where(expectation.copies, NO_DEPTH, SEEN).astype(np.int8)[expectation.sexes[:count]]
    departures = np.zeros((count, size), np.int8)

    def scan(first: int) -> list[list[Segment]]:
        low, stop = max(first - _HALO, 0), min(first + _BLOCK, size)
        rows, core, found = np.arange(low, min(stop + _HALO, size)), slice(first - low, stop - low), []
        own_links = np.ascontiguousarray(links[:, rows])
        for sample, track in zip(samples, tracks_of(expectation, samples, rows, own_links), strict=True):
            sex = expectation.sexes[sample]
            sight[sample, first:stop] = _sight(track, expectation.copies[sex, rows])[core]
            departures[sample, first:stop] = (
                (STEPS_A_DOUBLING * track.residuals[core]).round().clip(-127, 127)
            )
            segments = segments_of(track, own_links[sex], expectation.reference_counts[sample], low)
            found.append([each for each in segments if each.first < stop and each.stop > first])
        return found

    segments: list[list[Segment]] = [[] for _ in range(count)]
    for block in run_in_order(lambda: scan, range(0, size if samples else 0, _BLOCK), threads):
        for sample, found in zip(samples, block, strict=True):
            segments[sample] += found
    whole = [joined(own, links[sex]) for own, sex in zip(segments, expectation.sexes, strict=False)]
    return Survey(whole, sight, departures)


def _sight(track: Track, copies: np.ndarray) -> np.ndarray:
    loss, gain = (SHIFTS[copies, state_of(change)] ** 2 < _CLEAR_Z**2 * track.variances for change in (-1, 1))
    return np.select(
        [copies == 0, track.variances == np.inf, loss, gain], [SEEN, NO_DEPTH, BOTH_MISSED, GAIN_MISSED], SEEN
    )


def as_call(segment: Segment, sample: str, targets: Targets) -> CnvCall:
    start, end = int(targets.starts[segment.first]), int(targets.ends[segment.first : segment.stop].max())
    return CnvCall(sample, targets.contig_of(segment.first), start, end, segment.kind, None, CALLER)


def _breakpoints(segment: Segment, call: CnvCall, targets: Targets) -> Breakpoints:
    """Each reaches to the nearest target that is surely outside, or else to the contig's last."""
    rows, before, after = targets.on(call.contig), segment.outer_first - 1, segment.outer_stop
    earliest = targets.ends[before] if before in rows else targets.starts[rows.start]
    latest = targets.starts[after] if after in rows else targets.ends[rows.stop - 1]
    return Breakpoints(
        min(int(earliest), call.start),
        int(targets.starts[segment.inner_first]),
        int(targets.ends[segment.inner_stop - 1]),
        max(int(latest), call.end),
    )


def _is_shown(verdict: Verdict) -> bool:
    """The depth must lean the call's way; on a lone target, where probes misbehave, clearly so."""
    leaning = (verdict.evidence.z_score or 0) * (-1 if verdict.call == DEL else 1)
    return verdict.call != NO_CALL and leaning > (_LONE_Z if verdict.evidence.usable_targets == 1 else 0)


def _probability(verdict: Verdict, segment: Segment) -> float:
    """Real exomes have more common CNVs than are planted in training."""
    is_common = segment.carriers > _COMMON_CARRIERS and verdict.evidence.usable_targets >= 3
    judged, odds = verdict.probability or 0, _COMMON_ODDS if is_common else 1
    return odds * judged / (1 + (odds - 1) * judged)


def discoveries(
    graph: Graph,
    expectation: Expectation,
    samples: Sequence[str],
    segments: Sequence[Sequence[Segment]],
    min_probability: float,
    threads: int,
    progress: Progress | None = None,
) -> list[Verdict]:
    """Each sample's CNVs, none of which overlap, in the order of the samples and then of the targets."""

    def of(sample: int) -> list[Verdict]:
        calls = [as_call(segment, samples[sample], expectation.targets) for segment in segments[sample]]
        described = evidence.describe(expectation, [sample] * len(calls), calls)
        judged = judge(graph, calls, described, min_probability / _COMMON_ODDS)
        kept = [
            verdict._replace(
                original=verdict.original._replace(kind=verdict.call),
                probability=probability,
                breakpoints=_breakpoints(segment, verdict.original, expectation.targets),
            )
            for verdict, segment in zip(judged, segments[sample], strict=True)
            if _is_shown(verdict) and (probability := _probability(verdict, segment)) >= min_probability
        ]
        return [kept[row] for row in sorted(set(leaders(kept)))]

    verdicts: list[Verdict] = []
    for done, found in enumerate(run_in_order(lambda: of, range(len(samples)), threads), 1):
        verdicts += found
        if progress:
            progress(done, len(samples))
    return verdicts
