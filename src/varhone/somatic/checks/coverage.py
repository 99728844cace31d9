"""Depth over a window's share of the regions, from sorted read ends: nothing here costs per base."""

from typing import NamedTuple

import numpy as np

from varhone.genome.bases import N
from varhone.genome.reference import Stretch
from varhone.genome.regions import piled_up
from varhone.somatic.scanning.windows import Sample


class Cover(NamedTuple):
    """Where fragments begin and end, each sorted."""

    starts: np.ndarray
    stops: np.ndarray

    @classmethod
    def of(cls, sample: Sample, min_mapq: int) -> "Cover":
        """The stretch that two mates share is counted for the later one only."""
        table, scan = sample.reads.table, sample.scan
        rows = np.flatnonzero(table["shared"])
        rows = rows[table["mapq"][rows] >= min_mapq]
        ends = table["end"][rows]
        pairs = (scan.block_starts, ends), (scan.block_stops, ends - table["shared"][rows])
        return cls(*(np.sort(np.concatenate([edges, np.sort(more)]), kind="stable") for edges, more in pairs))

    def at_least(self, depth: int) -> np.ndarray:
        return piled_up(self.starts, self.stops, depth)

    def bases_within(self, intervals: np.ndarray) -> int:
        """The sum of the depth over the intervals."""
        opened, closed = (_distances_passed(edges, intervals) for edges in self)
        return int(np.diff(opened - closed).sum())


def _distances_passed(edges: np.ndarray, points: np.ndarray) -> np.ndarray:
    count = np.searchsorted(edges, points)
    return points * count - np.append(0, np.cumsum(edges))[count]


def known_bases(stretch: Stretch) -> np.ndarray:
    """The intervals that are not N."""
    is_known = stretch.codes != N
    edges = np.flatnonzero(np.diff(is_known, prepend=False, append=False))
    return edges.reshape(-1, 2) + stretch.origin


def common(sets: list[np.ndarray], needed: int) -> np.ndarray:
    """Where `needed` of some sets of disjoint intervals overlap."""
    starts, stops = np.sort(np.concatenate(sets).T)
    return piled_up(starts, stops, needed)


def size(intervals: np.ndarray) -> int:
    return int(np.diff(intervals).sum())
