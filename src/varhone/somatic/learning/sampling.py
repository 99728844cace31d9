"""A fixed sampling of one sample's reads, chosen by coordinates and counts of bases alone.

So it is the same for a BAM and its CRAM, and whatever regions are called on however many threads.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from varhone.genome.bases import N
from varhone.genome.reference import Reference, Stretch
from varhone.genome.regions import Regions, merge
from varhone.reads.alignments import Alignments
from varhone.reads.records import Reads
from varhone.reads.stream import ReadStream
from varhone.somatic.scanning.scan import Scan, pack, scan
from varhone.somatic.scanning.windows import HALO

_INDEX_STEP = 1 << 14
"""A seek to a multiple of this passes over no reads."""
_LARGEST_BATCH = 1 << 24
_LEAST_CHARGE = 20_000
"""What a seek that finds reads costs, in bases: it bounds the time spent on many small contigs."""
_THIN_DEPTH, _THIN_DISCOUNT, _THIN_ISLANDS = 4, 8, 32
"""Stray reads teach little, and must not use up the quota before a probe reaches a panel's targets."""
_PIECE_SPAN = 1 << 20


class Piece(NamedTuple):
    """Scanned reads, valid until the next piece is asked for."""

    contig: str
    start: int
    stop: int
    """Of the reads over a position in [start, stop), no other piece that speaks for it holds any."""
    complete: range
    """The positions that have all their reads here."""
    stretch: Stretch
    """N where no read is near."""
    reads: Reads
    scan: Scan


@dataclass
class _Span:
    """Where a probe has still to read: the reads that overlap [resume, stop), but for the first `given`."""

    contig: str
    start: int
    stop: int
    resume: int
    given: int = 0


class _Batch(NamedTuple):
    span: _Span
    complete: range
    reads: Reads


def sample_pieces(
    alignments: Alignments,
    reference: Reference,
    min_mapq: int,
    ignored_flags: int,
    quota: int,
    probes: int = 16,
) -> Iterator[Piece]:
    """About `quota` read bases, from evenly spread probes. Of thinly covered islands only a few are given."""
    thin_islands = thin_bases = 0
    for span, complete, reads in _batches(alignments, reference, ignored_flags, quota, probes, None):
        table = reads.table
        firsts = np.flatnonzero(np.r_[True, table["start"][1:] > table["reach"][:-1] + 2 * HALO])
        lasts = np.append(firsts[1:], len(table)) - 1
        starts, stops = table["start"][firsts], table["reach"][lasts]
        bases = np.add.reduceat(table["length"], firsts, dtype=np.int64)
        thin = bases < _THIN_DEPTH / 2 * (stops - starts)
        early = thin_islands + np.cumsum(thin) <= _THIN_ISLANDS
        early &= thin_bases + np.cumsum(thin * bases) - bases < quota // probes
        thin_islands, thin_bases = thin_islands + thin.sum(), thin_bases + bases[thin].sum()
        kept = np.flatnonzero(~thin | early)
        for islands in np.split(kept, np.flatnonzero(np.diff(starts[kept] // _PIECE_SPAN)) + 1):
            if len(islands):
                rows = np.concatenate([table[firsts[island] : lasts[island] + 1] for island in islands])
                stretch = _stretch_around(reference, span.contig, starts[islands], stops[islands])
                start, stop = max(span.start, int(rows["start"][0])), min(span.stop, int(rows["reach"][-1]))
                whole = range(max(complete.start, start), min(complete.stop, stop))
                chosen = Reads(reads.data, rows)
                scanned = scan(chosen, stretch, pack(stretch), min_mapq)
                yield Piece(span.contig, start, stop, whole, stretch, chosen, scanned)


def sample_regions(
    alignments: Alignments,
    reference: Reference,
    min_mapq: int,
    ignored_flags: int,
    quota: int,
    *,
    within: Regions | None = None,
    min_depth: int = 10,
    probes: int = 64,
) -> Regions:
    """Where a sampling of about `quota` read bases, counting only those `within`, finds `min_depth` reads."""
    extents = defaultdict(list)
    for span, _, reads in _batches(alignments, reference, ignored_flags, quota, probes, within):
        table = reads.table[reads.table["mapq"] >= min_mapq]
        extents[span.contig].append(np.clip([table["start"], table["end"]], span.start, span.stop))
    covered = []
    for contig in filter(extents.__contains__, reference.lengths):
        starts, stops = np.sort(np.hstack(extents[contig]))
        # A position is that deep if a read that has started there ends `min_depth` - 1 ranks earlier.
        deep = np.column_stack([starts[min_depth - 1 :], stops[: max(len(stops) - min_depth + 1, 0)]])
        covered += [(contig, start, stop) for start, stop in merge(deep).tolist()]
    found = Regions(covered)
    return found.without(found.without(within)) if within else found


def _stretch_around(reference: Reference, contig: str, starts: np.ndarray, stops: np.ndarray) -> Stretch:
    origin = int(starts[0]) - HALO
    codes = np.full(stops[-1] + HALO - origin, N, np.uint8)
    for start, stop in zip((starts - HALO).tolist(), (stops + HALO).tolist(), strict=True):
        codes[start - origin : stop - origin] = reference.stretch(contig, start, stop).codes
    return Stretch(codes, origin, reference.lengths[contig])


def _lay_probes(
    alignments: Alignments, reference: Reference, count: int, within: Regions | None
) -> list[deque[_Span]]:
    """Cut the shared contigs into at most `count` runs of spans, about equally long."""
    spans = [
        (contig, start, stop)
        for contig, length in reference.lengths.items()
        if contig in alignments.lengths
        for start, stop in (merge(within.on(contig), _INDEX_STEP).tolist() if within else [(0, length)])
    ]
    step = sum(stop - start for _, start, stop in spans) // count + 1
    probes: list[deque[_Span]] = [deque()]
    passed = 0
    for contig, start, stop in spans:
        marks = range(start + -passed % step, stop, step)
        passed += stop - start
        for cut in sorted({max(mark - mark % _INDEX_STEP, start) for mark in marks}):
            if cut > start:
                probes[-1].append(_Span(contig, start, cut, start))
            probes.append(deque())
            start = cut
        probes[-1].append(_Span(contig, start, stop, start))
    return [probe for probe in probes if probe]


def _batches(
    alignments: Alignments,
    reference: Reference,
    ignored_flags: int,
    quota: int,
    probes: int,
    within: Regions | None,
) -> Iterator[_Batch]:
    """Each probe in turn gets an equal share of what is left; those with reads left then go round again."""
    stream = ReadStream(alignments, reference.path, ignored_flags)
    live = _lay_probes(alignments, reference, probes, within)
    while live := [probe for probe in live if probe]:
        for waiting, probe in zip(range(len(live), 0, -1), live, strict=True):
            if quota < _LEAST_CHARGE:
                return
            left_for_others = quota - max(quota // waiting, _LEAST_CHARGE)
            while probe and quota > left_for_others:
                batch, charge = _advance(stream, probe[0], quota - left_for_others, within)
                if batch.span.resume == batch.span.stop:
                    probe.popleft()
                if len(batch.reads.table):
                    quota -= max(charge, _LEAST_CHARGE * (within is None))
                    yield batch


def _advance(stream: ReadStream, span: _Span, share: int, within: Regions | None) -> tuple[_Batch, int]:
    """A span's next reads, up to the one that fills the share, and what they are charged."""
    stream.seek(span.contig, span.resume, span.stop)
    budget = 2 * min(share, _LARGEST_BATCH)
    while True:
        reads, reached = stream.take(span.resume, -1, span.stop, budget)
        table = reads.table
        charges = np.cumsum(_charges(table, span.contig, within)[span.given :])
        bases = np.cumsum(table["length"][span.given :], dtype=np.int64)
        cut = span.given + 1 + int(min(charges.searchsorted(share), bases.searchsorted(_LARGEST_BATCH)))
        if cut < len(table) or reached == span.stop:
            break
        budget += budget // 4 + 1
    first, whole_from = span.given, int(table["reach"][span.given - 1]) if span.given else span.resume
    span.resume = max(int(table["start"][cut]), span.resume) if cut < len(table) else span.stop
    span.given = int((table["end"][:cut] > span.resume).sum())
    batch = _Batch(span, range(whole_from, span.resume), Reads(reads.data, table[first:cut]))
    return batch, int(charges[: cut - first].max(initial=0))


def _charges(table: np.ndarray, contig: str, within: Regions | None) -> np.ndarray:
    """Each read's cost in bases. It depends on no later read, so neither on how many have been inflated."""
    charges = table["length"].astype(np.int64)
    thin = np.ones(len(table), bool)
    thin[_THIN_DEPTH:] = table["reach"][:-_THIN_DEPTH] <= table["start"][_THIN_DEPTH:]
    charges[thin] //= _THIN_DISCOUNT
    if within:
        edges = within.on(contig).ravel()
        before = np.r_[0, np.cumsum(np.diff(edges) * (np.arange(len(edges) - 1) % 2 == 0))]
        inside = np.interp(table["end"], edges, before) - np.interp(table["start"], edges, before)
        charges = (charges * inside / (table["end"] - table["start"])).astype(np.int64)
    return charges
