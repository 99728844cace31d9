"""Calls against their samples' expectations: the evidence that users see, and the default network's input."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from varhone.cnv.calls import DEL, CnvCall, Evidence
from varhone.cnv.expectation import REFERENCES, Expectation, as_ratio, log_ratio
from varhone.cnv.locus import FLANK, Averages, Loci, average, loci_of, spaced

LAYOUT = "cnv-targets-1"
"""Stored in models. Any change to what an input means needs a new name."""
BINS = 32
_MOST_TARGETS = 600
"""A longer call is judged on this many, evenly spread."""
_CELLS_AT_ONCE = 1 << 18
_ONE_COPY_EITHER_WAY = log_ratio(np.array([[0, 2], [0.5, 1.5]]))
"""From one copy, and from two."""
Inputs = dict[str, np.ndarray]
Described = tuple[Evidence, Inputs | None]
"""The inputs are None if the call has no usable depth."""


def describe(expectation: Expectation, samples: Sequence[int], calls: Sequence[CnvCall]) -> list[Described]:
    """A call's padding depends on that call alone, so its numbers do not depend on the others."""
    spans = [expectation.targets.under(call.contig, call.start, call.end) for call in calls]
    described: dict[int, Described] = {}
    alike = defaultdict(list)
    for number, (sample, span) in enumerate(zip(samples, spans, strict=True)):
        references = int(expectation.reference_counts[sample])
        if span and expectation.works(sample):
            alike[min(1 << max(len(span) - 1, 3).bit_length(), _MOST_TARGETS), references].append(number)
        else:
            described[number] = Evidence(len(span), 0, None, None, None, references, None), None
    for (width, references), numbers in alike.items():
        step = _CELLS_AT_ONCE // ((width + 2 * FLANK) * (references + 1))
        for some in (numbers[first : first + step] for first in range(0, len(numbers), step)):
            columns = np.array([(samples[i], spans[i].start, spans[i].stop) for i in some]).T
            found = _describe_alike(expectation, [calls[i] for i in some], width, columns[0], columns[1:])
            described.update(zip(some, found, strict=True))
    return [described[number] for number in range(len(calls))]


def _describe_alike(
    expectation: Expectation, calls: list[CnvCall], width: int, samples: np.ndarray, spans: np.ndarray
) -> list[Described]:
    firsts, stops = spans[..., None]
    under = firsts + np.arange(width) * -((firsts - stops) // _MOST_TARGETS)
    inside, under = under < stops, np.minimum(under, stops - 1)
    has_gc = inside & np.isfinite(expectation.targets.gc[under])
    gc = _total(expectation.targets.gc[under], has_gc) / np.where(has_gc.any(1), has_gc.sum(1), np.nan)
    copies = expectation.copies[expectation.sexes[samples, None], under]
    # A call across a PAR boundary has two normal copy numbers; the commoner one is judged.
    ploidies = np.argmax([(inside & (copies == number)).sum(1) for number in range(3)], axis=0)
    inside &= copies == ploidies[:, None]
    loci = loci_of(expectation, samples, under, inside)
    usable = loci.used.sum(1) / inside.sum(1)
    # Depth is only relative, so a call over most of the targets leaves nothing to compare it with.
    is_most = 2 * np.diff(np.searchsorted(expectation.baseline, spans), axis=0)[0] > len(expectation.baseline)
    judged = ~is_most & (usable > 0) & (ploidies > 0)
    chosen = [call for call, is_judged in zip(calls, judged, strict=True) if is_judged]
    figures, inputs = _weigh(expectation, loci.only(judged), chosen, ploidies[judged], usable[judged])

    described: list[Described] = []
    columns = spans[1] - spans[0], usable, ploidies, gc, judged, np.cumsum(judged) - 1
    for size, share, ploidy, own_gc, is_judged, row in zip(*(each.tolist() for each in columns), strict=True):
        own_gc = None if math.isnan(own_gc) else own_gc
        if is_judged:
            ratio, z_score, references = figures[row]
            seen = Evidence(size, round(share * size), ploidy, ratio, z_score, references, own_gc)
            described.append((seen, {name: values[row] for name, values in inputs.items()}))
        else:
            described.append((Evidence(size, 0, ploidy, None, None, loci.members.shape[1] - 1, own_gc), None))
    return described


def _weigh(
    expectation: Expectation, loci: Loci, calls: list[CnvCall], ploidies: np.ndarray, usable: np.ndarray
) -> tuple[list[tuple[float, float, int]], Inputs]:
    """Each call's depth ratio, z-score and number of usable references; and the network's inputs."""
    if not calls:
        return [], {}
    means, used = average(expectation, loci), loci.used
    others = means.spreads < np.inf
    others[:, 0] = False
    references, targets, cleaned = others.sum(1), used.sum(1), means.residuals + means.leaks
    spread, waviness = means.spreads[:, 0], means.waviness[:, 0]
    # Where the references stray more than they should, so may the sample.
    left_over = (cleaned - means.shifts) / means.spreads
    unrest = np.sqrt((_total(np.minimum(left_over**2, 25), others) + 3) / (references + 3))
    ratios, z_scores = as_ratio(cleaned[:, 0]), cleaned[:, 0] / spread / np.maximum(unrest, 1)

    relative = means.logged - means.logged[:, :1]
    compared = np.arcsinh([
        3 * relative, 3 * cleaned, means.residuals / means.spreads, left_over,
        np.log(means.spreads / spread[:, None]),
    ])  # fmt: skip
    by_reference = np.zeros((len(calls), REFERENCES, 6), np.float32)
    filled = np.arange(REFERENCES) < references[:, None]
    by_reference[filled] = np.column_stack([np.ones(others.sum()), compared[:, others].T])

    own = loci.residuals[..., 0] + means.leaks[:, :1]
    changed = own - _ONE_COPY_EITHER_WAY[ploidies - 1].T[..., None]
    likelihoods = used * ((own**2 - changed**2) / (2 * loci.variances[..., 0])).clip(-12, 12)
    log_ratios = np.array([
        cleaned[:, 0], means.residuals[:, 0], means.shifts[:, 0], spaced(own, used)[:, 2],
        *-spaced(relative, others).T,
    ])  # fmt: skip
    outliers = expectation.outliers[loci.members]
    summary = np.concatenate([
        [ratios, np.array([call.kind == DEL for call in calls]), ploidies == 1, references == 0, usable],
        np.log([targets, references + 1, spread, waviness, unrest]),
        [_total(np.sign(means.shifts) == sign, others) / (references + 1) for sign in (-1, 0, 1)],
        np.arcsinh([*3 * log_ratios, z_scores, *log_ratios[:2] / spread]),
        np.arcsinh(likelihoods.sum(2) / waviness**2),
        (likelihoods > 0).sum(2) / targets,
        np.log([*outliers[:, 0].T, *outliers.mean(1).T]),
        np.arcsinh(_best_half(likelihoods, used) / waviness**2),
    ], dtype=np.float32).T  # fmt: skip
    sequences = _sequences(expectation, loci, means, others, calls)
    figures = list(zip(ratios.tolist(), z_scores.tolist(), references.tolist(), strict=True))
    return figures, {"targets": sequences, "references": by_reference, "summary": summary}


def _total(values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    return np.where(chosen, values, 0).sum(-1)


def _best_half(likelihoods: np.ndarray, used: np.ndarray) -> np.ndarray:
    """The highest sum over a run of half the used targets: callers often overrun a true event."""
    counts = used.sum(1, keepdims=True)
    packed = np.zeros((*likelihoods.shape[:2], used.shape[1] + 1))
    packed[..., 1:][:, np.arange(used.shape[1]) < counts] = likelihoods[:, used]
    sums, ends = np.cumsum(packed, axis=2), np.arange(used.shape[1] + 1) + (counts + 1) // 2
    runs = np.take_along_axis(sums, np.minimum(ends, counts)[None], 2) - sums
    return np.where(ends <= counts, runs, -np.inf).max(2)


def _sequences(
    expectation: Expectation, loci: Loci, means: Averages, others: np.ndarray, calls: list[CnvCall]
) -> np.ndarray:
    """A row for each usable target, or for each of BINS runs of them: the left flank, the call, the right."""
    live = loci.variances[..., 0] < np.inf
    theirs = loci.residuals + loci.inside[..., None] * (means.leaks - means.shifts)[:, None]
    strays = (np.minimum(theirs**2 / loci.variances, 16) @ others[..., None].astype(float))[..., 0]
    unrest = (strays + 3) / (others.sum(1, keepdims=True) + 3)
    own = loci.residuals[..., 0] + loci.inside * means.leaks[:, :1]
    starts, ends = np.array([(call.start, call.end) for call in calls]).T[..., None]
    targets, rows, inside = expectation.targets, loci.rows, loci.inside[live]
    distance = np.maximum(starts - targets.ends[rows], targets.starts[rows] - ends)[live]
    columns = np.array([
        inside, ~inside, own[live], np.log(unrest[live]), np.log(loci.level[live]),
        5 * expectation.gc[rows[live]], np.log1p(np.maximum(distance, 0) / 1000) / 3,
    ])  # fmt: skip

    length, counts = 2 * FLANK + BINS, loci.used.sum(1, keepdims=True)
    ranks, bins = (
        np.cumsum(live, axis=1) - 1 - live[:, :FLANK].sum(1, keepdims=True),
        np.minimum(counts, BINS),
    )
    slots = np.where(loci.inside, ((ranks + 1) * bins - 1) // counts, ranks + (ranks >= 0) * (bins - counts))
    slots = (slots + FLANK + length * np.arange(len(calls))[:, None])[live]
    cuts, variances = np.flatnonzero(np.diff(slots, prepend=-1)), loci.variances[..., 0][live]
    totals = np.add.reduceat(1 / variances, cuts)
    binned = np.add.reduceat(columns / variances, cuts, axis=1) / totals
    z_scores = np.arcsinh(binned[2] * np.sqrt(totals))
    binned[2] = np.arcsinh(3 * binned[2])
    sequences = np.zeros((len(calls) * length, 9), np.float32)
    sequences[slots[cuts]] = np.array([*binned, z_scores, np.log(totals) / 3]).T
    return sequences.reshape(len(calls), length, -1)
