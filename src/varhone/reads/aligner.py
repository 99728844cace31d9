"""Aligning two short sequences with affine, leftmost gaps: locally as BWA-MEM would, or end to end."""

from typing import NamedTuple

import numpy as np

from varhone.compiled import helper, kernel
from varhone.genome.bases import N
from varhone.reads.records import DELETION, INSERTION, MATCH, SOFT_CLIP

MISMATCH, GAP_OPEN, GAP_EXTEND, CLIP = 4, 6, 1, 5
Cigar = list[tuple[int, int]]
_START, _FROM_DELETION, _FROM_INSERTION, _DELETION_GOES_ON, _INSERTION_GOES_ON = 1, 2, 4, 8, 16
_NEVER = -(1 << 40)
NO_BAND = (_NEVER, -_NEVER)


class Scores(NamedTuple):
    """A reward and three costs. A gap of n bases costs `gap_open` + n * `gap_extend`; an N costs 1."""

    match: int
    mismatch: int
    gap_open: int
    gap_extend: int


BWA_MEM = Scores(1, MISMATCH, GAP_OPEN, GAP_EXTEND)
MINIMAP2 = Scores(2, 4, 4, 2)
"""Those for noisy reads, without the cheaper rate for gaps of over 20 bases."""


def align_whole(read: np.ndarray, reference: np.ndarray, scores: Scores = MINIMAP2) -> Cigar:
    """The best CIGAR that uses every base of both. Either may be empty, and an end may be a gap."""
    steps = np.empty((len(read) + len(reference) + 2, 2), np.int64)
    moves, rows = np.empty((len(read), len(reference)), np.uint8), np.empty((2, len(reference)), np.int64)
    _, count = align_into(read, reference, scores, True, NO_BAND, moves, rows, steps)
    return [(operation, length) for operation, length in steps[:count][::-1].tolist() if length]


@kernel
def align_into(
    read: np.ndarray,
    reference: np.ndarray,
    scores: Scores,
    whole: bool,
    band: tuple[int, int],
    moves: np.ndarray,
    rows: np.ndarray,
    steps: np.ndarray,
) -> tuple[int, int]:
    """The start, and how many (operation, length) rows of `steps` hold the CIGAR: last first, some empty.

    A local alignment keeps to the `band`, the least and most of column minus row, which must hold a cell.
    """
    row, column = _fill(read, reference, scores, whole, band, moves, rows)
    steps[0, 0], steps[0, 1] = SOFT_CLIP, len(read) - 1 - row
    count, state, goes_on = 1, MATCH, not whole
    while row >= 0 and column >= 0:
        move = int(moves[row, column])
        if not goes_on:
            state = INSERTION if move & _FROM_INSERTION else DELETION if move & _FROM_DELETION else MATCH
        if steps[count - 1, 0] != state:
            steps[count, 0], steps[count, 1], count = state, 0, count + 1
        steps[count - 1, 1] += 1
        row, column = row - (state != DELETION), column - (state != INSERTION)
        if state == MATCH and move & _START:
            break
        extended = _DELETION_GOES_ON if state == DELETION else _INSERTION_GOES_ON
        goes_on = state != MATCH and move & extended != 0
    if not whole:
        steps[count, 0], steps[count, 1] = SOFT_CLIP, row + 1
        return column + 1, count + 1
    steps[count, 0], steps[count, 1] = (INSERTION, row + 1) if row >= 0 else (DELETION, column + 1)
    return 0, count + 1


@helper
def _fill(
    read: np.ndarray,
    reference: np.ndarray,
    scores: Scores,
    whole: bool,
    band: tuple[int, int],
    moves: np.ndarray,
    rows: np.ndarray,
) -> tuple[int, int]:
    """Note the best move into each cell, and return the cell where the alignment ends."""
    match, mismatch, gap_open, gap_extend = scores
    above, insertions = rows[0], rows[1]
    for column in range(len(reference)):
        above[column] = -gap_open - gap_extend * (column + 1) if whole else _NEVER
        insertions[column] = _NEVER
    best, best_row, best_column = _NEVER, 0, 0
    for row in range(len(read)):
        fresh, ending = (-CLIP if row else 0), (CLIP if row < len(read) - 1 else 0)
        diagonal = left = deletion = _NEVER
        if whole:
            left = -gap_open - gap_extend * (row + 1)
            fresh, diagonal = _NEVER, left + gap_extend if row else 0
        base, first, last = read[row], max(row + band[0], 0), min(row + band[1] + 1, len(reference))
        if 0 < first < last:
            diagonal = above[first - 1]
        for column in range(first, last):
            move = _START if fresh >= diagonal else 0
            unknown = base == N or reference[column] == N
            score = max(diagonal, fresh) + (
                -1 if unknown else match if base == reference[column] else -mismatch
            )
            if not whole and score - ending > best:
                best, best_row, best_column = score - ending, row, column
            diagonal = above[column]
            move |= _DELETION_GOES_ON if deletion > left - gap_open else 0
            move |= _INSERTION_GOES_ON if insertions[column] > diagonal - gap_open else 0
            deletion = max(deletion, left - gap_open) - gap_extend
            insertions[column] = max(insertions[column], diagonal - gap_open) - gap_extend
            move |= _FROM_DELETION if deletion > score else 0
            score = max(score, deletion)
            move |= _FROM_INSERTION if insertions[column] > score else 0
            above[column] = left = max(score, insertions[column])
            moves[row, column] = move
    return (len(read) - 1, len(reference) - 1) if whole else (best_row, best_column)
