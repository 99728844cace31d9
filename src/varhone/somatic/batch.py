"""A call in three steps for a batch system: plan, run each part, gather."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from varhone.errors import InputError, require_range
from varhone.execution.balance import parts_for_batch_jobs
from varhone.execution.identity import Identity, differences, with_parts
from varhone.execution.parts import Outcome, joined, open_parts, save_part
from varhone.execution.plan import Span
from varhone.execution.stored import from_text, to_text
from varhone.execution.workers import run_in_order, thread_count
from varhone.files import PathArg, as_paths, check_output, input_file, staged, writing
from varhone.somatic.brief import Brief
from varhone.somatic.calling import Calling
from varhone.somatic.job import Job, require_parts
from varhone.somatic.output import CallSummary, Header, check_outputs, write_calls
from varhone.somatic.rules import CALLABLE_DEPTH, DEFAULT_RULES, MIN_NORMAL_DEPTH, CandidateRules

_LARGEST_PLAN = 1 << 28
_NAMED_MISSING = 20


@dataclass(frozen=True)
class Plan:
    brief: Brief
    header: Header
    parts: list[list[Span]]

    @cached_property
    def identity(self) -> Identity:
        return with_parts(self.brief.identity, self.parts)


def plan_somatic(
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
    parts: int | None = None,
) -> int:
    """Check the inputs, write the plan of a call to `output`, and return its number of parts.

    That is exactly `parts`, or else one for every 4 GB of reads. The settings are those of `call_somatic`.
    """
    output = Path(output)
    job = Job.of(locals())
    require_parts(parts)
    check_output(output, job.files)
    calling = Calling(job, runs_here=False)
    calling.announce()
    plan = Plan(calling.brief, calling.header, calling.balanced_parts(parts or parts_for_batch_jobs))
    with staged(output) as draft:
        draft.write_text(to_text(plan) + "\n")
    return len(plan.parts)


def run_somatic_part(
    plan: PathArg, part: int, output: PathArg | None = None, *, threads: int | None = None
) -> Path:
    """Run a part, counted from 1, unless its file holds it already: `output`, or PLAN.parts/N.part."""
    planned, threads = load_plan(plan), thread_count(threads)
    require_range("part", part, 1, len(planned.parts))
    calling, file = Calling.following(planned.brief), Path(output or _default_file(plan, part))
    if not output:
        with writing(file):
            file.parent.mkdir(exist_ok=True)
    check_output(file, [plan, *planned.brief.job.files])
    if file.exists():
        with open_parts(file) as earlier:
            if earlier.identity == planned.identity and part in earlier.offsets:
                return file
    outcomes = run_in_order(lambda: calling.call, ([span] for span in planned.parts[part - 1]), threads)
    save_part(file, planned.identity, part, joined(outcomes))
    return file


def gather_somatic(
    plan: PathArg, output: PathArg, *, parts: Sequence[PathArg] = (), allow_different_people: bool = False
) -> CallSummary:
    """Write the outputs from the files of all the `parts`, in any order; by default those in PLAN.parts."""
    planned, output = load_plan(plan), Path(output)
    numbers = range(1, len(planned.parts) + 1)
    files = as_paths(parts) or [usual for n in numbers if (usual := _default_file(plan, n)).exists()]
    check_outputs(output, [plan, *files, *planned.brief.job.files])
    holders: dict[int, PathArg] = {}
    for file in files:
        with open_parts(file) as found:
            if not found.offsets:
                raise InputError(file, "is not the file of a part, or is damaged", "run that part again")
            if changed := differences(planned.identity, found.identity):
                cause = f"was made from another plan than {plan}: they differ in {changed}"
                raise InputError(file, cause, "run that part again")
            holders |= dict.fromkeys(found.offsets, file)
    if missing := [str(number) for number in numbers if number not in holders]:
        named = ",".join(missing[:_NAMED_MISSING]) + ",..." * (len(missing) > _NAMED_MISSING)
        cause = f"lacks {len(missing)} of its {len(numbers)} parts ({named})"
        raise InputError(plan, cause, "run them with `varhone somatic run-part`")

    def outcomes() -> Iterator[Outcome]:
        for number in numbers:
            with open_parts(holders[number]) as found:
                yield found.read(number, planned.identity)

    brief, job = planned.brief, planned.brief.job
    if allow_different_people:
        brief = replace(brief, job=replace(job, settings=replace(job.settings, allow_different_people=True)))
    return write_calls(output, planned.header, brief, outcomes())


def load_plan(path: PathArg) -> Plan:
    file = input_file(path)
    return from_text(Plan, file.read_bytes() if file.stat().st_size <= _LARGEST_PLAN else b"", file)


def _default_file(plan: PathArg, part: int) -> Path:
    return Path(f"{Path(plan)}.parts", f"{part}.part")
