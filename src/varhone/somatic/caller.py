"""The whole somatic job: checked inputs in, a VCF and its summary out."""

from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import closing
from functools import partial
from pathlib import Path

from varhone.errors import InputError
from varhone.execution.balance import parts_for_a_pool
from varhone.execution.cluster import chosen_executor
from varhone.execution.identity import with_parts
from varhone.execution.pool import Pool, Work
from varhone.execution.stored import to_text
from varhone.execution.workers import Progress, thread_count
from varhone.files import PathArg
from varhone.somatic.calling import Calling, call_elsewhere
from varhone.somatic.checks.verdicts import Findings
from varhone.somatic.job import Job, require_parts
from varhone.somatic.output import CallSummary, check_outputs, write_calls
from varhone.somatic.rules import CALLABLE_DEPTH, DEFAULT_RULES, MIN_NORMAL_DEPTH, CandidateRules


def call_somatic(
    tumor: PathArg,
    normal: PathArg,
    reference: PathArg,
    output: PathArg,
    *,
    regions: PathArg | None = None,
    model: PathArg | None = None,
    calls: Sequence[PathArg] = (),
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
    parts: int | None = None,
    progress: Progress | None = None,
) -> CallSummary:
    """Call somatic SNVs, MNVs and indels, and write them to `output` (.vcf, or .vcf.gz with its index).

    Beside it go OUTPUT.summary.json, OUTPUT_mqc.json and OUTPUT.callable.bed, the bases where the tumour has
    `callable_depth` fragments. Samples of two people are refused, unless `allow_different_people`.
    `exclude` is a VCF of known alleles to leave out, `panel` one of normals' alleles to filter, and
    `force_call` one of alleles that each get a record. `germline_sites` adds the normal's heterozygous SNPs.
    QUAL assumes `mutation_rate` variants per Mb (1).
    Without `min_qual` the model's own threshold decides what passes, the same calls at any rate.
    `calls` are other callers' VCFs, or SomaticSeq tables, to weigh beside the reads.
    Without the `sieve`, the network scores every candidate.
    The parts run on local `threads`, on the Dask `scheduler` at an address, or on any `executor`, which is
    left open. A run that was killed resumes when it is started again.
    Raises InputError for bad input, and then leaves no output.
    """
    output, threads = Path(output), thread_count(threads)
    job = Job.of(locals())
    require_parts(parts)
    check_outputs(output, job.files)
    with chosen_executor(executor, scheduler) as elsewhere:

        def prepare() -> Work[CallSummary]:
            calling = Calling(job, runs_here=elsewhere is None)
            calling.announce()
            return planned_work(calling, output, parts, elsewhere is None)

        with closing(Pool[CallSummary](threads, elsewhere, progress).run([prepare])) as results:
            [(_, result)] = results
    if isinstance(result, InputError):
        raise result
    return result


def planned_work(calling: Calling, output: Path, count: int | None, is_local: bool) -> Work[CallSummary]:
    parts, brief = calling.balanced_parts(count or parts_for_a_pool), calling.brief
    write = partial(write_calls, output, calling.header, brief)
    watch = Findings(brief.job, list(calling.header.lengths)).watch
    call = calling.call if is_local else partial(call_elsewhere, to_text(brief))
    tasks, abandon = [partial(call, part) for part in parts], calling.abandon if is_local else lambda: None
    return Work(output, with_parts(brief.identity, parts), tasks, write, abandon, watch)
