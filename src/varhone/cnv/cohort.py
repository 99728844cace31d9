"""Depth by sample and target."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from varhone.cnv.measures import Measure
from varhone.genome.contigs import contig_key


@dataclass(frozen=True)
class Targets:
    """Exome targets or windows, 0-based and half-open: grouped by contig, then sorted by start and end."""

    contigs: list[str]
    firsts: np.ndarray
    """Contig i owns rows firsts[i] to firsts[i + 1]."""
    starts: np.ndarray
    ends: np.ndarray
    gc: np.ndarray
    """A fraction, or NaN where unknown."""

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def _rows(self) -> dict[str, range]:
        return {contig_key(name): range(*self.firsts[i : i + 2]) for i, name in enumerate(self.contigs)}

    @cached_property
    def _reach(self) -> np.ndarray:
        return np.concatenate([np.maximum.accumulate(self.ends[rows]) for rows in self._rows.values()])

    def on(self, contig: str) -> range:
        return self._rows.get(contig_key(contig), range(0))

    def under(self, contig: str, start: int, end: int) -> range:
        """The rows that overlap an interval, and any that lie between those."""
        rows = self.on(contig)
        first = rows.start + int(np.searchsorted(self._reach[rows.start : rows.stop], start, "right"))
        return range(
            first, max(first, rows.start + int(np.searchsorted(self.starts[rows.start : rows.stop], end)))
        )


@dataclass(frozen=True)
class Cohort:
    targets: Targets
    samples: list[str]
    depth: np.ndarray
    """float32, by sample and target: read counts or mean depths, and NaN where a file gives none."""
    measure: Measure | None = None
    """None where the files do not say."""
