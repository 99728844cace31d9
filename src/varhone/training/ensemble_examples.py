"""What the ensemble head learns from: candidates with their labels, base scores and callers' opinions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from varhone.files import PathArg
from varhone.genome.regions import Regions
from varhone.somatic.ensemble.dialects import Dialect
from varhone.somatic.ensemble.files import OtherCalls, require_short_reads
from varhone.somatic.ensemble.head import context
from varhone.somatic.ensemble.opinions import OPINION, Opinions
from varhone.somatic.features.layout import Proposal, propose
from varhone.somatic.inputs import Inputs, open_pair
from varhone.somatic.learning.library import Library
from varhone.somatic.respelling.haplotypes import REACH
from varhone.somatic.rules import DEFAULT_RULES
from varhone.somatic.scanning.windows import Window
from varhone.somatic.scoring import SomaticModel
from varhone.training.examples import LABEL, LabelledPair, label_rows
from varhone.training.truth import Truth

_INDEXES = (".tbi", ".csi", ".idx")


class Votes(NamedTuple):
    """One pair's candidates."""

    rows: np.ndarray
    """Each has a `label`, a `context`, its `opinions`, and `is_ours` if the rules and the sieve keep it."""
    dialects: list[Dialect]
    truths: np.ndarray
    """SNVs and indels, found as candidates or not."""
    bases: int


def calls_in(pair_folder: PathArg) -> list[Path]:
    files = sorted(Path(pair_folder).glob("calls/[!.]*"))
    return [file for file in files if file.is_file() and file.suffix not in _INDEXES]


@dataclass(frozen=True)
class CalledPair:
    inputs: Inputs
    truth: Path
    others: OtherCalls

    @classmethod
    def open(cls, pair: LabelledPair, calls: Sequence[PathArg]) -> "CalledPair":
        inputs = open_pair(pair.tumor, pair.normal, pair.reference, pair.regions)
        require_short_reads(calls, inputs.read_type)
        return cls(inputs, pair.truth, OtherCalls(calls, inputs.reference))

    def votes(self, models: Sequence[tuple[SomaticModel, Regions]], threads: int) -> Votes:
        """Each model scores the regions beside it, which it must not have trained on."""
        opinions = ("opinions", OPINION, (len(self.others.callers),))
        row = np.dtype([("label", LABEL), ("context", np.float32, 4), ("is_ours", np.bool_), opinions])
        pieces: list[np.ndarray] = [np.zeros(0, row)]
        library, truth = self.inputs.library(DEFAULT_RULES), Truth(self.truth, self.inputs)
        for model, regions in models:
            voter = _Voter(self, library, model, truth, regions, row)
            pieces += replace(self.inputs, regions=regions).map_windows(voter, DEFAULT_RULES, threads)
        scored = Regions(interval for _, regions in models for interval in regions)
        kinds = [int(each.is_indel) for each in truth.variants if scored.contains(each.contig, each.position)]
        truths, bases = np.bincount(kinds, minlength=2), scored.size
        return Votes(np.concatenate(pieces), [each.dialect for each in self.others.callers], truths, bases)


@dataclass(frozen=True)
class _Voter:
    pair: CalledPair
    library: Library
    model: SomaticModel
    truth: Truth
    regions: Regions
    row: np.dtype

    def __call__(self, window: Window) -> np.ndarray:
        said, ours = Opinions(self.pair.others, window), []

        def sieved(proposal: Proposal) -> np.ndarray:
            kept = self.model.sifts(proposal.counts)
            ours.extend(proposal.candidates["id"][kept])
            return kept

        proposal = propose(window, DEFAULT_RULES, self.library, REACH, sieved, said.proposed)
        proposal, somatic = self.truth.judge(proposal, self.regions)
        rows = np.zeros(len(somatic), self.row)
        if len(rows):
            _, candidates, evidence, log_odds, rows["opinions"] = self.model.score(proposal, said)
            rows["label"] = label_rows(window.contig, candidates, evidence)
            rows["label"]["somatic"], rows["is_ours"] = somatic, np.isin(candidates["id"], ours)
            rows["context"] = context(candidates, evidence, log_odds)
        return rows
