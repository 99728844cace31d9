"""Reading back the verdicts of our own tables and VCFs."""

import math
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from varhone.cnv.callers import fields
from varhone.cnv.callers.layouts import POLISHED, Titled
from varhone.cnv.callers.rows import Row, titled_rows
from varhone.cnv.callers.tabular import row_call
from varhone.cnv.callers.vcf import is_polished_vcf, is_vcf
from varhone.cnv.calls import NO_CALL, Breakpoints, Evidence, Verdict
from varhone.errors import InputError
from varhone.files import numbered_lines
from varhone.tables import plain_title

_COLUMNS = "probability", "status", "genes", "exons", *Evidence._fields, *Breakpoints._fields
_TITLES = {"verdict": "call", "verdict_copies": "copynumber"} | {name: plain_title(name) for name in _COLUMNS}
_POLISHED = Titled("", POLISHED.marks | {"sample", "call"}, False, POLISHED.titles | _TITLES)
_CALLED = Titled("", {"sample", "call", "probability", "depthratio"}, False, _TITLES)
_FIELD_OF_TAG = {
    "SVTYPE": "verdict",
    "CN": "verdict_copies",
    "CALLER_CALL": "kind",
    "CALLER_COPIES": "copies",
}


class CnvResult(NamedTuple):
    verdicts: list[Verdict]
    is_polished: bool
    """Else the calls are our own."""


def read_verdicts(path: Path) -> CnvResult | None:
    """None for any other file."""
    if is_vcf(path):
        header = takewhile(lambda line: line.startswith("#"), (line for _, line in numbered_lines(path)))
        if not any(line.startswith("##INFO=<ID=USABLE_TARGETS,") for line in header):
            return None
        rows, is_polished = _vcf_rows(path), is_polished_vcf(path)
    elif table := titled_rows(path, (_POLISHED, _CALLED)):
        rows, is_polished = table.rows, table.layout is _POLISHED
    else:
        return None
    verdicts = []
    for number, row in rows:
        with fields.located(path, number) as source:
            verdicts.append(_verdict(row, source))
    return CnvResult(verdicts, is_polished)


def _vcf_rows(path: Path) -> Iterator[Row]:
    """With the fields that a table's rows have."""
    for number, line in numbered_lines(path):
        if line.startswith("#"):
            continue
        with fields.located(path, number):
            if len(cells := line.split("\t", 8)) < 8:
                raise ValueError("is not a VCF record")
            tags = (item.partition("=") for item in cells[7].split(";"))
            row = {_FIELD_OF_TAG.get(tag, tag.lower()): unquote(value) for tag, _, value in tags}
            if missing := {"sample", "end", "svlen", "verdict"} - row.keys():
                raise ValueError(f"has no {min(missing).replace('verdict', 'svtype').upper()}")
            end, filters = fields.position("END", row["end"]), cells[6].split(";")
            if {"PASS", "Rejected", "NotAssessable"}.isdisjoint(filters):
                cause = f"has FILTER {cells[6][:40]!r} in place of the call's verdict"
                remedy = "give the VCF as it was written, or filter it by leaving records out"
                raise InputError(f"{path}, line {number}", cause, remedy)
            start = end - fields.position("SVLEN", row["svlen"].lstrip("-"))
            row = {"kind": row["verdict"]} | row | {"contig": cells[0], "start": str(start)}
            row |= {"status": "not_assessable" if "NotAssessable" in filters else "assessed"}
            row |= {"verdict": NO_CALL} if "Rejected" in filters else {}
            for side, tag, anchor in (("start", "cipos", max(start, 1)), ("end", "ciend", end)):
                for bound, offset in zip(
                    ("low", "high"), row[tag].split(",") if tag in row else (), strict=False
                ):
                    row[f"{side}_{bound}"] = str(anchor + int(offset))
        yield number, row


def _verdict(row: dict[str, str], source: str) -> Verdict:
    def value(name: str, low: float = 0, high: float = math.inf) -> float | None:
        return fields.number(name.removeprefix("verdict_"), row.get(name, ""), low, high)

    def whole(name: str) -> int | None:
        return None if (found := value(name)) is None else round(found)

    probability = value("probability", high=1)
    if probability is None and row.get("status") == "assessed":
        probability = math.nan
    seen = Evidence(
        whole("targets") or 0, whole("usable_targets") or 0, whole("ploidy"), value("depth_ratio"),
        value("z_score", -math.inf), whole("reference_samples") or 0, value("gc", high=1),
    )  # fmt: skip
    bounds = [bound for name in Breakpoints._fields if (bound := whole(name)) is not None]
    genes, exons = (None if row.get(name, "") in fields.MISSING else row[name] for name in ("genes", "exons"))
    return Verdict(
        row_call(row, _CALLED, source), fields.kind_named(row["verdict"]), probability,
        whole("verdict_copies"), seen, Breakpoints(*bounds) if len(bounds) == 4 else None, genes, exons,
    )  # fmt: skip
