"""Reading back the calls to be scored, polished or not."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from varhone.cnv.callers import fields, read_calls
from varhone.cnv.callers.layouts import POLISHED
from varhone.cnv.callers.reading import call_files
from varhone.cnv.callers.rows import Row, titled_rows
from varhone.cnv.callers.tabular import row_call
from varhone.cnv.callers.vcf import is_polished_vcf
from varhone.cnv.calls import CnvCall
from varhone.errors import InputError
from varhone.files import PathArg

_VERDICT_TITLES = {
    "verdict": "call",
    "verdict_copies": "copynumber",
    "probability": "probability",
    "gc": "gc",
}
_VERDICTS = POLISHED._replace(
    marks=POLISHED.marks | {"sample", "call"}, titles=POLISHED.titles | _VERDICT_TITLES
)


class Result(NamedTuple):
    before: CnvCall
    after: CnvCall
    """The same, for a call that was not polished."""
    polished: bool = False
    probability: float | None = None
    ploidy: float | None = None
    gc: float | None = None


def read_results(paths: Sequence[PathArg]) -> list[Result]:
    results, unpolished = list[Result](), []
    for file in call_files(paths):
        if is_polished_vcf(file):
            raise InputError(file, "is a polished VCF", "polish to a .tsv file, and give that")
        if table := titled_rows(file, (_VERDICTS,)):
            results += _polished(file, table.rows)
        else:
            unpolished.append(file)
    return results + [Result(call, call) for call in read_calls(unpolished)]


def _polished(file: Path, rows: Iterator[Row]) -> Iterator[Result]:
    for number, row in rows:
        with fields.located(file, number) as source:
            before = row_call(row, _VERDICTS, source)
            copies = fields.number("copy number", row.get("verdict_copies", ""))
            after = before._replace(kind=fields.kind_named(row["verdict"]), copy_number=copies)
            probability, gc = (
                fields.number(name, row.get(name, ""), high=1) for name in ("probability", "gc")
            )
            ploidy = fields.number("ploidy", row.get("ploidy", ""))
        yield Result(before, after, True, probability, ploidy, gc)
