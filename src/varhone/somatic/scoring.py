"""From a model's graphs to each candidate's log odds of being somatic."""

from typing import NamedTuple

import numpy as np

from varhone.errors import InputError
from varhone.files import PathArg
from varhone.models.file import ENSEMBLE_MODEL, LONG_READ_MODEL, SHORT_READ_MODEL, load_model_for
from varhone.models.inference import Graph, softmax, usable
from varhone.somatic.ensemble import head
from varhone.somatic.ensemble.opinions import Opinions
from varhone.somatic.features.layout import (
    LAYOUTS,
    Described,
    Layout,
    Proposal,
    describe,
    network_inputs,
    pair_evidence,
)
from varhone.somatic.odds import Calibration, log_odds_at
from varhone.somatic.scanning.candidates import SUBSTITUTION
from varhone.somatic.scanning.windows import Window

TASK = "somatic"
OUTPUT_SHAPES = {"somatic": (), "position": (), "type": (4,), "length": (4,)}
_NETWORK_BATCH = 16
_ROWS_AT_ONCE = 128
_SIEVE_BATCH = 1024
_MAX_CENTRE_ERROR = 3
_IMPOSSIBLE = -30.0
_USUAL_PASS = -3.0
"""The calibrated log odds that give about one false call per Mb."""


class Scored(NamedTuple):
    window: Window
    """Its tumour's pool holds the candidates' bases."""
    candidates: np.ndarray
    evidence: np.ndarray
    log_odds: np.ndarray
    opinions: np.ndarray
    """By candidate and other caller."""


class Sieve:
    def __init__(self, graph: bytes, model: PathArg = "model") -> None:
        self._graph = Graph(graph, _SIEVE_BATCH, "cpu", model, OUTPUT_SHAPES)

    def log_odds(self, counts: np.ndarray) -> np.ndarray:
        return self._graph({"counts": counts})["somatic"]


class Network:
    def __init__(self, graph: bytes, layout: Layout, device: str = "cpu", model: PathArg = "model") -> None:
        self._graph, self._layout = Graph(graph, _NETWORK_BATCH, device, model, OUTPUT_SHAPES), layout

    def log_odds(self, described: Described, kinds: np.ndarray) -> np.ndarray:
        scores = np.empty(len(kinds))
        for first in range(0, len(kinds), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            batch = Described(*(column[rows] for column in described))
            outputs = self._graph(network_inputs(batch, self._layout))
            has_heads = "type" in outputs
            scores[rows] = (
                _from_heads(outputs, kinds[rows], described.centre[rows]) if has_heads else outputs["somatic"]
            )
        return scores


def _from_heads(outputs: dict[str, np.ndarray], kinds: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The paper's score: the candidate's type, a length that fits it, and a position near its own."""
    types, lengths = softmax(outputs["type"]), softmax(outputs["length"])
    probability = types[np.arange(len(kinds)), kinds] * np.where(
        kinds == SUBSTITUTION, lengths[:, 1], 1 - lengths[:, 0]
    )
    probability = probability.clip(1e-12, 1 - 1e-12)
    in_place = abs(outputs["position"] - centres) < _MAX_CENTRE_ERROR
    return np.where(in_place, np.log(probability / (1 - probability)), _IMPOSSIBLE)


class SomaticModel:
    takes_whole_alleles = True

    def __init__(
        self, path: PathArg | None, long_reads: bool, with_calls: bool = False, device: str = "cpu"
    ) -> None:
        bundled = LONG_READ_MODEL if long_reads else ENSEMBLE_MODEL if with_calls else SHORT_READ_MODEL
        self.path = path or bundled
        self.file = model = load_model_for(TASK, LAYOUTS, self.path)
        self.layout = LAYOUTS[model.layout]
        if self.layout.long_reads != long_reads:
            made_for, given = ("long", "short") if self.layout.long_reads else ("short", "long")
            cause = f"is a model for {made_for} reads, and these are {given}"
            raise InputError(self.path, cause, f"give a model for {given} reads, or none")
        if with_calls and head.GRAPH not in model.graphs:
            remedy = "leave it out for the bundled ensemble model, or train it with other callers' files"
            raise InputError(self.path, "is a stand-alone model", remedy)
        with usable(self.path):
            self._head = head.Head(model, self.path) if with_calls else None
            self.sieve, self.network = (
                Sieve(model.graphs["sieve"], self.path),
                Network(model.graphs["network"], self.layout, device, self.path),
            )
            limits = model.thresholds
            self.sieve_log_odds = limits["sieve_log_odds"]
            self.pass_log_odds, self.report_log_odds = (
                log_odds_at(limits[f"{n}_qual"]) for n in ("pass", "report")
            )
            self.is_calibrated = "slope" in limits
            self.calibration = (
                Calibration(limits["slope"], limits["shift"]) if self.is_calibrated else Calibration()
            )
        self.prior_excess = 0.0 if self.is_calibrated else self.pass_log_odds - _USUAL_PASS
        """About how much its log odds overstate those in a real tumour."""

    def sifts(self, counts: np.ndarray) -> np.ndarray:
        return self.sieve.log_odds(counts) >= self.sieve_log_odds

    def weigh(self, proposal: Proposal) -> tuple[np.ndarray, np.ndarray]:
        """The evidence, and the log odds from the reads alone."""
        window, candidates, *_ = proposal
        evidence = pair_evidence(window, candidates, window.tumor.scan.pool)
        return evidence, self.calibration(
            self.network.log_odds(describe(proposal, evidence), candidates["kind"])
        )

    def score(self, proposal: Proposal, said: Opinions) -> Scored:
        window, candidates, *_ = proposal
        (evidence, log_odds), opinions = self.weigh(proposal), said.on(window, candidates)
        if self._head:
            dialects = [caller.dialect for caller in said.callers]
            log_odds += self._head(opinions, dialects, head.context(candidates, evidence, log_odds))
        return Scored(window, candidates, evidence, log_odds, opinions)
