"""A scan's events summed by allele."""

import numpy as np

from varhone.compiled import kernel
from varhone.somatic.scanning.gaps import CODE_BITS
from varhone.somatic.scanning.ranks import ranks
from varhone.somatic.scanning.scan import GOOD_QUALITY, QUALITY_BITS, Scan

READS, GOOD_READS, QUALITY_SUM, BEST_QUALITY = range(4)


class Tally:
    def __init__(self, scan: Scan) -> None:
        # A last column of zeros answers for alleles that the sample lacks.
        ids, sums = np.empty(len(scan.events), np.int64), np.zeros((4, len(scan.events) + 1), np.int64)
        count = _sum_by_allele(scan.events, ids, sums)
        self.ids, self.sums = ids[:count], sums[:, : count + 1].copy()
        self.positions = self.ids >> CODE_BITS

    def lookup(self, ids: np.ndarray) -> np.ndarray:
        """The sums of the given alleles, one column each."""
        rows = ranks(self.ids, ids)
        is_there = self.ids.take(rows, mode="clip") == ids if len(self.ids) else False
        return self.sums.take(np.where(is_there, rows, -1), axis=1)

    def around(self, positions: np.ndarray, distance: int, weights: np.ndarray) -> np.ndarray:
        """Each row of per-allele `weights`, summed over the alleles within `distance` of each position."""
        firsts, stops = (ranks(self.positions, positions + step) for step in (-distance, distance + 1))
        sums = np.empty((len(weights), len(positions)), np.int64)
        _sum_ranges(np.asarray(weights, np.int64), firsts, stops, np.zeros(len(self.ids) + 1, np.int64), sums)
        return sums


@kernel
def _sum_by_allele(events: np.ndarray, ids: np.ndarray, sums: np.ndarray) -> int:
    row, previous = -1, -1
    for event in events:
        allele, quality = event >> QUALITY_BITS, event & (1 << QUALITY_BITS) - 1
        row, previous = row + (allele != previous), allele
        ids[row], sums[BEST_QUALITY, row] = allele, quality
        sums[READS, row] += 1
        sums[GOOD_READS, row] += quality >= GOOD_QUALITY
        sums[QUALITY_SUM, row] += quality
    return row + 1


@kernel
def _sum_ranges(
    weights: np.ndarray, firsts: np.ndarray, stops: np.ndarray, totals: np.ndarray, sums: np.ndarray
) -> None:
    for row in range(len(weights)):
        total = 0
        for column in range(weights.shape[1]):
            total += weights[row, column]
            totals[column + 1] = total
        for number in range(len(firsts)):
            sums[row, number] = totals[stops[number]] - totals[firsts[number]]
