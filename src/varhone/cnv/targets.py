"""Making Targets from rows in any order, or from a BED file."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from varhone.cnv.cohort import Targets
from varhone.errors import InputError
from varhone.files import PathArg, numbered_lines
from varhone.genome.contigs import contig_key

_FIELD = re.compile(r'[^\s,;"]+')
_COLUMN_TITLES = re.compile(r"(chrom|chr|contig|seq)\w*\W+(chrom_?)?(start|begin)", re.IGNORECASE)


def build_targets(
    contigs: Sequence[str], starts: np.ndarray, ends: np.ndarray, gc: np.ndarray | None = None
) -> tuple[Targets, np.ndarray]:
    """Targets from unsorted rows, and each row's target. Repeats share one; a row of no bases gets -1.

    Contigs come in the order 1, 2, ... 22, X, Y, others, so the result does not depend on the rows' order.
    """
    keys = {name: contig_key(name) for name in dict.fromkeys(contigs)}
    spellings = {key: name for name, key in reversed(keys.items())}
    ranks = {key: rank for rank, key in enumerate(sorted(spellings, key=_karyotype_order))}
    numbers = {name: ranks[key] for name, key in keys.items()}
    table = np.array([np.fromiter(map(numbers.__getitem__, contigs), np.int64), starts, ends], np.int64)
    order = np.lexsort(table[::-1])
    order = order[(table[1] < table[2])[order]]
    is_new = np.diff(table[:, order], prepend=-1).any(axis=0)
    target_of_row = np.full(len(contigs), -1)
    target_of_row[order] = np.cumsum(is_new) - 1
    kept = order[is_new]
    present, firsts = np.unique(table[0, kept], return_index=True)
    names = [spellings[key] for key in ranks]
    gc = np.full(len(kept), np.nan) if gc is None else np.asarray(gc, float)[kept]
    targets = Targets(
        [names[i] for i in present], np.r_[firsts, len(kept)], table[1, kept], table[2, kept], gc
    )
    return targets, target_of_row


def _karyotype_order(key: str) -> tuple[int, int, str]:
    return (0, int(key), key) if key.isdecimal() else (1 if key in ("X", "Y") else 2, 0, key)


def read_targets(path: PathArg) -> Targets:
    """The intervals of a BED file, or of a depth matrix. Those that overlap stay apart."""
    rows = list(_bed_rows(path))
    contigs, starts, ends = zip(*rows, strict=True) if rows else ((), (), ())
    targets = build_targets(contigs, np.array(starts), np.array(ends))[0]
    if not len(targets):
        raise InputError(
            path, "holds no interval with any bases in it", "give a BED file: contig, start, end"
        )
    return targets


def _bed_rows(bed: PathArg) -> Iterator[tuple[str, int, int]]:
    for number, line in numbered_lines(bed):
        fields = (
            [field.strip(' "') for field in line.split("\t", 3)] if "\t" in line else _FIELD.findall(line)
        )
        if (
            not fields
            or fields[0].startswith(("#", "track", "browser"))
            or _COLUMN_TITLES.match(" ".join(fields))
        ):
            continue
        where = f"{bed}, line {number}"
        if len(fields) < 3 or not (fields[1].isdecimal() and fields[2].isdecimal()):
            raise InputError(where, f"{line[:60]!r} is not contig, start, end", "mend it or start it with #")
        start, stop = int(fields[1]), int(fields[2])
        if start > stop:
            raise InputError(where, f"start {start} is after end {stop}", "mend the line")
        yield fields[0], start, stop
