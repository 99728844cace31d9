"""The report command: tell what kind of result a file is, and write its page."""

import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from varhone.cnv.results import read_verdicts
from varhone.errors import InputError
from varhone.execution.workers import Progress, thread_count
from varhone.files import PathArg, as_paths, check_output, input_file, staged
from varhone.report.cnv import cnv_page
from varhone.report.model import model_page
from varhone.report.somatic import read_header, somatic_page


def write_report(
    result: PathArg,
    output: PathArg,
    *,
    truth: PathArg | Sequence[PathArg] = (),
    regions: PathArg | None = None,
    unknown: PathArg | None = None,
    targets: PathArg | None = None,
    tumor: PathArg | None = None,
    normal: PathArg | None = None,
    reference: PathArg | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Path:
    """Write one offline HTML page about a somatic VCF, a CNV table or VCF, or a model file; return its path.

    The pictures come from what the command that made `result` wrote beside it. A somatic call's reads are
    fetched from where they were then, or from `tumor`, `normal` and `reference` if they have moved.
    With `truth` the calls are scored too: somatic ones within `regions`, by default those that were called;
    CNVs outside the `unknown` BED, on the run's own targets unless `targets` names others.
    """
    result, output, threads = input_file(result), Path(output), thread_count(threads)
    truths = as_paths(truth)
    moved = {"tumor": tumor, "normal": normal, "reference": reference}
    for_somatic, for_cnv = moved | {"regions": regions}, {"unknown": unknown, "targets": targets}
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(output, "is not the name of a web page", "end it with .html")
    check_output(output, [result, *truths, *for_somatic.values(), *for_cnv.values()])
    if not truths:
        _refuse(for_cnv | {"regions": regions}, "without a truth")

    if zipfile.is_zipfile(result):
        _refuse(for_somatic | for_cnv | {"truth": next(iter(truths), None)}, "for a model")
        page = model_page(result)
    elif result.suffix.lower() in (".bam", ".cram", ".bcf"):
        raise _no_result(result)
    elif header := read_header(result):
        _refuse(for_cnv, "for somatic calls")
        if len(truths) > 1:
            raise InputError(truths[1], "is a second truth", "give one VCF for somatic calls")
        page = somatic_page(result, header, moved, next(iter(truths), None), regions, threads, progress)
    elif found := read_verdicts(result):
        _refuse(for_somatic, "for CNVs")
        page = cnv_page(result, found, truths, unknown, targets)
    else:
        raise _no_result(result)
    with staged(output) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace", newline="\n")
    return output


def _no_result(path: Path) -> InputError:
    remedy = "give the VCF of `somatic call`, the .tsv or VCF of `cnv polish` or `cnv call`, or a model"
    return InputError(path, "is no result that varhone can report on", remedy)


def _refuse(options: Mapping[str, PathArg | None], reason: str) -> None:
    for name, value in options.items():
        if value:
            raise InputError(value, f"--{name} is of no use {reason}", "leave it out")
