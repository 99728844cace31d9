"""Depth by sample and target."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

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

    def contig_of(self, row: int) -> str:
        return self.contigs[np.searchsorted(self.firsts, row, "right") - 1]

    def only(self, rows: np.ndarray) -> "Targets":
        """`rows` ascend."""
        firsts = np.searchsorted(rows, self.firsts)
        contigs = [name for name, count in zip(self.contigs, np.diff(firsts), strict=True) if count]
        return Targets(contigs, np.unique(firsts), self.starts[rows], self.ends[rows], self.gc[rows])

    def are_in_order(self) -> bool:
        """Whether they keep the promises above, as those from a stored file may not."""
        sizes, keys = np.diff(self.firsts), set(map(contig_key, self.contigs))
        if len(keys) != len(sizes) or (sizes <= 0).any() or self.firsts[0] or self.firsts[-1] != len(self):
            return False
        ascends = self.starts[1:] >= self.starts[:-1]
        ascends[self.firsts[1:-1] - 1] = True
        return bool(ascends.all() and ((self.starts >= 0) & (self.starts < self.ends)).all())

    def overlap(self) -> bool:
        """Whether any two share a base."""
        overlaps = self.starts[1:] < self.ends[:-1]
        overlaps[self.firsts[1:-1] - 1] = False
        return bool(overlaps.any())

    def under(self, contig: str, start: int, end: int) -> range:
        """The rows that overlap an interval, and any that lie between those."""
        rows = self.on(contig)
        first = bisect_right(self._reach, start, rows.start, rows.stop)
        return range(first, bisect_left(self.starts, end, first, rows.stop))


@dataclass(frozen=True)
class Cohort:
    targets: Targets
    samples: list[str]
    depth: np.ndarray
    """float32, by sample and target: read counts or mean depths, and NaN where a file gives none."""
    measure: Measure | None = None
    """None where the files do not say."""
    aliases: dict[str, set[str]] = field(default_factory=dict)
    """Other names that a sample named after its file may go by."""
    min_mapq: int | None = None
    """Of the reads that were counted, where that is known."""

    def renamed_for(self, wanted: Collection[str]) -> "Cohort":
        """Each sample whose own name is not wanted, under an alias that is, if that is no other sample's."""
        uses = Counter(chain(self.samples, *self.aliases.values()))
        chosen = {
            name: alias
            for name, aliases in self.aliases.items()
            for alias in sorted(aliases)
            if alias in wanted and name not in wanted and uses[alias] == 1
        }
        return replace(self, samples=[chosen.get(name, name) for name in self.samples])
