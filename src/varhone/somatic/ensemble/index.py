"""Millions of alleles, each with a few bytes about it, in arrays rather than Python objects."""

from array import array
from collections import defaultdict

import numpy as np

from varhone.genome.variants import Variant


class AlleleIndex:
    """Add in any order, `close`, and then look up from any thread."""

    def __init__(self, row: np.dtype) -> None:
        self._row = row
        self._numbers: dict[tuple[str, str], int] = {}
        self._changes: list[tuple[str, str]] = []
        self._added: dict[str, tuple[array[int], bytearray]] = defaultdict(lambda: (array("I"), bytearray()))
        self._sorted: dict[str, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}

    def add(self, allele: Variant, row: bytes) -> None:
        keys, rows = self._added[allele.contig]
        keys.extend((allele.position, self._numbers.setdefault(allele[2:], len(self._numbers))))
        rows += row

    def close(self) -> None:
        self._changes, self._numbers = list(self._numbers), {}
        while self._added:
            contig, (keys, rows) = self._added.popitem()
            positions, changes = np.frombuffer(keys, np.uint32).reshape(-1, 2).T
            order = np.argsort(positions, kind="stable")
            self._sorted[contig] = positions[order], changes[order], np.frombuffer(rows, self._row)[order]

    def between(self, contig: str, start: int, stop: int) -> tuple[list[Variant], np.ndarray]:
        """The alleles that start in [start, stop), and their rows."""
        if contig not in self._sorted:
            return [], np.zeros(0, self._row)
        positions, changes, rows = self._sorted[contig]
        within = slice(*np.searchsorted(positions, np.array([max(start, 0), stop], np.uint32)))
        keys = zip(positions[within].tolist(), changes[within].tolist(), strict=True)
        return [Variant(contig, position, *self._changes[change]) for position, change in keys], rows[within]
