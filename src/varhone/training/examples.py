"""A pair's labelled candidates, built once by the code that calling uses, and kept on disk."""

import fcntl
import json
import os
import shutil
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import numpy as np

from varhone.files import staged
from varhone.genome.regions import Interval, Regions
from varhone.somatic.features import motifs
from varhone.somatic.features.counts import EXCESS_OVER_NORMAL
from varhone.somatic.features.layout import (
    LAYOUTS,
    Layout,
    Proposal,
    describe,
    layout_for,
    pair_evidence,
    propose,
)
from varhone.somatic.features.matrix import STORED_CHANNELS, WIDTH
from varhone.somatic.features.pileup import ROWS
from varhone.somatic.inputs import Inputs, open_pair
from varhone.somatic.respelling.haplotypes import REACH
from varhone.somatic.rules import DEFAULT_RULES, MIN_ALT_FRAGMENTS, MIN_NORMAL_DEPTH
from varhone.somatic.scanning.windows import Window
from varhone.somatic.weighing.evidence import FRAGMENTS
from varhone.somatic.weighing.support import ALT
from varhone.synth.survey import MIN_DEPTH, depths_within
from varhone.training.keys import work_key
from varhone.training.truth import Truth

BLOCK = 2000
FOLDS = 5
_PLAIN_ERRORS_ONE_IN = 10
_SLIGHT_EXCESS = 1.44
"""In long reads, about that of three fragments in twenty against none."""

LABEL = np.dtype(
    [
        ("site", np.int64),  # the same for one allele in any pair
        ("position", np.int64),
        ("kind", np.int8),
        ("length", np.int32),
        ("somatic", np.bool_),
        ("fold", np.int8),
        ("may_pass", np.bool_),  # by every filter but QUAL
        ("alt_fragments", np.int32, 2),  # tumour, normal
        ("stands_for", np.float32),
    ]
)


class LabelledPair(NamedTuple):
    tumor: Path
    normal: Path
    reference: Path
    truth: Path
    regions: Path | None
    """Where the truth is complete; None for wherever both samples have reads."""


@dataclass(frozen=True)
class PairExamples:
    key: str
    """Changes whenever the pair's files, or the way that examples are built, do."""
    layout: Layout
    labels: np.ndarray
    store: Path
    """The network inputs of all the pairs of this layout: see `row_type`."""
    first_row: int
    truths: np.ndarray
    """By fold: SNVs and indels under the tumour's reads, found as candidates or not."""
    bases: np.ndarray
    """By fold: those of the regions that have reads enough to show a false call."""

    def wholly_in(self, fold: int) -> "PairExamples":
        labels, own = self.labels.copy(), np.arange(FOLDS) == fold
        labels["fold"] = fold
        truths, bases = np.outer(own, self.truths.sum(0)), own * self.bases.sum()
        return replace(self, key=f"{self.key}/{fold}", labels=labels, truths=truths, bases=bases)


def row_type(layout: Layout) -> np.dtype:
    return np.dtype(
        [
            ("statistics", np.float32, layout.statistics),
            ("coverage", np.float32, 2),
            ("centre", np.int64),
            ("motif", np.int8, motifs.CODES),
            ("matrix", np.uint8, (STORED_CHANNELS, ROWS, WIDTH)),
        ]
    )


def fold_of(contig: str, position: Any) -> Any:
    """Of one position or many. By place alone, so that pairs of the same reads hold back the same blocks."""
    return (zlib.crc32(contig.encode()) + position // BLOCK) % FOLDS


def blocks_of(regions: Regions) -> Iterator[Interval]:
    """The regions, cut wherever the fold changes."""
    for contig, start, stop in regions:
        for block in range(start - start % BLOCK, stop, BLOCK):
            yield contig, max(start, block), min(stop, block + BLOCK)


def pair_examples(pair: LabelledPair, cache: Path, threads: int) -> PairExamples:
    path = cache / f"{work_key(files=pair)}.json"
    if not (path.exists() and _is_whole(path)):
        with staged(path) as draft:
            draft.write_text(json.dumps(_build(pair, path.with_suffix(".labels"), threads)))
    totals = json.loads(path.read_text())
    labels, layout = np.fromfile(path.with_suffix(".labels"), LABEL), LAYOUTS[totals["layout"]]
    truths, bases = np.array(totals["truths"]), np.array(totals["bases"])
    return PairExamples(path.stem, layout, labels, _store(cache, layout), totals["first_row"], truths, bases)


def _store(cache: Path, layout: Layout) -> Path:
    return cache / f"{work_key(layout.name)}.rows"


def _is_whole(path: Path) -> bool:
    """The store is the large file, which people delete; other pairs' rows then take this one's place."""
    totals = json.loads(path.read_text())
    try:
        return totals["check"] == _check(path.with_suffix(".labels"), totals["layout"], totals["first_row"])
    except FileNotFoundError:
        return False


def _check(labels_path: Path, layout_name: str, first_row: int) -> int:
    """Of a pair's last row."""
    layout, rows = LAYOUTS[layout_name], labels_path.stat().st_size // LABEL.itemsize
    with _store(labels_path.parent, layout).open("rb") as store:
        store.seek(max(first_row + rows - 1, 0) * row_type(layout).itemsize)
        return zlib.crc32(store.read(row_type(layout).itemsize if rows else 0))


def _build(pair: LabelledPair, labels_path: Path, threads: int) -> dict[str, object]:
    inputs = open_pair(pair.tumor, pair.normal, pair.reference, pair.regions)
    layout, labeller = layout_for(inputs.read_type), _Labeller(inputs, Truth(pair.truth, inputs))
    counts = np.zeros((FOLDS, 3), int)
    with labels_path.open("wb") as labels_file, TemporaryFile(dir=labels_path.parent) as rows_file:
        for labels, rows, its_counts in inputs.map_windows(labeller, DEFAULT_RULES, threads):
            labels_file.write(labels.tobytes())
            rows_file.write(rows.tobytes())
            counts += its_counts
        first_row = _append(rows_file, _store(labels_path.parent, layout), row_type(layout).itemsize)
    return {
        "layout": layout.name,
        "first_row": first_row,
        "check": _check(labels_path, layout.name, first_row),
        "truths": counts[:, :2].tolist(),
        "bases": counts[:, 2].tolist(),
    }


def _append(rows: IO[bytes], store: Path, row_bytes: int) -> int:
    """One file for all pairs, because a memory map holds a file descriptor and there may be thousands."""
    with store.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        first_row = file.seek(0, os.SEEK_END) // row_bytes
        file.truncate(first_row * row_bytes)  # a killed run may have left half a row
        rows.seek(0)
        shutil.copyfileobj(rows, file)
    return first_row


class _Labeller:
    def __init__(self, inputs: Inputs, truth: Truth) -> None:
        self._inputs, self._truth, self._layout = inputs, truth, layout_for(inputs.read_type)
        self._library = inputs.library(DEFAULT_RULES)

    def __call__(self, window: Window) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        proposal = propose(window, DEFAULT_RULES, self._library, REACH, self._worth_a_look)
        proposal, somatic = self._truth.judge(proposal, self._inputs.regions)
        window = proposal.window
        evidence = pair_evidence(window, proposal.candidates, window.tumor.scan.pool)
        lone = evidence[:, 0, ALT, FRAGMENTS] < MIN_ALT_FRAGMENTS
        # Plain errors are most candidates, and all alike: a sample of them stands for the rest.
        plain = ~somatic & (lone | self._is_slight(proposal))
        kept = ~plain | self._is_drawn(proposal)
        proposal, evidence = proposal.only(kept), evidence[kept]
        labels = label_rows(window.contig, proposal.candidates, evidence)
        labels["somatic"], labels["stands_for"] = (
            somatic[kept],
            np.where(plain[kept], _PLAIN_ERRORS_ONE_IN, 1),
        )
        rows = np.zeros(len(labels), row_type(self._layout))
        for field, column in describe(proposal, evidence)._asdict().items():
            rows[field] = column
        return labels, rows, self._counts(window)

    def _counts(self, window: Window) -> np.ndarray:
        """By fold: true SNVs, true indels and bases.

        A truth set and its regions may span the genome, and the reads only an exome.
        """
        depths, counts = depths_within(window, self._inputs.regions), np.zeros((FOLDS, 3), int)
        true = self._truth.between(window.contig, window.start, window.stop)
        positions, is_indel = true[depths[0, true[:, 0] - window.start] > 0].T
        np.add.at(counts, (fold_of(window.contig, positions), is_indel), 1)
        # The depth that `spike` asks of a sample before splitting it.
        read = window.start + np.flatnonzero(depths.all(0) & (depths.sum(0) >= MIN_DEPTH))
        counts[:, 2] = np.bincount(fold_of(window.contig, read), minlength=FOLDS)
        return counts

    def _worth_a_look(self, proposal: Proposal) -> np.ndarray:
        contig, positions = proposal.window.contig, proposal.candidates["position"]
        wanted = (
            ~self._is_slight(proposal) | self._is_drawn(proposal) | self._truth.sites.near(contig, positions)
        )
        return wanted & self._inputs.regions.near(contig, positions, REACH)

    def _is_slight(self, proposal: Proposal) -> np.ndarray:
        if not self._layout.long_reads:
            return np.zeros(len(proposal.counts), bool)
        return proposal.counts[:, EXCESS_OVER_NORMAL] < _SLIGHT_EXCESS

    def _is_drawn(self, proposal: Proposal) -> np.ndarray:
        """By place, but other places for each split of one sample."""
        salt = self._inputs.tumor.path.stat().st_size
        return (proposal.candidates["position"] + salt) % _PLAIN_ERRORS_ONE_IN == 0


def label_rows(contig: str, candidates: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    labels = np.zeros(len(candidates), LABEL)
    for field in ("position", "kind", "length"):
        labels[field] = candidates[field]
    labels["site"] = candidates["id"] ^ zlib.crc32(contig.encode()) << 30
    labels["fold"] = fold_of(contig, candidates["position"].astype(np.int64))
    labels["alt_fragments"] = evidence[:, :, ALT, FRAGMENTS]
    normal_depth = evidence[:, 1, :, FRAGMENTS].sum(1)
    labels["may_pass"] = (labels["alt_fragments"][:, 0] >= MIN_ALT_FRAGMENTS) & (
        normal_depth >= MIN_NORMAL_DEPTH
    )
    return labels
