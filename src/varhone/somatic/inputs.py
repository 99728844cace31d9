"""A tumour, its normal, the reference and the regions, checked against each other."""

import filecmp
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

from varhone.errors import InputError
from varhone.execution.balance import balance
from varhone.execution.plan import Span, plan_spans
from varhone.execution.workers import run_in_order
from varhone.files import PathArg
from varhone.genome.reference import Reference
from varhone.genome.regions import Regions, load_regions
from varhone.reads.alignments import Alignments, inspect, require_contigs, stored_bytes
from varhone.reads.flags import UNTRUSTED
from varhone.reads.stream import ReadStream
from varhone.somatic.learning.artefacts import Artefacts, learn_artefacts
from varhone.somatic.learning.library import (
    NORMAL_BASES,
    SHORT,
    Library,
    fit_library,
    learn_library,
    take_census,
)
from varhone.somatic.rules import DEFAULT_RULES, MAX_MNV, CandidateRules, ReadType
from varhone.somatic.scanning.windows import HALO, PairWalker, Window

Result = TypeVar("Result")
_SAMPLED_READS = 100
_BASES_TO_TELL_THE_PLATFORM = 300_000
_NOISY = 0.03
"""Errors per base: HiFi and ONT R10 have fewer, R9 and CLR more."""
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Inputs:
    tumor: Alignments
    normal: Alignments
    reference: Reference
    regions: Regions
    glance: Library
    """Enough of the tumour's to tell its platform."""

    @property
    def read_type(self) -> ReadType:
        if self.glance.platform in (SHORT, None):
            return ReadType.SHORT
        return ReadType.NOISY if self.glance.error_rate > _NOISY else ReadType.ACCURATE

    def library(self, rules: CandidateRules) -> Library:
        return self.learn(rules, with_artefacts=False)[0]

    def learn(self, rules: CandidateRules, with_artefacts: bool) -> tuple[Library, Artefacts | None]:
        """Error rates and, of short reads, the tumour's artefacts.

        Short reads' rates are the normal's: errors are so rare there that faint variants would swell them.
        """
        reading = self.reference, rules.min_mapq, rules.ignored_flags
        if self.read_type.is_long:
            return learn_library(self.tumor, *reading), None
        normal = take_census(self.normal, *reading, NORMAL_BASES)
        return fit_library(normal), learn_artefacts(self.tumor, normal, *reading) if with_artefacts else None

    def _spans(self) -> list[Span]:
        contigs = [contig for contig in self.reference.lengths if contig in self.tumor.lengths]
        return plan_spans(self.regions, contigs, MAX_MNV)

    def balanced_parts(self, count: int | Callable[[int], int]) -> list[list[Span]]:
        tumor, normal = map(stored_bytes, (self.tumor, self.normal))
        return balance(self._spans(), lambda *span: tumor(*span) + normal(*span), count, HALO)

    def walker(self, rules: CandidateRules) -> PairWalker:
        return PairWalker(
            self.tumor, self.normal, self.reference.path, rules.min_mapq, rules.ignored_flags, self.read_type
        )

    def map_windows(
        self, work: Callable[[Window], Result], rules: CandidateRules, threads: int
    ) -> Iterator[Result]:
        """Apply `work`, which several threads will share, to every window, in the reference's order."""

        def new_worker() -> Callable[[Span], list[Result]]:
            walker = self.walker(rules)
            return lambda span: [work(window) for window in walker.windows(span)]

        for results in run_in_order(new_worker, self._spans(), threads):
            yield from results


def open_pair(
    tumor: PathArg,
    normal: PathArg,
    reference: PathArg,
    regions: PathArg | Regions | None,
    ignored_flags: int = UNTRUSTED,
) -> Inputs:
    genome = Reference(reference)
    first, second = inspect(tumor, genome), inspect(normal, genome)
    if first.path.samefile(second.path) or filecmp.cmp(first.path, second.path, shallow=False):
        raise InputError(second.path, f"is the same file as {first.path}", "give two different samples")
    return _checked([first, second], genome, regions, ignored_flags)


def reopen_pair(tumor: Path, normal: Path, reference: Path, regions: Path | None, glance: Library) -> Inputs:
    """A pair that `open_pair` has checked and glanced at, maybe on another machine."""
    genome = Reference(reference)
    return Inputs(
        inspect(tumor, genome), inspect(normal, genome), genome, load_regions(regions, genome), glance
    )


def open_single(sample: PathArg, reference: PathArg, regions: PathArg | Regions | None) -> Inputs:
    """One sample in both roles."""
    genome = Reference(reference)
    return _checked([inspect(sample, genome)], genome, regions, UNTRUSTED)


def _checked(
    samples: list[Alignments], reference: Reference, bed: PathArg | Regions | None, ignored_flags: int
) -> Inputs:
    regions = load_regions(bed, reference)
    first_reads = []
    for sample in samples:
        require_contigs(sample, reference, regions.contigs if bed else None)
        if not bed:
            require_contigs(sample, reference, list(samples[0].lengths))
        first_reads.append(
            list(islice(_starts_and_lengths(sample, reference, regions, ignored_flags), _SAMPLED_READS))
        )
        if not first_reads[-1]:
            _log.warning(
                "warning: %s has no reads in the regions, or only duplicates and other flagged ones",
                sample.path,
            )
    if len(samples) == 2 and first_reads[0] == first_reads[1] and len(set(first_reads[0])) > 20:
        _log.warning("warning: %s and %s begin with the same reads", samples[0].path, samples[1].path)
    return Inputs(samples[0], samples[-1], reference, regions, _glance(samples, reference, ignored_flags))


def _glance(samples: list[Alignments], reference: Reference, ignored_flags: int) -> Library:
    learn = partial(
        learn_library, reference=reference, min_mapq=DEFAULT_RULES.min_mapq, ignored_flags=ignored_flags
    )
    glances = [learn(sample, quota=_BASES_TO_TELL_THE_PLATFORM) for sample in samples]
    first, second = glances[0].platform, glances[-1].platform
    if first and second and (first == SHORT) != (second == SHORT):
        cause = f"holds {second} reads, but {samples[0].path} holds {first} reads"
        raise InputError(samples[1].path, cause, "give two samples of short reads, or two of long ones")
    return glances[0]


def _starts_and_lengths(
    sample: Alignments, reference: Reference, regions: Regions, ignored_flags: int
) -> Iterator[tuple[int, int]]:
    """Of the first reads on each contig of the regions."""
    stream = ReadStream(sample, reference.path, ignored_flags)
    for contig in regions.contigs:
        if len(spans := regions.on(contig)):
            start, stop = int(spans[0, 0]), int(spans[-1, 1])
            stream.seek(contig, start, stop)
            yield from stream.take(start, start, stop, budget=1 << 20)[0].table[["start", "length"]].tolist()
