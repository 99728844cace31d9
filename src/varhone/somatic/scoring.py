"""From a model's graphs to each candidate's log odds of being somatic."""

import numpy as np

from varhone.errors import InputError
from varhone.files import PathArg
from varhone.models.file import LONG_READ_MODEL, SHORT_READ_MODEL, load_model_for
from varhone.models.inference import Graph, softmax, usable
from varhone.somatic.candidates import SUBSTITUTION
from varhone.somatic.layout import LAYOUTS, Described, Layout, network_inputs
from varhone.somatic.odds import Calibration, log_odds_at

TASK = "somatic"
_NETWORK_BATCH = 64
_ROWS_AT_ONCE = 128
_SIEVE_BATCH = 1024
_MAX_CENTRE_ERROR = 3
_IMPOSSIBLE = -30.0
_USUAL_PASS = -3.0
"""The calibrated log odds that give about one false call per Mb."""


class Sieve:
    def __init__(self, graph: bytes) -> None:
        self._graph = Graph(graph, _SIEVE_BATCH)

    def log_odds(self, counts: np.ndarray) -> np.ndarray:
        return self._graph({"counts": counts})["somatic"]


class Network:
    def __init__(self, graph: bytes, layout: Layout) -> None:
        self._graph, self._layout = Graph(graph, _NETWORK_BATCH), layout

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
    def __init__(self, path: PathArg | None, long_reads: bool) -> None:
        self.path = path or (LONG_READ_MODEL if long_reads else SHORT_READ_MODEL)
        self.file = model = load_model_for(TASK, LAYOUTS, self.path)
        self.layout = LAYOUTS[model.layout]
        if self.layout.long_reads != long_reads:
            made_for, given = ("long", "short") if self.layout.long_reads else ("short", "long")
            cause = f"is a model for {made_for} reads, and these are {given}"
            raise InputError(self.path, cause, f"give a model for {given} reads, or none")
        with usable(self.path):
            self.sieve, self.network = (
                Sieve(model.graphs["sieve"]),
                Network(model.graphs["network"], self.layout),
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
