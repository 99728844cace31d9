"""What some reads hold over a stretch of the reference, as text."""

import numpy as np

from varhone.compiled import kernel
from varhone.genome.bases import decode
from varhone.reads.records import SKIP, Reads, cigar_step, move_to
from varhone.somatic.weighing.realignment import ROOM
from varhone.somatic.weighing.support import diagonal

_MOST_SEGMENTS = 16
_FROM_HEX = str.maketrans("0123456789abcdef", decode(np.arange(16)))


def segments_over(reads: Reads, rows: np.ndarray, first: int, stop: int, change: int) -> list[str]:
    """The bases over [first, stop) of some of these reads."""
    data, table = reads
    begins, ends = _offsets(data, table, rows, first, stop, change)
    lengths = ends - begins
    chosen = np.flatnonzero(
        (begins >= 0) & (ends <= table["length"][rows]) & (lengths > 0) & (lengths < ROOM // 2)
    )
    chosen = chosen[:: -(-len(chosen) // _MOST_SEGMENTS) or 1]
    segments = []
    for at, begin, end in np.column_stack([table["bases"][rows], begins, ends])[chosen].tolist():
        digits = data[at + begin // 2 : at + (end + 1) // 2].tobytes().hex()  # one digit a base
        segments.append(digits[begin % 2 :][: end - begin].translate(_FROM_HEX))
    return segments


@kernel
def _offsets(
    data: np.ndarray, table: np.ndarray, rows: np.ndarray, first: int, stop: int, change: int
) -> tuple[np.ndarray, np.ndarray]:
    """Where [first, stop) begins and ends in each read; one clipped on a side is taken to hold the change."""
    begins, ends = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    for index in range(len(rows)):
        read = table[rows[index]]
        left, right = diagonal(data, read, first), diagonal(data, read, stop - 1)
        if read["end"] < stop:
            right = left + change
        elif read["start"] > first:
            left = right - change
        begins[index], ends[index] = first + left, stop + right
        for step in range(move_to(data, read, first)[0], move_to(data, read, stop - 1)[0] + 1):
            if cigar_step(data, read, step)[0] == SKIP:  # an intron would be taken for a deletion
                begins[index] = -1
    return begins, ends
