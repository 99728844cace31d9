"""Sample sheets: a row for each sample, with its name and its files."""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from varhone.errors import InputError
from varhone.files import PathArg, input_file
from varhone.tables import MISSING, columns_of, open_table, plain_title, require_lines, split_row

MOST_LINES = 100_000
_SEPARATORS = ("\t", ",", ";")
"""Not the space, which paths and title lines hold."""
_ALIGNMENTS = re.compile(r"\.(bam|cram)\b", re.IGNORECASE)
_log = logging.getLogger(__name__)


class Column(NamedTuple):
    name: str
    synonyms: tuple[str, ...] = ()
    """Best first. Letter case, spaces and punctuation do not count."""
    required: bool = True


class Entry(NamedTuple):
    sample: str
    files: dict[str, Path]
    """By column name; an optional column is absent where its cell is empty. The files may not exist."""
    source: str
    """The sheet and line, for messages."""


class SamplesFailed(InputError):
    """Raised once the other samples of a sheet are finished and written."""

    def __init__(self, sheet: PathArg, failures: Mapping[str, InputError], outcome: str) -> None:
        named = ", ".join(list(failures)[:3]) + (", ..." if len(failures) > 3 else "")
        cause = f"{len(failures)} of its samples failed ({named}), and {outcome}"
        super().__init__(sheet, cause, "mend or remove their rows, and run it again")
        self.sheet, self.failures, self.outcome = sheet, dict(failures), outcome

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.sheet, self.failures, self.outcome)


_SAMPLE = Column("sample", ("sample id", "sample name", "samples", "name", "id"))


def read_sheet(path: PathArg, columns: Sequence[Column]) -> list[Entry]:
    """The samples in order, each with the files in `columns`. Relative paths start at the sheet's folder."""
    sheet, columns = input_file(path), [_SAMPLE, *columns]
    require_lines(sheet, MOST_LINES, "a sample sheet")
    titles = {column.name: [*map(plain_title, (column.name, *column.synonyms))] for column in columns}
    required = [column.name for column in columns if column.required]
    table = open_table(
        sheet,
        lambda header: columns_of(header, titles).keys() >= set(required),
        _SEPARATORS,
        is_row=lambda cells, _: any(map(_ALIGNMENTS.search, cells)),  # a title names no alignments
    )
    if table is None:
        cause = f"has no header line with the columns {', '.join(required)}"
        raise InputError(sheet, cause, "add one, separated by tabs, commas or semicolons as the rows are")
    header, places = table.header, table.require_distinct(sheet, columns_of(table.header, titles))
    entries: dict[str, Entry] = {}
    for number, line in table.lines:
        cells, source = split_row(line, table.separator), f"{sheet}, line {number}"
        if cells == header or not any(cells):
            continue
        if columns_of(cells, titles).keys() >= places.keys():
            raise InputError(source, "is a second header, unlike the first", "give all rows the same columns")
        if cells[0].startswith("#"):
            if _ALIGNMENTS.search(line):
                _log.warning("%s: is left out, as it starts with #", source)
            continue
        _check_unread(source, cells, header, places, columns)
        entry = _entry(sheet, source, {name: cells[at] for name, at in places.items() if cells[at:]}, columns)
        if (first := entries.setdefault(entry.sample, entry)) is not entry:
            cause = f"names sample {entry.sample!r}, as does {first.source}"
            raise InputError(source, cause, "give each sample one row, under a name of its own")
    if not entries:
        raise InputError(sheet, "lists no samples", "add a row for each sample under the header")
    return list(entries.values())


def _check_unread(
    source: str, cells: list[str], header: list[str], places: dict[str, int], columns: list[Column]
) -> None:
    """Refuses cells that were surely meant to be read."""
    if any(cells[len(header) :]):
        cause = f"has {len(cells)} fields, but the header has {len(header)}"
        raise InputError(source, cause, "mend the line; put quotes around a cell that holds the separator")
    absent = [column.name for column in columns if column.name not in places]
    for at, cell in enumerate(cells):
        if absent and at not in places.values() and _ALIGNMENTS.search(cell):
            cause = f"has alignments in the unknown column {header[at]!r}"
            raise InputError(source, cause, f"name that column {' or '.join(absent)}, or remove it")


def _entry(sheet: Path, source: str, row: dict[str, str], columns: list[Column]) -> Entry:
    sample = row.pop(_SAMPLE.name, "")
    if not sample or not sample.isprintable():
        cause = f"sample {sample!r} holds an unprintable character" if sample else "names no sample"
        raise InputError(source, cause, "mend or remove the line")
    if any("\0" in cell for cell in row.values()):
        raise InputError(source, "holds a NUL character", "mend or remove the line")
    files = {
        name: sheet.parent / os.path.expanduser(cell)  # noqa: PTH111 (Path's raises for an unknown user)
        for name, cell in row.items()
        if cell.upper() not in (*MISSING, "-", "NONE")
    }
    for column in (column for column in columns[1:] if column.required and column.name not in files):
        raise InputError(source, f"gives no {column.name} for {sample!r}", "mend or remove the line")
    return Entry(sample, files, source)
