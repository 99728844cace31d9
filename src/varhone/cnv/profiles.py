"""Each call's depth ratios, target by target and with its flanks, beside its references': for pictures."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from varhone.cnv.calls import CnvCall, Verdict
from varhone.cnv.cohort import Targets
from varhone.cnv.expectation import Expectation, as_ratio, log_ratio
from varhone.cnv.locus import Loci, average, loci_of
from varhone.execution.workers import run_in_order

MOST_TARGETS = 32
"""A longer call is shown by this many, evenly spread."""
STEPS, UNKNOWN = 50, 255
"""A ratio is stored in a byte, as so many fiftieths."""
_CALLS_AT_ONCE = 128
_VISIBLE = 0.07
"""In log2: 5%."""


class Profile(NamedTuple):
    rows: np.ndarray
    """Of the targets: the left flank, the call, the right flank."""
    inside: range
    """Which of them are the call's."""
    ratios: np.ndarray
    """By target: the sample's, then its references' least, lower and upper quartile, and greatest."""


@dataclass(frozen=True)
class Profiles:
    targets: Targets
    samples: list[str]
    places: np.ndarray
    """For each profile its sample, and the first and the stop of the rows under its call."""
    sizes: np.ndarray
    rows: np.ndarray
    ratios: np.ndarray
    """These two hold all the profiles, end to end."""

    @cached_property
    def _slices(self) -> dict[tuple[str, int, int], slice]:
        ends = zip(self.places.tolist(), self.sizes.tolist(), np.cumsum(self.sizes).tolist(), strict=True)
        return {
            (self.samples[sample], first, stop): slice(end - size, end)
            for (sample, first, stop), size, end in ends
        }

    def of(self, call: CnvCall) -> Profile | None:
        """None for a call on no target, or of a sample that has failed."""
        span = self.targets.under(call.contig, call.start, call.end)
        own = self._slices.get((call.sample, span.start, span.stop))
        if own is None:
            return None
        rows = self.rows[own]
        return Profile(rows, range(*rows.searchsorted([span.start, span.stop])), self.ratios[own])


def profiles_of(
    expectation: Expectation, samples: list[str], verdicts: Sequence[Verdict], threads: int
) -> Profiles:
    numbers = {name: number for number, name in enumerate(samples)}
    alike = defaultdict[tuple[int, int], dict[tuple[int, int, int], float | None]](dict)
    for verdict in verdicts:
        call, sample = verdict.original, numbers[verdict.original.sample]
        span = expectation.targets.under(call.contig, call.start, call.end)
        if span and expectation.works(sample):
            kind = (
                min(1 << max(len(span) - 1, 1).bit_length(), MOST_TARGETS),
                expectation.reference_counts[sample],
            )
            alike[kind][sample, span.start, span.stop] = verdict.evidence.depth_ratio
    batches = list[tuple[int, np.ndarray, np.ndarray]]()
    for (width, _), ratio_at in alike.items():
        columns = np.array(list(ratio_at)), np.array(list(ratio_at.values()), float)
        split = (np.array_split(column, len(ratio_at) // _CALLS_AT_ONCE + 1) for column in columns)
        batches += [(width, places, ratios) for places, ratios in zip(*split, strict=True)]
    empty = np.empty((0, 3), int), np.empty(0, int), np.empty(0, np.int32), np.empty((0, 5), np.uint8)
    parts = run_in_order(lambda: lambda batch: _profiles_alike(expectation, *batch), batches, threads)
    return Profiles(expectation.targets, samples, *map(np.concatenate, zip(empty, *parts, strict=True)))


def _profiles_alike(
    expectation: Expectation, width: int, places: np.ndarray, depth_ratios: np.ndarray
) -> tuple[np.ndarray, ...]:
    firsts, sizes = places[:, 1:2], places[:, 2:] - places[:, 1:2]
    steps = np.arange(width) * (np.maximum(sizes, width) - 1) // (width - 1)
    loci = loci_of(expectation, places[:, 0], firsts + np.minimum(steps, sizes - 1), steps < sizes)
    logged = loci.residuals.astype(np.float32)
    if (leaky := _is_leaky(loci, depth_ratios)).any():
        logged[leaky] += loci.inside[leaky, :, None] * average(expectation, loci.only(leaky)).leaks[:, None]
    present = loci.inside | (loci.rows != firsts)
    logged = np.where(loci.variances < np.inf, logged, np.nan)[present]
    others = np.sort(logged[:, 1:]) if logged.shape[1] > 1 else np.full_like(logged, np.nan)
    ranks = np.rint([0, 0.25, 0.75, 1] * np.maximum(np.isfinite(others).sum(1, keepdims=True) - 1, 0))
    ratios = as_ratio(np.hstack([logged[:, :1], np.take_along_axis(others, ranks.astype(int), 1)]))
    stored = np.where(np.isnan(ratios), UNKNOWN, np.minimum(np.rint(STEPS * ratios), UNKNOWN - 1))
    return places, present.sum(1), loci.rows[present].astype(np.int32), stored.astype(np.uint8)


def _is_leaky(loci: Loci, depth_ratios: np.ndarray) -> np.ndarray:
    """Where one sample's CNV visibly shifts what is expected of another.

    Only there is the locus genotyped again, as it was for the call's depth ratio: that is half the cost.
    """
    shares = loci.used / loci.variances[..., 0]
    plain = (shares * loci.residuals[..., 0]).sum(1) / np.maximum(shares.sum(1), 1e-9)
    into_sample, into_others = log_ratio(depth_ratios) - plain, plain * abs(loci.weights[..., 0]).mean(1)
    return loci.used.any(1) & (np.maximum(abs(into_sample), abs(into_others)) > _VISIBLE)
