"""A labelled pair from one real sample: split its fragments in two, and plant variants in their reads."""

import random
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

from varhone.errors import InputError, require_range
from varhone.execution.plan import PART_BASES
from varhone.execution.workers import Progress, thread_count
from varhone.files import PathArg, staged_folder
from varhone.genome.bases import decode
from varhone.genome.reference import Reference, Stretch
from varhone.genome.regions import Interval, Regions
from varhone.genome.variants import Variant, normalise
from varhone.somatic.inputs import Inputs, open_single
from varhone.synth.bams import Read, ReadSource, SortedWriter, sorted_bam, spans_of
from varhone.synth.drawing import Sequence
from varhone.synth.editing import MARGIN, edit_read, edits_and_score
from varhone.synth.pair import ROLES, PairFolder, write_labels
from varhone.synth.planting import Planting, SiteIndex, chance, plan_sites
from varhone.synth.survey import MIN_DEPTH, Allele, survey

_DEFAULT_PLANTING = Planting()
_CLEAR_OF_INDELS = 12


def spike(
    sample: PathArg,
    reference: PathArg,
    output: PathArg,
    *,
    regions: PathArg | None = None,
    tumor_share: float = 0.5,
    normal_share: float | None = None,
    planting: Planting = _DEFAULT_PLANTING,
    min_fragments: int = 2,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> PairFolder:
    """Write a pair folder. The two shares are of the sample's fragments; the normal's defaults to the rest.

    A variant that lands in fewer than `min_fragments` of the tumour is left out of the truth and its regions.
    """
    require_range("tumor_share", tumor_share, 0.01, 0.99)
    normal_share = 1 - tumor_share if normal_share is None else normal_share
    require_range("normal_share", normal_share, 0.01, 1.000001 - tumor_share)
    require_range("min_fragments", min_fragments, 1)
    threads = thread_count(threads)
    inputs = open_single(sample, reference, regions)
    with staged_folder(Path(output)) as folder:
        covered, alleles, _ = survey(inputs, threads)
        if not covered.size:
            raise InputError(sample, f"has no place with {MIN_DEPTH} reads", "give a deeper sample or other regions")
        allowed = covered.without(Regions(map(_surroundings, alleles)))
        spans = list(spans_of(covered, inputs.tumor.lengths))
        truth: list[tuple[Variant, float]] = []
        faint: list[Interval] = []
        with ExitStack() as stack:
            lengths = inputs.tumor.lengths
            writers = [stack.enter_context(sorted_bam(folder / f"{role}.bam", lengths, role, threads)) for role in ROLES]
            spiker = _Spiker(inputs, writers, (tumor_share, normal_share), _honest_tags(inputs, spans), seed)
            for number, (contig, start, stop) in enumerate(spans, 1):
                sites = SiteIndex([
                    site
                    for first in range(start, stop, PART_BASES)
                    for last in [min(first + PART_BASES, stop)]
                    for site in plan_sites(
                        _sequence(inputs.reference, contig, first, last), first, last, allowed, planting, spiker.rng
                    )
                ])  # fmt: skip
                spiker.rewrite(contig, start, stop, sites)
                for site in sites.sites:
                    if site.somatic and len(site.carriers) >= min_fragments:
                        truth.append((_as_called(site.variant, inputs.reference), site.fractions[0]))
                    elif site.somatic and site.carriers:
                        faint.append((contig, _as_called(site.variant, inputs.reference).position, site.variant.stop))
                if progress:
                    progress(number, len(spans))
        write_labels(folder, inputs.reference, truth, covered.without(Regions(faint)))
    return PairFolder(Path(output))


def _surroundings(allele: Allele) -> Interval:
    contig, start, stop = allele.interval
    clear = _CLEAR_OF_INDELS * allele.variant.is_indel
    return contig, max(start - clear, 0), stop + clear


def _sequence(reference: Reference, contig: str, start: int, stop: int) -> Sequence:
    return Sequence(contig, start - MARGIN, decode(reference.stretch(contig, start - MARGIN, stop + MARGIN).codes))


def _as_called(variant: Variant, reference: Reference) -> Variant:
    return normalise(variant, reference)[0] if variant.is_indel else variant


def _around(read: Read, contig: str, reference: Reference) -> Stretch:
    pad = MARGIN + read.query_length
    return reference.stretch(contig, read.reference_start - pad, (read.reference_end or 0) + pad)


def _honest_tags(inputs: Inputs, spans: Iterable[Interval]) -> tuple[str, ...]:
    """The tags that we can keep true in edited reads: scores only if the aligner's are BWA-MEM's."""
    source = ReadSource(inputs.tumor, inputs.reference)

    def agreements() -> Iterator[bool]:
        for span in spans:
            for read in source.fetch(*span):
                score = edits_and_score(read, _around(read, span[0], inputs.reference))[1]
                yield read.has_tag("AS") and read.get_tag("AS") == score

    agreed = list(islice(agreements(), 200))
    return ("NM", "AS", "XS") if sum(agreed) > 0.6 * len(agreed) else ("NM",)


class _Spiker:
    def __init__(
        self, inputs: Inputs, writers: list[SortedWriter], shares: tuple[float, float], tags: tuple[str, ...], seed: int
    ) -> None:
        self.rng = random.Random(seed)
        self._source, self._reference = ReadSource(inputs.tumor, inputs.reference), inputs.reference
        self._writers, self._shares, self._tags, self._seed = writers, shares, tags, seed

    def rewrite(self, contig: str, start: int, stop: int, sites: SiteIndex) -> None:
        for read in self._source.fetch(contig, start, stop):
            name = read.query_name or ""
            draw = chance(name, self._seed)
            if draw >= sum(self._shares):
                continue
            role = int(draw >= self._shares[0])
            carried = [
                site
                for site in sites.overlapping(read.reference_start, read.reference_end or 0)
                if site.fractions[role] and chance(name, site.haplotype) < site.fractions[role]
            ]
            if carried:
                self._edit(read, contig, [site.variant for site in carried])
            for site in carried if role == 0 else []:
                site.carriers.add(name)
            self._writers[role].add(read, self._tags, bool(carried))
        for writer in self._writers:
            writer.flush()

    def _edit(self, read: Read, contig: str, variants: list[Variant]) -> None:
        stretch = _around(read, contig, self._reference)
        edit_read(read, variants, stretch, self.rng)
        for tag, value in zip(("NM", "AS"), edits_and_score(read, stretch), strict=True):
            if read.has_tag(tag):
                read.set_tag(tag, max(value, 0))
