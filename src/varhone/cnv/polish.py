"""The whole polishing job: calls and depth in, one verdict for each call out."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from varhone.cnv import decont
from varhone.cnv.blas import without_blas_threads
from varhone.cnv.callers import read_calls
from varhone.cnv.callers.reading import call_files
from varhone.cnv.calls import NO_CALL, CnvCall, Fields, Verdict
from varhone.cnv.cohort import Cohort
from varhone.cnv.comparison import comparable, require_references
from varhone.cnv.depth_files import load_depth
from varhone.cnv.depth_tables.finding import depth_files
from varhone.cnv.discovery import discoveries, survey
from varhone.cnv.expectation import Expectation
from varhone.cnv.genes import read_genes
from varhone.cnv.merging import merged
from varhone.cnv.output import check_format, drafted, verdict_frame, write_verdicts
from varhone.cnv.panel import load_panel
from varhone.cnv.ploidy import SEX_NAMES
from varhone.cnv.profiles import profiles_of
from varhone.cnv.quality import SampleQuality, glanced_quality
from varhone.cnv.scoring import MIN_PROBABILITY, CnvModel
from varhone.cnv.summary import companions, run_settings, write_summary
from varhone.cnv.targets import log_respelling
from varhone.errors import InputError, require_range
from varhone.execution.workers import Progress, run_in_order, thread_count
from varhone.files import PathArg, check_output

if TYPE_CHECKING:
    from pandas import DataFrame

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Polished:
    output: Path
    verdicts: list[Verdict]
    """One for each input call, in input order; if merged, one for each event."""
    sexes: dict[str, str]
    quality: list[SampleQuality]
    """One for each sample that has a call, or that was searched for CNVs."""
    fields: Fields

    def to_pandas(self) -> "DataFrame":
        """A row for each verdict, with the columns of the .tsv output."""
        return verdict_frame(self.verdicts, self.fields)

    @property
    def rejected(self) -> int:
        return sum(verdict.call == NO_CALL for verdict in self.verdicts)

    @property
    def not_assessable(self) -> int:
        return sum(verdict.probability is None for verdict in self.verdicts)


@without_blas_threads
def polish_cnv(
    calls: Sequence[PathArg],
    depth: Sequence[PathArg],
    output: PathArg,
    *,
    targets: PathArg | None = None,
    panel: PathArg | None = None,
    reference: PathArg | None = None,
    model: PathArg | None = None,
    min_probability: float | None = None,
    merge: bool = False,
    discover: bool = False,
    build: str | None = None,
    sex: PathArg | None = None,
    device: str = "cpu",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Polished:
    """Judge each call by its sample's depth, and write all of them to `output`.

    Its name chooses the format: .tsv, .vcf, .vcf.gz, .bed, or .txt for DECoNT's table.
    A sample is compared with the `panel` if there is one, else with the other samples in `depth`, else with
    itself alone. A call becomes NO-CALL unless a DEL or a DUP has at least `min_probability`: by default
    0.5, except that a model imported from DECoNT takes its likeliest class.
    With `merge`, calls of one event become one that names their callers. `discover` merges in our own too.
    A summary, a MultiQC table and the depth ratios that `write_report` draws are written beside `output`.
    """
    output, threads = Path(output), thread_count(threads)
    require_range("min_probability", min_probability or 0, 0, 1)
    check_format(output)
    depth = depth_files(depth, targets)
    inputs = [*call_files(calls), *depth, targets, panel, reference, model, sex]
    for path in (output, *companions(output)):
        check_output(path, inputs)
    scorer, saved = CnvModel(model, device, discover), load_panel(panel) if panel else None
    if scorer.layout == decont.COPIES_LAYOUT and min_probability is not None:
        raise InputError("min_probability", f"{model} gives copy numbers, not probabilities", "leave it out")
    cohort = load_depth(
        depth, targets=targets, reference=reference, like=saved, window_counts=scorer.is_imported,
        threads=threads, progress=progress,
    )  # fmt: skip
    found = read_calls(calls, cohort.samples)
    cohort = cohort.renamed_for({call.sample for call in found})
    samples = sample_numbers(found, cohort)
    if scorer.is_imported:
        decont.check_inputs(scorer.layout, cohort, found, depth[0])
    levels, genes = comparable(cohort, depth[0], saved, panel, build, sex), read_genes(targets)
    if discover:
        require_references(levels, depth[0])
    wanted = set(range(len(cohort.samples)) if discover else samples)
    expectation = Expectation(levels, wanted, threads)
    for sample in sorted(wanted):
        if not expectation.works(sample):
            _log.warning(
                "warning: %s has too little depth, or on too few targets, to assess its calls%s",
                cohort.samples[sample],
                "; the DECoNT model answers all the same" if scorer.is_imported else "",
            )

    def judge(first: int) -> list[Verdict]:
        batch = slice(first, first + scorer.calls_at_once)
        return scorer.verdicts(cohort, expectation, samples[batch], found[batch], min_probability)

    verdicts: list[Verdict] = []
    for judged in run_in_order(lambda: judge, range(0, len(found), scorer.calls_at_once), threads):
        verdicts += judged
        if progress:
            progress(len(verdicts), len(found))
    if discover:
        segments = survey(expectation, len(cohort.samples), threads).segments
        least = MIN_PROBABILITY if min_probability is None else min_probability
        verdicts += discoveries(
            scorer.caller, expectation, cohort.samples, segments, least, threads, progress
        )
    verdicts = merged(verdicts) if merge or discover else verdicts
    verdicts = genes.named(verdicts) if genes else verdicts
    fields = Fields(breakpoints=discover, genes=bool(genes), sources=merge or discover)
    sexes = {name: SEX_NAMES[sex] for name, sex in zip(cohort.samples, levels.sexes, strict=False)}
    kept = Counter(verdict.original.sample for verdict in verdicts if verdict.call != NO_CALL)
    quality = list(glanced_quality(expectation, cohort.samples, sorted(wanted), kept))
    profiles = profiles_of(expectation, cohort.samples, verdicts, threads)
    least_kept = MIN_PROBABILITY if min_probability is None and not scorer.is_imported else min_probability
    with drafted(output) as draft:
        write_verdicts(draft, verdicts, cohort.targets, cohort.samples, reference, fields)
        write_summary(draft, run_settings("polish", model, panel, least_kept), verdicts, quality, profiles)
    return Polished(output, verdicts, sexes, quality, fields)


def sample_numbers(calls: Sequence[CnvCall], cohort: Cohort) -> list[int]:
    """Each call's row in the cohort. Refuses calls that do not belong with this depth."""
    numbers = {name: number for number, name in enumerate(cohort.samples)}
    for call in calls:
        if call.sample not in numbers:
            cause = f"sample {call.sample!r} has no depth (there is {', '.join(cohort.samples[:3])}, ...)"
            raise InputError(call.source, cause, "give its depth too, under the same name")
    by_file: dict[str, list[CnvCall]] = {}
    for call in calls:
        by_file.setdefault(call.source.rpartition(",")[0], []).append(call)
    for group in (calls, *(own for own in by_file.values() if len(own) >= 10)):
        astray = [call for call in group if not cohort.targets.under(call.contig, call.start, call.end)]
        if 2 * len(astray) > len(group):
            first = astray[0]
            place = f"{first.contig}:{first.start + 1}-{first.end}"
            cause = f"{place} falls on no target, like {len(astray)} of {len(group)} calls"
            raise InputError(first.source, cause, "give calls and depth of the same genome build and kit")
    for file, own in by_file.items():
        log_respelling(file, dict.fromkeys(call.contig for call in own), cohort.targets, "the depth")
    return [numbers[call.sample] for call in calls]
