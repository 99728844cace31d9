"""The SNVs that either sample plainly carries, with both samples' trusted fragments at each."""

from typing import NamedTuple

import numpy as np

from varhone.compiled import kernel, load_u8, prefetch
from varhone.genome.reference import Stretch
from varhone.reads.records import DELETION, base_at, is_aligned, quality_at, reads_overlapping
from varhone.somatic.scanning.candidates import scanned_alleles
from varhone.somatic.scanning.gaps import CODE_BITS, is_gap
from varhone.somatic.scanning.scan import GOOD_QUALITY, QUALITY_BITS, Scan
from varhone.somatic.scanning.windows import Window
from varhone.somatic.weighing.support import ALT, OTHER, REF, locate

_FEWEST_READS, _LOWEST_FRACTION, _LOWEST_IN_LONG_READS = 3, 0.1, 0.2
_TRUSTED_MAPQ = 20
_MOST_OTHER = 0.2
_JUDGED_DEPTH = 10
_MOST_KEPT = 200_000
_CONTIG_SHIFT, _TILE_SHIFT = 40, 20


class Snps(NamedTuple):
    candidates: np.ndarray
    counts: np.ndarray
    """By site, sample (tumour, normal) and allele (REF, ALT)."""

    def rows(self) -> np.ndarray:
        """The position and four counts of those deep enough to judge."""
        is_deep = self.counts.sum(2).min(1) >= _JUDGED_DEPTH
        return np.column_stack([self.candidates["position"], self.counts.reshape(-1, 4)])[is_deep]


def find_snps(window: Window) -> Snps:
    is_long, samples = window.read_type.is_long, (window.tumor, window.normal)
    lowest = _LOWEST_IN_LONG_READS if is_long else _LOWEST_FRACTION
    ids = np.union1d(*(_recurrent(sample.scan, lowest) for sample in samples))
    ids = ids[slice(*ids.searchsorted([window.start << CODE_BITS, window.stop << CODE_BITS]))]
    candidates, counts = scanned_alleles(window.tumor.scan, ids), np.zeros((2, len(ids), 3), np.int64)
    for (reads, _), own in zip(samples, counts, strict=True):
        least = max(window.min_mapq, _TRUSTED_MAPQ), 0 if is_long else GOOD_QUALITY
        _count(*reads, ids, window.stretch, *least, own)
    is_plain = (counts[..., OTHER] <= _MOST_OTHER * counts.sum(2)).all(0)
    is_plain &= counts[..., ALT].max(0, initial=0) >= _FEWEST_READS
    return Snps(candidates[is_plain], counts.swapaxes(0, 1)[is_plain][..., [REF, ALT]])


def _recurrent(scan: Scan, lowest_fraction: float) -> np.ndarray:
    alleles, lag = scan.events >> QUALITY_BITS, _FEWEST_READS - 1
    ids, beyond = np.unique(alleles[lag:][alleles[lag:] == alleles[:-lag]], return_counts=True)
    return ids[~is_gap(ids) & (beyond + lag >= lowest_fraction * scan.depth(ids >> CODE_BITS))]


@kernel
def _count(
    data: np.ndarray,
    table: np.ndarray,
    ids: np.ndarray,
    stretch: Stretch,
    min_mapq: int,
    min_quality: int,
    counts: np.ndarray,
) -> None:
    """A fraction of the cost of full evidence. Where mates overlap, only the later one is asked."""
    for number in range(len(ids) - 1, -1, -1):  # calling left the CIGARs' bookmarks at the far end
        position, allele = ids[number] >> CODE_BITS, ids[number] & 15
        expected, ref, alt, every = load_u8(stretch.codes, position - stretch.origin), 0, 0, 0
        first, last = reads_overlapping(table, position, position + 1)
        for row in range(first, last):
            guess = position - table[row]["start"]
            prefetch(data, table[row]["bases"] + (guess >> 1))
            prefetch(data, table[row]["qualities"] + guess)
        for row in range(first, last):
            read = table[row]
            if read["mapq"] < min_mapq or position >= read["end"] - read["shared"]:
                continue
            offset = position - read["start"]
            if read["operations"] > 1:
                operation, offset = locate(data, read, position)
                every += operation == DELETION
                if not is_aligned(operation):
                    continue
            elif offset >= read["length"]:
                continue
            code, is_good = base_at(data, read, offset), quality_at(data, read, offset) >= min_quality
            ref, alt = ref + (is_good & (code == expected)), alt + (is_good & (code == allele))
            every += is_good
        counts[number, REF], counts[number, ALT], counts[number, OTHER] = ref, alt, every - ref - alt


class Alleles(NamedTuple):
    """One sample's fragments at each site."""

    alt: np.ndarray
    depth: np.ndarray

    @property
    def fraction(self) -> np.ndarray:
        return self.alt / self.depth

    @property
    def minor_fraction(self) -> np.ndarray:
        return np.minimum(self.fraction, 1 - self.fraction)

    @property
    def flipped(self) -> "Alleles":
        return Alleles(self.depth - self.alt, self.depth)


class Genotypes(NamedTuple):
    places: np.ndarray
    """Sorted. Those on different contigs are very far apart."""
    tumor: Alleles
    normal: Alleles


class SnpPool:
    """A job's sites. Of a whole genome it keeps those in every so many megabases, whatever the parts."""

    def __init__(self, contigs: list[str]) -> None:
        self._numbers = {contig: number for number, contig in enumerate(contigs)}
        self._tables, self._step, self.size = [np.empty((0, 5), np.int64)], 1, 0

    def add(self, contig: str, flat_rows: list[int]) -> None:
        rows = np.array(flat_rows, np.int64).reshape(-1, 5)
        rows[:, 0] += self._numbers[contig] << _CONTIG_SHIFT
        self._tables.append(self._thinned(rows))
        self.size += len(self._tables[-1])
        while self.size > _MOST_KEPT and self._step < 1 << _TILE_SHIFT:
            self._step *= 2
            self._tables = [self._thinned(np.concatenate(self._tables))]
            self.size = len(self._tables[0])

    def _thinned(self, rows: np.ndarray) -> np.ndarray:
        return rows[((rows[:, 0] >> _TILE_SHIFT) + (rows[:, 0] >> _CONTIG_SHIFT)) % self._step == 0]

    @property
    def genotypes(self) -> Genotypes:
        rows = np.concatenate(self._tables)
        places, tumor_ref, tumor_alt, normal_ref, normal_alt = rows[np.argsort(rows[:, 0], kind="stable")].T
        return Genotypes(
            places, Alleles(tumor_alt, tumor_ref + tumor_alt), Alleles(normal_alt, normal_ref + normal_alt)
        )
