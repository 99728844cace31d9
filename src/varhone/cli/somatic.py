"""`varhone somatic`: call (whole, by cohort or by parts), spike, mix, train and evaluate."""

import json
import logging
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import varhone
from varhone.cli.options import (
    Device,
    Epochs,
    ListOptions,
    ModelInput,
    ModelOutput,
    PairOutput,
    Reference,
    Regions,
    Scheduler,
    Seed,
    Threads,
    WorkDir,
    taking,
)
from varhone.cli.progress import progress_bar
from varhone.cli.report import write_curves
from varhone.somatic.rules import CALLABLE_DEPTH, MIN_ALT_FRAGMENTS, MIN_NORMAL_DEPTH
from varhone.somatic.rules import DEFAULT_RULES as RULES
from varhone.synth.settings import DEFAULT_PLANTING as PLANTING

app = Typer(no_args_is_help=True, help="Call somatic variants, and train and score models for that.")
_log = logging.getLogger(__name__)

Calls = Annotated[list[Path] | None, Option(help="Other callers' VCFs for this pair, or SomaticSeq tables.")]
Tumor = Annotated[Path, Option("--tumor", "-t", help="Indexed BAM or CRAM of the tumour.")]
Normal = Annotated[Path, Option("--normal", "-n", help="Indexed BAM or CRAM of the normal.")]
VcfOutput = Annotated[Path, Option("--output", "-o", help="A .vcf, or a .vcf.gz, which is also indexed.")]
Parts = Annotated[int | None, Option(help="How many parts to cut the work into.  [default: by its size]")]
PlanInput = Annotated[Path, Argument(help="The file that `plan` wrote.")]
DifferentPeople = Annotated[
    bool, Option("--allow-different-people", help="Go on although tumour and normal are of two people.")
]
Settings = dict[str, Any]


def _rule(text: str) -> Any:
    return Option(help=f"{text}  [default: by read type]")


def _settings(
    regions: Regions = None,
    model: ModelInput = None,
    device: Annotated[str, Option(help="Where the network runs: cpu or cuda.")] = "cpu",
    sieve: Annotated[bool, Option(help="Drop clear noise and germline before the network.")] = True,
    exclude: Annotated[Path | None, Option(help="VCF of known alleles to leave out.")] = None,
    panel: Annotated[
        Path | None, Option("--panel", "--panel-of-normals", help="VCF of normals' alleles to filter.")
    ] = None,
    min_qual: Annotated[float | None, Option(help="Least QUAL to pass.  [default: the model's]")] = None,
    mutation_rate: Annotated[
        float | None, Option(help="Variants per Mb that QUAL assumes.  [default: 1]")
    ] = None,
    min_normal_depth: Annotated[int, Option(help="Least normal depth to pass.")] = MIN_NORMAL_DEPTH,
    min_mapq: Annotated[int, Option(help="Reads below this are not counted.")] = RULES.min_mapq,
    keep_duplicates: Annotated[bool, Option("--keep-duplicates", help="Count duplicate reads.")] = False,
    snv_min_fraction: Annotated[float | None, _rule("SNV candidates need this...")] = None,
    snv_min_reads: Annotated[int | None, _rule("...or this many reads...")] = None,
    snv_min_quality: Annotated[int | None, _rule("...and one base this good.")] = None,
    short_indel_min_fraction: Annotated[float | None, _rule("Indels of one base need this...")] = None,
    short_indel_min_reads: Annotated[int | None, _rule("...or this many reads.")] = None,
    long_indel_min_fraction: Annotated[float | None, _rule("Longer indels need this...")] = None,
    long_indel_min_reads: Annotated[int | None, _rule("...or this many reads.")] = None,
) -> Settings:
    rules = varhone.CandidateRules(
        min_mapq=min_mapq,
        keep_duplicates=keep_duplicates,
        snv_min_fraction=snv_min_fraction,
        snv_min_reads=snv_min_reads,
        snv_min_quality=snv_min_quality,
        short_indel_min_fraction=short_indel_min_fraction,
        short_indel_min_reads=short_indel_min_reads,
        long_indel_min_fraction=long_indel_min_fraction,
        long_indel_min_reads=long_indel_min_reads,
    )
    return {
        "regions": regions, "model": model, "device": device, "sieve": sieve, "exclude": exclude,
        "panel": panel,
        "rules": rules, "min_qual": min_qual, "mutation_rate": mutation_rate,
        "min_normal_depth": min_normal_depth,
    }  # fmt: skip


@taking(_settings)
def _run_settings(
    settings: Settings,
    force_call: Annotated[Path | None, Option(help="VCF of alleles that each get a record.")] = None,
    germline_sites: Annotated[
        bool, Option("--germline-sites", help="Add the normal's heterozygous SNPs, filtered.")
    ] = False,
    callable_depth: Annotated[int, Option(help="Least tumour depth of a callable base.")] = CALLABLE_DEPTH,
    allow_different_people: DifferentPeople = False,
) -> Settings:
    return settings | {
        "force_call": force_call, "germline_sites": germline_sites, "callable_depth": callable_depth,
        "allow_different_people": allow_different_people,
    }  # fmt: skip


@app.command(cls=ListOptions)
@taking(_run_settings)
def call(
    settings: Settings,
    tumor: Tumor,
    normal: Normal,
    reference: Reference,
    output: VcfOutput,
    calls: Calls = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
    parts: Parts = None,
) -> None:
    """Call somatic SNVs and indels from a tumour and its normal. Run it again to resume.

    Example: varhone somatic call -t tumor.bam -n normal.bam -r ref.fa -o calls.vcf.gz
    """
    with progress_bar("Calling") as progress:
        summary = varhone.call_somatic(
            tumor, normal, reference, output, calls=calls or [], threads=threads, scheduler=scheduler,
            parts=parts, progress=progress, **settings,
        )  # fmt: skip
    _log.info("wrote %s to %s", summary.counts, output)


@app.command()
@taking(_run_settings)
def cohort(
    settings: Settings,
    samples: Annotated[Path, Option(help="A sheet with the columns sample, tumor and normal.")],
    reference: Reference,
    output: Annotated[Path, Option("--output", "-o", help="The folder for each SAMPLE.vcf.gz.")],
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Call many pairs on one pool of workers. A bad sample does not stop the rest. Run it again to resume.

    Example: varhone somatic cohort --samples pairs.csv -r ref.fa -o calls/
    """
    with progress_bar("Calling") as progress:
        varhone.call_somatic_cohort(
            samples, reference, output, threads=threads, scheduler=scheduler, progress=progress, **settings
        )


@app.command(cls=ListOptions)
@taking(_run_settings)
def plan(
    settings: Settings,
    tumor: Tumor,
    normal: Normal,
    reference: Reference,
    output: Annotated[Path, Option("--output", "-o", help="The plan to write.")],
    calls: Calls = None,
    parts: Parts = None,
) -> None:
    """Cut a call into parts for a batch system, and print how many. Then use run-part and gather.

    Example: varhone somatic plan -t tumor.bam -n normal.bam -r ref.fa --parts 50 -o plan.json
    """
    print(varhone.plan_somatic(tumor, normal, reference, output, calls=calls or [], parts=parts, **settings))


@app.command()
def run_part(
    plan: PlanInput,
    part: Annotated[int, Argument(help="Its number, from 1.")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="The file to write.  [default: PLAN.parts/PART.part]")
    ] = None,
    threads: Threads = None,
) -> None:
    """Run one part of a plan, unless it is finished.

    Example: varhone somatic run-part plan.json 7
    """
    _log.info("part %d is in %s", part, varhone.run_somatic_part(plan, part, output, threads=threads))


@app.command()
def gather(
    plan: PlanInput,
    output: VcfOutput,
    parts: Annotated[
        list[Path] | None, Argument(help="The parts' files, in any order.  [default: those in PLAN.parts]")
    ] = None,
    allow_different_people: DifferentPeople = False,
) -> None:
    """Join all the parts of a plan into one VCF.

    Example: varhone somatic gather plan.json -o calls.vcf.gz
    """
    summary = varhone.gather_somatic(
        plan, output, parts=parts or [], allow_different_people=allow_different_people
    )
    _log.info("wrote %s to %s", summary.counts, output)


@app.command(cls=ListOptions)
@taking(_settings)
def explain(
    settings: Settings,
    site: Annotated[str, Argument(help="CONTIG:POS, or with the allele, CONTIG:POS:REF:ALT.")],
    tumor: Tumor,
    normal: Normal,
    reference: Reference,
    calls: Calls = None,
) -> None:
    """Say why a site is or is not called, and draw its reads. Give the options that `call` had.

    Example: varhone somatic explain chr7:140753336:A:T -t tumor.bam -n normal.bam -r ref.fa
    """
    print(varhone.explain_somatic(site, tumor, normal, reference, calls=calls or [], **settings))


@app.command()
def panel(
    normals: Annotated[list[Path], Argument(help="Indexed BAMs or CRAMs of different people's normals.")],
    reference: Reference,
    output: VcfOutput,
    regions: Regions = None,
    min_samples: Annotated[int, Option(help="How many normals must show an allele.")] = 2,
    min_mapq: Annotated[int, Option(help="Reads below this are not counted.")] = RULES.min_mapq,
    keep_duplicates: Annotated[bool, Option("--keep-duplicates", help="Count duplicate reads.")] = False,
    threads: Threads = None,
) -> None:
    """Make a panel of normals for `call --panel`: the alleles that recur in them.

    Example: varhone somatic panel normals/*.bam -r ref.fa --regions exome.bed -o normals.vcf.gz
    """
    with progress_bar("Reading normals") as progress:
        alleles = varhone.somatic_panel(
            normals, reference, output, regions=regions, min_samples=min_samples, min_mapq=min_mapq,
            keep_duplicates=keep_duplicates, threads=threads, progress=progress,
        )  # fmt: skip
    _log.info("wrote %d alleles to %s", alleles, output)


@app.command()
def spike(
    sample: Annotated[Path, Argument(help="Indexed BAM or CRAM of a sample without somatic variants.")],
    reference: Reference,
    output: PairOutput,
    regions: Regions = None,
    tumor_share: Annotated[float, Option(help="Share of the fragments for the tumour.")] = 0.5,
    normal_share: Annotated[float | None, Option(help="[default: the rest]")] = None,
    spacing: Annotated[int, Option(help="Mean distance between planted sites.")] = PLANTING.spacing,
    min_fraction: Annotated[float, Option(help="Lowest somatic allele fraction.")] = PLANTING.min_fraction,
    max_fraction: Annotated[float, Option(help="Highest somatic allele fraction.")] = PLANTING.max_fraction,
    contamination: Annotated[float, Option(help="Share of tumour in the normal.")] = PLANTING.contamination,
    indel_share: Annotated[float, Option(help="Share of sites that are indels.")] = PLANTING.indel_share,
    decoy_share: Annotated[float, Option(help="Share of sites put in both samples.")] = PLANTING.decoy_share,
    min_fragments: Annotated[int, Option(help="Fainter variants are not judged.")] = MIN_ALT_FRAGMENTS,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Make a training pair by splitting one sample and planting variants in its reads.

    Example: varhone somatic spike normal.bam -r ref.fa --regions panel.bed -o pair/
    """
    planting = varhone.Planting(spacing, min_fraction, max_fraction, contamination, indel_share, decoy_share)
    with progress_bar("Spiking") as progress:
        varhone.spike(
            sample, reference, output, regions=regions, tumor_share=tumor_share, normal_share=normal_share,
            planting=planting, min_fragments=min_fragments, seed=seed, threads=threads, progress=progress,
        )  # fmt: skip
    _log.info("wrote the pair to %s", output)


@app.command()
def mix(
    host: Annotated[Path, Argument(help="The person who plays the normal.")],
    donor: Annotated[Path, Argument(help="The person whose own variants play the somatic ones.")],
    reference: Reference,
    output: PairOutput,
    regions: Regions = None,
    purity: Annotated[float, Option(help="The donor's share of the tumour.")] = 0.5,
    contamination: Annotated[float, Option(help="The donor's share of the normal.")] = 0.0,
    depth: Annotated[float | None, Option(help="Of the tumour.  [default: the most possible]")] = None,
    normal_depth: Annotated[float | None, Option(help="[default: as --depth]")] = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Make a training pair by mixing two people's reads.

    Example: varhone somatic mix a.bam b.bam -r ref.fa --purity 0.25 --depth 30 -o pair/
    """
    with progress_bar("Mixing") as progress:
        varhone.mix(
            host, donor, reference, output, regions=regions, purity=purity, contamination=contamination,
            depth=depth, normal_depth=normal_depth, seed=seed, threads=threads, progress=progress,
        )  # fmt: skip
    _log.info("wrote the pair to %s", output)


@app.command(cls=ListOptions)
def train(
    output: ModelOutput,
    pairs: Annotated[
        list[Path] | None, Argument(help="Pair folders, as `spike` and `mix` write them.")
    ] = None,
    normal: Annotated[
        Path | None, Option("--normal", "-n", help="A normal sample to split and spike.")
    ] = None,
    tumor: Annotated[Path | None, Option("--tumor", "-t", help="Its tumour, to pool with it first.")] = None,
    truth: Annotated[
        Path | None, Option(help="VCF of the pair's somatic variants: it is used as it is.")
    ] = None,
    reference: Annotated[Path | None, Option("--reference", "-r", help="The normal's indexed FASTA.")] = None,
    regions: Regions = None,
    calls: Calls = None,
    base_model: Annotated[Path | None, Option(help="The model to tune.  [default: the bundled one]")] = None,
    from_scratch: Annotated[bool, Option("--from-scratch", help="Start from random weights.")] = False,
    architecture: Annotated[str, Option(help="compact, or the paper's: neusomatic.")] = "compact",
    recipe: Annotated[str, Option(help="default, or the paper's: neusomatic.")] = "default",
    epochs: Epochs = None,
    false_per_mb: Annotated[float, Option(help="False calls in validation that set the threshold.")] = 1.0,
    cross_validate: Annotated[
        bool, Option("--cross-validate", help="Set the threshold from all regions; six times the work.")
    ] = False,
    work_dir: WorkDir = None,
    device: Device = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Tune the bundled model to your reads, and print both models' scores. Run it again to resume.

    Example: varhone somatic train --normal normal.bam -r ref.fa -o lab.model
    """
    with progress_bar("Building examples") as progress:
        model = varhone.train_somatic(
            pairs or [], output, normal=normal, tumor=tumor, truth=truth, reference=reference,
            regions=regions, base_model=base_model, from_scratch=from_scratch, architecture=architecture,
            recipe=recipe, epochs=epochs, false_per_mb=false_per_mb, cross_validate=cross_validate,
            calls=calls or [], work_dir=work_dir, device=device, seed=seed, threads=threads,
            progress=progress,
        )  # fmt: skip
    scores = {
        key: model.card[key] for key in ("validation", "base_validation", "ensemble") if key in model.card
    }
    print(json.dumps({"thresholds": model.thresholds, **scores}, indent=2))
    write_curves(output)


@app.command()
def evaluate(
    calls: Annotated[Path, Argument(help="Any caller's VCF.")],
    truth: Annotated[Path, Option(help="VCF of the true variants.")],
    reference: Reference,
    regions: Regions = None,
) -> None:
    """Print precision, recall and F1 by type, size and allele fraction, as a tab-separated table.

    Example: varhone somatic evaluate calls.vcf.gz --truth truth.vcf.gz -r ref.fa --regions regions.bed
    """
    from varhone.evaluate.somatic import score_table

    print(score_table(varhone.evaluate_somatic(calls, truth, reference, regions=regions)))
