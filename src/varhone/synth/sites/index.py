"""Which sites lie under which reads, and which fragments carry them."""

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

from varhone.genome.regions import Interval
from varhone.genome.variants import Variant
from varhone.synth.editing.changes import Changes, changes_of
from varhone.synth.hashing import chance
from varhone.synth.sites.planting import Site


class Placed(Protocol):
    @property
    def variant(self) -> Variant: ...


Item = TypeVar("Item", bound=Placed)


@dataclass(frozen=True)
class Overlaps(Generic[Item]):
    """Pairs of a batch's row and an index into `sites`, sorted."""

    sites: list[Item]
    rows: np.ndarray
    numbers: np.ndarray

    def only(self, chosen: np.ndarray) -> "Overlaps[Item]":
        return Overlaps(self.sites, self.rows[chosen], self.numbers[chosen])

    def as_changes(self) -> Changes:
        return changes_of([site.variant for site in self.sites], self.rows, self.numbers)


class SiteIndex(Generic[Item]):
    """One contig's sites, planned a span at a time, as far ahead as its reads reach."""

    def __init__(self, spans: Iterable[Interval], plan: Callable[[Interval], list[Item]]) -> None:
        self._unplanned, self._plan = deque(spans), plan
        self._sites: list[Item] = []
        self._starts: list[int] = []
        self._reach: list[int] = []

    def under(self, reads: np.ndarray) -> Overlaps[Item]:
        """The sites under each row of a batch's table."""
        start, stop = int(reads["start"].min()), int(reads["end"].max())
        self._plan_to(stop)
        sites = self._sites[bisect_right(self._reach, start) : bisect_left(self._starts, stop)]
        edges = [(site.variant.position, site.variant.stop) for site in sites]
        starts, stops = np.array(edges, np.int64).reshape(-1, 2).T
        firsts = np.maximum.accumulate(stops).searchsorted(reads["start"], "right")
        counts = np.maximum(starts.searchsorted(reads["end"]) - firsts, 0)
        rows = np.repeat(np.arange(len(reads)), counts)
        numbers = np.arange(len(rows)) + (firsts + counts - np.cumsum(counts))[rows]
        return Overlaps(sites, rows, numbers).only(stops[numbers] > reads["start"][rows])

    def pop_before(self, stop: int) -> list[Item]:
        """Give up the sites that no later read will cover."""
        self._plan_to(stop)
        count = bisect_left(self._starts, stop)
        passed = self._sites[:count]
        del self._sites[:count], self._starts[:count], self._reach[:count]
        return passed

    def _plan_to(self, stop: int) -> None:
        while self._unplanned and self._unplanned[0][1] < stop:
            for site in self._plan(self._unplanned.popleft()):
                self._sites.append(site)
                self._starts.append(site.variant.position)
                self._reach.append(max([site.variant.stop, *self._reach[-1:]]))


def carried_by(reads: np.ndarray, sites: SiteIndex[Site], roles: np.ndarray | None = None) -> Overlaps[Site]:
    """The sites under each read that its fragment carries, in the tumour (role 0, the default) or normal."""
    under = sites.under(reads)
    haplotypes = np.array([site.haplotype for site in under.sites], np.int64)[under.numbers]
    rivals = np.array([site.rival for site in under.sites], bool)[under.numbers]
    fractions = np.array([site.fractions for site in under.sites]).reshape(-1, 2)
    draws = chance(reads["fragment"][under.rows], haplotypes)
    its_roles = 0 if roles is None else roles[under.rows]
    return under.only(np.where(rivals, 1 - draws, draws) < fractions[under.numbers, its_roles])
