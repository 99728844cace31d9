"""From a CNV model's graph to each call's verdict."""

from collections.abc import Sequence

import numpy as np

from varhone.cnv import evidence, windows
from varhone.cnv.calls import DEL, DUP, NO_CALL, CnvCall, Evidence, Verdict
from varhone.cnv.cohort import Cohort
from varhone.cnv.expectation import Expectation
from varhone.files import PathArg
from varhone.models.file import CNV_MODEL, load_model_for
from varhone.models.inference import Graph, as_columns, softmax, usable

TASK = "cnv"
LAYOUTS = (evidence.LAYOUT, windows.LAYOUT)
CLASSES = (NO_CALL, DEL, DUP)
BATCH = 32


class CnvModel:
    def __init__(self, path: PathArg | None) -> None:
        model = load_model_for(TASK, LAYOUTS, path or CNV_MODEL)
        self.layout = model.layout
        with usable(path or CNV_MODEL):
            self.graph = Graph(model.graphs["network"], BATCH)


def describe(
    layout: str, cohort: Cohort, expectation: Expectation, sample: int, call: CnvCall
) -> tuple[Evidence, evidence.Inputs | None]:
    """The evidence, and the inputs of a network with this layout. Training and polishing both use this."""
    seen, inputs = evidence.describe(expectation, sample, call)
    if inputs and layout == windows.LAYOUT:
        inputs = windows.window_inputs(cohort, sample, call)
    return seen, inputs


def predict(graph: Graph, inputs: evidence.Inputs, ploidies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities of the CLASSES, and copy numbers."""
    outputs = graph(inputs)
    copies = outputs["ratio"] * ploidies if "ratio" in outputs else outputs["copy_number"]
    return softmax(outputs["classes"]), copies


def judge(
    graph: Graph,
    calls: Sequence[CnvCall],
    described: Sequence[tuple[Evidence, evidence.Inputs | None]],
    min_probability: float,
) -> list[Verdict]:
    verdicts = [_without_depth(call, seen) for call, (seen, _) in zip(calls, described, strict=True)]
    assessable = {row: inputs for row, (_, inputs) in enumerate(described) if inputs}
    if not assessable:
        return verdicts
    stacked = as_columns(list(assessable.values()))
    ploidies = np.array([described[row][0].ploidy for row in assessable])
    for row, ploidy, chances, copies in zip(
        assessable, ploidies.tolist(), *predict(graph, stacked, ploidies), strict=True
    ):
        probabilities = dict(zip(CLASSES, chances.tolist(), strict=True))
        likeliest = max(CLASSES, key=probabilities.__getitem__)
        kind = calls[row].kind if likeliest == NO_CALL else likeliest
        if probabilities[kind] < min_probability:
            outcome = NO_CALL, probabilities[calls[row].kind], ploidy
        elif kind == DEL:
            outcome = DEL, probabilities[DEL], min(max(round(float(copies)), 0), ploidy - 1)
        else:
            outcome = DUP, probabilities[DUP], max(round(float(copies)), ploidy + 1)
        verdicts[row] = Verdict(calls[row], *outcome, described[row][0])
    return verdicts


def _without_depth(call: CnvCall, seen: Evidence) -> Verdict:
    if seen.ploidy == 0 and call.kind == DEL:  # a female has no Y to lose
        return Verdict(call, NO_CALL, 0.0, 0, seen)
    return Verdict(call, call.kind, None, None, seen)
