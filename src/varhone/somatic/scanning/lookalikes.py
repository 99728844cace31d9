"""Counting together the indels that a long read's errors make out of one: near in place and in size."""

from typing import Any

import numpy as np

from varhone.compiled import helper, kernel
from varhone.somatic.scanning.gaps import CODE_BITS

SHORTEST_BLURRED = 3
"""Shorter indels are mostly read exactly, and their lookalikes are the common errors."""
LONGEST_IN_LONG_READS = 300
"""Beyond this an indel is a structural variant, and would reach out of a window's halo."""


@helper
def blur(growth: int) -> int:
    """How far from an indel its lookalikes may lie."""
    return 4 + min(abs(growth), 30)


@helper
def is_lookalike(growths: Any, growth: int) -> Any:
    return abs(growths - growth) <= abs(growth) // 4


class Lookalikes:
    """The distinct longer indels of one scan."""

    def __init__(self, gaps: np.ndarray) -> None:
        growths = gaps["inserted"] - gaps["deleted"]
        blurred = abs(growths) >= SHORTEST_BLURRED
        self._ids, firsts, self._reads = np.unique(gaps["id"][blurred], return_index=True, return_counts=True)
        self._growths = growths[blurred][firsts]

    def count(self, ids: np.ndarray, growths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The reads that show each indel or a lookalike, and whether it is the commonest of those."""
        reads, leads = np.zeros(len(ids), np.int64), np.ones(len(ids), bool)
        _count(self._ids, self._growths, self._reads, ids, growths, reads, leads)
        return reads, leads


@kernel
def _count(
    known_ids: np.ndarray,
    known_growths: np.ndarray,
    known_reads: np.ndarray,
    ids: np.ndarray,
    growths: np.ndarray,
    reads: np.ndarray,
    leads: np.ndarray,
) -> None:
    for number in range(len(ids)):
        size, position, most = abs(growths[number]), ids[number] >> CODE_BITS, 0
        if size < SHORTEST_BLURRED:
            continue
        reach = blur(size)
        for row in range(np.searchsorted(known_ids, position - reach << CODE_BITS), len(known_ids)):
            if known_ids[row] >> CODE_BITS > position + reach:
                break
            if is_lookalike(known_growths[row], growths[number]):
                reads[number] += known_reads[row]
                if known_reads[row] > most:
                    most, leads[number] = known_reads[row], known_ids[row] == ids[number]
