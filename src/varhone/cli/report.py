"""`varhone report`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import varhone
from varhone.cli.options import Threads
from varhone.cli.progress import progress_bar

_log = logging.getLogger(__name__)


def report(
    result: Annotated[Path, Argument(help="A somatic VCF, a CNV .tsv or VCF, or a model file.")],
    output: Annotated[Path, Option("--output", "-o", help="The .html page to write.")],
    truth: Annotated[list[Path] | None, Option(help="True variants or CNVs, to score the calls.")] = None,
    regions: Annotated[
        Path | None, Option(help="Somatic: BED where the truth holds.  [default: the regions called]")
    ] = None,
    unknown: Annotated[Path | None, Option(help="CNV: BED where the truth may be incomplete.")] = None,
    targets: Annotated[
        Path | None, Option(help="CNV: BED of the targets to score on.  [default: the run's]")
    ] = None,
    tumor: Annotated[
        Path | None, Option("--tumor", "-t", help="The tumour's reads, if they have moved.")
    ] = None,
    normal: Annotated[Path | None, Option("--normal", "-n", help="The normal's reads, likewise.")] = None,
    reference: Annotated[Path | None, Option("--reference", "-r", help="The FASTA, likewise.")] = None,
    threads: Threads = None,
) -> None:
    """Write one offline HTML page about a result, with a picture of each call.

    Example: varhone report calls.vcf.gz -o report.html
    """
    with progress_bar("Fetching reads") as progress:
        varhone.write_report(
            result, output, truth=truth or (), regions=regions, unknown=unknown, targets=targets, tumor=tumor,
            normal=normal, reference=reference, threads=threads, progress=progress,
        )  # fmt: skip
    _log.info("wrote %s", output)


def write_curves(model: Path) -> None:
    """What both `train` commands end with."""
    _log.info("its training curves are in %s", varhone.write_report(model, f"{model}.html"))
