"""Walking a tumour and its normal together, one bounded window of scanned reads at a time."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from varhone.errors import InputError
from varhone.execution.plan import Span
from varhone.genome.reference import Reference, Stretch
from varhone.reads.alignments import Alignments
from varhone.reads.counting import ReadCounter
from varhone.reads.records import Reads
from varhone.reads.stream import ReadStream, take_together
from varhone.somatic.rules import ReadType
from varhone.somatic.scanning.scan import MISMATCHES, Scan, pack, scan

HALO = 1000
"""Nothing about a candidate may depend on a read farther away than this.

Each window holds every read within the halo of its positions, which is what makes records the same
wherever windows and parts are cut.
"""
WINDOW_BYTES = 24 << 20
_MOST_MISMATCHES, _ENOUGH_BASES = 0.4, 2000
"""Unrelated sequence gives 0.75, and no aligner accepts half that."""


class Sample(NamedTuple):
    reads: Reads
    scan: Scan


class Window(NamedTuple):
    contig: str
    start: int
    stop: int
    stretch: Stretch
    tumor: Sample
    normal: Sample
    min_mapq: int
    read_type: ReadType = ReadType.SHORT

    def with_tumor_pool(self, pool: np.ndarray) -> "Window":
        return self._replace(tumor=self.tumor._replace(scan=self.tumor.scan._replace(pool=pool)))


class PairWalker:
    """Not thread-safe: give each thread its own. A sample given in both roles is read once."""

    def __init__(
        self,
        tumor: Alignments,
        normal: Alignments,
        reference: Path,
        min_mapq: int,
        ignored_flags: int,
        read_type: ReadType = ReadType.SHORT,
    ) -> None:
        self._reference, self._min_mapq, self._read_type = Reference(reference), min_mapq, read_type
        self._samples = [tumor] if normal is tumor else [tumor, normal]
        self._streams = [ReadStream(sample, reference, ignored_flags) for sample in self._samples]

    def windows(self, span: Span) -> Iterator[Window]:
        """Windows that tile those places of the span where the tumour has reads; each replaces the last."""
        return (window for window in self.covered_windows(span) if len(window.tumor.reads.table))

    def covered_windows(self, span: Span, counters: Sequence[ReadCounter] = ()) -> Iterator[Window]:
        """As `windows`, where either sample has reads. Each sample's records go through its counter."""
        contig, start, stop = span
        for stream, counter in zip_longest(self._streams, counters):
            stream.seek(contig, start - HALO, stop + HALO, counter)
        while start < stop:
            taken, last = take_together(
                self._streams, start - HALO, start + 2 * HALO, stop + HALO, WINDOW_BYTES
            )
            if any(len(reads.table) for reads in taken):
                yield self._scanned(contig, start, last - HALO, taken)
            start = last - HALO

    def _scanned(self, contig: str, start: int, stop: int, taken: list[Reads]) -> Window:
        tables = [reads.table for reads in taken if len(reads.table)]
        first = min(int(table["start"][0]) for table in tables)
        last = max(int(table["reach"][-1]) for table in tables)
        stretch = self._reference.stretch(contig, first - HALO, last + HALO)
        packed = pack(stretch)
        samples = [Sample(reads, scan(reads, stretch, packed, self._min_mapq)) for reads in taken]
        for alignments, (_, scanned) in zip(self._samples, samples, strict=True):
            # Checked all along, since a stale FASTA index or a patched contig may go wrong anywhere.
            bases = scanned.bases
            if bases > _ENOUGH_BASES and scanned.differences[:, MISMATCHES].sum() > _MOST_MISMATCHES * bases:
                cause = f"its reads near {contig}:{first + 1} largely differ from {self._reference.path}"
                remedy = "give the reference that they were aligned to, freshly indexed"
                raise InputError(alignments.path, cause, remedy)
        return Window(contig, start, stop, stretch, samples[0], samples[-1], self._min_mapq, self._read_type)
