"""Depth by target from BAM and CRAM files."""

import logging
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import product
from pathlib import Path

import numpy as np

from varhone.cnv.cohort import Cohort, Targets
from varhone.cnv.depth_matrix import check_matrix_name, write_matrix
from varhone.cnv.depth_samples import claim_samples, sample_of_file
from varhone.cnv.measures import MEASURES, MIN_MAPQ, Measure
from varhone.cnv.targets import contig_names, read_targets, tile, with_gc
from varhone.errors import InputError, require_range
from varhone.execution.plan import Part, plan_parts
from varhone.execution.workers import Progress, run_in_order, thread_count
from varhone.files import PathArg, check_output
from varhone.genome.contigs import contig_key
from varhone.genome.reference import Reference
from varhone.genome.regions import Regions, merge
from varhone.reads.alignments import Alignments, inspect
from varhone.reads.depth import DepthCounter

_Share = tuple[Part, np.ndarray]
"""A part, and the rows of the targets that overlap it."""
_log = logging.getLogger(__name__)


def cnv_depth(
    alignments: Sequence[PathArg],
    output: PathArg,
    *,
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
    """
    output, threads = Path(output), thread_count(threads)
    require_range("min_mapq", min_mapq, 0, 255)
    if measure not in MEASURES:
        raise InputError("measure", f"{measure!r} is unknown", f"give {' or '.join(MEASURES)}")
    if (targets is None) == (window is None):
        raise InputError(
            "depth", "needs either targets or a window size", "give one of --targets and --window"
        )
    check_matrix_name(output)
    check_output(output, [*alignments, targets, reference])
    genome = None if reference is None else Reference(reference)
    files = inspect_cohort(alignments, genome)
    places = tile(files[0].lengths, window or 0) if targets is None else read_targets(targets)
    cohort = count_depth(files, with_gc(places, genome), measure, min_mapq, threads, progress)
    write_matrix(output, cohort, measure, min_mapq)
    return cohort


def inspect_cohort(paths: Sequence[PathArg], reference: Reference | None) -> list[Alignments]:
    """Check that the files are sound, of different samples and of one build."""
    if not paths:
        raise InputError("depth", "no alignments were given", "give BAM or CRAM files")
    files = [inspect(path, reference) for path in paths]
    owners: dict[str, Path] = {}
    seen: dict[str, tuple[int, Alignments]] = {}
    for file in files:
        claim_samples(owners, [sample_of(file)], file.path)
        for contig, length in file.lengths.items():
            theirs, other = seen.setdefault(contig_key(contig), (length, file))
            # hg19 and GRCh37 are one build with different mitochondria.
            if length != theirs and other is not file and contig_key(contig) != "MT":
                cause = f"contig {contig} has {length} bases, but {theirs} in {other.path}"
                raise InputError(file.path, cause, "give reads that were aligned to one reference")
    return files


def sample_of(file: Alignments) -> str:
    return file.sample or sample_of_file(file.path)


def count_depth(
    files: list[Alignments],
    targets: Targets,
    measure: Measure,
    min_mapq: int,
    threads: int,
    progress: Progress | None,
) -> Cohort:
    """A target on a contig that a file lacks has no depth in that file, which is not a depth of zero."""
    names = [contig_names(targets, file.lengths, file.path) for file in files]
    parts = _plan(targets)

    def new_worker() -> Callable[[tuple[int, _Share]], np.ndarray | float]:
        counter = lru_cache(1)(lambda sample: DepthCounter(files[sample], min_mapq))

        def count(task: tuple[int, _Share]) -> np.ndarray | float:
            sample, ((contig, start, stop), rows) = task
            if contig not in names[sample]:
                return np.nan
            starts, ends = targets.starts[rows], targets.ends[rows]
            reads, bases = counter(sample).count(names[sample][contig], start, stop, starts, ends)
            return reads if measure == "reads" else bases / (ends - starts)

        return count

    depth, samples = np.zeros((len(files), len(targets)), np.float32), range(len(files))
    results = zip(
        product(samples, parts), run_in_order(new_worker, product(samples, parts), threads), strict=True
    )
    for done, ((sample, (_, rows)), values) in enumerate(results, 1):
        depth[sample, rows] += values
        if progress:
            progress(done, len(files) * len(parts))
    _report_empty(files, depth, min_mapq)
    return Cohort(targets, [sample_of(file) for file in files], depth)


def _plan(targets: Targets) -> list[_Share]:
    spans = np.column_stack([targets.starts, targets.ends])
    regions = Regions(
        (contig, start, end)
        for contig in targets.contigs
        for start, end in merge(spans[targets.on(contig)]).tolist()
    )
    parts = plan_parts(regions, targets.contigs, 0)
    spanned = ((part, np.array(targets.under(*part), np.int64)) for part in parts)
    return [(part, rows[targets.ends[rows] > part.start]) for part, rows in spanned]


def _report_empty(files: list[Alignments], depth: np.ndarray, min_mapq: int) -> None:
    empty = [file.path for file, row in zip(files, depth, strict=True) if not (row > 0).any()]
    cause = f"has no read on any target (of MAPQ {min_mapq} or more, and not marked as a duplicate)"
    if len(empty) == len(files):
        raise InputError(empty[0], cause, "check that the targets are for these reads and their reference")
    for path in empty:
        _log.warning("%s: %s", path, cause)
