"""An imported NeuSomatic checkpoint as the scoring stage of the cascade."""

import math
from collections.abc import Iterator
from dataclasses import asdict

import numpy as np

from varhone.errors import InputError
from varhone.files import PathArg
from varhone.genome.bases import decode
from varhone.genome.variants import Variant, split_substitution
from varhone.models.file import load_model, load_model_for
from varhone.models.inference import Graph, softmax, usable
from varhone.reads.flags import SECONDARY, UNMAPPED
from varhone.somatic.ensemble.opinions import Opinions
from varhone.somatic.features.layout import Proposal, matrix_input, pair_evidence
from varhone.somatic.features.matrix import draw_matrices
from varhone.somatic.imported.channels import ensemble_channels
from varhone.somatic.imported.decoding import Picture
from varhone.somatic.rules import CandidateRules, Cutoffs
from varhone.somatic.scanning.alleles import as_candidates, growth_of, is_complex
from varhone.somatic.scanning.candidates import as_variants
from varhone.somatic.scanning.windows import Window
from varhone.somatic.scoring import OUTPUT_SHAPES, TASK, Scored

_TAKES_CALLS = {"neusomatic-1": False, "neusomatic-ensemble-1": True}
"""By layout."""
_CUTOFFS = Cutoffs(0.05, 3, 10, 0.05, 10, 0.01, 10)
_MIN_DEPTH, _LONG_INDEL = 5, 4
"""These are all NeuSomatic's defaults."""
_ROWS_AT_ONCE = 32


def is_imported(model: PathArg) -> bool:
    return load_model(model).layout in _TAKES_CALLS


class NeuSomaticRules(CandidateRules):
    """Its networks learnt from pile-ups that hold duplicate, QC-failed and supplementary reads."""

    @classmethod
    def following(cls, rules: CandidateRules) -> CandidateRules:
        chosen = {name: value for name, value in asdict(rules).items() if value is not None}
        return cls(**_CUTOFFS._asdict() | chosen)

    @property
    def ignored_flags(self) -> int:
        return UNMAPPED | SECONDARY


class ImportedModel:
    is_calibrated, prior_excess = False, 0.0
    takes_whole_alleles = False
    """It knows an indel only as the aligner's gap."""

    def __init__(self, path: PathArg, with_calls: bool, device: str = "cpu") -> None:
        self.path, model = path, load_model_for(TASK, _TAKES_CALLS, path)
        self._takes_calls = _TAKES_CALLS[model.layout]
        if with_calls and not self._takes_calls:
            raise InputError(path, "is a stand-alone model", "leave out the other callers' files, or it")
        if self._takes_calls and not with_calls:
            raise InputError(path, "is an ensemble model", "give other callers' VCFs or a SomaticSeq table")
        with usable(path):
            # Few candidates of a window get this far, and padding would cost as much as they do.
            self._graph, settings = (
                Graph(model.graphs["network"], 1, device, path, OUTPUT_SHAPES),
                model.thresholds,
            )
            self._coverage_cap, self._by_counts = (
                settings["coverage_thr"],
                bool(settings["normalize_channels"]),
            )
            self.pass_log_odds = _log_odds(settings["pass_threshold"])
            self.report_log_odds = _log_odds(settings["lowqual_threshold"])

    def score(self, proposal: Proposal, said: Opinions) -> Scored:
        """The alleles that the network reads off the candidates' matrices, each with its best score."""
        window, candidates, *_ = proposal
        found = [
            each
            for first in range(0, len(candidates), _ROWS_AT_ONCE)
            for each in self._records(window, candidates[first : first + _ROWS_AT_ONCE], said)
        ]
        found.sort(key=lambda each: -each[1])
        window, candidates, rows = as_candidates(window, [allele for allele, _ in found])
        best = np.unique(candidates["id"], return_index=True)[1]
        candidates, log_odds = candidates[best], np.array([_log_odds(found[row][1]) for row in rows[best]])
        evidence = pair_evidence(window, candidates, window.tumor.scan.pool)
        return Scored(window, candidates, evidence, log_odds, said.on(window, candidates))

    def tensors(
        self, window: Window, candidates: np.ndarray, drawn: tuple[np.ndarray, ...], said: Opinions
    ) -> np.ndarray:
        """The network's input, from what `draw_matrices` gave."""
        matrices, centres, coverages = drawn
        tensors = matrix_input(matrices, centres, coverages, self._coverage_cap, self._by_counts)
        if not self._takes_calls:
            return tensors
        channels = ensemble_channels(window, candidates, said)[:, :, None, None]
        return np.hstack([tensors, channels * np.ones(tensors.shape[2:], np.float32)])

    def outputs(self, tensors: np.ndarray) -> dict[str, np.ndarray]:
        return self._graph({"matrix": tensors})

    def _records(
        self, window: Window, candidates: np.ndarray, said: Opinions
    ) -> Iterator[tuple[Variant, float]]:
        matrices, centres, coverages = drawn = draw_matrices(window, candidates)
        outputs = self.outputs(self.tensors(window, candidates, drawn, said))
        types, lengths = (softmax(outputs[head]).round(4) for head in ("type", "length"))
        for row, candidate in enumerate(as_variants(candidates, window)):
            if coverages[row, 0] < _MIN_DEPTH or is_complex(candidate):
                continue
            picture = Picture(candidate, matrices[row], int(centres[row]))
            if not (record := picture.record(types[row], float(outputs["position"][row]), lengths[row])):
                continue
            allele, score = record
            at = allele.position - window.stretch.origin
            if decode(window.stretch.codes[at : at + len(allele.ref)]) != allele.ref:
                continue
            if not allele.is_indel:
                yield from ((snv, score) for snv in split_substitution(allele))
            elif abs(growth_of(allele)) >= _LONG_INDEL and growth_of(allele) * growth_of(candidate) > 0:
                yield candidate, score  # a matrix may show only part of it; the candidate is from the CIGARs
            else:
                yield allele, score


def _log_odds(score: float) -> float:
    score = min(max(score, 1e-10), 1 - 1e-10)  # so QUAL ends at 100
    return math.log(score / (1 - score))
