"""Reading back the calls to be scored, polished or not."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from varhone.cnv.callers import read_calls
from varhone.cnv.callers.reading import call_files
from varhone.cnv.calls import CnvCall, Verdict
from varhone.cnv.results import read_verdicts
from varhone.files import PathArg


class Result(NamedTuple):
    before: CnvCall
    after: CnvCall
    """The same, for a call that was not polished."""
    polished: bool = False
    probability: float | None = None
    ploidy: float | None = None
    gc: float | None = None


def read_results(paths: Sequence[PathArg]) -> list[Result]:
    results, others = list[Result](), []
    for file in call_files(paths):
        if ours := read_verdicts(file):
            results += [_result(verdict, ours.is_polished) for verdict in ours.verdicts]
        else:
            others.append(file)
    return results + [Result(call, call) for call in read_calls(others)]


def _result(verdict: Verdict, is_polished: bool) -> Result:
    after = verdict.original._replace(kind=verdict.call, copy_number=verdict.copy_number)
    probability = None if math.isnan(verdict.probability or 0) else verdict.probability
    before = verdict.original if is_polished else after
    return Result(before, after, is_polished, probability, verdict.evidence.ploidy, verdict.evidence.gc)
