"""Calling the pairs of a sample sheet on one pool."""

import logging
import re
from concurrent.futures import Executor
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path

from varhone.errors import InputError
from varhone.execution.cluster import chosen_executor
from varhone.execution.identity import digest
from varhone.execution.pool import Pool, Work
from varhone.execution.sheet import Column, Entry, SamplesFailed, read_sheet
from varhone.execution.workers import Progress, thread_count
from varhone.files import PathArg, input_file, numbered_lines, writing
from varhone.genome.reference import Reference
from varhone.somatic.caller import planned_work
from varhone.somatic.calling import Calling
from varhone.somatic.job import Job
from varhone.somatic.output import CallSummary, check_outputs, written_earlier
from varhone.somatic.rules import CALLABLE_DEPTH, DEFAULT_RULES, MIN_NORMAL_DEPTH, CandidateRules

_KINDS = ("bam", "cram", "file", "path")
_COLUMNS = [
    Column("tumor", ("tumour", *(f"{role} {kind}" for role in ("tumor", "tumour") for kind in _KINDS))),
    Column("normal", tuple(f"normal {kind}" for kind in _KINDS)),
    Column("regions", ("bed", "targets", "intervals"), required=False),
    Column("calls", required=False),
]
_CALLERS_FILE = re.compile(r"[^.].*\.(vcf|tsv)(\.b?gz)?", re.IGNORECASE)
_log = logging.getLogger(__name__)


def call_somatic_cohort(
    samples: PathArg,
    reference: PathArg,
    output: PathArg,
    *,
    regions: PathArg | None = None,
    model: PathArg | None = None,
    sieve: bool = True,
    exclude: PathArg | None = None,
    panel: PathArg | None = None,
    force_call: PathArg | None = None,
    germline_sites: bool = False,
    callable_depth: int = CALLABLE_DEPTH,
    allow_different_people: bool = False,
    rules: CandidateRules = DEFAULT_RULES,
    min_qual: float | None = None,
    min_normal_depth: int = MIN_NORMAL_DEPTH,
    mutation_rate: float | None = None,
    device: str = "cpu",
    threads: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> dict[str, CallSummary]:
    """Call each pair of the sheet `samples` as `call_somatic` does, to SAMPLE.vcf.gz in the folder `output`.

    The columns are sample, tumor and normal, and optionally regions and calls (a file, or a folder of them).
    A VCF that is there from the same inputs and settings is kept. Bad samples are left out, and once the
    others are written SamplesFailed, an InputError, is raised with their `failures`.
    """
    folder, threads = Path(output), thread_count(threads)
    shared = Job.of(locals())
    entries = read_sheet(samples, _COLUMNS)
    Reference(reference)
    for file in shared.files:
        input_file(file)
    if folder.exists() and not folder.is_dir():
        raise InputError(folder, "is not a folder", "name a folder for the samples' VCFs")

    def prepare(entry: Entry, is_local: bool) -> Work[CallSummary]:
        own, vcf = entry.files, folder / _file_name(entry.sample)
        job = Job.of(vars(shared) | vars(shared.settings) | own | {"calls": _callers_files(own.get("calls"))})
        with writing(vcf):
            check_outputs(vcf, [samples, *job.files])
        return _work(Calling(job, runs_here=is_local), entry.sample, vcf, is_local)

    results: dict[int, CallSummary | InputError] = {}
    with chosen_executor(executor, scheduler) as elsewhere:
        is_new = not folder.exists()
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
        jobs = [partial(prepare, entry, elsewhere is None) for entry in entries]
        with closing(Pool[CallSummary](threads, elsewhere, progress).run(jobs)) as ended:
            for number, result in ended:
                if isinstance(result, InputError):
                    _log.error("sample %s failed: %s", entries[number].sample, result)
                    result = InputError(*result.args)  # its traceback would hold the sample's files open
                else:
                    _log.info("sample %s: %s in %s", entries[number].sample, result.counts, result.output)
                results[number] = result
    named = {entry.sample: results[number] for number, entry in enumerate(entries)}
    summaries = {sample: result for sample, result in named.items() if isinstance(result, CallSummary)}
    if failures := {sample: result for sample, result in named.items() if isinstance(result, InputError)}:
        if is_new and not any(folder.iterdir()):
            folder.rmdir()
        outcome = f"{folder} holds the other {len(summaries)}" if summaries else "none is left to write"
        raise SamplesFailed(samples, failures, outcome)
    return summaries


def _work(calling: Calling, sample: str, vcf: Path, is_local: bool) -> Work[CallSummary]:
    stamp = f"##inputsDigest={digest(calling.brief.identity)}"
    calling.header = replace(calling.header, meta=[*calling.header.meta, stamp], name=sample)
    work = planned_work(calling, vcf, None, is_local)
    if earlier := _already_written(vcf, stamp, calling):
        _log.info("sample %s is finished already", sample)
        return replace(work, tasks=[], write=lambda *_: earlier)
    calling.announce(f"sample {sample}: ")
    return work


def _already_written(vcf: Path, stamp: str, calling: Calling) -> CallSummary | None:
    """A header that another tool has added to does not end with our stamp."""
    if any(Path(f"{vcf}.{index}").exists() for index in ("tbi", "csi")):
        with suppress(InputError):
            lines = (line for _, line in numbered_lines(vcf))
            if list(takewhile(lambda line: line.startswith("##"), lines))[-1:] == [stamp]:
                return written_earlier(vcf, calling.brief)
    return None


def _file_name(sample: str) -> str:
    """A name can neither leave the folder, nor hide its file, nor pass for an option."""
    return re.sub(r"[%/\\]|^[.-]", lambda match: f"%{ord(match[0]):02X}", sample) + ".vcf.gz"


def _callers_files(path: Path | None) -> list[Path]:
    if path is None or not path.is_dir():
        return [path] if path else []
    if files := [file for file in path.iterdir() if _CALLERS_FILE.fullmatch(file.name)]:
        return files
    raise InputError(
        path, "holds no .vcf, .vcf.gz or .tsv", "put the other callers' files of this pair there"
    )
