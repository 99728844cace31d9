"""Calls from the rows of a table."""

import logging
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from varhone.cnv.callers import cnvkit, fields
from varhone.cnv.callers.layouts import CNVKIT, PLAIN, POLISHED, TITLED, Titled, Untitled
from varhone.cnv.callers.rows import Rows, content, titled_rows, untitled_rows
from varhone.cnv.calls import CnvCall
from varhone.cnv.targets import contig_name
from varhone.errors import InputError
from varhone.tables import MISSING

_log = logging.getLogger(__name__)


def read_table(path: Path, truth: bool) -> Iterator[CnvCall]:
    """Neutral rows come out as NO_CALL, and the sample is empty where the table names none."""
    table = titled_rows(path, TITLED if truth else (POLISHED, *TITLED)) or untitled_rows(path)
    if table is None:
        for number, line in islice(content(path), 1):
            cause = f"is in no known format of CNV calls (line {number} is {line[:60]!r})"
            remedy = "give a caller's own file, or a table with the columns sample, chrom, start, end, type"
            raise InputError(path, cause, remedy)
        _log.warning("%s is empty, and is read as no calls", path)
        return
    segments, typed = table.layout.tool == CNVKIT, "kind" in table.fields
    if not (typed or segments or truth):
        raise InputError(path, "has no column for the type", "add a column named type, with DEL or DUP")
    calls = _calls_of(path, table)
    yield from cnvkit.with_sex(list(calls)) if segments and not typed else calls


def _calls_of(path: Path, table: Rows) -> Iterator[CnvCall]:
    unsure, needs_ploidy = 0, "kind" not in table.fields and table.layout.tool != CNVKIT
    for number, row in table.rows:
        with fields.located(path, number) as source:
            call = row_call(row, table.layout, source)
        unsure += needs_ploidy and not row.get("ploidy") and fields.is_sex_contig(call.contig)
        yield call
    if unsure:
        _log.warning("%s: %d rows on X or Y are compared with two copies; add a ploidy column", path, unsure)


def row_call(row: dict[str, str], layout: Titled | Untitled, source: str) -> CnvCall:
    contig, start, end = (
        fields.region(row["region"]) if "region" in row else (row["contig"], row["start"], row["end"])
    )
    contig = contig_name(contig)
    if row.get("sample") == "":
        raise ValueError("names no sample")
    one_based = layout.one_based or (layout is PLAIN and "region" in row)
    span = fields.interval(fields.position("start", start), fields.position("end", end), one_based)
    copies = fields.number("copy number", row.get("copies", ""))
    if "depth" in row:
        copies = fields.cnvnator_copies(contig, row["depth"])
    elif "log2" in row and "copies" not in row:
        copies = cnvkit.copies_from_log2(contig, row["log2"])
    if "kind" in row:
        kind = fields.kind_named(row["kind"])
    elif copies is None:
        raise ValueError("has neither a type nor a copy number")
    else:
        ploidy = fields.number("ploidy", row.get("ploidy", ""))
        kind = fields.kind_of(copies, 2 if ploidy is None else ploidy)
    caller = row.get("caller", "")
    caller = layout.tool if caller.upper() in MISSING else caller
    return CnvCall(row.get("sample", ""), contig, *span, kind, copies, caller, source)
