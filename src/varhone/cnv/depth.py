"""Depth by target from BAM and CRAM files."""

import logging
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import product
from pathlib import Path

import numpy as np

from varhone.cnv.cohort import Cohort, Targets
from varhone.cnv.depth_alignments import Failures, inspect_cohort, inspect_entries, read_entries, sample_of
from varhone.cnv.depth_matrix import check_matrix_name, write_matrix
from varhone.cnv.measures import MEASURES, MIN_MAPQ, Measure
from varhone.cnv.targets import contig_names, read_targets, tile, with_gc
from varhone.errors import InputError, require_choice, require_range
from varhone.execution.plan import Span, plan_spans
from varhone.execution.workers import Progress, run_in_order, thread_count
from varhone.files import PathArg, check_output
from varhone.genome.reference import Reference
from varhone.genome.regions import Regions, merge
from varhone.reads.alignments import Alignments
from varhone.reads.depth import DepthCounter

_Share = tuple[Span, np.ndarray]
"""A part, and the rows of the targets that overlap it."""
_log = logging.getLogger(__name__)


def cnv_depth(
    alignments: Sequence[PathArg] = (),
    output: PathArg | None = None,
    *,
    samples: PathArg | None = None,
    targets: PathArg | None = None,
    window: int | None = None,
    reference: PathArg | None = None,
    min_mapq: int = MIN_MAPQ,
    measure: Measure = "reads",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Cohort:
    """Write each file's depth, by the targets of a BED or by windows, to `output` (.tsv or .tsv.gz).

    `measure` is "reads" for the reads on each target or "mean" for its mean depth. `reference` adds GC.
    Raises InputError for bad input, and then leaves no output.

    `samples` is a sheet with the columns sample and bam, in place of `alignments`. Its bad samples are left
    out, and once the others are written SamplesFailed, an InputError, is raised with their `failures`.
    """
    if output is None:
        raise InputError("output", "is missing", "name the matrix to write")
    output, threads = Path(output), thread_count(threads)
    require_range("min_mapq", min_mapq, 0, 255)
    require_choice("measure", measure, MEASURES)
    if (targets is None) == (window is None):
        raise InputError(
            "depth", "needs either targets or a window size", "give one of --targets and --window"
        )
    if bool(alignments) == (samples is not None):
        cause = "has both alignments and a sample sheet" if alignments else "no alignments were given"
        raise InputError("depth", cause, "give either BAM or CRAM files, or --samples")
    check_matrix_name(output)
    entries = [] if samples is None else read_entries(samples)
    check_output(output, [*alignments, *(each.files["bam"] for each in entries), samples, targets, reference])
    genome, failures = None if reference is None else Reference(reference), Failures(samples)
    places = None if targets is None else read_targets(targets)
    files = inspect_entries(entries, genome, failures) if entries else inspect_cohort(alignments, genome)
    places = with_gc(places or tile(files[0].lengths, window or 0), genome)
    cohort = count_depth(files, places, measure, min_mapq, threads, progress, failures)
    write_matrix(output, cohort, measure, min_mapq)
    failures.report(f"{output} holds the other {len(cohort.samples)}")
    return cohort


def count_depth(
    files: list[Alignments],
    targets: Targets,
    measure: Measure,
    min_mapq: int,
    threads: int,
    progress: Progress | None,
    failures: Failures | None = None,
) -> Cohort:
    """A target on a contig that a file lacks has no depth in that file, which is not a depth of zero."""
    failures, samples = failures or Failures(None), list(map(sample_of, files))
    names: dict[int, dict[str, str]] = {}
    for number, file in enumerate(files):
        with failures.of(samples[number]):
            names[number] = contig_names(targets, file.lengths, file.path)
    parts = _plan(targets)

    def new_worker() -> Callable[[tuple[int, _Share]], np.ndarray | float | InputError]:
        counter = lru_cache(1)(lambda sample: DepthCounter(files[sample], min_mapq))

        def count(task: tuple[int, _Share]) -> np.ndarray | float | InputError:
            sample, ((contig, start, stop), rows) = task
            if contig not in names[sample] or samples[sample] in failures.errors:
                return np.nan
            starts, ends = targets.starts[rows], targets.ends[rows]
            try:
                reads, bases = counter(sample).count(names[sample][contig], start, stop, starts, ends)
            except InputError as error:
                if failures.sheet is None:
                    raise
                counter.cache_clear()
                return error  # raising it would stop the pool
            return reads if measure == "reads" else bases / (ends - starts)

        return count

    depth = np.zeros((len(files), len(targets)), np.float32)
    results = zip(
        product(names, parts), run_in_order(new_worker, product(names, parts), threads), strict=True
    )
    for done, ((sample, (_, rows)), values) in enumerate(results, 1):
        if isinstance(values, InputError):
            failures.add(samples[sample], values)
        else:
            depth[sample, rows] += values
        if progress:
            progress(done, len(names) * len(parts))
    _report_empty(files, depth, min_mapq, failures)
    kept = failures.spared(files)
    return Cohort(targets, [samples[number] for number in kept], depth[kept] if failures.errors else depth)


def _plan(targets: Targets) -> list[_Share]:
    spans = np.column_stack([targets.starts, targets.ends])
    regions = Regions(
        (contig, start, end)
        for contig in targets.contigs
        for start, end in merge(spans[targets.on(contig)]).tolist()
    )
    parts = plan_spans(regions, targets.contigs, 0)
    spanned = ((part, np.array(targets.under(*part), np.int64)) for part in parts)
    return [(part, rows[targets.ends[rows] > part.start]) for part, rows in spanned]


def _report_empty(files: list[Alignments], depth: np.ndarray, min_mapq: int, failures: Failures) -> None:
    empty = [file for file, row in zip(files, depth, strict=True) if not (row > 0).any()]
    cause = f"has no read on any target (of MAPQ {min_mapq} or more, and not marked as a duplicate)"
    remedy = "check that the targets are for these reads and their reference"
    for file in empty:
        if failures.sheet or len(empty) == len(files):
            failures.add(sample_of(file), InputError(file.path, cause, remedy))
        else:
            _log.warning("%s: %s", file.path, cause)
