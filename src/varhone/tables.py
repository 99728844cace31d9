"""Text tables as tools, spreadsheets and people write them."""

import csv
import gzip
import math
import re
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from numbers import Integral, Real
from typing import NamedTuple

from varhone.errors import InputError
from varhone.files import LONGEST_LINE, PathArg, input_file, is_gzipped, numbered_lines, open_text

SEPARATORS = ("\t", ",", ";", " ")
MISSING = frozenset(["", ".", "NA", "N/A", "NAN", "#N/A"])
"""In capitals."""
_LINES_BEFORE_HEADER, _CHARACTERS_BEFORE_HEADER = 20_000, 1 << 23
"""GATK puts a whole sequence dictionary there."""
# A spreadsheet's #N/A or #REF! starts a damaged row, not a comment.
_COMMENT = re.compile(r'[\s"]*#(?!N/A|[A-Z/0]+[!?])|(track|browser)\s')
_SUMMARY = re.compile(r"(.* |sub-?)?(totals?|sum|mean|median|average)( .*|:)?", re.IGNORECASE)
_FORMULA = re.compile(r"'*[=+\-@]")


class Table(NamedTuple):
    header: list[str]
    separator: str
    lines: Iterator[tuple[int, str]]
    """The rows, with their line numbers."""

    def require_distinct(self, path: PathArg, columns: dict[str, int]) -> dict[str, int]:
        """The `columns`, if no other has the title of one."""
        titles = list(map(plain_title, self.header))
        for at in (at for at in columns.values() if titles.count(titles[at]) > 1):
            raise InputError(path, f"has two columns named {self.header[at]!r}", "remove or rename one")
        return columns


def text_blocks(path: PathArg, size: int = 1 << 16) -> Iterator[tuple[range, str]]:
    """A file as runs of whole lines, of about `size` characters, each with its lines' numbers."""
    with (
        suppress(UnicodeDecodeError, gzip.BadGzipFile, EOFError, zlib.error),
        open_text(input_file(path)) as file,
    ):
        numbers = range(1)
        while len(block := file.read(size) + file.readline(LONGEST_LINE + size)) <= LONGEST_LINE + size:
            if not block:
                return
            numbers = range(numbers.stop, numbers.stop + block.count("\n", 0, -1) + 1)
            yield numbers, block
    deque(numbered_lines(path), 0)  # meets the same fault, and names it
    raise InputError(path, "changed while it was read", "run the command again")


def table_lines(path: PathArg) -> Iterator[tuple[int, str]]:
    """As `numbered_lines`, but the tab after an empty first cell stays, and so do the columns."""
    for numbers, block in text_blocks(path):
        for number, line in enumerate(block.split("\n"), numbers.start):
            if line := line.rstrip().lstrip(" "):
                yield number, line


def require_lines(path: PathArg, most: int, kind: str) -> None:
    """Counting is far quicker than reading, and takes no memory."""
    if not is_gzipped(file := input_file(path)) and file.stat().st_size <= most:
        return
    for numbers, _ in text_blocks(path):
        if numbers[-1] > most:
            raise InputError(
                path, f"has over {most:,} lines, the limit for {kind}", "split it, or give a smaller one"
            )


def split_row(line: str, separator: str) -> list[str]:
    fields = line.split(separator)
    if separator == " " or '"' in line:
        with suppress(csv.Error):  # a field past the module's limit, as CNVkit's lists of genes can be
            fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return list(map(str.strip, fields))


def _is_row(fields: list[str], header: list[str]) -> bool:
    is_full = sum(map(bool, fields)) >= min(len(header), 4)
    return is_full and not fields[0].startswith(("#", "@")) and any(field[:1].isdecimal() for field in fields)


def open_table(
    path: PathArg,
    is_header: Callable[[list[str]], bool],
    separators: Sequence[str] = SEPARATORS,
    is_row: Callable[[list[str], list[str]], bool] = _is_row,
) -> Table | None:
    """The table whose header is the first line that `is_header` accepts, under some separator.

    `sort` can leave the header among the rows: `is_row` tells those above it from a title, given the header.
    """
    lines, above, size = table_lines(path), list[tuple[int, str]](), 0
    for number, line in islice(lines, _LINES_BEFORE_HEADER):
        for separator in separators:
            if separator in line and is_header(header := split_row(line, separator)):
                rows = [each for each in above if is_row(split_row(each[1], separator), header)]
                return Table(header, separator, chain(rows, lines))
        above.append((number, line))
        if (size := size + len(line)) > _CHARACTERS_BEFORE_HEADER:
            break
    return None


def columns_of(header: list[str], titles: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """The column of each field that is there. `titles` has each one's plain titles, best first."""
    plain = list(map(plain_title, header))
    return {field: plain.index(each) for field, own in titles.items() for each in own[::-1] if each in plain}


def is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line))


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
