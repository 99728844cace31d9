"""Editing a sample's reads, short or long, so that nothing but their bases tells which were edited."""

import random
from collections.abc import Iterator
from itertools import groupby, islice
from typing import NamedTuple

from varhone.genome.reference import Reference, Stretch
from varhone.genome.regions import Regions
from varhone.genome.variants import Variant
from varhone.reads.alignments import Alignments
from varhone.reads.records import DELETION, EQUAL, INSERTION, MATCH, is_aligned
from varhone.somatic.library import LONGEST_SHORT_READ
from varhone.synth.bams import Read, ReadSource, spans_of
from varhone.synth.editing import MARGIN, edit_read, edits_and_score
from varhone.synth.long_editing import edit_long_read

_SAMPLED_READS = 200
_LOOK_AHEAD = 50_000


class Traits(NamedTuple):
    """What a sample's first reads say of it."""

    is_long: bool
    gap_rate: float
    """Gaps per aligned base."""
    tags: tuple[str, ...]
    """Those that edited reads can keep true: scores only if the aligner's are BWA-MEM's."""
    spells_matches: bool
    """Whether CIGARs have = and X, which edited reads would lack."""


def traits_of(sample: Alignments, reference: Reference, regions: Regions) -> Traits:
    source, surroundings = ReadSource(sample, reference), _Surroundings(reference)

    def reads() -> Iterator[tuple[str, Read]]:
        for span in spans_of(regions, sample.lengths):
            yield from ((span[0], read) for read in source.fetch(*span))

    long = gaps = bases = spelled = agreed = count = 0
    for contig, read in islice(reads(), _SAMPLED_READS):
        count, gaps, bases = count + 1, gaps + _gaps(read), bases + read.query_alignment_length
        spelled += read.get_cigar_stats()[1][EQUAL]
        if _is_long(read):
            long += 1
        elif read.has_tag("AS"):
            agreed += read.get_tag("AS") == edits_and_score(read, surroundings.of(read, contig))[1]
    is_long = 2 * long > count
    tags = () if is_long else ("NM", "AS", "XS") if agreed > 0.6 * count else ("NM",)
    return Traits(is_long, gaps / max(bases, 1), tags, spelled > 0)


def _gaps(read: Read) -> int:
    counts = read.get_cigar_stats()[1]
    return counts[INSERTION] + counts[DELETION]


def _is_long(read: Read) -> bool:
    """A noisy read counts as long at any length: short reads' scores would clip most of it."""
    if read.is_paired:
        return False
    return read.query_length > LONGEST_SHORT_READ or _gaps(read) > 3 + read.query_alignment_length / 100


class _Surroundings:
    """The reference around reads that come in order, fetched seldom."""

    def __init__(self, reference: Reference) -> None:
        self._reference = reference
        self._held: dict[str, Stretch] = {}

    def of(self, read: Read, contig: str) -> Stretch:
        pad = MARGIN + read.query_length
        start, stop = read.reference_start - pad, (read.reference_end or 0) + pad
        held = self._held.get(contig)
        if held is None or start < held.origin or stop > held.origin + len(held.codes):
            held = self._reference.stretch(contig, start - pad, stop + pad + _LOOK_AHEAD)
            self._held = {contig: held}
        return held


class Editor:
    """Every read that is to be written must pass through `edit`, with or without variants."""

    def __init__(self, reference: Reference, samples: list[Traits], rng: random.Random) -> None:
        self.tags = min((traits.tags for traits in samples), key=len)
        self.surroundings = _Surroundings(reference).of
        self._all_long = all(traits.is_long for traits in samples)
        self._any_spelled = any(traits.spells_matches for traits in samples)
        self._rng = rng

    def edit(self, read: Read, contig: str, variants: list[Variant]) -> None:
        if self._any_spelled:
            _join_matches(read)
        if not variants:
            return
        stretch = self.surroundings(read, contig)
        edit = edit_long_read if self._all_long or _is_long(read) else edit_read
        edit(read, variants, stretch, self._rng)
        if self.tags:
            for tag, value in zip(("NM", "AS"), edits_and_score(read, stretch), strict=True):
                if read.has_tag(tag):
                    read.set_tag(tag, max(value, 0))


def _join_matches(read: Read) -> None:
    runs = groupby(read.cigartuples or [], lambda step: MATCH if is_aligned(step[0]) else step[0])
    read.cigartuples = [(operation, sum(length for _, length in steps)) for operation, steps in runs]
