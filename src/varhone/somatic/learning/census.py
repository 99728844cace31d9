"""A sampling summed: every allele that it shows, and the chances that each class of allele had."""

import numpy as np

from varhone.compiled import scratch
from varhone.reads.flags import PAIRED
from varhone.reads.records import Reads
from varhone.somatic.learning.contexts import (
    FEWEST_COPIES,
    INDEL_SHAPE,
    SNV_CLASSES,
    TRACT,
    classify,
    count_chances,
)
from varhone.somatic.learning.sampling import Piece
from varhone.somatic.scanning.candidates import measure_tracts, scanned_alleles
from varhone.somatic.scanning.gaps import is_gap
from varhone.somatic.scanning.scan import GAPS, MISMATCHES
from varhone.somatic.scanning.tally import READS, Tally

ALLELE = np.dtype([(field, np.int64) for field in ("class", "reads", "depth", "tract")])
"""`tract` is the row, among all the census's tracts, of the repeat that an indel lengthens or cuts; or -1."""


class Census:
    def __init__(self, min_mapq: int) -> None:
        self._min_mapq = min_mapq
        self.trinucleotides = np.zeros(64, np.int64)
        self.repeats = np.zeros(INDEL_SHAPE[2:], np.int64)
        """Depth summed by motif and copies."""
        self.mismatches = self.gaps = self.bases = self.paired_reads = 0
        self._lengths = [np.empty(0, np.int32)]
        self._alleles, self._tracts = [np.empty(0, ALLELE)], [np.empty(0, TRACT)]
        self._tract_count = 0

    @property
    def read_lengths(self) -> np.ndarray:
        return np.concatenate(self._lengths)

    @property
    def alleles(self) -> np.ndarray:
        return np.concatenate(self._alleles)

    @property
    def tracts(self) -> np.ndarray:
        return np.concatenate(self._tracts)

    def add(self, piece: Piece) -> None:
        scan = piece.scan
        self._count_reads(piece.reads, scan.differences)
        tracts = scratch("tracts", (max(piece.stop - piece.start, 0),), TRACT)
        count = count_chances(
            piece.stretch, piece.start, piece.stop, scan.block_starts, scan.block_stops,
            self.trinucleotides, self.repeats, tracts,
        )  # fmt: skip
        self._alleles.append(self._list_alleles(piece, tracts[:count]))
        self._tracts.append(tracts[:count].copy())
        self._tract_count += count

    def _count_reads(self, reads: Reads, differences: np.ndarray) -> None:
        table = reads.table
        self._lengths.append(table["length"].copy())
        self.paired_reads += int(np.count_nonzero(table["flag"] & PAIRED))
        trusted = table["mapq"] >= self._min_mapq
        # The span would count reference skips, and the length clips.
        self.bases += int(np.minimum(table["length"], table["end"] - table["start"])[trusted].sum())
        self.mismatches += int(differences[trusted, MISMATCHES].sum())
        self.gaps += int(differences[trusted, GAPS].sum())

    def _list_alleles(self, piece: Piece, tracts: np.ndarray) -> np.ndarray:
        scan, tally = piece.scan, Tally(piece.scan)
        rows = slice(*tally.positions.searchsorted([piece.start, max(piece.stop, piece.start)]))
        ids, positions = tally.ids[rows], tally.positions[rows]
        found, indel = scanned_alleles(scan, ids), is_gap(ids)
        measure_tracts(found, scan.pool, piece.stretch)

        alleles = np.empty(len(ids), ALLELE)
        alleles["class"], beyond = classify(found, scan.pool, piece.stretch)
        alleles["reads"], alleles["depth"], alleles["tract"] = (
            tally.sums[READS, rows],
            scan.depth(positions),
            -1,
        )
        if len(tracts):
            slips = np.flatnonzero(indel)
            _, _, motif, copies = np.unravel_index(alleles["class"][slips] - SNV_CLASSES, INDEL_SHAPE)
            keys, wanted = tracts["position"] << 3 | tracts["motif"], positions[slips] << 3 | motif
            at = keys.searchsorted(wanted).clip(max=len(keys) - 1)
            hit = (keys[at] == wanted) & (copies >= FEWEST_COPIES)
            alleles["tract"][slips[hit]] = at[hit] + self._tract_count
            alleles["depth"][slips[hit]] = tracts["depth"][at[hit]]
        alleles["depth"] = np.maximum(alleles["depth"], alleles["reads"])
        return alleles[beyond == 0]
