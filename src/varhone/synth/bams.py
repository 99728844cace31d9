"""Reading real reads to be rewritten, and writing them as a sorted, indexed BAM."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path

import pysam

from varhone.errors import InputError
from varhone.genome.reference import Reference
from varhone.genome.regions import Regions, merge
from varhone.reads.alignments import Alignments, open_with_pysam
from varhone.reads.flags import UNTRUSTED
from varhone.somatic.windows import HALO
from varhone.synth.editing import MARGIN

Read = pysam.AlignedSegment
LONGEST_SPAN = 5_000_000
_BATCH = 50_000
_BAI_LIMIT = 1 << 29
_by_start = attrgetter("reference_start")


def spans_of(regions: Regions, lengths: dict[str, int]) -> Iterator[tuple[str, int, int]]:
    """The regions with their halo, in order. They abut at multiples of LONGEST_SPAN, or lie far apart."""
    for contig, length in lengths.items():
        for start, stop in merge(regions.on(contig), 2 * (HALO + MARGIN)).tolist():
            start, stop = max(start - HALO, 0), min(stop + HALO, length)
            for cut in range(start - start % LONGEST_SPAN, stop, LONGEST_SPAN):
                yield contig, max(cut, start), min(cut + LONGEST_SPAN, stop)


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


class SortedWriter:
    """Takes reads whose starts are in order to within MARGIN."""

    def __init__(self, file: pysam.AlignmentFile, sample: str) -> None:
        self.header, self._file, self._sample = file.header, file, sample
        self._waiting: list[Read] = []
        self._moved: set[str | None] = set()
        self._limit = _BATCH

    def add(self, read: Read, tags: Iterable[str], edited: bool = False) -> None:
        """Queue a read with only these integer tags: others, such as MD, OQ and MC, would betray edits."""
        kept = [(tag, read.get_tag(tag)) for tag in tags if read.has_tag(tag)]
        read.set_tags([*kept, ("RG", self._sample)])
        self._waiting.append(read)
        if edited:
            self._moved.add(read.query_name)
        if len(self._waiting) > self._limit:
            self.flush(read.reference_start - 2 * MARGIN)

    def flush(self, before: float = float("inf")) -> None:
        self._mend_mates()
        self._waiting.sort(key=_by_start)
        ready = [read for read in self._waiting if read.reference_start < before]
        for read in ready:
            self._file.write(read)
        self._waiting = self._waiting[len(ready) :]
        self._moved &= {read.query_name for read in self._waiting}
        self._limit = _BATCH + 2 * len(self._waiting)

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
