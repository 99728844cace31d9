"""Writing batches of reads, some of which edits have moved, as a sorted, indexed BAM."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pysam

from varhone.genome.bases import encode
from varhone.reads.bam_writer import BamWriter, indexed_bam
from varhone.reads.flags import PAIRED
from varhone.synth.bams.batches import BATCH_BYTES, MARGIN, NO_QUALITY, NO_TAG, TAGS, Batch, joined, new_batch
from varhone.synth.bams.encoding import encoded

Read = pysam.AlignedSegment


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
