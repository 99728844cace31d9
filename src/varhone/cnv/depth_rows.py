"""The numbers of a depth table, parsed in bulk and checked."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from varhone.cnv.tables import Table, split_row
from varhone.errors import InputError
from varhone.files import PathArg

_CELLS_AT_ONCE = 1 << 19
_LARGEST = 1e15
_MISSING = {"", ".", "NA", "N/A", "#N/A"}


class Rows(NamedTuple):
    """Some consecutive rows of a table."""

    numbers: Sequence[int]
    """Their line numbers."""
    lines: Sequence[str]
    labels: list[str]
    """The first field of each."""
    values: np.ndarray
    """By row and chosen column: not negative, and NaN where missing."""


def numeric_rows(path: PathArg, table: Table, columns: list[int]) -> Iterator[Rows]:
    while chunk := list(islice(table.lines, max(_CELLS_AT_ONCE // len(table.header), 1))):
        rows = _plain_rows(chunk, table, columns) or _careful_rows(path, chunk, table, columns)
        for row, column in np.argwhere((rows.values < 0) | (rows.values > _LARGEST))[:1]:
            value = rows.values[row, column]
            fault = "negative" if value < 0 else "too large"
            cause = f"{table.header[columns[column]]} is {fault} ({value:g})"
            raise InputError(
                f"{path}, line {rows.numbers[row]}", cause, "give raw read counts or mean depths"
            )
        yield rows


def _plain_rows(chunk: list[tuple[int, str]], table: Table, columns: list[int]) -> Rows | None:
    """The quick way, for rows as tools write them; None if any is unusual."""
    numbers, lines = zip(*chunk, strict=True)
    separator, gaps = table.separator, len(table.header) - 1
    if any(line.count(separator) != gaps or line[0] == "#" for line in lines):
        return None
    numeric = [line.replace("NA", "nan") for line in lines]
    try:
        values = np.loadtxt(numeric, delimiter=separator, usecols=columns, comments=None, ndmin=2)
    except ValueError:
        return None
    return Rows(numbers, lines, [line[: line.index(separator)].strip(' "') for line in lines], values)


def _careful_rows(path: PathArg, chunk: list[tuple[int, str]], table: Table, columns: list[int]) -> Rows:
    """Cell by cell: takes quotes, blanks and comments, and names what it cannot take."""
    chunk = [(number, line) for number, line in chunk if line[0] != "#" and line.strip(table.separator)]
    labels, values = [], np.empty((len(chunk), len(columns)))
    for row, (number, line) in enumerate(chunk):
        fields, where = split_row(line, table.separator), f"{path}, line {number}"
        if len(fields) != len(table.header):
            cause = f"has {len(fields)} columns, not {len(table.header)}"
            raise InputError(where, cause, "mend the line; write NA for a missing depth")
        labels.append(fields[0])
        values[row] = [_number(where, table, column, fields[column]) for column in columns]
    return Rows([number for number, _ in chunk], [line for _, line in chunk], labels, values)


def _number(where: str, table: Table, column: int, text: str) -> float:
    if text in _MISSING:
        return np.nan
    try:
        # Spreadsheets that separate by semicolons do so because the comma is their decimal point.
        return float(text.replace(",", ".") if table.separator == ";" else text)
    except ValueError:
        cause = f"{table.header[column]} is {text[:30]!r}, not a number"
        raise InputError(where, cause, "mend the line") from None
