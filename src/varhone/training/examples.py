"""A pair's labelled candidates, built once by the code that calling uses, and cached on disk."""

import hashlib
import json
import os
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from varhone.files import staged
from varhone.genome.variants import read_variants
from varhone.somatic.candidates import as_variants
from varhone.somatic.evidence import FRAGMENTS
from varhone.somatic.inputs import open_pair
from varhone.somatic.layout import LAYOUT, STATISTICS, counted_candidates, describe, pair_evidence
from varhone.somatic.rules import DEFAULT_RULES, MIN_ALT_FRAGMENTS, MIN_NORMAL_DEPTH
from varhone.somatic.support import ALT
from varhone.somatic.windows import Window
from varhone.synth.pair import PairFolder

CACHE_VERSION = 1
BLOCK = 2000
FOLDS = 5
_LONE_ERRORS_ONE_IN = 10

LABEL = np.dtype(
    [
        ("position", np.int64),
        ("kind", np.int8),
        ("length", np.int32),
        ("somatic", np.bool_),
        ("fold", np.int8),
        ("may_pass", np.bool_),  # by every filter but QUAL
        ("alt_fragments", np.int32, 2),  # tumour, normal
        ("stands_for", np.float32),
        ("centre", np.int64),
        ("coverage", np.float32, 2),
        ("statistics", np.float32, STATISTICS),
    ]
)


@dataclass(frozen=True)
class PairExamples:
    key: str
    """Changes whenever the pair's files, or the way that examples are built, do."""
    labels: np.ndarray
    matrices_path: Path
    truths: np.ndarray
    """By fold: SNVs and indels, found as candidates or not."""
    bases: np.ndarray
    """By fold."""

    def read_matrix(self, row: int, out: np.ndarray) -> None:
        # Opened each time: a memory map holds a file descriptor, and there may be thousands of pairs.
        descriptor = os.open(self.matrices_path, os.O_RDONLY)
        try:
            os.preadv(descriptor, [out.data], row * out.nbytes)
        finally:
            os.close(descriptor)


def fold_of(contig: str, position: int) -> int:
    """By place alone, so that pairs made from the same reads all hold back the same blocks."""
    return (zlib.crc32(contig.encode()) + position // BLOCK) % FOLDS


def pair_examples(pair: PairFolder, cache: Path, threads: int) -> PairExamples:
    identity = [
        CACHE_VERSION,
        LAYOUT,
        *((str(f.resolve()), f.stat().st_size, f.stat().st_mtime_ns) for f in pair.files),
    ]
    key = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]
    totals_path = cache / f"{key}.json"
    if not totals_path.exists():
        with staged(totals_path) as draft:
            _build(pair, draft, threads)
    totals = json.loads(totals_path.read_text())
    labels = np.fromfile(totals_path.with_suffix(".labels"), LABEL)
    matrices = totals_path.with_suffix(".matrices")
    return PairExamples(key, labels, matrices, np.array(totals["truths"]), np.array(totals["bases"]))


def _build(pair: PairFolder, totals_path: Path, threads: int) -> None:
    inputs = open_pair(pair.tumor, pair.normal, pair.reference, pair.regions)
    regions = inputs.regions
    truth = {
        v for v, _ in read_variants(pair.truth, inputs.reference) if regions.contains(v.contig, v.position)
    }

    def label(window: Window) -> tuple[np.ndarray, np.ndarray]:
        candidates, counts = counted_candidates(window, DEFAULT_RULES, window.start, window.stop)
        judged = regions.near(window.contig, candidates["position"])
        candidates, counts = candidates[judged], counts[judged]
        somatic = np.array([variant in truth for variant in as_variants(candidates, window)], bool)
        evidence = pair_evidence(window, candidates, window.tumor.scan.pool)
        alt, normal_depth = evidence[:, 0, ALT, FRAGMENTS], evidence[:, 1, :, FRAGMENTS].sum(1)
        # Errors in one fragment are most candidates, and all alike: a sample of them stands for the rest.
        lone = ~somatic & (alt < MIN_ALT_FRAGMENTS)
        kept = ~lone | (candidates["position"] % _LONE_ERRORS_ONE_IN == 0)
        candidates = candidates[kept]
        described = describe(window, candidates, counts[kept], evidence[kept])
        labels = np.zeros(len(candidates), LABEL)
        for field in ("position", "kind", "length"):
            labels[field] = candidates[field]
        for field in ("centre", "coverage", "statistics"):
            labels[field] = getattr(described, field)
        labels["somatic"], labels["stands_for"] = somatic[kept], np.where(lone[kept], _LONE_ERRORS_ONE_IN, 1)
        labels["may_pass"] = ((alt >= MIN_ALT_FRAGMENTS) & (normal_depth >= MIN_NORMAL_DEPTH))[kept]
        labels["alt_fragments"] = evidence[kept, :, ALT, FRAGMENTS]
        labels["fold"] = [fold_of(window.contig, at) for at in candidates["position"].tolist()]
        return labels, described.matrix

    with (
        totals_path.with_suffix(".labels").open("wb") as labels_file,
        totals_path.with_suffix(".matrices").open("wb") as matrices_file,
    ):
        for labels, matrices in inputs.map_windows(label, DEFAULT_RULES, threads):
            labels_file.write(labels.tobytes())
            matrices_file.write(matrices.tobytes())

    truths, bases = np.zeros((FOLDS, 2), int), np.zeros(FOLDS, int)
    for variant in truth:
        truths[fold_of(variant.contig, variant.position), int(variant.is_indel)] += 1
    for contig, start, stop in regions:
        for block in range(start - start % BLOCK, stop, BLOCK):
            bases[fold_of(contig, block)] += min(stop, block + BLOCK) - max(start, block)
    totals_path.write_text(json.dumps({"truths": truths.tolist(), "bases": bases.tolist()}))
