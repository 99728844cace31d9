"""From a model's graphs to each candidate's log odds of being somatic, and from those to QUAL."""

from typing import Any

import numpy as np

from varhone.files import PathArg
from varhone.models.file import SHORT_READ_MODEL, load_model_for
from varhone.models.inference import Graph, softmax, usable
from varhone.somatic.candidates import SUBSTITUTION
from varhone.somatic.layout import LAYOUT, Described, network_inputs

TASK = "somatic"
_NETWORK_BATCH = 64
_ROWS_AT_ONCE = 128
_SIEVE_BATCH = 1024
_MAX_CENTRE_ERROR = 3
_IMPOSSIBLE = -30.0


def qual(log_odds: np.ndarray | float) -> Any:
    """The Phred-scaled probability of not being somatic, rounded as the VCF shows it."""
    return np.round(10 / np.log(10) * np.logaddexp(0, log_odds), 2)


class Sieve:
    def __init__(self, graph: bytes) -> None:
        self._graph = Graph(graph, _SIEVE_BATCH)

    def log_odds(self, counts: np.ndarray) -> np.ndarray:
        return self._graph({"counts": counts})["somatic"]


class Network:
    def __init__(self, graph: bytes) -> None:
        self._graph = Graph(graph, _NETWORK_BATCH)

    def log_odds(self, described: Described, kinds: np.ndarray) -> np.ndarray:
        scores = np.empty(len(kinds))
        for first in range(0, len(kinds), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            outputs = self._graph(network_inputs(Described(*(column[rows] for column in described))))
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
    def __init__(self, path: PathArg | None) -> None:
        self.path = path or SHORT_READ_MODEL
        model = load_model_for(TASK, [LAYOUT], self.path)
        with usable(self.path):
            self.sieve, self.network = Sieve(model.graphs["sieve"]), Network(model.graphs["network"])
            self.sieve_log_odds = model.thresholds["sieve_log_odds"]
            self.pass_qual, self.report_qual = model.thresholds["pass_qual"], model.thresholds["report_qual"]
