"""The whole somatic job: checked inputs in, one VCF out."""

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
from varhone.files import PathArg, check_output
from varhone.genome.vcf import check_vcf_name
from varhone.somatic.calling import Calling, call_elsewhere
from varhone.somatic.job import Job, Settings, require_parts
from varhone.somatic.output import CallSummary, write_calls
from varhone.somatic.rules import DEFAULT_RULES, MIN_NORMAL_DEPTH, CandidateRules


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

    `exclude` is a VCF of known alleles to leave out. QUAL assumes `mutation_rate` variants per Mb (1).
    Without `min_qual` the model's own threshold decides what passes, the same calls at any rate.
    `calls` are other callers' VCFs, or SomaticSeq tables, to weigh beside the reads.
    Without the `sieve`, the network scores every candidate.
    The parts run on local `threads`, on the Dask `scheduler` at an address, or on any `executor`, which is
    left open. A run that was killed resumes when it is started again.
    Raises InputError for bad input, and then leaves no output.
    """
    output, threads = Path(output), thread_count(threads)
    settings = Settings(sieve, rules, min_qual, min_normal_depth, mutation_rate, device)
    job = Job.of(tumor, normal, reference, regions, model, exclude, calls=calls, settings=settings)
    require_parts(parts)
    check_vcf_name(output)
    check_output(output, job.files)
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
    parts = calling.inputs.balanced_parts(count or parts_for_a_pool)
    identity, write = with_parts(calling.brief.identity, parts), partial(write_calls, output, calling.header)
    if is_local:
        return Work(output, identity, [partial(calling.call, part) for part in parts], write, calling.abandon)
    brief = to_text(calling.brief)
    return Work(output, identity, [partial(call_elsewhere, brief, part) for part in parts], write)
