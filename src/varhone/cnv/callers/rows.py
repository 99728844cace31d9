"""Recognising a table of calls, and reading its rows as named fields."""

import logging
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from varhone.cnv.callers.fields import KINDS, located
from varhone.cnv.callers.layouts import TITLES, UNTITLED, Titled, Untitled
from varhone.files import numbered_lines
from varhone.tables import (
    SEPARATORS,
    columns_of,
    is_comment,
    is_summary,
    open_table,
    plain_title,
    split_row,
    unescaped,
)

_log = logging.getLogger(__name__)

Row = tuple[int, dict[str, str]]


class Rows(NamedTuple):
    layout: Titled | Untitled
    fields: set[str]
    rows: Iterator[Row]
    """Each with its line number."""


def content(path: Path) -> Iterator[tuple[int, str]]:
    return (line for line in numbered_lines(path) if _has_content(line[1]))


def titled_rows(path: Path, layouts: tuple[Titled, ...]) -> Rows | None:
    table = open_table(path, lambda header: _match(header, layouts) is not None)
    if table is None or (match := _match(table.header, layouts)) is None:
        return None
    layout, columns, width = match[0], table.require_distinct(path, match[1]), len(table.header)

    def rows() -> Iterator[Row]:
        numbered = None
        for number, line in table.lines:
            cells = split_row(line, table.separator)
            # Files joined by `cat` repeat the header.
            if cells == table.header or not (_has_content(line) or _starts_with_sample(cells, columns)):
                continue
            if numbered is None:  # R and pandas write row numbers under no title
                numbered = len(cells) == width + 1 and cells[0].isdecimal() and cells[-1] != ""
            row = _named(cells[numbered:], columns)
            if _is_totals(path, number, cells, row):
                continue
            if any(cells[numbered + width :]):
                with located(path, number):
                    raise ValueError(f"has {len(cells) - numbered} fields, but the header has {width}")
            yield number, row

    return Rows(layout, set(columns), rows())


def untitled_rows(path: Path) -> Rows | None:
    for _, first in islice(content(path), 1):
        for separator in SEPARATORS:
            joined = "\t".join(split_row(first, separator))
            if layout := next((each for each in UNTITLED if each.row.match(joined)), None):
                columns = {field: column for column, field in enumerate(layout.columns.split())}
                split = ((number, split_row(line, separator)) for number, line in content(path))
                named = ((number, cells, _named(cells, columns)) for number, cells in split)
                rows = ((n, row) for n, cells, row in named if not _is_totals(path, n, cells, row))
                return Rows(layout, set(columns), rows)
    return None


def _has_content(line: str) -> bool:
    return not is_comment(line) and bool(line.strip('",; \t'))


def _starts_with_sample(cells: list[str], columns: dict[str, int]) -> bool:
    """Then a row is no comment, though the sample be named #1."""
    filled = [column for column, cell in enumerate(cells) if cell]
    return len(filled) > 2 and filled[0] == columns.get("sample")


def _is_totals(path: Path, number: int, cells: list[str], row: dict[str, str]) -> bool:
    """A spreadsheet's sums look like a place and a copy number. A real call of sample Sum has a type."""
    label = next(filter(None, cells), "")
    if found := is_summary(label) and row.get("kind", "").strip("<>").lower() not in KINDS:
        _log.warning("%s, line %d: %r is left out as a summary", path, number, label)
    return found


def _named(cells: list[str], columns: dict[str, int]) -> dict[str, str]:
    return {field: unescaped(cells[i]) if i < len(cells) else "" for field, i in columns.items()}


def _match(header: list[str], layouts: tuple[Titled, ...]) -> tuple[Titled, dict[str, int]] | None:
    """The first layout that fits, and the column of each of its fields."""
    titles = set(map(plain_title, header))
    for layout in layouts:
        if layout.marks <= titles:
            columns = columns_of(header, TITLES | {field: (title,) for field, title in layout.titles.items()})
            if columns.keys() >= {"contig", "start", "end"}:
                columns.pop("region", None)
            elif "region" not in columns:
                continue
            if columns.keys() & {"kind", "copies", "log2"}:
                return layout, columns
    return None
