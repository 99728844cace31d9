"""Rewriting a sample with a library's artefacts: damage, slippage, motif errors and random ones."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from varhone.errors import InputError, require_range
from varhone.files import PathArg, check_output, staged
from varhone.genome.bases import A, C, G, N, T, encode
from varhone.genome.regions import Interval
from varhone.somatic.inputs import open_single
from varhone.synth.bams.batches import surroundings
from varhone.synth.bams.reading import ReadPool, by_contig, spans_of
from varhone.synth.bams.writing import sorted_bam
from varhone.synth.editing.changes import with_substitutions
from varhone.synth.editing.editor import Editor
from varhone.synth.editing.misreading import ALL, FORWARD, LONGEST_MOTIF, TOP, Rule, Substitutions
from varhone.synth.hashing import salt_of
from varhone.synth.sites import drawing
from varhone.synth.sites.index import SiteIndex, carried_by
from varhone.synth.sites.planting import Site, plan_slips
from varhone.synth.traits import traits_of


@dataclass(frozen=True)
class _Damage:
    rate: float
    """The mean share of the bases that are damaged, of those on the original strand that can be."""
    site_share: float = 1
    """The share of the sites that get it all: at 0.01, a rate of 0.002 is 20% of one orientation there."""

    def __post_init__(self) -> None:
        require_range("site_share", self.site_share, 1e-9, 1)
        require_range("rate", self.rate, 0, self.site_share)


@dataclass(frozen=True)
class Ffpe(_Damage):
    """Deaminated cytosines: C>T in F1R2 fragments and G>A in F2R1 ones."""

    cpg_factor: float = 4
    """How many times `rate` a CpG gets."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("cpg_factor", self.cpg_factor, 1, 1000)

    def rules(self) -> Iterator[Rule]:
        yield Rule([C, A | C | T], 0, T, TOP, self.rate, self.site_share)
        yield Rule([C, G], 0, T, TOP, self.rate * self.cpg_factor, min(self.site_share * self.cpg_factor, 1))


@dataclass(frozen=True)
class Oxidation(_Damage):
    """8-oxoguanine: G>T in F1R2 fragments and C>A in F2R1 ones."""

    def rules(self) -> Iterator[Rule]:
        yield Rule([G], 0, T, TOP, self.rate, self.site_share)


@dataclass(frozen=True)
class Motif:
    """One base of `context`, on either strand of the reference, read as `alt` in `rate` of the fragments."""

    context: str
    alt: str
    rate: float
    offset: int = -1
    """Which base; the last by default."""
    both_strands: bool = True
    """If not, only reads that meet the context in their own direction show it."""

    def __post_init__(self) -> None:
        if not 0 < len(self.context) <= LONGEST_MOTIF or set(self.context) - set("ACGTN"):
            raise InputError(
                "context", f"{self.context!r} is no motif", f"give 1 to {LONGEST_MOTIF} of ACGTN"
            )
        require_range("offset", self.offset, -len(self.context), len(self.context) - 1)
        require_range("rate", self.rate, 0, 1)
        if self.alt not in set("ACGT") - {self.context[self.offset]}:
            raise InputError(
                "alt", f"{self.alt!r} is no other base", "give one of ACGT that the context lacks there"
            )

    def rules(self) -> Iterator[Rule]:
        context, alt = encode(self.context).tolist(), int(encode(self.alt)[0])
        yield Rule(context, self.offset % len(context), alt, ALL if self.both_strands else FORWARD, self.rate)


@dataclass(frozen=True)
class RandomErrors:
    """Substitutions of any kind, in `rate` of the bases, that both mates show and qualities do not."""

    rate: float

    def __post_init__(self) -> None:
        require_range("rate", self.rate, 0, 0.1)

    def rules(self) -> Iterator[Rule]:
        # With its twin on the bottom strand, this covers each base once.
        yield Rule([A | C], 0, N, ALL, self.rate)


@dataclass(frozen=True)
class Slippage:
    """Units of repeats gained or lost in PCR. At 1, a run of 10 slips in about 1% of the fragments."""

    scale: float = 1

    def __post_init__(self) -> None:
        require_range("scale", self.scale, 0)


Artefact = Ffpe | Oxidation | Motif | RandomErrors | Slippage


def add_artefacts(
    bam: PathArg, reference: PathArg, output: PathArg, artefacts: Sequence[Artefact], seed: int = 0
) -> Path:
    """Write an indexed BAM of the reads that calling uses, with the tags that `spike` keeps.

    The seed picks the sites as well as the fragments, so two samples share hot sites if they share a seed.
    """
    check_output(Path(output), [bam, reference])
    inputs, rng = open_single(bam, reference, None), random.Random(salt_of("artefacts", seed))
    sample, genome = inputs.tumor, inputs.reference
    rules = [rule for each in artefacts if not isinstance(each, Slippage) for rule in each.rules()]
    substitutions = Substitutions(rules, rng)
    slippage = sum(artefact.scale for artefact in artefacts if isinstance(artefact, Slippage))
    editor = Editor([traits_of(inputs)], seed)

    def slips(span: Interval) -> list[Site]:
        return (
            plan_slips(drawing.Sequence.around(genome, *span), *span[1:], slippage, rng) if slippage else []
        )

    pool = ReadPool([sample], genome, sample.lengths)
    with (
        staged(Path(output)) as draft,
        sorted_bam(draft, sample.lengths, sample.sample or "sample", 1) as writer,
    ):
        for contig, spans in by_contig(spans_of(inputs.regions, sample.lengths)):
            sites = SiteIndex(spans, slips)
            for span in spans:
                for batch in pool.batches(span):
                    stretch = surroundings(genome, batch)
                    misread = substitutions.of(batch.table, writer.header.get_tid(contig), stretch)
                    changes = with_substitutions(carried_by(batch.table, sites).as_changes(), misread)
                    writer.add_batch(editor.edit(batch, changes, stretch))
                sites.pop_before(span[2])
            writer.flush()
    return Path(output)
