"""One call against its sample's expectation: the evidence that users see, and the default network's input."""

import numpy as np

from varhone.cnv.calls import DEL, CnvCall, Evidence
from varhone.cnv.expectation import REFERENCES, Expectation, as_ratio, log_ratio
from varhone.cnv.locus import FLANK, Averages, Locus, average, locus_of, spaced

LAYOUT = "cnv-targets-1"
"""Stored in models. Any change to what an input means needs a new name."""
BINS = 32
_MOST_TARGETS = 600
"""A longer call is judged on this many, evenly spread."""
_ONE_COPY_EITHER_WAY = {1: log_ratio(np.array([[0], [2.0]])), 2: log_ratio(np.array([[0.5], [1.5]]))}
Inputs = dict[str, np.ndarray]


def describe(expectation: Expectation, sample: int, call: CnvCall) -> tuple[Evidence, Inputs | None]:
    """The inputs are None if the call has no usable depth."""
    targets, references = expectation.targets, int(expectation.reference_counts[sample])
    span = targets.under(call.contig, call.start, call.end)
    if not (span and expectation.works(sample)):
        return Evidence(len(span), 0, None, None, None, references, None), None
    under = np.arange(span.start, span.stop, -(-len(span) // _MOST_TARGETS))
    known_gc = targets.gc[under][np.isfinite(targets.gc[under])]
    gc = float(known_gc.mean()) if len(known_gc) else None
    ploidy = int(np.bincount(expectation.copies[expectation.sexes[sample], under]).argmax())
    # A call across a PAR boundary has two normal copy numbers; the commoner one is judged.
    under = under[expectation.copies[expectation.sexes[sample], under] == ploidy]
    locus = locus_of(expectation, sample, targets.on(call.contig), under)
    usable = locus.used.sum() / len(under)
    # Depth is only relative, so a call over most of the targets leaves nothing to compare it with.
    is_most = 2 * np.diff(np.searchsorted(expectation.baseline, [span.start, span.stop]))[0] > len(
        expectation.baseline
    )
    if is_most or not (usable and ploidy):
        return Evidence(len(span), 0, ploidy, None, None, references, gc), None

    means = average(expectation, sample, locus)
    others = 1 + np.flatnonzero(means.spreads[1:] < np.inf)
    cleaned = means.residuals + means.leaks
    # Where the references stray more than they should, so may the sample.
    left_over = (cleaned - means.shifts)[others] / means.spreads[others]
    unrest = np.sqrt((np.minimum(left_over**2, 25).sum() + 3) / (len(others) + 3))
    ratio, z_score = as_ratio(float(cleaned[0])), float(cleaned[0] / means.spreads[0] / max(unrest, 1))
    evidence = Evidence(len(span), round(usable * len(span)), ploidy, ratio, z_score, len(others), gc)

    by_reference = np.zeros((REFERENCES, 6), np.float32)
    relative = means.logged[others] - means.logged[0]
    by_reference[: len(others), 0] = 1
    by_reference[: len(others), 1:] = np.arcsinh([
        3 * relative, 3 * cleaned[others], means.residuals[others] / means.spreads[others], left_over,
        np.log(means.spreads[others] / means.spreads[0]),
    ]).T  # fmt: skip

    own = locus.residuals[locus.used, 0] + means.leaks[0]
    likelihoods = (own**2 - (own - _ONE_COPY_EITHER_WAY[ploidy]) ** 2) / (2 * locus.variances[locus.used, 0])
    likelihoods = likelihoods.clip(-12, 12)
    log_ratios = np.array(
        [cleaned[0], means.residuals[0], means.shifts[0], np.sort(own)[len(own) // 2], *-spaced(relative)]
    )
    summary = np.concatenate([
        [ratio, call.kind == DEL, ploidy == 1, len(others) == 0, usable],
        np.log([len(own), len(others) + 1, means.spreads[0], means.waviness[0], unrest]),
        np.bincount(np.sign(means.shifts[others]).astype(int) + 1, minlength=3) / (len(others) + 1),
        np.arcsinh([*3 * log_ratios, z_score, *log_ratios[:2] / means.spreads[0]]),
        np.arcsinh(likelihoods.sum(1) / means.waviness[0] ** 2),
        (likelihoods > 0).sum(1) / len(own),
        np.log([*expectation.outliers[sample], *expectation.outliers[expectation.group(sample)[0]].mean(0)]),
        np.arcsinh(_best_half(likelihoods) / means.waviness[0] ** 2),
    ], dtype=np.float32)  # fmt: skip
    sequence = _sequence(expectation, locus, means, others, call)
    return evidence, {"targets": sequence, "references": by_reference, "summary": summary}


def _best_half(likelihoods: np.ndarray) -> np.ndarray:
    """Each row's highest sum over a run of half its targets: callers often overrun a true event."""
    half = (likelihoods.shape[1] + 1) // 2
    sums = np.cumsum(np.column_stack([np.zeros(len(likelihoods)), likelihoods]), axis=1)
    return (sums[:, half:] - sums[:, :-half]).max(1)


def _sequence(
    expectation: Expectation, locus: Locus, means: Averages, others: np.ndarray, call: CnvCall
) -> np.ndarray:
    """A row for each usable target, or for each of BINS runs of them: the left flank, the call, the right."""
    live = locus.variances[:, 0] < np.inf
    rows, inside, variances = locus.rows[live], locus.inside[live], locus.variances[live]
    residuals = locus.residuals[live] + inside[:, None] * means.leaks
    theirs = (residuals - inside[:, None] * means.shifts)[:, others]
    unrest = (np.minimum(theirs**2 / variances[:, others], 16).sum(1) + 3) / (len(others) + 3)
    distance = np.maximum(
        call.start - expectation.targets.ends[rows], expectation.targets.starts[rows] - call.end
    )
    columns = np.array([
        inside, ~inside, residuals[:, 0], np.log(unrest), np.log(locus.level[live]), 5 * expectation.gc[rows],
        np.log1p(np.maximum(distance, 0) / 1000) / 3,
    ])  # fmt: skip
    first, count = int(inside.argmax()), int(inside.sum())
    bins = min(count, BINS)
    cuts = np.concatenate(
        [np.arange(first), first + np.arange(bins) * count // bins, np.arange(first + count, len(rows))]
    )
    totals = np.add.reduceat(1 / variances[:, 0], cuts)
    binned = np.add.reduceat(columns / variances[:, 0], cuts, axis=1) / totals
    z_scores = np.arcsinh(binned[2] * np.sqrt(totals))
    binned[2] = np.arcsinh(3 * binned[2])
    sequence = np.zeros((2 * FLANK + BINS, 9), np.float32)
    sequence[FLANK - first :][: len(cuts)] = np.array([*binned, z_scores, np.log(totals) / 3]).T
    return sequence
