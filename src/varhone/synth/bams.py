"""Reading real reads to be rewritten, and writing them as a sorted, indexed BAM."""

import heapq
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from operator import attrgetter, itemgetter
from pathlib import Path

import pysam

from varhone.errors import InputError
from varhone.genome.reference import Reference
from varhone.genome.regions import Interval, Regions, merge
from varhone.reads.alignments import Alignments, open_with_pysam
from varhone.reads.flags import UNTRUSTED
from varhone.somatic.windows import HALO
from varhone.synth.editing import MARGIN

Read = pysam.AlignedSegment
LONGEST_SPAN = 5_000_000
TAGS = ("NM", "AS", "XS")
"""The only ones that calling reads."""
_BATCH_BASES = 2_000_000
_BAI_LIMIT = 1 << 29
_by_start = attrgetter("reference_start")


def spans_of(regions: Regions, lengths: dict[str, int]) -> Iterator[Interval]:
    """The regions with their halo, in order. They abut at multiples of LONGEST_SPAN, or lie far apart."""
    for contig, length in lengths.items():
        for start, stop in merge(regions.on(contig), 2 * (HALO + MARGIN)).tolist():
            start, stop = max(start - HALO, 0), min(stop + HALO, length)
            for cut in range(start - start % LONGEST_SPAN, stop, LONGEST_SPAN):
                yield contig, max(cut, start), min(cut + LONGEST_SPAN, stop)


def by_contig(spans: Iterable[Interval]) -> Iterator[tuple[str, list[Interval]]]:
    return ((contig, list(group)) for contig, group in groupby(spans, itemgetter(0)))


class ReadSource:
    def __init__(self, alignments: Alignments, reference: Reference) -> None:
        self._path = alignments.path
        self._file = open_with_pysam(alignments.path, reference)
        self._last = ("", 0)

    def fetch(self, contig: str, start: int, stop: int) -> Iterator[Read]:
        """The reads that calling would use. Spans must come in order; no read is given twice."""
        given_before = self._last[1] if self._last[0] == contig else 0
        self._last = contig, stop
        try:
            for read in self._file.fetch(contig, start, stop):
                usable = not read.flag & UNTRUSTED and read.query_length and read.reference_length
                if usable and read.reference_start >= given_before:
                    yield read
        except OSError:
            raise InputError(self._path, f"is corrupt on {contig}", "copy it again") from None


class ReadPool:
    """Several samples' reads as one stream, with names kept apart and the contig numbers of `lengths`."""

    def __init__(self, samples: Sequence[Alignments], reference: Reference, lengths: dict[str, int]) -> None:
        self._sources = [ReadSource(sample, reference) for sample in samples]
        numbers = {contig: number for number, contig in enumerate(lengths)}
        # The last entry answers for contig -1, that of a missing mate.
        self._numbers = [[*(numbers.get(contig, -1) for contig in sample.lengths), -1] for sample in samples]

    def fetch(self, span: Interval) -> Iterator[tuple[int, Read]]:
        """Each read, in order of start, after the index of its sample."""
        streams = [self._stream(index, span) for index in range(len(self._sources))]
        return heapq.merge(*streams, key=lambda row: row[1].reference_start)

    def _stream(self, index: int, span: Interval) -> Iterator[tuple[int, Read]]:
        numbers, renames = self._numbers[index], len(self._sources) > 1
        for read in self._sources[index].fetch(*span):
            if renames:
                read.query_name = f"{read.query_name}"[:250] + f":{index}"
            old = read.reference_id, read.next_reference_id
            new = numbers[old[0]], numbers[old[1]]
            yield index, read if new == old else _renumbered(read, *new)


def _renumbered(read: Read, contig: int, mate_contig: int) -> Read:
    # pysam checks new numbers against the header that a read came with, so this one is rebuilt without it.
    copy = Read()
    for field in (
        "query_name", "flag", "reference_start", "mapping_quality", "cigartuples", "next_reference_start",
        "template_length", "query_sequence", "query_qualities",
    ):  # fmt: skip
        setattr(copy, field, getattr(read, field))
    copy.set_tags([(tag, read.get_tag(tag)) for tag in TAGS if read.has_tag(tag)])
    copy.reference_id, copy.next_reference_id = contig, mate_contig
    return copy


class SortedWriter:
    """Takes the reads of one contig after another, with starts that are in order to within MARGIN."""

    def __init__(self, file: pysam.AlignmentFile, sample: str) -> None:
        self.header, self._file, self._sample = file.header, file, sample
        self.withdrawn: set[str | None] = set()
        """Fragments of this contig that are not to be written, even if one mate was added just now."""
        self._waiting: list[Read] = []
        self._moved: set[str | None] = set()
        self._room = _BATCH_BASES

    def add(self, read: Read, tags: Iterable[str], edited: bool = False) -> None:
        """Queue a read with only these integer tags: others, such as MD, OQ and MC, would betray edits."""
        kept = [(tag, read.get_tag(tag)) for tag in tags if read.has_tag(tag)]
        read.set_tags([])
        for tag, value in kept:
            read.set_tag(tag, value, "i", False)
        read.set_tag("RG", self._sample, "Z", False)
        self._waiting.append(read)
        if edited:
            self._moved.add(read.query_name)
        self._room -= read.query_length
        if self._room < 0:
            self._write(read.reference_start - 2 * MARGIN)

    def flush(self) -> None:
        """End a contig."""
        self._write(float("inf"))
        self.withdrawn.clear()

    def _write(self, before: float) -> None:
        self._mend_mates()
        self._waiting.sort(key=_by_start)
        ready = bisect_left(self._waiting, before, key=_by_start)
        for read in self._waiting[:ready]:
            if not (self.withdrawn and read.query_name in self.withdrawn):
                self._file.write(read)
        del self._waiting[:ready]
        self._moved &= {read.query_name for read in self._waiting}
        self._room = _BATCH_BASES + 2 * sum(read.query_length for read in self._waiting)

    def _mend_mates(self) -> None:
        fragments = defaultdict(list)
        for read in self._waiting:
            if read.query_name in self._moved and read.is_paired:
                fragments[read.query_name].append(read)
        for left, right in (sorted(mates, key=_by_start) for mates in fragments.values() if len(mates) == 2):
            left.next_reference_start, right.next_reference_start = (
                right.reference_start,
                left.reference_start,
            )
            size = max(left.reference_end or 0, right.reference_end or 0) - left.reference_start
            left.template_length, right.template_length = size, -size


@contextmanager
def sorted_bam(path: Path, lengths: dict[str, int], sample: str, threads: int) -> Iterator[SortedWriter]:
    """Contigs must be written in the order of `lengths`, with a `flush` after each."""
    header = {
        "HD": {"VN": "1.6", "SO": "coordinate"},
        "SQ": [{"SN": contig, "LN": length} for contig, length in lengths.items()],
        "RG": [{"ID": sample, "SM": sample}],
    }
    with pysam.AlignmentFile(
        str(path), "wb", header=header, threads=threads, format_options=["level=1"]
    ) as file:
        yield SortedWriter(file, sample)
    pysam.index("-c" if max(lengths.values()) >= _BAI_LIMIT else "-b", str(path.absolute()))


@contextmanager
def pair_bams(folder: Path, lengths: dict[str, int], threads: int) -> Iterator[list[SortedWriter]]:
    """Writers for a pair folder's tumour and normal."""
    with (
        sorted_bam(folder / "tumor.bam", lengths, "tumor", threads) as tumor,
        sorted_bam(folder / "normal.bam", lengths, "normal", threads) as normal,
    ):
        yield [tumor, normal]
