"""The ensemble head: what other callers' opinions add to the network's log odds."""

from collections.abc import Collection, Sequence

import numpy as np

from varhone.files import PathArg
from varhone.models.file import Model
from varhone.models.inference import Graph
from varhone.somatic.ensemble.dialects import (
    DIALECTS,
    GENERIC,
    GERMLINE,
    NAMED,
    NOT_RUN,
    PASSED,
    REJECTED,
    SILENT,
    WEAK,
    Dialect,
)
from varhone.somatic.scanning.candidates import growth
from varhone.somatic.weighing.evidence import FRAGMENTS
from varhone.somatic.weighing.support import ALT

GRAPH = "ensemble-1"
"""A model with this graph takes other callers' files. Any change to what an input means needs a new name."""
VERDICTS = (SILENT, GERMLINE, REJECTED, WEAK, PASSED)
_BATCH = 64


def knows_key(dialect: Dialect) -> str:
    """The threshold that is 1 if the head has weights for this caller; it takes any other as generic."""
    return f"knows_{dialect.name}"


def known_callers(model: Model) -> list[Dialect]:
    return [dialect for dialect in NAMED if model.thresholds[knows_key(dialect)]]


def votes(opinions: np.ndarray, dialects: Sequence[Dialect], known: Collection[Dialect]) -> np.ndarray:
    """By candidate and dialect: how many callers gave each of VERDICTS, then the strength of their scores."""
    tally = np.zeros((len(opinions), len(DIALECTS), len(VERDICTS) + 1), np.float32)
    for said, dialect in zip(opinions.T, dialects, strict=True):
        verdicts, scores = said["verdict"], said["scores"][:, 0].clip(0, dialect.top_score)
        strength = np.log1p(scores) / np.log1p(dialect.top_score) * (verdicts >= REJECTED)
        if dialect not in known:  # then its scores are on a scale that the head never saw
            verdicts = np.where(np.isin(verdicts, (NOT_RUN, SILENT, PASSED)), verdicts, REJECTED)
            dialect, strength = GENERIC, strength * (dialect is GENERIC)
        tally[:, DIALECTS.index(dialect)] += np.column_stack([verdicts[:, None] == VERDICTS, strength])
    return tally


def context(candidates: np.ndarray, evidence: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
    """By candidate: the bases gained or lost, the log odds, and its fragments in tumour and normal."""
    columns = abs(growth(candidates)), log_odds, evidence[:, :, ALT, FRAGMENTS]
    return np.column_stack(columns).astype(np.float32)


class Head:
    def __init__(self, model: Model, path: PathArg = "model") -> None:
        self._graph = Graph(model.graphs[GRAPH], _BATCH, "cpu", path, {"gain": ()})
        self._known = known_callers(model)

    def __call__(self, opinions: np.ndarray, dialects: Sequence[Dialect], context: np.ndarray) -> np.ndarray:
        return self._graph({"votes": votes(opinions, dialects, self._known), "context": context})["gain"]
