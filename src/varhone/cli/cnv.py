"""`varhone cnv`: depth, panel, call, polish, train and evaluate."""

import json
import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import varhone
from varhone.cli.options import Device, Epochs, ListOptions, ModelInput, ModelOutput, Seed, Threads, WorkDir
from varhone.cli.progress import progress_bar
from varhone.cli.report import write_curves
from varhone.cnv.measures import MIN_MAPQ, Measure

app = Typer(no_args_is_help=True, help="Call and polish exome CNVs, and train and score models for that.")
_log = logging.getLogger(__name__)

_DEPTH_HELP = "BAM or CRAM files, a cohort matrix, or files of sambamba, mosdepth, GATK or CNVkit."
Targets = Annotated[
    Path | None, Option(help="BED of the capture targets; needed with BAM or CRAM, and for gene names.")
]
Fasta = Annotated[Path | None, Option("--reference", "-r", help="Indexed FASTA, for GC content.")]
Build = Annotated[str | None, Option(help="GRCh37 or GRCh38, for the PARs.  [default: from the targets]")]
Sex = Annotated[Path | None, Option(help="Table with columns sample and sex.  [default: from depth]")]
Panel = Annotated[Path | None, Option(help="Compare with this panel, not with the other samples.")]
RunsOn = Annotated[str, Option(help="cpu, or cuda with onnxruntime-gpu.")]
Unknown = Annotated[Path | None, Option(help="BED of places where the truth may be incomplete.")]


@app.command()
def depth(
    output: Annotated[Path, Option("--output", "-o", help="The cohort matrix: .tsv or .tsv.gz.")],
    alignments: Annotated[list[Path] | None, Argument(help="Indexed BAMs or CRAMs, one sample each.")] = None,
    samples: Annotated[
        Path | None, Option(help="Or a sheet with columns sample and bam; bad samples do not stop the rest.")
    ] = None,
    targets: Annotated[Path | None, Option(help="BED of the capture targets.")] = None,
    window: Annotated[int | None, Option(help="Or tile the genome with windows of this size.")] = None,
    reference: Fasta = None,
    measure: Annotated[Measure, Option(help="Read counts, or mean depth.")] = "reads",
    min_mapq: Annotated[int, Option(help="Reads below this are not counted.")] = MIN_MAPQ,
    threads: Threads = None,
) -> None:
    """Measure depth by target or by window.

    Example: varhone cnv depth *.bam --targets exome.bed -r ref.fa -o cohort.tsv.gz
    """
    with progress_bar("Counting") as progress:
        varhone.cnv_depth(
            alignments or (), output, samples=samples, targets=targets, window=window, reference=reference,
            min_mapq=min_mapq, measure=measure, threads=threads, progress=progress,
        )  # fmt: skip
    _log.info("wrote %s", output)


@app.command()
def panel(
    depth: Annotated[list[Path], Argument(help=_DEPTH_HELP)],
    output: Annotated[Path, Option("--output", "-o", help="The panel file to write.")],
    targets: Targets = None,
    reference: Fasta = None,
    build: Build = None,
    sex: Sex = None,
    threads: Threads = None,
) -> None:
    """Save a cohort, so that one new sample can be called or polished against it.

    Example: varhone cnv panel cohort.tsv.gz -o kit.panel
    """
    with progress_bar("Reading depth") as progress:
        samples = varhone.cnv_panel(
            depth,
            output,
            targets=targets,
            reference=reference,
            build=build,
            sex=sex,
            threads=threads,
            progress=progress,
        )
    _log.info("wrote a panel of %d samples to %s", samples, output)


@app.command(cls=ListOptions)
def call(
    depth: Annotated[list[Path], Option(help=_DEPTH_HELP)],
    output: Annotated[Path, Option("--output", "-o", help="A .tsv, .vcf, .vcf.gz or .bed.")],
    targets: Targets = None,
    panel: Panel = None,
    reference: Fasta = None,
    model: ModelInput = None,
    min_probability: Annotated[float, Option(help="Less likely CNVs are left out.")] = 0.5,
    quality: Annotated[
        Path | None, Option(help="Write each sample's noise, fit, sex and aneuploidy to this .tsv.")
    ] = None,
    blind_spots: Annotated[
        Path | None, Option(help="Write the targets where a one-copy change would be missed to this .bed.")
    ] = None,
    build: Build = None,
    sex: Sex = None,
    device: RunsOn = "cpu",
    threads: Threads = None,
) -> None:
    """Find CNVs in depth, with no other caller.

    Example: varhone cnv call --depth cohort.tsv.gz --targets exome.bed -o calls.vcf.gz
    """
    with progress_bar("Calling") as progress:
        result = varhone.call_cnv(
            depth, output, targets=targets, panel=panel, reference=reference, model=model,
            min_probability=min_probability, quality=quality, blind_spots=blind_spots, build=build, sex=sex,
            device=device, threads=threads, progress=progress,
        )  # fmt: skip
    _log.info("found %d CNVs in %d samples; wrote %s", len(result.verdicts), len(result.quality), output)


@app.command(cls=ListOptions)
def polish(
    calls: Annotated[list[Path], Argument(help="Any CNV callers' files, or folders of them.")],
    depth: Annotated[list[Path], Option(help=_DEPTH_HELP)],
    output: Annotated[
        Path, Option("--output", "-o", help="A .tsv, .vcf, .vcf.gz, .bed, or DECoNT's table: .txt.")
    ],
    targets: Targets = None,
    panel: Panel = None,
    reference: Fasta = None,
    model: ModelInput = None,
    min_probability: Annotated[
        float | None, Option(help="Less likely calls become NO-CALL.  [default: 0.5; none if imported]")
    ] = None,
    merge: Annotated[bool, Option("--merge", help="One row for each event, naming its callers.")] = False,
    discover: Annotated[bool, Option("--discover", help="Merge, and add what `cnv call` finds.")] = False,
    build: Build = None,
    sex: Sex = None,
    device: RunsOn = "cpu",
    threads: Threads = None,
) -> None:
    """Keep, reject or reverse each CNV call by its sample's depth.

    Example: varhone cnv polish calls.xcnv --depth cohort.tsv.gz -o polished.tsv
    """
    with progress_bar("Polishing") as progress:
        result = varhone.polish_cnv(
            calls, depth, output, targets=targets, panel=panel, reference=reference, model=model,
            min_probability=min_probability, merge=merge, discover=discover, build=build, sex=sex,
            device=device, threads=threads, progress=progress,
        )  # fmt: skip
    counts = len(result.verdicts), result.rejected, result.not_assessable
    _log.info("of %d calls, %d were rejected and %d not assessable; wrote %s", *counts, output)


@app.command(cls=ListOptions)
def train(
    depth: Annotated[list[Path], Option(help=_DEPTH_HELP)],
    output: ModelOutput,
    calls: Annotated[list[Path] | None, Argument(help="Callers' files; leave out to plant CNVs.")] = None,
    truth: Annotated[list[Path] | None, Option(help="Matched WGS calls or a copy-number table.")] = None,
    unknown: Unknown = None,
    targets: Targets = None,
    reference: Fasta = None,
    build: Build = None,
    architecture: Annotated[str, Option(help="contextual, or the paper's: decont.")] = "contextual",
    rounds: Annotated[int, Option(help="How many times to plant CNVs.")] = 100,
    epochs: Epochs = None,
    work_dir: WorkDir = None,
    device: Device = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Train a polisher and, without --truth, tune the caller. Run it again to resume.

    Example: varhone cnv train calls.xcnv --truth wgs/*.vcf --depth cohort.tsv.gz -o lab.model
    """
    with progress_bar("Building examples") as progress:
        model = varhone.train_cnv(
            depth, output, calls=calls or (), truth=truth or (), unknown=unknown, targets=targets,
            reference=reference, build=build, architecture=architecture, rounds=rounds, epochs=epochs,
            work_dir=work_dir, device=device, seed=seed, threads=threads, progress=progress,
        )  # fmt: skip
    scores = {key: model.card[key] for key in ("examples", "testing")}
    if caller := model.card.get("caller"):
        scores["caller"] = {key: caller[key] for key in scores}
    print(json.dumps(scores, indent=2))
    write_curves(output)


@app.command(cls=ListOptions)
def evaluate(
    results: Annotated[list[Path], Argument(help="Our .tsv or VCF files, or any callers' files.")],
    truth: Annotated[list[Path], Option(help="True CNVs, in any format that calls may have.")],
    targets: Annotated[Path, Option(help="BED of the targets, or the depth matrix.")],
    unknown: Unknown = None,
    complete: Annotated[
        bool | None,
        Option(help="Whether the truth lists every CNV.  [default: unless it lists normal places]"),
    ] = None,
    build: Build = None,
) -> None:
    """Print precision, recall and copy-number error before and after polishing, by stratum.

    Example: varhone cnv evaluate polished.tsv --truth truth.tsv --targets exome.bed
    """
    from varhone.evaluate.cnv import cnv_report

    print(
        cnv_report(
            varhone.evaluate_cnv(
                results, truth, targets=targets, unknown=unknown, complete=complete, build=build
            )
        )
    )
