"""From a CNV model's graph to each call's verdict."""

from collections.abc import Sequence

import numpy as np

from varhone.cnv import decont, evidence, windows
from varhone.cnv.calls import DEL, DUP, NO_CALL, CnvCall, Evidence, Verdict
from varhone.cnv.cohort import Cohort
from varhone.cnv.expectation import Expectation
from varhone.errors import InputError, require_range
from varhone.files import PathArg
from varhone.models.file import CNV_MODEL, load_model_for
from varhone.models.inference import Graph, as_columns, softmax, usable

TASK = "cnv"
LAYOUTS = (evidence.LAYOUT, windows.LAYOUT, *decont.LAYOUTS)
CLASSES = (NO_CALL, DEL, DUP)
CALLER_GRAPH = "caller"
"""Beside the polisher's graph: the same inputs, for segments that we found ourselves."""
BATCH = 32
MIN_PROBABILITY = 0.5
_OUTPUT_SHAPES = {"classes": (len(CLASSES),), "ratio": (), "copy_number": ()}


class CnvModel:
    def __init__(self, path: PathArg | None, device: str = "cpu", discovers: bool = False) -> None:
        path = path or CNV_MODEL
        model = load_model_for(TASK, LAYOUTS, path)
        if discovers and CALLER_GRAPH not in model.graphs:
            remedy = "leave out --model, or give one from `cnv train` without --truth"
            raise InputError(path, "can polish calls, but not find them", remedy)
        self.layout = model.layout
        self.is_imported = model.layout in decont.LAYOUTS
        self.calls_at_once = 16 if self.is_imported else 1024
        """A thread's share: enough to be worth handing over."""
        with usable(path):
            # An imported model takes one call at a time, so that each costs only its own length.
            batch = 1 if self.is_imported else BATCH
            self.graph = Graph(model.graphs["network"], batch, device, path, _OUTPUT_SHAPES)
            if discovers:
                self.caller = Graph(model.graphs[CALLER_GRAPH], BATCH, device, path, _OUTPUT_SHAPES)
            self._steps = int(model.thresholds["steps"]) if self.is_imported else 1
            require_range(f"{path}: steps", self._steps, 1, decont.MOST_STEPS)

    def verdicts(
        self,
        cohort: Cohort,
        expectation: Expectation,
        samples: Sequence[int],
        calls: Sequence[CnvCall],
        min_probability: float | None,
    ) -> list[Verdict]:
        """Thread-safe."""
        described = describe(self.layout, cohort, expectation, samples, calls)
        if self.is_imported:
            each = zip(described, samples, calls, strict=True)
            return [self._imported(cohort, seen, row, call, min_probability) for (seen, _), row, call in each]
        return judge(
            self.graph, calls, described, MIN_PROBABILITY if min_probability is None else min_probability
        )

    def _imported(
        self,
        cohort: Cohort,
        seen: Evidence,
        sample: int,
        call: CnvCall,
        min_probability: float | None,
    ) -> Verdict:
        """The evidence is ours and the verdict the model's: it answers even where we see no usable depth."""
        counts = decont.read_counts(cohort, sample, call)
        if counts is None:
            return _without_depth(call, seen)
        outputs = self.graph(as_columns([decont.network_inputs(self.layout, self._steps, counts, call)]))
        if self.layout == decont.COPIES_LAYOUT:
            return decont.verdict_from_copies(call, seen, float(outputs["copy_number"][0]))
        return Verdict(call, *_choose(call, softmax(outputs["classes"])[0], min_probability), None, seen)


def describe(
    layout: str, cohort: Cohort, expectation: Expectation, samples: Sequence[int], calls: Sequence[CnvCall]
) -> list[evidence.Described]:
    """The evidence, and the inputs of a network with this layout. Training and polishing both use this."""
    described = evidence.describe(expectation, samples, calls)
    if layout != windows.LAYOUT:
        return described
    return [
        (seen, inputs and windows.window_inputs(cohort, sample, call))
        for (seen, inputs), sample, call in zip(described, samples, calls, strict=True)
    ]


def predict(graph: Graph, inputs: evidence.Inputs, ploidies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities of the CLASSES, and copy numbers."""
    outputs = graph(inputs)
    copies = outputs["ratio"] * ploidies if "ratio" in outputs else outputs["copy_number"]
    return softmax(outputs["classes"]), copies


def judge(
    graph: Graph,
    calls: Sequence[CnvCall],
    described: Sequence[evidence.Described],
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
        kind, probability = _choose(calls[row], chances, min_probability)
        rounded = round(float(copies))
        number = {NO_CALL: ploidy, DEL: min(max(rounded, 0), ploidy - 1), DUP: max(rounded, ploidy + 1)}[kind]
        verdicts[row] = Verdict(calls[row], kind, probability, number, described[row][0])
    return verdicts


def _choose(call: CnvCall, chances: np.ndarray, min_probability: float | None) -> tuple[str, float]:
    """A verdict and its probability. With no least probability, the likeliest class wins."""
    probabilities = dict(zip(CLASSES, chances.tolist(), strict=True))
    likeliest = max(CLASSES, key=probabilities.__getitem__)
    kind = call.kind if likeliest == NO_CALL else likeliest
    rejected = likeliest == NO_CALL if min_probability is None else probabilities[kind] < min_probability
    return (NO_CALL, probabilities[call.kind]) if rejected else (kind, probabilities[kind])


def _without_depth(call: CnvCall, seen: Evidence) -> Verdict:
    if seen.ploidy == 0 and call.kind == DEL:  # a female has no Y to lose
        return Verdict(call, NO_CALL, 0.0, 0, seen)
    return Verdict(call, call.kind, None, None, seen)
