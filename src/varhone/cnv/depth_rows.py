"""The rows of a depth table: parsed in bulk, checked, and gathered into cohorts."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from varhone.cnv.cohort import Cohort
from varhone.cnv.targets import LONGEST_CONTIG, build_targets
from varhone.errors import InputError
from varhone.files import PathArg
from varhone.tables import Table, split_row

_CELLS_AT_ONCE = 1 << 19
_LARGEST = 1e15
_MISSING = {"", ".", "NA", "N/A", "#N/A"}
_SUMMARIES = {"total", "sum", "mean", "average"}


class Rows(NamedTuple):
    """Some consecutive rows of a table."""

    numbers: Sequence[int]
    """Their line numbers."""
    lines: Sequence[str]
    labels: list[str]
    """The first field of each."""
    values: np.ndarray
    """By row and chosen column: not negative, and NaN where missing."""


class Block(NamedTuple):
    """Some rows of depth, in any order."""

    samples: list[str]
    lines: np.ndarray
    contigs: list[str]
    starts: np.ndarray
    ends: np.ndarray
    values: np.ndarray
    """float32, by row and sample."""
    gc: np.ndarray | None = None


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
        if rows.labels:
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
    if text.upper() in _MISSING:
        return np.nan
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
    contigs: list[str],
    starts: np.ndarray,
    ends: np.ndarray,
    values: np.ndarray,
) -> Block:
    """Refuses a row whose place is not an interval."""
    sound = (starts >= 0) & (starts <= ends) & (ends < LONGEST_CONTIG)
    sound &= (np.floor(starts) == starts) & (np.floor(ends) == ends)
    if not sound.all() or "" in contigs:
        row = contigs.index("") if sound.all() else int(sound.argmin())
        cause = (
            "has a start after its end" if starts[row] > ends[row] else "has no proper contig, start and end"
        )
        raise InputError(f"{path}, line {rows.numbers[row]}", cause, "mend the line")
    shared = {contig: contig for contig in contigs}  # one string a contig, not one a row
    for label in (contig for contig in shared if contig.lower() in _SUMMARIES):
        where = f"{path}, line {rows.numbers[contigs.index(label)]}"
        raise InputError(where, f"{label!r} is a summary, not a target", "remove the row")
    places = list(map(shared.__getitem__, contigs)), starts.astype(np.int64), ends.astype(np.int64)
    return Block(samples, np.array(rows.numbers), *places, values.astype(np.float32))


def gather(path: PathArg, blocks: Iterable[Block]) -> list[Cohort]:
    """A cohort for each list of samples that the blocks name."""
    groups: dict[tuple[str, ...], list[Block]] = {}
    for block in blocks:
        groups.setdefault(tuple(block.samples), []).append(block)
    return [cohort for group in groups.values() if len((cohort := _cohort_of(path, group)).targets)]


def _cohort_of(path: PathArg, blocks: list[Block]) -> Cohort:
    targets, target_of_row = build_targets(
        [contig for block in blocks for contig in block.contigs],
        np.concatenate([block.starts for block in blocks]),
        np.concatenate([block.ends for block in blocks]),
        _gc_fractions(path, blocks),
    )
    depth = np.empty((len(blocks[0].samples), len(targets)), np.float32)
    placed = list(
        zip(blocks, np.split(target_of_row, np.cumsum([len(b.lines) for b in blocks])), strict=False)
    )
    for block, columns in placed:
        depth[:, columns[columns >= 0]] = block.values[columns >= 0].T
    repeats = np.r_[np.bincount(target_of_row[target_of_row >= 0]) > 1, False]
    for block, columns in placed:
        for row in np.flatnonzero(repeats[columns]):
            if not np.array_equal(depth[:, columns[row]], block.values[row], equal_nan=True):
                cause = "gives a target that another line gives, with another depth"
                raise InputError(f"{path}, line {block.lines[row]}", cause, "keep one row for each target")
    return Cohort(targets, blocks[0].samples, depth)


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
