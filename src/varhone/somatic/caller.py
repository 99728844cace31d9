"""The whole somatic job: checked inputs in, one VCF out."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from varhone.errors import require_range
from varhone.execution.workers import Progress, thread_count
from varhone.files import PathArg, check_output
from varhone.genome.vcf import check_vcf_name, write_vcf
from varhone.somatic.calls import call_window
from varhone.somatic.inputs import open_pair
from varhone.somatic.known import KnownSites
from varhone.somatic.records import SAMPLES, Filters, header_lines, record_line
from varhone.somatic.rules import DEFAULT_RULES, MIN_NORMAL_DEPTH, CandidateRules
from varhone.somatic.scoring import SomaticModel


@dataclass(frozen=True)
class CallSummary:
    output: Path
    passed: int
    filtered: int


def call_somatic(
    tumor: PathArg,
    normal: PathArg,
    reference: PathArg,
    output: PathArg,
    *,
    regions: PathArg | None = None,
    model: PathArg | None = None,
    exclude: PathArg | None = None,
    rules: CandidateRules = DEFAULT_RULES,
    min_qual: float | None = None,
    min_normal_depth: int = MIN_NORMAL_DEPTH,
    threads: int | None = None,
    progress: Progress | None = None,
) -> CallSummary:
    """Call somatic SNVs, MNVs and indels, and write them to `output` (.vcf, or .vcf.gz with its index).

    `exclude` is a VCF of known alleles to leave out. `min_qual` defaults to the model's own threshold.
    Raises InputError for bad input, and then leaves no output.
    """
    output, threads = Path(output), thread_count(threads)
    require_range("min_normal_depth", min_normal_depth, 0)
    require_range("min_qual", min_qual or 0, 0)
    check_vcf_name(output)
    check_output(output, [tumor, normal, reference, regions, model, exclude])
    scorer = SomaticModel(model)
    inputs = open_pair(tumor, normal, reference, regions, rules.ignored_flags)
    known = KnownSites(exclude, inputs.reference)
    filters = Filters(scorer.pass_qual if min_qual is None else min_qual, min_normal_depth)
    floor = min(scorer.report_qual, filters.min_qual)
    work = partial(call_window, regions=inputs.regions, known=known, rules=rules, model=scorer, floor=floor)
    outcomes: Counter[bool] = Counter()

    def records() -> Iterator[str]:
        for calls in inputs.map_windows(work, rules, threads, progress):
            for found in calls:
                failed = filters.failed_by(found)
                outcomes[not failed] += 1
                yield record_line(found, failed)

    meta = header_lines(filters, (inputs.tumor.sample, inputs.normal.sample))
    write_vcf(output, inputs.reference, meta, SAMPLES, records())
    return CallSummary(output, outcomes[True], outcomes[False])
