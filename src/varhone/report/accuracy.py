"""What a page shows of calls against a truth. All the scoring is `varhone.evaluate`'s."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from varhone.cnv.calls import DEL, DUP, NO_CALL
from varhone.cnv.cohort import Targets
from varhone.evaluate.cnv import evaluate_cnv
from varhone.evaluate.somatic import evaluate_somatic
from varhone.files import PathArg
from varhone.report import charts
from varhone.report.page import NO_VALUE, percent

_SOMATIC_KINDS = {"snv": "SNVs", "indel": "Indels"}
_CNV_TRUE = {DEL: "True loss", DUP: "True gain", NO_CALL: "No CNV"}
_CNV_CALLED = {DEL: "Called loss", DUP: "Called gain", NO_CALL: "Rejected"}


class Grid(NamedTuple):
    """A small table whose first row and first column are titles."""

    caption: str
    rows: Sequence[Sequence[object]]


class Accuracy(NamedTuple):
    explanation: str
    chart: str
    totals: Grid
    confusion: list[Grid]
    strata: Grid


def somatic_accuracy(vcf: Path, truth: PathArg, reference: PathArg, regions: PathArg | None) -> Accuracy:
    scores = evaluate_somatic(vcf, truth, reference, regions=regions)
    titles = "", "In the truth", "Found", "False calls", "Precision", "Recall"
    rows = [
        (
            _SOMATIC_KINDS[each.kind] + f", {each.stratum}" * (each.stratum != "all"),
            *(each.truth, each.tp, each.fp, percent(each.precision), percent(each.recall)),
        )
        for each in scores
    ]
    curves, marks, confusion = {}, {}, []
    for total in scores[:2]:
        name, cuts = _SOMATIC_KINDS[total.kind], total.curve
        curves[name] = [(cut.found / total.truth, cut.precision) for cut in cuts if total.truth]
        marks[f"{name} passed"] = total.recall, total.precision
        true, false = (cuts[-1].true, cuts[-1].calls - cuts[-1].true) if cuts else (0, 0)
        matrix = [
            ("", "Passed", "Did not pass", "No record"),
            ("True", total.tp, true - total.tp, total.truth - true),
            ("Not true", total.fp, false - total.fp, NO_VALUE[1]),
        ]
        confusion.append(Grid(name, matrix))
    where = f"within {Path(regions).name}" if regions else "over the whole reference"
    explanation = (
        f"Against {Path(truth).name}, {where}. The curves lower the QUAL limit through all the records, "
        "and the marks are the passing calls. A substitution of several bases counts as its SNVs."
    )
    totals, strata = Grid("Passing calls", [titles, *rows[:2]]), Grid("", [titles, *rows[2:]])
    return Accuracy(explanation, charts.precision_recall(curves, marks), totals, confusion, strata)


def cnv_accuracy(
    result: Path, truth: Sequence[PathArg], targets: PathArg | Targets, unknown: PathArg | None
) -> Accuracy:
    evaluation = evaluate_cnv([result], truth, targets=targets, unknown=unknown)
    is_polished = "after" in evaluation.confusion
    stages = (
        {"after": "After polishing", "before": "Before polishing"} if is_polished else {"before": "Called"}
    )
    titles = "", "Calls", "True calls", "True events", "Precision", "Recall"
    rows = [
        (
            f"{each.by}: {each.stratum}, {stages[each.stage].lower()}"
            if at >= len(stages)
            else stages[each.stage],
            *(each.calls, each.true, each.events, percent(each.precision), percent(each.recall)),
        )
        for at, each in enumerate(evaluation.scores)
    ]
    totals = evaluation.scores[: len(stages)]
    points = [(cut.found / totals[0].events, cut.precision) for cut in evaluation.curve if totals[0].events]
    marks = {stages[each.stage]: (each.recall, each.precision) for each in reversed(totals)}
    called, confusion = list(_CNV_CALLED)[: 2 + is_polished], []
    for stage, counts in evaluation.confusion.items():
        matrix = [(name, *(counts[true, kind] for kind in called)) for true, name in _CNV_TRUE.items()]
        confusion.append(Grid(stages[stage], [("", *map(_CNV_CALLED.get, called)), *matrix]))
    explanation = (
        f"Against {', '.join(Path(each).name for each in truth[:3])}{', ...' * (len(truth) > 3)}. The curve "
        "lowers the least probability through all the calls. A call is true if half of its targets lie in "
        f"true events of its kind; {evaluation.not_judged:,} could not be judged. Recall is of all the "
        "samples in the truth, with or without calls."
    )
    chart = charts.precision_recall({"By probability": points}, marks)
    grids = Grid("All calls", [titles, *rows[: len(stages)]]), Grid("", [titles, *rows[len(stages) :]])
    return Accuracy(explanation, chart, grids[0], confusion, grids[1])
