"""Text tables as tools, spreadsheets and people write them."""

import csv
import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice
from numbers import Integral, Real
from typing import NamedTuple

from varhone.files import PathArg, numbered_lines

SEPARATORS = ("\t", ",", ";", " ")
_LINES_BEFORE_HEADER = 20_000
"""GATK puts a whole sequence dictionary there."""
_SUMMARY = re.compile(r"(.* |sub-?)?(totals?|sum|mean|median|average)( .*|:)?", re.IGNORECASE)
_FORMULA = re.compile(r"'*[=+\-@]")


class Table(NamedTuple):
    header: list[str]
    separator: str
    lines: Iterator[tuple[int, str]]
    """The rows, with their line numbers."""


def split_row(line: str, separator: str) -> list[str]:
    fields = line.split(separator)
    if separator == " " or '"' in line:
        with suppress(csv.Error):  # a field past the module's limit, as CNVkit's lists of genes can be
            fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [field.strip() for field in fields]


def open_table(path: PathArg, is_header: Callable[[list[str]], bool]) -> Table | None:
    """The table whose header is the first line that `is_header` accepts, under some separator."""
    lines, above = numbered_lines(path), list[tuple[int, str]]()
    for number, line in islice(lines, _LINES_BEFORE_HEADER):
        for separator in SEPARATORS:
            if separator in line and is_header(header := split_row(line, separator)):
                # `sort` can leave the header among the rows, and those above it must not pass for a title.
                rows = [each for each in above if _is_row(split_row(each[1], separator), header)]
                return Table(header, separator, chain(rows, lines))
        if not line.startswith(("#", "@")):
            above.append((number, line))
    return None


def plain_title(title: str) -> str:
    return re.sub(r"[\W_]", "", title.lower())


def is_summary(label: str) -> bool:
    """Whether a spreadsheet's user would put this beside a row of totals."""
    return bool(_SUMMARY.fullmatch(label))


def cell(value: object, missing: str = "NA") -> str:
    """A value as text, with fractions to four places."""
    if isinstance(value, (str, int)):  # most cells are, and the abstract types are slow to test for
        return str(value)
    if isinstance(value, Real) and not isinstance(value, Integral):
        return f"{float(value):z.4f}".rstrip("0").rstrip(".") if math.isfinite(value) else missing
    return missing if value is None else str(value)


def escaped(text: str) -> str:
    """Free text as a tab-separated cell that no spreadsheet takes for a formula."""
    text = f"'{text}" if _FORMULA.match(text) else text
    return '"' + text.replace('"', '""') + '"' if re.search('["\t]', text) else text


def unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _is_row(fields: list[str], header: list[str]) -> bool:
    return sum(map(bool, fields)) >= min(len(header), 4) and any(field[:1].isdecimal() for field in fields)
