"""The whole calling job: depth in; CNVs, and what could not be seen, out."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from varhone.cnv.blas import without_blas_threads
from varhone.cnv.calls import Fields, Verdict
from varhone.cnv.comparison import comparable, require_references
from varhone.cnv.depth_files import load_depth
from varhone.cnv.depth_tables.finding import depth_files
from varhone.cnv.discovery import discoveries, survey
from varhone.cnv.expectation import Expectation
from varhone.cnv.genes import read_genes
from varhone.cnv.output import check_format, drafted, verdict_frame, write_verdicts
from varhone.cnv.panel import load_panel
from varhone.cnv.profiles import profiles_of
from varhone.cnv.quality import SampleQuality, sample_quality, write_blind_spots, write_quality
from varhone.cnv.scoring import MIN_PROBABILITY, CnvModel
from varhone.cnv.summary import companions, run_settings, write_summary
from varhone.errors import InputError, require_range
from varhone.execution.workers import Progress, thread_count
from varhone.files import PathArg, check_output

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Called:
    output: Path
    verdicts: list[Verdict]
    """The CNVs, by sample and then by place, which is in each one's `original`."""
    quality: list[SampleQuality]
    """One for each sample."""
    fields: Fields

    def to_pandas(self) -> "DataFrame":
        """A row for each CNV, with the columns of the .tsv output."""
        return verdict_frame(self.verdicts, self.fields)


@without_blas_threads
def call_cnv(
    depth: Sequence[PathArg],
    output: PathArg,
    *,
    targets: PathArg | None = None,
    panel: PathArg | None = None,
    reference: PathArg | None = None,
    model: PathArg | None = None,
    min_probability: float = MIN_PROBABILITY,
    quality: PathArg | None = None,
    blind_spots: PathArg | None = None,
    build: str | None = None,
    sex: PathArg | None = None,
    device: str = "cpu",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Called:
    """Find each sample's CNVs, and write them to `output`: a .tsv, .vcf, .vcf.gz or .bed.

    A sample is compared with the `panel` if there is one, else with the other samples in `depth`.
    `quality` names a .tsv for a row about each sample, and `blind_spots` a .bed for the targets at which a
    change of one copy would be missed. A summary, a MultiQC table and the depth ratios that `write_report`
    draws are written beside `output`.
    """
    output, threads = Path(output), thread_count(threads)
    require_range("min_probability", min_probability, 0.01, 1)
    taken = set()
    depth = depth_files(depth, targets)
    inputs = [*depth, targets, panel, reference, model, sex]
    formats = (output, (".tsv", ".vcf", ".vcf.gz", ".bed")), (quality, (".tsv",)), (blind_spots, (".bed",))
    for path, endings in ((Path(path), endings) for path, endings in formats if path):
        check_format(path, endings)
        check_output(path, inputs)
        if path.resolve() in taken:
            raise InputError(path, "is named for two outputs", "give each its own name")
        taken.add(path.resolve())
    for path in companions(output):
        check_output(path, inputs)
    scorer, saved = CnvModel(model, device, discovers=True), load_panel(panel) if panel else None
    cohort = load_depth(
        depth, targets=targets, reference=reference, like=saved, threads=threads, progress=progress
    )
    levels, samples, genes = (
        comparable(cohort, depth[0], saved, panel, build, sex),
        cohort.samples,
        read_genes(targets),
    )
    require_references(levels, depth[0])
    expectation = Expectation(levels, range(len(samples)), threads)
    seen = survey(expectation, len(samples), threads)
    verdicts = discoveries(
        scorer.caller, expectation, samples, seen.segments, min_probability, threads, progress
    )
    verdicts = genes.named(verdicts) if genes else verdicts
    counts = Counter(verdict.original.sample for verdict in verdicts)
    qualities = [
        sample_quality(expectation, seen, row, name, counts[name]) for row, name in enumerate(samples)
    ]
    if all(each.status == "failed" for each in qualities):
        cause = "has no sample with enough depth, on enough targets, to find CNVs in"
        raise InputError(depth[0], cause, "check that the depth and the targets are of one kit and build")
    fields = Fields(caller_call=False, breakpoints=True, genes=bool(genes))
    profiles = profiles_of(expectation, samples, verdicts, threads)
    # A panel may spell the contigs otherwise, or hold only the captured windows.
    places = cohort.targets if len(cohort.targets) == len(expectation.targets) else expectation.targets
    with ExitStack() as drafts:
        draft = drafts.enter_context(drafted(output))
        write_verdicts(draft, verdicts, cohort.targets, samples, reference, fields)
        write_summary(
            draft, run_settings("call", model, panel, min_probability), verdicts, qualities, profiles
        )
        if quality:
            write_quality(drafts.enter_context(drafted(Path(quality))), qualities)
        if blind_spots:
            draft = drafts.enter_context(drafted(Path(blind_spots)))
            write_blind_spots(draft, seen.sight, places, samples, genes)
    return Called(output, verdicts, qualities, fields)
