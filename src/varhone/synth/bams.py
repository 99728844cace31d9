"""Reading real reads to be rewritten, and writing them as a sorted, indexed BAM."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np
import pysam

from varhone.genome.bases import encode
from varhone.genome.reference import Reference
from varhone.genome.regions import Interval, Regions, merge
from varhone.reads.alignments import Alignments
from varhone.reads.bam_writer import BamWriter, indexed_bam
from varhone.reads.flags import PAIRED, UNTRUSTED
from varhone.reads.records import Reads
from varhone.reads.stream import ReadStream
from varhone.somatic.windows import HALO
from varhone.synth.batches import NO_QUALITY, NO_TAG, TAGS, Batch, copied, joined, new_batch
from varhone.synth.editing import MARGIN
from varhone.synth.encoding import encoded

Read = pysam.AlignedSegment
LONGEST_SPAN = 5_000_000
BATCH_BYTES = 4 << 20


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
            cut, taken = stop, []
            for stream in self._streams:
                reads, cut = stream.take(start, start + 1, cut, BATCH_BYTES)
                taken.append(reads)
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


def batch_of(read: Read, tags: Iterable[str]) -> Batch:
    """One read without a mate, and with those of its `tags` that batches hold."""
    bases, stored = encode(read.query_sequence or ""), read.query_qualities
    qualities = np.full_like(bases, NO_QUALITY) if stored is None else np.array(stored, np.uint8)
    cigar, starts = np.array(read.cigartuples, np.int64), np.array([read.reference_start])
    batch = new_batch(
        read.reference_name or "", [read.query_name or ""], starts, cigar, bases[None], qualities[None]
    )
    batch.table["flag"], batch.table["mapq"] = read.flag, read.mapping_quality
    batch.table["tags"] = [read.get_tag(tag) if tag in tags and read.has_tag(tag) else NO_TAG for tag in TAGS]
    return batch


class SortedWriter:
    """Takes the reads of one contig after another, given in order to within MARGIN."""

    def __init__(self, file: BamWriter, header: pysam.AlignmentHeader, sample: str) -> None:
        self.header, self._file, self._sample = header, file, sample
        self.withdrawn: set[int] = set()
        """Fragments of this contig that are not to be written, even if one mate was added just now."""
        self._waiting: list[Batch] = []
        self._room = 0

    def add(self, read: Read, tags: Iterable[str]) -> None:
        """For reads so long that making them one by one costs little."""
        self.add_batch(batch_of(read, tags))

    def add_batch(self, batch: Batch) -> None:
        if len(batch.table):
            self._waiting.append(batch)
            self._room -= len(batch.data)
            if self._room < 0:
                self._write(batch.table["given_start"].max() - 2 * MARGIN)

    def flush(self) -> None:
        """End a contig."""
        if self._waiting:
            self._write(np.inf)
        self.withdrawn.clear()

    def _write(self, before: float) -> None:
        batch = joined(self._waiting)
        table = batch.table.take(np.argsort(batch.table["start"], kind="stable"))
        _mend_mates(table)
        if self.withdrawn:
            table = table.compress(
                [fragment not in self.withdrawn for fragment in table["fragment"].tolist()]
            )
        contig, count = self.header.get_tid(batch.contig), table["start"].searchsorted(before)
        ready, ends = encoded(batch._replace(table=table[:count]), contig, self._sample)
        self._file.write(
            contig, ready.data, np.column_stack([ready.table["start"], ready.table["end"], ends])
        )
        # Encoded too, so that the data of the reads that are written can go.
        rest = encoded(batch._replace(table=table[count:]), contig, self._sample)[0]
        self._waiting = [rest] if len(rest.table) else []
        self._room = BATCH_BYTES // 2 + 2 * len(rest.data)


def _mend_mates(table: np.ndarray) -> None:
    """In rows sorted by start, tell the two reads of each edited fragment where the other now lies."""
    fragments = table["fragment"]
    rows = np.flatnonzero(np.isin(fragments, fragments[table["edited"] > 0]) & (table["flag"] & PAIRED > 0))
    rows = rows[np.argsort(fragments[rows], kind="stable")]
    _, firsts, counts = np.unique(fragments[rows], return_index=True, return_counts=True)
    left, right = rows[firsts[counts == 2]], rows[firsts[counts == 2] + 1]
    starts, ends = table["start"], table["end"]
    table["mate_start"][left], table["mate_start"][right] = starts[right], starts[left]
    sizes = np.maximum(ends[left], ends[right]) - starts[left]
    table["template_length"][left], table["template_length"][right] = sizes, -sizes


@contextmanager
def sorted_bam(path: Path, lengths: dict[str, int], sample: str, threads: int) -> Iterator[SortedWriter]:
    """Contigs must be written in the order of `lengths`, with a `flush` after each."""
    header = pysam.AlignmentHeader.from_dict(
        {
            "HD": {"VN": "1.6", "SO": "coordinate"},
            "SQ": [{"SN": contig, "LN": length} for contig, length in lengths.items()],
            "RG": [{"ID": sample, "SM": sample}],
        }
    )
    with indexed_bam(path, str(header), lengths, threads) as file:
        yield SortedWriter(file, header, sample)


@contextmanager
def pair_bams(folder: Path, lengths: dict[str, int], threads: int) -> Iterator[list[SortedWriter]]:
    """Writers for a pair folder's tumour and normal."""
    with (
        sorted_bam(folder / "tumor.bam", lengths, "tumor", threads) as tumor,
        sorted_bam(folder / "normal.bam", lengths, "normal", threads) as normal,
    ):
        yield [tumor, normal]
