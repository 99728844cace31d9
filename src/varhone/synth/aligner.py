"""Aligning one edited read as BWA-MEM would: its scores, its leftmost gaps, and its choice to clip."""

import numpy as np

from varhone.compiled import kernel
from varhone.genome.bases import N
from varhone.reads.records import DELETION, INSERTION, MATCH, SOFT_CLIP

MISMATCH, GAP_OPEN, GAP_EXTEND, CLIP = 4, 6, 1, 5
Cigar = list[tuple[int, int]]
_START, _FROM_DELETION, _FROM_INSERTION, _DELETION_GOES_ON, _INSERTION_GOES_ON = 1, 2, 4, 8, 16
_NEVER = -(1 << 20)


def align(read: np.ndarray, reference: np.ndarray) -> tuple[int, Cigar]:
    """Where in `reference` the best local alignment of `read` starts, and its CIGAR."""
    steps = np.empty((len(read) + len(reference) + 2, 2), np.int64)
    moves, scores = np.empty((len(read), len(reference)), np.uint8), np.empty((2, len(reference)), np.int64)
    start, count = _align(read, reference, moves, scores, steps)
    return start, [(operation, length) for operation, length in steps[:count][::-1].tolist() if length]


@kernel
def _align(
    read: np.ndarray, reference: np.ndarray, moves: np.ndarray, scores: np.ndarray, steps: np.ndarray
) -> tuple[int, int]:
    above, insertions = scores[0], scores[1]
    for column in range(len(reference)):
        above[column] = insertions[column] = _NEVER
    best, best_row, best_column = _NEVER, 0, 0
    for row in range(len(read)):
        fresh, ending = (-CLIP if row else 0), (CLIP if row < len(read) - 1 else 0)
        diagonal = left = deletion = _NEVER
        for column in range(len(reference)):
            move = _START if fresh >= diagonal else 0
            unknown = read[row] == N or reference[column] == N
            score = max(diagonal, fresh) + (
                -1 if unknown else 1 if read[row] == reference[column] else -MISMATCH
            )
            if score - ending > best:
                best, best_row, best_column = score - ending, row, column
            diagonal = above[column]
            move |= _DELETION_GOES_ON if deletion > left - GAP_OPEN else 0
            move |= _INSERTION_GOES_ON if insertions[column] > diagonal - GAP_OPEN else 0
            deletion = max(deletion, left - GAP_OPEN) - GAP_EXTEND
            insertions[column] = max(insertions[column], diagonal - GAP_OPEN) - GAP_EXTEND
            move |= _FROM_DELETION if deletion > score else 0
            score = max(score, deletion)
            move |= _FROM_INSERTION if insertions[column] > score else 0
            above[column] = left = max(score, insertions[column])
            moves[row, column] = move

    row, column, state, count = best_row, best_column, MATCH, 1
    steps[0, 0], steps[0, 1] = SOFT_CLIP, len(read) - 1 - row
    while True:
        if steps[count - 1, 0] != state:
            steps[count, 0], steps[count, 1], count = state, 0, count + 1
        steps[count - 1, 1] += 1
        move = int(moves[row, column])
        if state == MATCH and move & _START:
            break
        goes_on = move & (_DELETION_GOES_ON if state == DELETION else _INSERTION_GOES_ON) and state != MATCH
        row, column = row - (state != DELETION), column - (state != INSERTION)
        if not goes_on:
            move = int(moves[row, column])
            state = INSERTION if move & _FROM_INSERTION else DELETION if move & _FROM_DELETION else MATCH
    steps[count, 0], steps[count, 1] = SOFT_CLIP, row
    return column, count + 1
