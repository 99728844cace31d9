"""The rows of a depth table: parsed in bulk, checked, and gathered into cohorts."""

import re
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from varhone.cnv.cohort import Cohort
from varhone.cnv.depth_tables.parsing import LARGEST, Labels, Rows, plain_rows
from varhone.cnv.targets import LONGEST_CONTIG, MOST_TARGETS, build_targets, contig_name
from varhone.errors import InputError
from varhone.files import PathArg
from varhone.tables import MISSING, Table, is_comment, split_row, table_lines, text_blocks

_CELLS_AT_ONCE = 1 << 18
MOST_SAMPLES = 20_000
_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_ROUNDED = re.compile(r"\d([.,]\d{1,3})?E\+(0[5-9]|1\d)")
"""As a position in a narrow column is saved. Few depths are as large."""
_DECIMAL = re.compile(r"\d+\.\d+")


class Block(NamedTuple):
    """Some rows of depth, in any order."""

    samples: list[str]
    lines: np.ndarray
    contigs: Labels
    starts: np.ndarray
    ends: np.ndarray
    values: np.ndarray
    """float32, by row and sample."""
    gc: np.ndarray | None = None


class Stack:
    """Rows piled into one float32 array. Joining a list of them at the end would take twice the memory."""

    def __init__(self) -> None:
        self._first, self._bytes = np.empty((0, 0), np.float32), bytearray()

    def add(self, rows: np.ndarray) -> None:
        rows = rows.astype(np.float32, copy=False)
        if not len(self._first):
            self._first = rows  # not copied, since it may be a whole file
            return
        self._bytes += b"" if self._bytes else self._first.tobytes()
        self._bytes += rows.tobytes()

    def array(self) -> np.ndarray:
        if not self._bytes:
            return self._first
        return np.frombuffer(self._bytes, np.float32).reshape(-1, self._first.shape[1])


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


def block_of(
    path: PathArg,
    rows: Rows,
    samples: list[str],
    contigs: Labels,
    starts: np.ndarray,
    ends: np.ndarray,
    values: np.ndarray,
) -> Block:
    """Refuses a row whose place is not an interval."""
    sound = (starts >= 0) & (starts <= ends) & (ends < LONGEST_CONTIG)
    sound &= (np.floor(starts) == starts) & (np.floor(ends) == ends)
    if "" in contigs.names:
        sound &= contigs.codes != contigs.names.index("")
    if not sound.all():
        row = int(sound.argmin())
        cause = (
            "has a start after its end" if starts[row] > ends[row] else "has no proper contig, start and end"
        )
        raise InputError(f"{path}, line {rows.numbers[row]}", cause, "mend the line")
    names = []
    for code, name in enumerate(contigs.names):
        try:
            names.append(contig_name(name))
        except ValueError as fault:
            where = f"{path}, line {rows.numbers[(contigs.codes == code).argmax()]}"
            raise InputError(where, str(fault), "mend or remove the row") from None
    places = Labels(names, contigs.codes), starts.astype(np.int64), ends.astype(np.int64)
    return Block(samples, rows.numbers, *places, values.astype(np.float32, copy=False))


def require_samples(path: PathArg, count: int) -> None:
    if count > MOST_SAMPLES:
        cause = f"brings the samples to over {MOST_SAMPLES:,}, the limit"
        raise InputError(path, cause, "give them in batches, each of one kit")


def gather(path: PathArg, blocks: Iterable[Block]) -> list[Cohort]:
    """A cohort for each list of samples that the blocks name."""
    groups: dict[tuple[str, ...], tuple[list[Block], Stack]] = defaultdict(lambda: ([], Stack()))
    sizes = Counter[tuple[str, ...]]()
    for block in blocks:
        places, values = groups[samples := tuple(block.samples)]
        sizes[samples] += len(block.lines)
        require_samples(path, len(groups))
        if sizes[samples] > MOST_TARGETS:
            cause = f"has over {MOST_TARGETS:,} targets, the limit"
            raise InputError(path, cause, "measure depth on the kit's targets, or in wider windows")
        values.add(block.values)
        places.append(block._replace(values=np.empty(0), gc=None if block.gc is None else block.gc.copy()))
    cohorts = (_cohort_of(path, places, values.array()) for places, values in groups.values())
    return [cohort for cohort in cohorts if len(cohort.targets)]


def _cohort_of(path: PathArg, blocks: list[Block], values: np.ndarray) -> Cohort:
    """`values` has the rows of all the blocks, and is put in order where it lies."""
    targets, target_of_row = build_targets(
        [contig for block in blocks for contig in block.contigs.by_row()],
        np.concatenate([block.starts for block in blocks]),
        np.concatenate([block.ends for block in blocks]),
        _gc_fractions(path, blocks),
    )
    rows, last_rows = np.flatnonzero(target_of_row >= 0), np.zeros(len(targets), int)
    np.maximum.at(last_rows, target_of_row[rows], rows)
    for row in rows[last_rows[target_of_row[rows]] != rows]:
        if not np.array_equal(values[row], values[last_rows[target_of_row[row]]], equal_nan=True):
            where = f"{path}, line {np.concatenate([block.lines for block in blocks])[row]}"
            cause = "gives a target that another line gives, with another depth"
            raise InputError(where, cause, "keep one row for each target")
    moved = np.flatnonzero(last_rows != np.arange(len(targets)))
    for stripe in np.array_split(values, values.shape[1] // 64 + 1, axis=1):
        stripe[moved] = stripe[last_rows[moved]]
    return Cohort(targets, blocks[0].samples, values[: len(targets)].T)


def _gc_fractions(path: PathArg, blocks: list[Block]) -> np.ndarray | None:
    given = [block.gc for block in blocks if block.gc is not None]
    if not given:
        return None
    gc = np.concatenate(given).astype(float)
    # Per cent, as CODEX writes it, if most are; a lone large value is a fault.
    gc /= 100 if (gc > 1).sum() > (gc <= 1).sum() else 1
    for line in np.concatenate([block.lines for block in blocks])[gc > 1][:1]:
        raise InputError(f"{path}, line {line}", "gc is not a fraction", "give GC from 0 to 1, or NA")
    return gc.round(6)
