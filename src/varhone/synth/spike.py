"""A labelled pair from one real sample: split its fragments in two, and plant variants in their reads."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

from varhone.errors import InputError, require_range
from varhone.execution.workers import Progress, thread_count
from varhone.files import PathArg, staged_folder
from varhone.genome.reference import Reference, Stretch
from varhone.genome.regions import Interval, Regions
from varhone.genome.variants import Variant, normalise
from varhone.somatic.inputs import Inputs, open_single
from varhone.somatic.rules import MIN_ALT_FRAGMENTS
from varhone.synth.bams import Read, ReadSource, SortedWriter, pair_bams, spans_of
from varhone.synth.drawing import Sequence, footprint
from varhone.synth.editing import MARGIN, edit_read, edits_and_score
from varhone.synth.pair import PairFolder, write_labels
from varhone.synth.planting import CLEAR_OF_INDELS, SiteIndex, chance, plan_sites
from varhone.synth.settings import DEFAULT_PLANTING, Planting
from varhone.synth.survey import MIN_DEPTH, Allele, survey


def spike(
    sample: PathArg,
    reference: PathArg,
    output: PathArg,
    *,
    regions: PathArg | None = None,
    tumor_share: float = 0.5,
    normal_share: float | None = None,
    planting: Planting = DEFAULT_PLANTING,
    min_fragments: int = MIN_ALT_FRAGMENTS,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> PairFolder:
    """Write a pair folder. The two shares are of the sample's fragments; the normal's defaults to the rest.

    A variant that lands in fewer than `min_fragments` of the tumour is left out of the truth and its regions.
    """
    require_range("tumor_share", tumor_share, 0.01, 0.99)
    normal_share = 1 - tumor_share if normal_share is None else normal_share
    require_range("normal_share", normal_share, 0.001, 1.000001 - tumor_share)
    require_range("min_fragments", min_fragments, 1)
    output, threads, rng = Path(output), thread_count(threads), random.Random(seed)
    inputs = open_single(sample, reference, regions)
    genome = inputs.reference
    with staged_folder(output) as folder:
        covered, alleles, _ = survey(inputs, threads)
        if not covered.size:
            raise InputError(sample, f"has no place with {MIN_DEPTH} reads", "give a deeper sample")
        spans = list(spans_of(covered, inputs.tumor.lengths))
        # Each span is edited on its own, so no read of one may touch a site of the next.
        seams = [
            (contig, stop - MARGIN, stop + MARGIN)
            for (contig, _, stop), following in pairwise(spans)
            if following[:2] == (contig, stop)
        ]
        allowed = covered.without(Regions([*seams, *map(_surroundings, alleles)]))
        source, tags = ReadSource(inputs.tumor, genome), _honest_tags(inputs, spans)
        truth: list[tuple[Variant, float]] = []
        unfair: list[Interval] = []
        with pair_bams(folder, inputs.tumor.lengths, threads) as writers:
            spiker = _Spiker(genome, writers, (tumor_share, normal_share), tags, seed, rng)
            for number, (contig, start, stop) in enumerate(spans, 1):
                sequence = Sequence(
                    contig, start - MARGIN, genome.sequence(contig, start - MARGIN, stop + MARGIN)
                )
                sites = plan_sites(sequence, start, stop, allowed, planting, rng)
                spiker.rewrite(source.fetch(contig, start, stop), contig, SiteIndex(sites))
                for site in sites:
                    called = normalise(site.variant, genome)[0] if site.variant.is_indel else site.variant
                    if site.is_unfair(min_fragments):
                        unfair.append((contig, *footprint(sequence, site.variant)))
                    elif site.somatic and site.carriers[0]:
                        truth.append((called, site.fractions[0]))
                if progress:
                    progress(number, len(spans))
        write_labels(folder, output, genome, truth, covered.without(Regions(unfair)))
    return PairFolder(output)


def _surroundings(allele: Allele) -> Interval:
    contig, start, stop = allele.interval
    clear = CLEAR_OF_INDELS * allele.variant.is_indel
    return contig, max(start - clear, 0), stop + clear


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


@dataclass(frozen=True)
class _Spiker:
    reference: Reference
    writers: list[SortedWriter]
    shares: tuple[float, float]
    tags: tuple[str, ...]
    seed: int
    rng: random.Random

    def rewrite(self, reads: Iterable[Read], contig: str, sites: SiteIndex) -> None:
        for read in reads:
            name = read.query_name or ""
            draw = chance(name, self.seed)
            if draw >= sum(self.shares):
                continue
            role = int(draw >= self.shares[0])
            carried = sites.carried_by(name, read.reference_start, read.reference_end or 0, role)
            if carried:
                self._edit(read, contig, [site.variant for site in carried])
            for site in carried:
                site.carriers[role].add(name)
            self.writers[role].add(read, self.tags, bool(carried))
        for writer in self.writers:
            writer.flush()

    def _edit(self, read: Read, contig: str, variants: list[Variant]) -> None:
        stretch = _around(read, contig, self.reference)
        edit_read(read, variants, stretch, self.rng)
        for tag, value in zip(("NM", "AS"), edits_and_score(read, stretch), strict=True):
            if read.has_tag(tag):
                read.set_tag(tag, max(value, 0))
