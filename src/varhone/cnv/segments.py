"""From a sample's track to the segments that are worth judging."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from varhone.cnv.calls import DEL, DUP
from varhone.cnv.chain import CHANGES
from varhone.cnv.tracks import Track
from varhone.compiled import kernel

_LEAST_PROBABILITY = 0.03
_COMMON_SHARE = 0.12
"""Of the references. With more carriers than this, a sample that looks normal may not be."""
_LEAST_CARRIERS = 0.25
_LEAST_Z = 1.8
LOSS_OF_BOTH, LOSS, GAIN, BORROWED = range(4)


class Segment(NamedTuple):
    """Rows, half-open: the likeliest bounds, then the widest and the narrowest that are credible."""

    first: int
    stop: int
    outer_first: int
    outer_stop: int
    inner_first: int
    inner_stop: int
    kind: str
    origin: int
    """What the sample's own chain saw, or BORROWED: a locus at which its references vary."""
    is_firm: bool
    carriers: float
    """How many of the sample and its references have a CNV here."""


def segments_of(track: Track, links: np.ndarray, references: int, offset: int) -> Iterator[Segment]:
    """`offset` is the row at which the track begins."""
    usable, own = track.variances < np.inf, set()

    def segment(bounds: list[int], kind: str, origin: int, is_firm: bool) -> Segment:
        carriers = float(track.carriers[bounds[0] : bounds[1]].mean())
        return Segment._make([*(row + offset for row in bounds), kind, origin, is_firm, carriers])

    for kind, origin, states in ((DEL, LOSS, CHANGES < 0), (DUP, GAIN, CHANGES > 0)):
        chances = track.probabilities @ states
        for run in _runs(chances, links, usable, _LEAST_PROBABILITY).tolist():
            own.add((run[0], run[1]))
            is_firm = bool(chances[run[4]] > 0.5)
            for bounds, seen in _by_copies_lost(run, track) if kind == DEL else [(run, origin)]:
                yield segment(bounds, kind, seen, is_firm)

    loci = _runs(track.carriers, links, usable, _LEAST_CARRIERS)
    sums = np.zeros((2, len(usable) + 1))
    np.cumsum([track.residuals / track.variances, 1 / track.variances], axis=1, out=sums[:, 1:])
    departures, precisions = sums[:, loci[:, 1]] - sums[:, loci[:, 0]]
    z_scores = departures / np.sqrt(precisions)
    is_common = track.carriers[loci[:, 4]] > max(1.5, _COMMON_SHARE * references)
    chosen = is_common | (abs(z_scores) > _LEAST_Z)
    for run, z_score in zip(loci[chosen].tolist(), z_scores[chosen].tolist(), strict=True):
        if (run[0], run[1]) not in own:
            yield segment(run, DEL if z_score < 0 else DUP, BORROWED, False)


def _by_copies_lost(run: list[int], track: Track) -> list[tuple[list[int], int]]:
    """A loss of both copies within a longer loss of one is an event of its own."""
    first, stop, outer_first, outer_stop, inner_first, inner_stop = run
    both = track.probabilities[first:stop] @ (CHANGES == -2) > 0.5
    residuals = np.where(track.variances[first:stop] < np.inf, track.residuals[first:stop], np.nan)
    if not (residuals[both] < -2.4).any() or (residuals[~both] > -1.3).sum() < 3:
        return [(run, LOSS)]
    cuts = [first, *(first + 1 + np.flatnonzero(np.diff(both))).tolist(), stop]
    parts = []
    for low, high in pairwise(cuts):
        begins, ends = low == first, high == stop
        outer = outer_first if begins else low, outer_stop if ends else high
        inner = min(inner_first, high - 1) if begins else low, max(inner_stop, low + 1) if ends else high
        parts.append(([low, high, *outer, *inner], LOSS_OF_BOTH if both[low - first] else LOSS))
    return parts


@kernel
def _runs(heights: np.ndarray, links: np.ndarray, usable: np.ndarray, least: float) -> np.ndarray:
    """A Segment's six bounds for each stretch above half the height of a hill that reaches `least`."""
    runs, count, foot = np.empty((len(heights), 6), np.int64), 0, 0
    while foot < len(heights):
        end, peak = foot + 1, heights[foot]
        while peak > least / 2 and end < len(heights) and heights[end] > least / 2 and links[end]:
            peak, end = max(peak, heights[end]), end + 1
        first = foot
        while peak >= least and first < end:
            stop, row, top = first, first, 0.0
            if usable[first]:
                while row < end and heights[row] >= peak / 2:
                    if usable[row]:
                        stop, top = row + 1, max(top, heights[row])
                    row += 1
            if stop > first:
                outer_first, outer_stop, inner_first, inner_stop = first, stop, first, stop
                while outer_first > 0 and links[outer_first] and heights[outer_first - 1] > 0.05 * top:
                    outer_first -= 1
                while outer_stop < len(heights) and links[outer_stop] and heights[outer_stop] > 0.05 * top:
                    outer_stop += 1
                while heights[inner_first] < 0.95 * top:
                    inner_first += 1
                while heights[inner_stop - 1] < 0.95 * top:
                    inner_stop -= 1
                for place, bound in enumerate(
                    (first, stop, outer_first, outer_stop, inner_first, inner_stop)
                ):
                    runs[count, place] = bound
                count += 1
            first = max(stop, first + 1)
        foot = end
    return runs[:count]


def joined(segments: list[Segment], links: np.ndarray) -> list[Segment]:
    """One sample's segments, with long events made whole across blocks and across a few stray targets."""
    whole: list[Segment] = []
    for segment in sorted(each for each in segments if each.is_firm):
        whole.append(segment)
        while len(whole) > 1 and _are_one(whole[-2], whole[-1], links):
            right, left = whole.pop(), whole.pop()
            last = max(right, left, key=lambda each: each.stop)
            whole.append(
                left._replace(stop=last.stop, outer_stop=last.outer_stop, inner_stop=last.inner_stop)
            )
    return sorted({*whole, *(each for each in segments if not each.is_firm)})


def _are_one(left: Segment, right: Segment, links: np.ndarray) -> bool:
    shorter, longer = sorted(each.stop - each.first for each in (left, right))
    is_near = right.first - left.stop <= min(shorter / 3, longer / 30)
    return left.origin == right.origin and is_near and bool(links[left.stop : right.first + 1].all())
