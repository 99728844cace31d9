"""The whole polishing job: calls and depth in, one verdict for each call out."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from varhone.cnv import decont
from varhone.cnv.callers import read_calls
from varhone.cnv.callers.reading import call_files
from varhone.cnv.calls import NO_CALL, CnvCall, Verdict
from varhone.cnv.capture import captured
from varhone.cnv.cohort import Cohort
from varhone.cnv.depth_files import load_depth, target_difference
from varhone.cnv.expectation import Expectation
from varhone.cnv.levels import Panel, levels_of, report_sexes
from varhone.cnv.measures import MEASURES
from varhone.cnv.output import check_polished_name, write_verdicts
from varhone.cnv.panel import load_panel
from varhone.cnv.ploidy import SEX_NAMES, choose_build
from varhone.cnv.scoring import CnvModel
from varhone.errors import InputError, require_range
from varhone.execution.workers import Progress, run_in_order, thread_count
from varhone.files import PathArg, check_output

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Polished:
    output: Path
    verdicts: list[Verdict]
    """One for each input call, in input order."""
    sexes: dict[str, str]

    @property
    def rejected(self) -> int:
        return sum(verdict.call == NO_CALL for verdict in self.verdicts)

    @property
    def not_assessable(self) -> int:
        return sum(verdict.probability is None for verdict in self.verdicts)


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
    build: str | None = None,
    sex: PathArg | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Polished:
    """Judge each call by its sample's depth, and write all of them to `output`.

    Its name chooses the format: .tsv, .vcf, .vcf.gz, .bed, or .txt for DECoNT's table.
    A sample is compared with the `panel` if there is one, else with the other samples in `depth`, else with
    itself alone. A call becomes NO-CALL unless a DEL or a DUP has at least `min_probability`: by default
    0.5, except that a model imported from DECoNT takes its likeliest class.
    """
    output, threads = Path(output), thread_count(threads)
    require_range("min_probability", min_probability or 0, 0, 1)
    check_polished_name(output)
    check_output(output, [*call_files(calls), *depth, targets, panel, reference, model, sex])
    scorer, saved = CnvModel(model), load_panel(panel) if panel else None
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
    on_target = captured(cohort, saved.targets if saved else None)
    if panel and saved:
        _check_panel(on_target, saved, choose_build(build or saved.build, cohort.targets), panel, depth[0])
        # GC comes from the panel, so that verdicts do not depend on whether a FASTA was given.
        levels = levels_of(replace(on_target, targets=saved.targets), saved.build, saved, sex)
    else:
        levels = levels_of(on_target, choose_build(build, cohort.targets), sex=sex)
    report_sexes(levels)
    expectation = Expectation(levels, set(samples), threads)
    for sample in sorted(set(samples)):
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
    write_verdicts(output, verdicts, cohort.targets, cohort.samples, reference)
    sexes = {name: SEX_NAMES[sex] for name, sex in zip(cohort.samples, levels.sexes, strict=False)}
    return Polished(output, verdicts, sexes)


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
    return [numbers[call.sample] for call in calls]


def _check_panel(cohort: Cohort, panel: Panel, build: str, panel_path: PathArg, depth_path: PathArg) -> None:
    if build != panel.build:
        raise InputError(panel_path, f"was made for {panel.build}", f"make it again with --build {build}")
    if cohort.measure and panel.measure and cohort.measure != panel.measure:
        cause = f"holds {MEASURES[cohort.measure]}, but {panel_path} was made from {MEASURES[panel.measure]}"
        raise InputError(depth_path, cause, "measure the sample as the panel's samples were measured")
    if difference := target_difference(cohort.targets, panel.targets):
        cause = f"its targets differ from those of {panel_path} ({difference})"
        raise InputError(depth_path, cause, "measure depth on the targets that the panel was made with")
