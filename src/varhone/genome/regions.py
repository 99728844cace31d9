"""Sets of genomic intervals, 0-based and half-open, and BED files."""

import re
from array import array
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

import numpy as np

from varhone.errors import InputError
from varhone.files import PathArg, numbered_lines
from varhone.genome.reference import Reference

Interval = tuple[str, int, int]
MOST_REGION_LINES = 10_000_000
_NO_INTERVALS = np.empty((0, 2), np.int64)
_FIELD = re.compile(r'[^\s,;"]+')
_COLUMN_TITLES = re.compile(r"(chrom|chr|contig|seq)\w*\W+(chrom_?)?(start|begin)", re.IGNORECASE)


def merge(intervals: np.ndarray, gap: int = 0) -> np.ndarray:
    """Sort rows of (start, stop) and join those that are at most `gap` apart."""
    intervals = intervals[intervals[:, 0] < intervals[:, 1]]
    if not len(intervals):
        return intervals
    starts, stops = intervals[np.argsort(intervals[:, 0])].T
    reach = np.maximum.accumulate(stops)
    opens = np.r_[True, starts[1:] > reach[:-1] + gap]
    return np.column_stack([starts[opens], reach[np.r_[opens[1:], True]]])


class Regions:
    """Sorted, merged intervals by contig."""

    def __init__(self, intervals: Iterable[Interval]) -> None:
        ends = defaultdict[str, "array[int]"](lambda: array("q"))
        for contig, start, stop in intervals:
            ends[contig].extend((start, stop))
        self._by_contig = {contig: merge(np.array(own).reshape(-1, 2)) for contig, own in ends.items()}

    @property
    def contigs(self) -> list[str]:
        return list(self._by_contig)

    @property
    def size(self) -> int:
        return sum(int(np.diff(spans).sum()) for spans in self._by_contig.values())

    def __iter__(self) -> Iterator[Interval]:
        for contig, spans in self._by_contig.items():
            yield from ((contig, start, stop) for start, stop in spans.tolist())

    def on(self, contig: str) -> np.ndarray:
        return self._by_contig.get(contig, _NO_INTERVALS)

    def near(self, contig: str, positions: np.ndarray, distance: int = 0) -> np.ndarray:
        """For each position, whether a base of the regions lies within `distance` of it."""
        edges = self.on(contig).ravel()
        before = np.searchsorted(edges, positions - distance, "right")
        return (before % 2 == 1) | (np.searchsorted(edges, positions + distance, "right") > before)

    def contains(self, contig: str, position: int) -> bool:
        return bool(self.on(contig).ravel().searchsorted(position, "right") % 2)

    def overlaps(self, contig: str, start: int, stop: int) -> bool:
        before, after = self.on(contig).ravel().searchsorted([start, stop - 1], "right")
        return bool(before % 2 or after > before)

    def without(self, other: "Regions") -> "Regions":
        kept: list[Interval] = []
        for contig, spans in self._by_contig.items():
            cuts = np.union1d(spans, other.on(contig))
            starts, stops = cuts[:-1], cuts[1:]
            keep = self.near(contig, starts) & ~other.near(contig, starts)
            kept += [(contig, start, stop) for start, stop in zip(starts[keep], stops[keep], strict=True)]
        return Regions(kept)

    def write_bed(self, path: Path) -> None:
        path.write_text("".join(f"{contig}\t{start}\t{stop}\n" for contig, start, stop in self))


def load_regions(bed: PathArg | Regions | None, reference: Reference) -> Regions:
    """The regions of a BED file, or the whole reference when there is none. Loaded ones are only checked."""
    if bed is None:
        return Regions((contig, 0, length) for contig, length in reference.lengths.items())
    if isinstance(bed, Regions):
        bed = Regions((reference.require(contig, "regions"), start, stop) for contig, start, stop in bed)
        outside = [(contig, -(1 << 62), 0) for contig in bed.contigs]
        outside += [(contig, reference.lengths[contig], 1 << 62) for contig in bed.contigs]
        if not (inside := bed.without(Regions(outside))).size:
            raise InputError("regions", "hold no base of the reference", "give regions made for it")
        return inside
    regions = Regions(_bed_intervals(bed, reference))
    if not regions.size:
        raise InputError(bed, "holds no interval with any bases in it", "give a BED file: contig, start, end")
    return regions


def _bed_intervals(bed: PathArg, reference: Reference) -> Iterator[Interval]:
    for number, spelt, start, stop in bed_lines(bed, reference.lengths):
        if number > MOST_REGION_LINES:
            raise InputError(
                bed, f"has over {MOST_REGION_LINES:,} lines", "join its intervals with `bedtools merge`"
            )
        if (contig := reference.name_for(spelt, bed)) is None:
            raise reference.unknown_contig(f"{bed}, line {number}", spelt)
        if start >= (length := reference.lengths[contig]):
            cause = f"start {start} is past the end of {contig} ({length} bases)"
            raise InputError(f"{bed}, line {number}", cause, "use regions made for this reference")
        yield contig, start, min(stop, length)


def is_position(text: str) -> bool:
    """Digits, and few enough for 64 bits."""
    return text.isdecimal() and len(text) <= 18


def bed_lines(bed: PathArg, contigs: Container[str] = ()) -> Iterator[tuple[int, str, int, int]]:
    """Each interval's line number, contig, start and stop. `contigs` are never taken for headings."""
    for number, line in numbered_lines(bed):
        # Commas and semicolons separate fields only in a line without tabs: "1,000" is one bad number.
        fields = line.split("\t", 3) if "\t" in line else _FIELD.findall(line)
        if '"' in line or " " in line:
            fields = [field.strip(' "') for field in fields]
        if not fields or (fields[0].startswith(("#", "track", "browser")) and fields[0] not in contigs):
            continue
        if len(fields) < 3 or not (is_position(fields[1]) and is_position(fields[2])):
            if _COLUMN_TITLES.match(" ".join(fields)):
                continue
            cause = f"{line[:60]!r} is not contig, start, end"
            raise InputError(f"{bed}, line {number}", cause, "mend it or start it with #")
        start, stop = int(fields[1]), int(fields[2])
        if start > stop:
            raise InputError(f"{bed}, line {number}", f"start {start} is after end {stop}", "mend the line")
        yield number, fields[0], start, stop
