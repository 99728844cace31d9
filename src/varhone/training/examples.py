"""A pair's labelled candidates, built once by the code that calling uses, and kept on disk."""

import fcntl
import hashlib
import json
import os
import shutil
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import numpy as np

from varhone.files import staged
from varhone.genome.regions import Interval, Regions
from varhone.genome.variants import Variant, read_variants, split_substitution
from varhone.somatic import motifs
from varhone.somatic.candidates import as_variants
from varhone.somatic.counts import EXCESS_OVER_NORMAL
from varhone.somatic.evidence import FRAGMENTS
from varhone.somatic.haplotypes import REACH
from varhone.somatic.inputs import Inputs, open_pair
from varhone.somatic.layout import LAYOUTS, Layout, Proposal, describe, layout_for, pair_evidence, propose
from varhone.somatic.matrix import STORED_CHANNELS, WIDTH
from varhone.somatic.pileup import ROWS
from varhone.somatic.rules import DEFAULT_RULES, MIN_ALT_FRAGMENTS, MIN_NORMAL_DEPTH
from varhone.somatic.support import ALT
from varhone.somatic.windows import Window
from varhone.synth.survey import survey
from varhone.synth.traits import traits_of

CACHE_VERSION = 2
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
    """By fold: SNVs and indels, found as candidates or not."""
    bases: np.ndarray
    """By fold."""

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


def fold_of(contig: str, position: int) -> int:
    """By place alone, so that pairs made from the same reads all hold back the same blocks."""
    return (zlib.crc32(contig.encode()) + position // BLOCK) % FOLDS


def blocks_of(regions: Regions) -> Iterator[Interval]:
    """The regions, cut wherever the fold changes."""
    for contig, start, stop in regions:
        for block in range(start - start % BLOCK, stop, BLOCK):
            yield contig, max(start, block), min(stop, block + BLOCK)


def pair_examples(pair: LabelledPair, cache: Path, threads: int) -> PairExamples:
    files = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in pair if file]
    totals_path = cache / f"{_digest(files)}.json"
    if not totals_path.exists():
        with staged(totals_path) as draft:
            draft.write_text(json.dumps(_build(pair, totals_path.with_suffix(".labels"), threads)))
    totals = json.loads(totals_path.read_text())
    labels, layout = np.fromfile(totals_path.with_suffix(".labels"), LABEL), LAYOUTS[totals["layout"]]
    truths, bases = np.array(totals["truths"]), np.array(totals["bases"])
    return PairExamples(
        totals_path.stem, layout, labels, _store(cache, layout), totals["first_row"], truths, bases
    )


def _digest(identity: object) -> str:
    return hashlib.sha256(json.dumps([CACHE_VERSION, list(LAYOUTS), identity]).encode()).hexdigest()[:16]


def _store(cache: Path, layout: Layout) -> Path:
    return cache / f"{_digest(layout.name)}.rows"


def _build(pair: LabelledPair, labels_path: Path, threads: int) -> dict[str, object]:
    inputs = open_pair(pair.tumor, pair.normal, pair.reference, pair.regions)
    regions, layout = inputs.regions, layout_for(inputs.read_type)
    truth = Truth(pair.truth, inputs)
    with labels_path.open("wb") as labels_file, TemporaryFile(dir=labels_path.parent) as rows_file:
        for labels, rows in inputs.map_windows(_Labeller(inputs, truth), DEFAULT_RULES, threads):
            labels_file.write(labels.tobytes())
            rows_file.write(rows.tobytes())
        first_row = _append(rows_file, _store(labels_path.parent, layout), row_type(layout).itemsize)

    truths, bases = np.zeros((FOLDS, 2), int), np.zeros(FOLDS, int)
    for variant in truth.variants:
        truths[fold_of(variant.contig, variant.position), int(variant.is_indel)] += 1
    searched = regions if pair.regions else survey(inputs, traits_of(inputs), threads).covered
    for contig, start, stop in blocks_of(searched):
        bases[fold_of(contig, start)] += stop - start
    return {"layout": layout.name, "first_row": first_row, "truths": truths.tolist(), "bases": bases.tolist()}


def _append(rows: IO[bytes], store: Path, row_bytes: int) -> int:
    """One file for all pairs, because a memory map holds a file descriptor and there may be thousands."""
    with store.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        first_row = file.seek(0, os.SEEK_END) // row_bytes
        file.truncate(first_row * row_bytes)  # a killed run may have left half a row
        rows.seek(0)
        shutil.copyfileobj(rows, file)
    return first_row


class Truth:
    """The true variants in a pair's regions."""

    def __init__(self, vcf: Path, inputs: Inputs) -> None:
        self._inputs = inputs
        self.variants = truth = {
            v for v, _ in read_variants(vcf, inputs.reference) if inputs.regions.contains(*v[:2])
        }
        self._true_indels = Regions((v.contig, v.position, v.stop) for v in truth if v.is_indel)
        complex_ones = (v for v in truth if v.is_indel and v.ref[0] != v.alt[0])
        self._true_complex = Regions((v.contig, v.position, v.stop) for v in complex_ones)

    def judge(self, proposal: Proposal) -> tuple[Proposal, np.ndarray]:
        """Those of the window's own candidates that can be judged, and which of them are true."""
        window, candidates, _ = proposal
        variants = as_variants(candidates, window)
        somatic = np.array([self._is_true(variant) for variant in variants], bool)
        starts = np.array([variant.position for variant in variants], np.int64)
        judged = (window.start <= starts) & (starts < window.stop)
        judged &= self._inputs.regions.near(window.contig, starts)
        # A real change that the truth only spells otherwise, in parts or whole, is no false call.
        respelt = self._true_complex.near(window.contig, starts, 8)
        respelt |= (candidates["replaced"] > 0) & self._true_indels.near(window.contig, starts, 12)
        judged &= somatic | ~respelt
        return proposal.only(judged), somatic[judged]

    def _is_true(self, variant: Variant) -> bool:
        return self.variants.issuperset([variant] if variant.is_indel else split_substitution(variant))


class _Labeller:
    def __init__(self, inputs: Inputs, truth: Truth) -> None:
        self._inputs, self._truth, self._layout = inputs, truth, layout_for(inputs.read_type)
        self._library = inputs.library(DEFAULT_RULES)
        self._true_sites = Regions((v.contig, v.position, v.stop) for v in truth.variants)

    def __call__(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        proposal = propose(window, DEFAULT_RULES, self._library, REACH, self._worth_a_look)
        proposal, somatic = self._truth.judge(proposal)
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
        return labels, rows

    def _worth_a_look(self, proposal: Proposal) -> np.ndarray:
        contig, positions = proposal.window.contig, proposal.candidates["position"]
        wanted = (
            ~self._is_slight(proposal) | self._is_drawn(proposal) | self._true_sites.near(contig, positions)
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
    labels["fold"] = [fold_of(contig, at) for at in candidates["position"].tolist()]
    labels["alt_fragments"] = evidence[:, :, ALT, FRAGMENTS]
    normal_depth = evidence[:, 1, :, FRAGMENTS].sum(1)
    labels["may_pass"] = (labels["alt_fragments"][:, 0] >= MIN_ALT_FRAGMENTS) & (
        normal_depth >= MIN_NORMAL_DEPTH
    )
    return labels
