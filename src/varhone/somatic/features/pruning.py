"""Choosing which pile-up columns a matrix keeps, by NeuSomatic's rules: weakly shown insertions go first."""

import numpy as np

from varhone.compiled import helper
from varhone.somatic.features.pileup import COUNT, GAP_ROW, ROWS

DROPPED, KEPT, PROTECTED = range(3)
_WEAK = 0.06


@helper
def prune(
    tumor: np.ndarray,
    reference_rows: np.ndarray,
    depth: float,
    is_insertion: bool,
    width: int,
    bases: np.ndarray,
    state: np.ndarray,
) -> None:
    """Set each column's `state`, aiming at no more than `width` that are not DROPPED. `bases` is scratch."""
    count = len(tumor)
    for column in range(count):
        bases[column], state[column] = 0, KEPT
        for row in range(GAP_ROW + 1, ROWS):
            bases[column] += tumor[column, row, COUNT]
    bases, state = bases[:count], state[:count]
    run_start, run_length = _protect_insertion(reference_rows, bases, state) if is_insertion else (0, 0)

    remaining = count - _drop_weak(reference_rows, bases, _WEAK * depth, state)
    if remaining <= width:
        return
    limit = min(_kth_smallest(bases, count - width), max(depth // 5, _WEAK * depth))
    weak = _drop_weak(reference_rows, bases, limit, state)
    remaining -= weak
    if is_insertion and weak > 3 and remaining < width:
        for _ in range(4):
            state[_strongest_dropped(bases, state)] = KEPT
        remaining += 4

    for step in range(2 * (count // 10)):
        column = count - 1 - step // 2 if step % 2 else step // 2
        if remaining > width and state[column] and tumor[column, reference_rows[column], COUNT] > 0.8 * depth:
            state[column], remaining = DROPPED, remaining - 1

    if remaining > width:
        for column in range(run_start, run_start + run_length):
            if column - run_start < min(remaining - width, run_length - 3) or (
                run_length == 2 and bases[column] <= _WEAK * depth
            ):
                state[column] = DROPPED


@helper
def _protect_insertion(reference_rows: np.ndarray, bases: np.ndarray, state: np.ndarray) -> tuple[int, int]:
    """Protect the best shown insertion columns. Returns the start and length of their main run."""
    strongest = 0.0
    run_start = run_length = length = 0
    for column in range(len(bases)):
        length = length + 1 if reference_rows[column] == GAP_ROW else 0
        if length:
            strongest = max(strongest, bases[column])
        if length >= max(run_length, 2):
            run_start, run_length = column + 1 - length, length
    shown = False
    for column in range(run_start, run_start + run_length):
        shown |= bases[column] > 0.05 * strongest
    run_length *= shown
    for column in range(len(bases)):
        in_long_run = run_length > 2 and run_start <= column < run_start + run_length
        if in_long_run or (reference_rows[column] == GAP_ROW and bases[column] >= 0.7 * strongest):
            state[column] = PROTECTED
    return run_start, run_length


@helper
def _drop_weak(reference_rows: np.ndarray, bases: np.ndarray, limit: float, state: np.ndarray) -> int:
    dropped = 0
    for column in range(len(bases)):
        if state[column] == KEPT and reference_rows[column] == GAP_ROW and bases[column] <= limit:
            state[column], dropped = DROPPED, dropped + 1
    return dropped


@helper
def _strongest_dropped(bases: np.ndarray, state: np.ndarray) -> int:
    best = -1
    for column in range(len(bases)):
        if state[column] == DROPPED and (best < 0 or bases[column] >= bases[best]):
            best = column
    return best


@helper
def _kth_smallest(values: np.ndarray, k: int) -> float:
    """For whole, non-negative values, counting from 1: bisection needs no copy to sort."""
    low, high = 0, 1 << 31
    while low < high:
        middle, within = (low + high) // 2, 0
        for value in values:
            within += value <= middle
        low, high = (low, middle) if within >= k else (middle + 1, high)
    return float(low)
