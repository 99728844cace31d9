"""A labelled pair from one real sample: split its fragments in two, and plant variants in their reads."""

import logging
import random
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from varhone.errors import InputError, require_range
from varhone.execution.workers import Progress, thread_count
from varhone.files import PathArg, staged_folder
from varhone.genome.reference import Reference
from varhone.genome.regions import Interval, Regions
from varhone.genome.variants import Variant, normalise
from varhone.somatic.inputs import Inputs, open_pair, open_single
from varhone.somatic.rules import MIN_ALT_FRAGMENTS
from varhone.synth.bams.batches import Batch, surroundings
from varhone.synth.bams.reading import ReadPool, by_contig, spans_of
from varhone.synth.bams.writing import SortedWriter, pair_bams
from varhone.synth.editing.editor import Editor
from varhone.synth.hashing import chance, salt_of
from varhone.synth.pair import PairFolder, write_labels
from varhone.synth.settings import DEFAULT_PLANTING, Planting
from varhone.synth.sites.drawing import Sequence
from varhone.synth.sites.hiding import MIN_FRAGMENTS, Hidden, is_noise, showing
from varhone.synth.sites.index import SiteIndex, carried_by
from varhone.synth.sites.planting import CLEAR_OF_INDELS, Site, plan_sites
from varhone.synth.survey import MIN_DEPTH, Allele, survey
from varhone.synth.traits import Traits, traits_of

_TUMOR, _NORMAL = 0, 1
_log = logging.getLogger(__name__)


def spike(
    sample: PathArg,
    reference: PathArg,
    output: PathArg,
    *,
    regions: PathArg | Regions | None = None,
    pooled_with: PathArg | None = None,
    tumor_share: float = 0.5,
    normal_share: float | None = None,
    planting: Planting = DEFAULT_PLANTING,
    hide_noise: float = 0,
    min_fragments: int = MIN_ALT_FRAGMENTS,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> PairFolder:
    """Write a pair folder. The two shares are of the sample's fragments; the normal's defaults to the rest.

    A variant that lands in fewer than `min_fragments` of the tumour is left out of the truth and its regions.
    The fragments of `pooled_with` join the sample's before the split. For `hide_noise` of the sample's own
    recurrent errors, the normal loses the fragments that show them.
    """
    require_range("tumor_share", tumor_share, 0.01, 0.99)
    normal_share = 1 - tumor_share if normal_share is None else normal_share
    require_range("normal_share", normal_share, 0.001, 1.000001 - tumor_share)
    require_range("min_fragments", min_fragments, 1)
    require_range("hide_noise", hide_noise, 0, 1)
    output, threads, rng = Path(output), thread_count(threads), random.Random(seed)
    singles = _open_each(sample, pooled_with, reference, regions)
    genome, lengths = singles[0].reference, singles[0].tumor.lengths
    with staged_folder(output) as folder:
        traits = [traits_of(single) for single in singles]
        if hide_noise and any(each.is_long for each in traits):
            _log.warning("warning: no noise is hidden in long reads, since nearly every one shows some")
            hide_noise = 0
        covered, allowed, noise = _survey(singles, traits, hide_noise > 0, threads)
        if not covered.size:
            raise InputError(sample, f"has no place with {MIN_DEPTH} reads", "give a deeper sample")
        plan = _Plan(genome, allowed, noise, planting, hide_noise, min_fragments, rng)
        pool = ReadPool([single.tumor for single in singles], genome, lengths)
        spans, done = list(spans_of(covered, lengths)), 0
        with pair_bams(folder, lengths, threads) as writers:
            spiker = _Spiker(genome, Editor(traits, seed), writers, (tumor_share, normal_share), seed)
            for _, its_spans in by_contig(spans):
                sites, hidden = SiteIndex(its_spans, plan.sites), SiteIndex(its_spans, plan.hidden)
                for span in its_spans:
                    for batch in pool.batches(span):
                        spiker.rewrite(batch, sites, hidden)
                    plan.judge(sites.pop_before(span[2]), writers[_NORMAL].withdrawn)
                    hidden.pop_before(span[2])
                    done += 1
                    if progress:
                        progress(done, len(spans))
                for writer in writers:
                    writer.flush()
        write_labels(folder, output, genome, plan.truth, plan.judged(covered))
    return PairFolder(output)


def _open_each(
    sample: PathArg, pooled_with: PathArg | None, reference: PathArg, regions: PathArg | Regions | None
) -> list[Inputs]:
    """Each sample in both roles, as `survey` takes one."""
    if pooled_with is None:
        return [open_single(sample, reference, regions)]
    both = open_pair(sample, pooled_with, reference, regions)
    return [replace(both, tumor=each, normal=each) for each in (both.tumor, both.normal)]


def _survey(
    singles: list[Inputs], traits: list[Traits], finds_noise: bool, threads: int
) -> tuple[Regions, Regions, list[Allele]]:
    """Where to judge, where to plant, and the first sample's recurrent noise if that is wanted."""
    enough = [MIN_FRAGMENTS if finds_noise else np.inf, np.inf]
    surveys = [
        survey(single, its_traits, threads, count)
        for single, its_traits, count in zip(singles, traits, enough, strict=False)
    ]
    common = [
        allele
        for found, its_traits in zip(surveys, traits, strict=True)
        for allele in found.alleles
        if allele.may_be_real(its_traits)
    ]
    real = {allele.variant for allele in common if not is_noise(allele.first)}
    noise = [a for a in surveys[0].alleles if finds_noise and is_noise(a.first) and a.variant not in real]
    # Were noise avoided too, its contexts would hold only negatives, and a model would learn to ignore them.
    noisy = {allele.variant for allele in noise}
    avoided = Regions(_clearance(allele) for allele in common if allele.variant not in noisy)
    covered = Regions(interval for found in surveys for interval in found.covered)
    return covered, covered.without(avoided), noise


def _clearance(allele: Allele) -> Interval:
    contig, start, stop = allele.interval
    clear = CLEAR_OF_INDELS * allele.variant.is_indel
    return contig, max(start - clear, 0), stop + clear


@dataclass
class _Plan:
    """What is planted and hidden in each span, and the labels that come of it."""

    reference: Reference
    allowed: Regions
    noise: list[Allele]
    planting: Planting
    hide_noise: float
    min_fragments: int
    rng: random.Random
    truth: list[tuple[Variant, float]] = field(default_factory=list)
    unfair: list[Interval] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._noise_fractions = {allele.variant: allele.fraction for allele in self.noise}
        self._noise_on: dict[str, list[Allele]] = defaultdict(list)
        for allele in sorted(self.noise):
            self._noise_on[allele.variant.contig].append(allele)
        self._hidden: dict[Interval, list[Hidden]] = {}

    def sites(self, span: Interval) -> list[Site]:
        contig, start, stop = span
        sequence = Sequence.around(self.reference, *span)
        sites = plan_sites(sequence, start, stop, self.allowed, self.planting, self.rng)
        # Noise under a planted site stays in both samples: it may be that allele, or be cut out with it.
        planted = Regions((contig, *site.footprint) for site in sites)
        on_contig = self._noise_on[contig]
        first, last = (bisect_left(on_contig, at, key=lambda a: a.variant.position) for at in (start, stop))
        self._hidden[span] = [
            Hidden(allele, sequence)
            for allele in on_contig[first:last]
            if self.rng.random() < self.hide_noise and not planted.overlaps(*allele.interval)
        ]
        return sites

    def hidden(self, span: Interval) -> list[Hidden]:
        """To be asked after the span's sites."""
        return self._hidden.pop(span)

    def judge(self, sites: list[Site], withdrawn: set[int]) -> None:
        for site in sites:
            site.carriers[_NORMAL].difference_update(site.carriers[_NORMAL] & withdrawn)
            called = normalise(site.variant, self.reference)[0] if site.variant.is_indel else site.variant
            drowned = site.somatic and self._noise_fractions.get(called, 0) > site.fractions[_TUMOR]
            if drowned or site.is_unfair(self.min_fragments):
                self.unfair.append((called.contig, *site.footprint))
            elif site.somatic and site.carriers[_TUMOR]:
                self.truth.append((called, site.fractions[_TUMOR]))

    def judged(self, covered: Regions) -> Regions:
        """An MNV whose first base is cut out leaves the truth, so its other bases must go too."""
        fair = covered.without(Regions(self.unfair))
        cut = (v for v, _ in self.truth if not v.is_indel and not fair.contains(v.contig, v.position))
        return fair.without(Regions((v.contig, v.position, v.stop) for v in cut))


@dataclass(frozen=True)
class _Spiker:
    reference: Reference
    editor: Editor
    writers: list[SortedWriter]
    shares: tuple[float, float]
    seed: int

    def rewrite(self, batch: Batch, sites: SiteIndex[Site], hidden: SiteIndex[Hidden]) -> None:
        draws = chance(batch.table["fragment"], salt_of("roles", self.seed))
        kept = draws < sum(self.shares)
        if not kept.any():
            return
        batch, roles = batch.only(kept), np.where(draws[kept] < self.shares[_TUMOR], _TUMOR, _NORMAL)
        stretch, carried = surroundings(self.reference, batch), carried_by(batch.table, sites, roles)
        columns = carried.numbers, roles[carried.rows], batch.table["fragment"][carried.rows]
        for number, role, fragment in zip(*(column.tolist() for column in columns), strict=True):
            carried.sites[number].carriers[role].add(fragment)
        noise = hidden.under(batch.table)
        in_normal = noise.only(roles[noise.rows] == _NORMAL)
        self.writers[_NORMAL].withdrawn.update(showing(batch, in_normal, stretch))
        batch = self.editor.edit(batch, carried.as_changes(), stretch)
        for role, writer in enumerate(self.writers):
            writer.add_batch(batch.only(roles == role))
