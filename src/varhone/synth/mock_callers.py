"""Simple CNV callers that go wrong as real ones do, to give training its calls."""

from collections.abc import Iterator

import numpy as np

from varhone.cnv.calls import DEL, DUP, CnvCall
from varhone.cnv.cohort import Cohort
from varhone.compiled import kernel


@kernel
def _high_scoring_runs(scores: np.ndarray, threshold: float, out: np.ndarray) -> int:
    """Write the first and past-the-last index of each run whose sum peaks above `threshold`."""
    count = first = last = 0
    total = peak = 0.0
    for index in range(len(scores) + 1):
        total += scores[index] if index < len(scores) else -np.inf
        if total > peak:
            peak, last = total, index + 1
        if total <= 0 or total < peak - 2 * threshold:
            if peak > threshold:
                out[count, 0], out[count, 1], count = first, last, count + 1
            total = peak = 0.0
            first = index + 1
    return count


def _normalisations(
    depth: np.ndarray, generator: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Log ratios and their assumed variances, as three families of callers see them."""
    scaled = depth / np.maximum(depth.mean(1, keepdims=True), 1e-6)
    typical = np.median(scaled, axis=0)
    logs = np.log2((scaled + 0.05) / (typical + 0.05))
    logs -= np.median(logs, axis=1, keepdims=True)
    sampling = 1 + 0.5 / (typical + 0.02)

    def by_depth(ratios: np.ndarray) -> np.ndarray:
        return 2.2 * np.median(ratios**2 / sampling, axis=1, keepdims=True) * sampling + 1e-4

    # Against the pooled cohort, blind to batches and GC, as CNVkit with a poor reference.
    yield logs, by_depth(logs)
    # Against a few similar samples, whose own CNVs show inverted, as ExomeDepth.
    similar = np.argsort(-np.nan_to_num(np.corrcoef(logs + 1e-6 * generator.random(logs.shape))), axis=1)
    matched = logs - np.mean([logs[column] for column in similar.T[1 : 1 + generator.integers(2, 8)]], axis=0)
    yield matched, by_depth(matched)
    # Less the leading components, and scored by target, as XHMM, CoNIFER and CODEX.
    centred = logs - logs.mean(0)
    components = np.linalg.eigh(centred @ centred.T)[1][:, ::-1][
        :, : generator.integers(0, min(len(logs) // 4, 8) + 1)
    ]
    cleaned = centred - components @ (components.T @ centred)
    yield cleaned, (by_depth(cleaned) + np.minimum(cleaned.var(0), 0.1)) / 2


def mock_calls(cohort: Cohort, generator: np.random.Generator) -> list[CnvCall]:
    """They know nothing of sex, so a male's X may come out as a loss."""
    targets, calls = cohort.targets, []
    runs = np.empty((len(targets), 2), np.int64)
    for ratios, variances in _normalisations(np.nan_to_num(cohort.depth), generator):
        threshold, boldness = generator.uniform(4, 11), generator.uniform(0.45, 1)
        # Some callers never report a single target, or smooth so that calls run over their events.
        shortest, overrun = generator.choice([1, 1, 2]), generator.choice([0, 0, 0, 0.5])
        for kind, shift in ((DEL, -0.9 * boldness), (DUP, 0.55 * max(boldness, 0.7))):
            scores = ((ratios**2 - (ratios - shift) ** 2) / (2 * variances)).clip(
                -8, generator.choice([4, 20, 20])
            )
            for sample, own in zip(cohort.samples, scores.astype(float), strict=True):
                for contig in targets.contigs:
                    rows = targets.on(contig)
                    count = _high_scoring_runs(own[rows.start : rows.stop], threshold, runs)
                    for first, last in (rows.start + runs[:count]).tolist():
                        extra = max(shortest - (last - first), int(overrun * (last - first + 1)))
                        before = int(generator.integers(extra + 1))
                        first, last = max(first - before, rows.start), min(last + extra - before, rows.stop)
                        calls.append(
                            CnvCall(
                                sample, contig, int(targets.starts[first]), int(targets.ends[last - 1]), kind
                            )
                        )
    return calls


def careless_calls(
    cohort: Cohort, events: list[CnvCall], count: int, generator: np.random.Generator
) -> list[CnvCall]:
    """Calls made without looking at depth: on events, in the wrong sample, of the wrong type, or anywhere."""
    targets, calls = cohort.targets, []
    for _ in range(count if events else 0):
        call = events[generator.integers(len(events))]._replace(copy_number=None)
        mistake = generator.choice(["none", "type", "sample", "place"], p=[0.15, 0.1, 0.35, 0.4])
        if mistake != "none":
            call = call._replace(kind=str(generator.choice([DEL, DUP])))
        if mistake in ("sample", "place"):
            call = call._replace(sample=cohort.samples[generator.integers(len(cohort.samples))])
        if mistake == "place":
            rows = targets.on(call.contig)
            first = int(generator.integers(rows.start, rows.stop))
            last = min(first + int(np.exp(generator.uniform(0, 6))), rows.stop)
            call = call._replace(start=int(targets.starts[first]), end=int(targets.ends[last - 1]))
        calls.append(call)
    return calls
