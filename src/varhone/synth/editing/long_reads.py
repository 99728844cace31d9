"""Writing variants into long reads, keeping their ends, their errors and their qualities."""

from typing import NamedTuple

import numpy as np

from varhone.compiled import kernel
from varhone.genome.reference import Stretch
from varhone.reads.records import (
    DELETION,
    DIFFERENT,
    HARD_CLIP,
    INSERTION,
    MATCH,
    SKIP,
    SOFT_CLIP,
    is_aligned,
    uses_query,
    uses_reference,
)
from varhone.synth.bams.batches import Batch, Unpacked, store, stored_bytes, unpack
from varhone.synth.editing.changes import Changes
from varhone.synth.editing.misreading import other_base
from varhone.synth.editing.realigning import LOOSE, realign, scores_for

_NEAR_END = 5
_ANCHOR, _OVERLAP = 10, 6
_HOLE = 30
"""A read says nothing about a site that touches a deletion this long."""
_NEARBY = 300
_LONGEST_COPIED_GAP = 4


class _Alignment(NamedTuple):
    """The unclipped part of a read."""

    columns: np.ndarray
    bases: np.ndarray
    qualities: np.ndarray


def edit_long_reads(
    batch: Batch, changes: Changes, stretch: Stretch, generator: np.random.Generator
) -> Batch:
    """Apply those non-overlapping variants that each alignment covers with room to spare."""
    rows, firsts = np.unique(changes.table["row"], return_index=True)
    added, origin = [np.empty(0, np.uint8)], len(batch.data)
    for row, own in zip(rows, np.split(changes.table, firsts[1:]), strict=True):
        read = batch.table[row]
        old = unpack(batch.data, read, stretch)
        covered = _covered(own, read["start"], old.cigar)
        if len(covered):
            reference = stretch.codes[read["start"] - stretch.origin : read["end"] - stretch.origin]
            cigar, bases, qualities = _edited(old, reference, covered, changes.alleles, generator)
            out = np.empty(stored_bytes(len(cigar), len(bases)), np.uint8)
            added.append(out[: store(read, cigar, bases, qualities, out, origin)])
            origin += len(added[-1])
    return batch.extended(np.concatenate(added))


def _edited(
    read: Unpacked,
    reference: np.ndarray,
    changes: np.ndarray,
    alts: np.ndarray,
    generator: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The new CIGAR, bases and qualities."""
    cigar, _, bases, qualities = read
    inner = np.flatnonzero((cigar[:, 0] != SOFT_CLIP) & (cigar[:, 0] != HARD_CLIP))
    head, tail = cigar[: inner[0]], cigar[inner[-1] + 1 :]
    before, after = (clips[clips[:, 0] == SOFT_CLIP, 1].sum() for clips in (head, tail))
    first, last = before, len(bases) - after
    columns = _columns(cigar[inner], bases[first:last], reference)
    old = _Alignment(columns, bases[first:last], qualities[first:last])
    new = _plant(old, reference, changes, alts, generator)
    realigned = realign(new.columns, new.bases, reference, scores_for(columns), _ANCHOR, _OVERLAP)
    return (
        np.vstack([head, realigned, tail]),
        np.concatenate([bases[:first], new.bases, bases[last:]]),
        np.concatenate([qualities[:first], new.qualities, qualities[last:]]),
    )


def _covered(changes: np.ndarray, start: int, cigar: np.ndarray) -> np.ndarray:
    """A row for each change that a read covers: a start and stop in its reference, then in the new bases.

    Indels lose their first base.
    """
    operations, lengths = cigar.T
    ends = np.cumsum(lengths * uses_reference(operations))
    is_indel = changes["alt_length"] != changes["stop"] - changes["position"]
    starts, stops = changes["position"] + is_indel - start, changes["stop"] - start
    is_hole = (operations == SKIP) | ((operations == DELETION) & (lengths >= _HOLE))
    clear = np.searchsorted(ends[is_hole], starts) == np.searchsorted(
        (ends - lengths)[is_hole], stops, "right"
    )
    covered = clear & (starts >= _NEAR_END) & (stops <= ends[-1] - _NEAR_END) & np.any(is_aligned(operations))
    alts = changes["alt"] + is_indel, changes["alt"] + changes["alt_length"]
    return np.column_stack([starts, stops, *alts])[covered]


@kernel
def _columns(cigar: np.ndarray, bases: np.ndarray, reference: np.ndarray) -> np.ndarray:
    columns = np.empty(len(bases) + len(reference), np.uint8)
    size = offset = at = 0
    for step in range(len(cigar)):
        operation, length = cigar[step, 0], cigar[step, 1]
        if is_aligned(operation):
            for index in range(length):
                columns[size + index] = MATCH if bases[offset + index] == reference[at + index] else DIFFERENT
        elif operation in (INSERTION, DELETION, SKIP):
            columns[size : size + length] = operation
        else:
            continue
        size += length
        offset, at = offset + length * uses_query(operation), at + length * uses_reference(operation)
    return columns[:size]


@kernel
def _plant(
    old: _Alignment, reference: np.ndarray, changes: np.ndarray, alts: np.ndarray, rng: np.random.Generator
) -> _Alignment:
    """The literal result of the changes. Replaced bases keep their errors; deleted ones take theirs away."""
    room = len(old.columns) + (1 + _LONGEST_COPIED_GAP) * len(alts)
    new = _Alignment(np.empty(room, np.uint8), np.empty(room, np.uint8), np.empty(room, np.uint8))
    index = offset = at = size = length = 0
    for number in range(len(changes) + 1):
        if number < len(changes):
            start, stop, alt = (
                changes[number, 0],
                changes[number, 1],
                alts[changes[number, 2] : changes[number, 3]],
            )
        else:
            start, stop, alt = len(reference) + 1, len(reference) + 1, alts[:0]
        if start < stop and not len(alt):
            # The read's own slips lie at the left of a repeat, and must outlive a deletion from it.
            limit = changes[number + 1, 0] if number + 1 < len(changes) else len(reference) - _NEAR_END
            while stop < limit and reference[start] == reference[stop]:
                start, stop = start + 1, stop + 1
        paired = min(start + len(alt), stop)
        while index < len(old.columns) and at < stop:
            column = int(old.columns[index])
            has_base, base = uses_query(column), old.bases[min(offset, len(old.bases) - 1)]
            is_inside = at > start or (at == start and column != INSERTION)
            is_deleted = is_inside and at >= paired and (column != INSERTION or at > paired)
            if is_deleted and uses_reference(column):
                new.columns[size], size = (SKIP if column == SKIP else DELETION | LOOSE), size + 1
            elif not is_deleted:
                if is_inside and is_aligned(column):
                    # A base that was misread stays misread.
                    planted = alt[at - start]
                    base = planted if column == MATCH else reference[at] if base == planted else base
                new.columns[size], size = column | LOOSE * is_inside, size + 1
                if has_base:
                    new.bases[length], new.qualities[length], length = base, old.qualities[offset], length + 1
            index, offset, at = index + 1, offset + has_base, at + uses_reference(column)
        if len(alt) > stop - start:
            added = _as_read(alt[stop - start :], old, index, offset, new, length, rng)
            new.columns[size : size + added] = INSERTION | LOOSE
            size, length = size + added, length + added
    return _Alignment(new.columns[:size], new.bases[:length], new.qualities[:length])


@kernel
def _as_read(
    inserted: np.ndarray,
    old: _Alignment,
    index: int,
    offset: int,
    new: _Alignment,
    length: int,
    rng: np.random.Generator,
) -> int:
    """Append bases with the errors and qualities of a random stretch near column `index`; say how many."""
    source = min(max(index + int((2 * rng.random() - 1) * _NEARBY), 0), len(old.columns) - 1)
    for column in old.columns[min(source, index) : max(source, index)]:
        offset += uses_query(int(column)) * (1 if source > index else -1)
    # Copying starts after an aligned base, so that it never begins inside a gap.
    done, added, gap = -1, 0, _LONGEST_COPIED_GAP
    while done < len(inserted):
        column = int(old.columns[source])
        gap = 0 if is_aligned(column) else gap + 1
        if gap <= _LONGEST_COPIED_GAP:
            if done >= 0 and uses_query(column):
                base = old.bases[offset] if column == INSERTION else inserted[done]
                new.bases[length + added] = other_base(base, rng.random()) if column == DIFFERENT else base
                new.qualities[length + added], added = old.qualities[offset], added + 1
            done += uses_reference(column)
        source, offset = source + 1, offset + uses_query(column)
        if source == len(old.columns):
            source = offset = 0
    return added
