"""The numbers in a depth table's rows: read in bulk where they are plain, and else cell by cell."""

import re
from collections.abc import Generator, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np

from varhone.cnv.depth_tables.parsing import LARGEST, Labels, Rows, plain_rows
from varhone.errors import InputError
from varhone.files import PathArg
from varhone.tables import MISSING, Table, is_comment, split_row, table_lines, text_blocks

_CELLS_AT_ONCE = 1 << 18
_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_ROUNDED = re.compile(r"\d([.,]\d{1,3})?E\+(0[5-9]|1\d)")
"""As a position in a narrow column is saved. Few depths are as large."""
_DECIMAL = re.compile(r"\d+\.\d+")


def numeric_rows(path: Path, table: Table, columns: list[int], texts: Sequence[int] = (0,)) -> Iterator[Rows]:
    """The numbers in `columns` and the text in `texts`. Reads line by line only from the first oddity on."""
    if (first := next(table.lines, None)) is None:
        return
    if table.separator == ";":
        _refuse_thousands(path, first[0], columns)
    layout = table.separator, len(table.header), np.array(columns), list(texts)
    unread = yield from _rows_in_bulk(path, first[0], layout)
    if unread is None:
        return
    lines = (line for line in chain([first], table.lines) if line[0] >= unread)
    while chunk := list(islice(lines, max(_CELLS_AT_ONCE // len(table.header), 1))):
        numbers, text = np.array([number for number, _ in chunk]), "\n".join(line for _, line in chunk)
        rows = plain_rows(text, numbers, *layout) or _careful_rows(path, chunk, table, columns, texts)
        if len(rows.numbers):
            yield rows


def _rows_in_bulk(
    path: Path, number: int, layout: tuple[str, int, np.ndarray, list[int]]
) -> Generator[Rows, None, int | None]:
    """Plain rows from line `number` on. Returns the first line left unread, if any is."""
    for lines, text in text_blocks(path, 4 * _CELLS_AT_ONCE):
        if not len(numbers := np.arange(max(lines.start, number), lines.stop)):
            continue
        text = text.split("\n", numbers[0] - lines.start)[-1]
        if (rows := plain_rows(text, numbers, *layout)) is None:
            return int(numbers[0])
        if len(rows.numbers):
            yield rows
    return None


def _refuse_thousands(path: Path, first: int, columns: list[int]) -> None:
    """Where semicolons separate, 1.234 may be over a thousand, unless some other number's point cannot be."""
    doubtful, wanted = None, set(columns)
    for number, line in table_lines(path):
        cells = enumerate(split_row(line, ";") if number >= first and "." in line else ())
        for text in (text for column, text in cells if column in wanted and _DECIMAL.fullmatch(text)):
            if not _THOUSANDS.fullmatch(text):
                return
            doubtful = doubtful or (number, text)
    if doubtful:
        cause = f"{doubtful[1]} may be a fraction or have a point between its thousands"
        raise InputError(f"{path}, line {doubtful[0]}", cause, "save it without that point, or with tabs")


def _careful_rows(
    path: PathArg, chunk: list[tuple[int, str]], table: Table, columns: list[int], texts: Sequence[int]
) -> Rows:
    """Cell by cell: takes quotes, blanks and comments, and names what it cannot take."""
    numbers, labels, values = list[int](), [], np.empty((len(chunk), len(columns)))
    for number, line in chunk:
        fields, where = split_row(line, table.separator), f"{path}, line {number}"
        if fields == table.header or not any(fields):  # files joined by `cat` repeat the header
            continue
        if fields[:3] == table.header[:3]:
            raise InputError(where, "is a second header, unlike the first", "give each table as its own file")
        if is_comment(line):
            continue
        if len(fields) < len(table.header) or any(fields[len(table.header) :]):
            cause = f"has {len(fields)} columns, not {len(table.header)}"
            raise InputError(where, cause, "mend the line; write NA for a missing depth")
        values[len(numbers)] = [_number(where, table, column, fields[column]) for column in columns]
        labels.append([fields[column] for column in texts])
        numbers.append(number)
    values = values[: len(numbers)]
    for row, column in np.argwhere((values < 0) | (values > LARGEST))[:1]:
        value = values[row, column]
        cause = f"{table.header[columns[column]]} is {'negative' if value < 0 else 'too large'} ({value:g})"
        raise InputError(f"{path}, line {numbers[row]}", cause, "give raw read counts or mean depths")
    return Rows(np.array(numbers), list(map(Labels.of, zip(*labels, strict=True))), values)


def _number(where: str, table: Table, column: int, text: str) -> float:
    if text.upper() in MISSING:
        return np.nan
    if _ROUNDED.fullmatch(text):
        cause = f"{table.header[column]} {text} has been rounded by a spreadsheet"
        raise InputError(where, cause, "widen the column, and save it again")
    try:
        # Spreadsheets that separate by semicolons do so because the comma is their decimal point.
        return float(text.replace(",", ".") if table.separator == ";" else text)
    except ValueError:
        cause = f"{table.header[column]} is {text[:30]!r}, not a number"
        raise InputError(where, cause, "mend the line") from None
