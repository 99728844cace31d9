"""Rows of depth with their places: checked, and gathered into cohorts."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from varhone.cnv.cohort import Cohort
from varhone.cnv.depth_tables.parsing import Labels, Rows
from varhone.cnv.targets import LONGEST_CONTIG, MOST_TARGETS, build_targets, contig_name
from varhone.errors import InputError
from varhone.files import PathArg

MOST_SAMPLES = 20_000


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
