"""Real samples' reads as batches, to be rewritten."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np

from varhone.genome.reference import Reference
from varhone.genome.regions import Interval, Regions, merge
from varhone.reads.alignments import Alignments
from varhone.reads.flags import UNTRUSTED
from varhone.reads.records import Reads
from varhone.reads.stream import ReadStream, take_together
from varhone.somatic.scanning.windows import HALO
from varhone.synth.bams.batches import (
    BATCH_BYTES,
    MARGIN,
    NO_QUALITY,
    Batch,
    copied,
    joined,
)

LONGEST_SPAN = 5_000_000


def spans_of(regions: Regions, lengths: dict[str, int]) -> Iterator[Interval]:
    """The regions with their halo, in order. They abut at multiples of LONGEST_SPAN, or lie far apart."""
    for contig, length in lengths.items():
        for start, stop in merge(regions.on(contig), 2 * (HALO + MARGIN)).tolist():
            start, stop = max(start - HALO, 0), min(stop + HALO, length)
            for cut in range(start - start % LONGEST_SPAN, stop, LONGEST_SPAN):
                yield contig, max(cut, start), min(cut + LONGEST_SPAN, stop)


def by_contig(spans: Iterable[Interval]) -> Iterator[tuple[str, list[Interval]]]:
    return ((contig, list(group)) for contig, group in groupby(spans, itemgetter(0)))


class ReadPool:
    """Several samples' reads as one stream, with names kept apart and the contig numbers of `lengths`."""

    def __init__(self, samples: Sequence[Alignments], reference: Reference, lengths: dict[str, int]) -> None:
        self._streams = [ReadStream(sample, reference.path, UNTRUSTED, NO_QUALITY) for sample in samples]
        numbers = {contig: number for number, contig in enumerate(lengths)}
        # The last entry answers for contig -1, that of a missing mate, and for any that the file lacks.
        self._numbers = [
            np.array([*(numbers.get(name, -1) for name in each.lengths), -1]) for each in samples
        ]
        self._given_to = ("", 0)

    def batches(self, span: Interval) -> Iterator[Batch]:
        """The reads that calling would use. Spans must come in order; no read is given twice."""
        contig, start, stop = span
        for stream in self._streams:
            stream.seek(*span)
        while start < stop:
            taken, cut = take_together(self._streams, start, start + 1, stop, BATCH_BYTES)
            given = self._given_to[1] if self._given_to[0] == contig else 0
            self._given_to, start, parts = (contig, cut), cut, []
            for sample, (data, table) in enumerate(taken):
                first, last = table["start"].searchsorted([given, cut])
                if first < last:
                    parts.append(self._copied(contig, Reads(data, table[first:last]), sample))
            if parts:
                yield joined(parts)

    def _copied(self, contig: str, reads: Reads, sample: int) -> Batch:
        batch, numbers = copied(contig, reads, sample, renames=len(self._streams) > 1), self._numbers[sample]
        batch.table["mate_contig"] = numbers[batch.table["mate_contig"].clip(-1, len(numbers) - 1)]
        return batch
