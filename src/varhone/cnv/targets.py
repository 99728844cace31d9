"""Making Targets from rows, a BED file or windows, and fitting them to a genome."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from varhone.cnv.cohort import Targets
from varhone.errors import InputError, require_range
from varhone.files import PathArg
from varhone.genome.bases import A, C, G, T
from varhone.genome.contigs import Contigs, contig_key
from varhone.genome.reference import Reference
from varhone.genome.regions import MOST_REGION_LINES, bed_lines
from varhone.tables import MISSING, is_summary, require_lines

LONGEST_CONTIG = 1 << 36
MOST_TARGETS = 1 << 25
_log = logging.getLogger(__name__)


@lru_cache(1 << 12)
def contig_name(text: str) -> str:
    """From a cell, or ValueError. pandas writes contig 2 as 2.0 once its column has held a gap."""
    if text.upper() in MISSING or not re.fullmatch(r"[!-~]+", text) or text[0] == "#":
        raise ValueError(f"{text[:40]!r} is not the name of a contig")
    if is_summary(text):
        raise ValueError(f"{text[:40]!r} is a summary, not a contig")
    return text.removesuffix(".0") if text[:-2].isdecimal() else text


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


def united(ours: Targets, theirs: Targets) -> tuple[Targets, np.ndarray, np.ndarray]:
    """The targets of both, and where the rows of each are among them."""
    pair = ours, theirs
    contigs = [name for one in pair for name in one.contigs for _ in one.on(name)]
    columns = (
        np.concatenate(both) for both in zip(*((one.starts, one.ends, one.gc) for one in pair), strict=True)
    )
    both, rows = build_targets(contigs, *columns)
    return both, rows[: len(ours)], rows[len(ours) :]


def target_difference(ours: Targets, theirs: Targets) -> str:
    if len(ours) != len(theirs):
        return f"{len(theirs)} of them, not {len(ours)}"
    keys = [list(map(contig_key, one.contigs)) for one in (ours, theirs)]
    if keys[0] != keys[1] or not np.array_equal(ours.firsts, theirs.firsts):
        return "on other contigs"
    for row in np.flatnonzero((ours.starts != theirs.starts) | (ours.ends != theirs.ends))[:1]:
        contig = ours.contig_of(row)
        return f"{contig}:{theirs.starts[row]}-{theirs.ends[row]}, not {ours.starts[row]}-{ours.ends[row]}"
    return ""


def log_respelling(path: PathArg, contigs: Iterable[str], targets: Targets, owner: PathArg) -> None:
    """Tell of the first of the `contigs` of `path` that is matched to one that `owner` spells otherwise."""
    for contig in contigs:
        if (rows := targets.on(contig)) and (name := targets.contig_of(rows[0])) != contig:
            _log.info("%s: its %s is the %s of %s, and so on", path, contig, name, owner)
            return


def _karyotype_order(key: str) -> tuple[int, float, str]:
    return (0, float(key), key) if key.isdecimal() else (1 if key in ("X", "Y") else 2, 0, key)


def bed_rows(path: PathArg) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Contigs, starts and ends, in the file's order."""
    require_lines(path, MOST_REGION_LINES, "a file of targets")
    contigs, starts, ends = [], [], []
    for number, contig, start, end in bed_lines(path):
        if end >= LONGEST_CONTIG:
            raise InputError(f"{path}, line {number}", f"end {end} is beyond any contig", "mend the line")
        try:
            contigs.append(contig_name(contig))
        except ValueError as fault:
            raise InputError(f"{path}, line {number}", str(fault), "mend or remove the line") from None
        starts.append(start)
        ends.append(end)
    if starts == ends:
        raise InputError(
            path, "holds no interval with any bases in it", "give a BED file: contig, start, end"
        )
    return contigs, np.array(starts), np.array(ends)


def read_targets(path: PathArg) -> Targets:
    """The intervals of a BED file, or of a depth matrix. Those that overlap stay apart."""
    return build_targets(*bed_rows(path))[0]


def tile(lengths: dict[str, int], window: int) -> Targets:
    """Windows from the start of every contig; the last of each may be shorter."""
    require_range("window", window, sum(lengths.values()) // MOST_TARGETS + 1, LONGEST_CONTIG)
    contigs = sorted(lengths, key=lambda contig: _karyotype_order(contig_key(contig)))
    starts = [np.arange(0, lengths[contig], window) for contig in contigs]
    ends = [np.minimum(own + window, lengths[contig]) for contig, own in zip(contigs, starts, strict=True)]
    firsts = np.cumsum([0, *map(len, starts)])
    return Targets(contigs, firsts, np.concatenate(starts), np.concatenate(ends), np.full(firsts[-1], np.nan))


def contig_names(targets: Targets, lengths: dict[str, int], path: Path) -> dict[str, str]:
    """What a file calls each of the targets' contigs that it has. Refuses a file of another genome."""
    theirs = Contigs(path, lengths)
    found = {contig: theirs.name_for(contig, "the targets") for contig in targets.contigs}
    names = {contig: name for contig, name in found.items() if name}
    remedy = "use targets, reads and a reference of one genome build"
    if missing := [contig for contig in found if contig not in names]:
        count = sum(len(targets.on(contig)) for contig in missing)
        cause = f"lacks the contigs of {count} targets ({', '.join(missing[:3])}; it has {theirs.examples})"
        if not names:
            raise InputError(path, cause, remedy)
        _log.warning("%s: %s", path, cause)
    for contig, name in names.items():
        if (start := targets.starts[targets.on(contig)[-1]]) >= lengths[name]:
            raise InputError(
                path, f"{name} has {lengths[name]} bases, but a target starts at {start}", remedy
            )
    return names


def with_gc(targets: Targets, reference: Reference | None) -> Targets:
    """The same targets, with unknown GC taken from the reference's A, C, G and T."""
    gc = targets.gc.copy()
    if reference is None or not np.isnan(gc).any():
        return targets
    for contig, name in contig_names(targets, reference.lengths, reference.path).items():
        rows = targets.on(contig)
        for row in np.flatnonzero(np.isnan(gc[rows.start : rows.stop])) + rows.start:
            start, end = int(targets.starts[row]), min(int(targets.ends[row]), reference.lengths[name])
            codes = reference.stretch(name, start, end).codes.tobytes()
            strong, weak = codes.count(C) + codes.count(G), codes.count(A) + codes.count(T)
            gc[row] = strong / (strong + weak) if strong + weak else np.nan
    return replace(targets, gc=gc)
