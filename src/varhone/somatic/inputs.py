"""A tumour, its normal, the reference and the regions, checked against each other."""

import filecmp
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

import numpy as np

from varhone.errors import InputError
from varhone.execution.plan import Part, plan_parts
from varhone.execution.workers import Progress, run_in_order
from varhone.files import PathArg
from varhone.genome.reference import Reference
from varhone.genome.regions import Regions, load_regions
from varhone.reads.alignments import Alignments, inspect, require_contigs
from varhone.reads.flags import DUPLICATE, UNTRUSTED
from varhone.reads.stream import ReadStream
from varhone.somatic.rules import CandidateRules
from varhone.somatic.scan import MISMATCHES, pack, scan
from varhone.somatic.windows import HALO, PairWalker, Window

Result = TypeVar("Result")
MAX_MNV = 16
"""So also how far before a region a record that reaches into it may start."""
LONGEST_SHORT_READ = 1000
_SAMPLED_READS = 2000
_MOST_MISMATCHES = 0.25


@dataclass(frozen=True)
class Inputs:
    tumor: Alignments
    normal: Alignments
    reference: Reference
    regions: Regions

    def map_windows(
        self,
        work: Callable[[Window], Result],
        rules: CandidateRules,
        threads: int,
        progress: Progress | None = None,
    ) -> Iterator[Result]:
        """Apply `work`, which several threads will share, to every window, in the reference's order."""
        contigs = [contig for contig in self.reference.lengths if contig in self.tumor.lengths]
        parts = plan_parts(self.regions, contigs, MAX_MNV)

        def new_worker() -> Callable[[Part], list[Result]]:
            walker = PairWalker(
                self.tumor, self.normal, self.reference.path, rules.min_mapq, rules.ignored_flags
            )
            return lambda part: [work(window) for window in walker.windows(part)]

        done, total = 0, sum(part.size for part in parts)
        for part, results in zip(parts, run_in_order(new_worker, parts, threads), strict=True):
            yield from results
            done += part.size
            if progress:
                progress(done, total)


def open_pair(tumor: PathArg, normal: PathArg, reference: PathArg, regions: PathArg | None) -> Inputs:
    genome = Reference(reference)
    first, second = inspect(tumor, genome), inspect(normal, genome)
    if first.path.samefile(second.path) or filecmp.cmp(first.path, second.path, shallow=False):
        raise InputError(second.path, f"is the same file as {first.path}", "give two different samples")
    return _checked([first, second], genome, regions)


def open_single(sample: PathArg, reference: PathArg, regions: PathArg | None) -> Inputs:
    """One sample in both roles."""
    genome = Reference(reference)
    return _checked([inspect(sample, genome)], genome, regions)


def _checked(samples: list[Alignments], reference: Reference, bed: PathArg | None) -> Inputs:
    regions = load_regions(bed, reference)
    for sample in samples:
        require_contigs(sample, reference, regions.contigs if bed else None)
        _check_first_reads(sample, reference, regions)
    return Inputs(samples[0], samples[-1], reference, regions)


def _check_first_reads(sample: Alignments, reference: Reference, regions: Regions) -> None:
    """Refuse long reads, and a reference with the right contig lengths but other sequence."""
    reads = list(islice(_lengths_and_mismatches(sample, reference, regions), _SAMPLED_READS))
    if not reads:
        return
    lengths, mismatches = np.transpose(reads)
    if np.median(lengths) > LONGEST_SHORT_READ:
        cause = f"holds long reads (median {np.median(lengths):.0f} bases), which are not supported"
        raise InputError(sample.path, cause, f"give reads of up to {LONGEST_SHORT_READ} bases")
    if lengths.sum() > LONGEST_SHORT_READ and mismatches.sum() > _MOST_MISMATCHES * lengths.sum():
        cause = (
            f"{mismatches.sum() / lengths.sum():.0%} of its first reads' bases differ from {reference.path}"
        )
        raise InputError(sample.path, cause, "give the reference that the reads were aligned to")


def _lengths_and_mismatches(
    sample: Alignments, reference: Reference, regions: Regions
) -> Iterator[tuple[int, int]]:
    stream = ReadStream(sample, reference.path, UNTRUSTED & ~DUPLICATE)
    for contig in regions.contigs:
        if not len(spans := regions.on(contig)):
            continue
        start, stop = int(spans[0, 0]), int(spans[-1, 1])
        stream.seek(contig, start, stop)
        reads, _ = stream.take(start, start, stop, budget=0)
        near = reads.table["start"] < reads.table["start"][:1] + 100 * HALO
        table = reads.table[near][:_SAMPLED_READS]
        if len(table):
            stretch = reference.stretch(contig, int(table["start"][0]) - HALO, int(table["reach"][-1]) + HALO)
            differences = scan(reads._replace(table=table), stretch, pack(stretch), 0).differences
            yield from zip(table["length"].tolist(), differences[:, MISMATCHES].tolist(), strict=True)
