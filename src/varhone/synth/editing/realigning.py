"""Turning a long read's literal edits into the CIGAR that an aligner would give.

An alignment is held as columns: one CIGAR operation for each base or pair of bases. MATCH means equal bases,
and LOOSE is added wherever the alignment is to be reconsidered.
"""

import numpy as np

from varhone.compiled import helper, kernel
from varhone.reads.aligner import MINIMAP2, NO_BAND, Scores, align_into
from varhone.reads.records import DELETION, INSERTION, MATCH, SKIP, is_aligned, uses_query, uses_reference

LOOSE = 16
_MINIMAP2_HIFI = Scores(1, 4, 6, 2)
_HIFI_ERROR_RATE = 0.01
_WIDEST = 400
_FARTHEST_ANCHOR = 40


def scores_for(columns: np.ndarray) -> Scores:
    """Those that a read this accurate would be mapped with."""
    return _MINIMAP2_HIFI if np.count_nonzero(columns) < _HIFI_ERROR_RATE * len(columns) else MINIMAP2


@kernel
def realign(
    columns: np.ndarray, bases: np.ndarray, reference: np.ndarray, scores: Scores, anchor: int, overlap: int
) -> np.ndarray:
    """Rows of (operation, length), after aligning loose columns again between runs of `anchor` matches.

    `overlap` of each anchor's columns are aligned again too. The first and last columns never move.
    """
    # Gaps in one repeat must meet before they can merge or cancel.
    _shift_gaps_left(columns, bases, reference)
    moves, rows = np.empty((_WIDEST, _WIDEST), np.uint8), np.empty((2, _WIDEST), np.int64)
    steps, result = np.empty((_WIDEST + 2, 2), np.int64), np.empty(len(bases) + len(reference), np.uint8)
    done = size = offset = at = 0
    last = len(columns) - 1
    while done <= last:
        loose = max(done, 1)
        while loose < last and not columns[loose] & LOOSE:
            loose += 1
        start = stop = last + 1
        if loose < last:
            start = _edge(columns, loose, max(done - 1, 0), -1, anchor, overlap)
            stop = _edge(columns, loose, min(start + _WIDEST, last), 1, anchor, overlap) + 1
        for column in columns[done:start]:
            result[size], size = column, size + 1
            offset, at = offset + uses_query(_operation(column)), at + uses_reference(_operation(column))
        first_offset, first_at = offset, at
        for column in columns[start:stop]:
            offset, at = offset + uses_query(_operation(column)), at + uses_reference(_operation(column))
        if stop - start == 1:
            result[size], size = columns[start], size + 1
        elif stop > start:
            piece, under = bases[first_offset:offset], reference[first_at:at]
            count = align_into(piece, under, scores, True, NO_BAND, moves, rows, steps)[1]
            for step in range(count - 1, -1, -1):
                for _ in range(steps[step, 1]):
                    result[size], size = steps[step, 0] | LOOSE, size + 1
        done = stop
    _shift_gaps_left(result[:size], bases, reference)
    cigar = np.empty((size, 2), np.int32)
    return cigar[: _count_runs(result[:size], cigar)]


@helper
def _operation(column: int) -> int:
    return int(column) & LOOSE - 1


@helper
def _edge(columns: np.ndarray, loose: int, limit: int, step: int, anchor: int, overlap: int) -> int:
    """The farthest column to align with a loose one, in one direction and short of `limit`."""
    edge = latest_loose = loose
    matches = 0
    for index in range(loose + step, limit, step):
        column = columns[index]
        matches = matches + 1 if column == MATCH else 0
        if matches == anchor:
            return index - step * (anchor - overlap)
        if column & LOOSE:
            latest_loose = index
        if column == SKIP or abs(index - latest_loose) > _FARTHEST_ANCHOR:
            break
        # Without an anchor, at least do not stop inside a gap.
        if is_aligned(_operation(column)):
            edge = index
    return edge


@helper
def _shift_gaps_left(columns: np.ndarray, bases: np.ndarray, reference: np.ndarray) -> None:
    """Move each loose gap as far left as it goes without changing which bases are paired."""
    index = offset = at = 0
    while index < len(columns):
        column, size = columns[index], 1
        operation = _operation(column)
        if column in (INSERTION | LOOSE, DELETION | LOOSE):
            while index + size < len(columns) and columns[index + size] == column:
                size += 1
            text, lag = (bases, index - offset) if operation == INSERTION else (reference, index - at)
            for before in range(index - 1, 0, -1):
                passed = columns[before]
                if not is_aligned(_operation(passed)) or text[before - lag] != text[before - lag + size]:
                    break
                columns[before], columns[before + size] = column, passed
        index += size
        offset, at = offset + size * uses_query(operation), at + size * uses_reference(operation)


@helper
def _count_runs(columns: np.ndarray, cigar: np.ndarray) -> int:
    count, start, previous = 0, 0, -1
    for index in range(len(columns)):
        operation = _operation(columns[index])
        operation = MATCH if is_aligned(operation) else operation
        if operation != previous:
            cigar[count, 0], count, start, previous = operation, count + 1, index, operation
        cigar[count - 1, 1] = index + 1 - start
    return count
