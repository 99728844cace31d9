"""A scan's events summed by allele."""

import numpy as np

from varhone.somatic.gaps import CODE_BITS
from varhone.somatic.scan import GOOD_QUALITY, QUALITY_BITS, Scan

READS, GOOD_READS, QUALITY_SUM, BEST_QUALITY = range(4)


class Tally:
    def __init__(self, scan: Scan) -> None:
        alleles, qualities = scan.events >> QUALITY_BITS, scan.events & (1 << QUALITY_BITS) - 1
        firsts = np.flatnonzero(np.diff(alleles, prepend=-1))
        stops = np.append(firsts[1:], len(alleles))[: len(firsts)]
        self.ids = alleles[firsts]
        self.positions = self.ids >> CODE_BITS
        # A last column of zeros answers for alleles that the sample lacks.
        self.sums = np.zeros((4, len(firsts) + 1), np.int64)
        self.sums[READS, :-1] = stops - firsts
        self.sums[GOOD_READS, :-1] = np.add.reduceat(qualities >= GOOD_QUALITY, firsts, dtype=np.int64)
        self.sums[QUALITY_SUM, :-1] = np.add.reduceat(qualities, firsts)
        self.sums[BEST_QUALITY, :-1] = qualities[stops - 1]

    def lookup(self, ids: np.ndarray) -> np.ndarray:
        """The sums of the given alleles, one column each."""
        rows = np.searchsorted(self.ids, ids)
        return self.sums[:, np.where(np.append(self.ids, -1)[rows] == ids, rows, -1)]

    def around(self, positions: np.ndarray, distance: int, weights: np.ndarray) -> np.ndarray:
        """Each row of per-allele `weights`, summed over the alleles within `distance` of each position."""
        totals = np.zeros((len(weights), len(self.ids) + 1), np.int64)
        np.cumsum(weights, axis=1, out=totals[:, 1:])
        first = np.searchsorted(self.positions, positions - distance)
        return totals[:, np.searchsorted(self.positions, positions + distance, "right")] - totals[:, first]
