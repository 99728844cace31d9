"""Any depth files and alignments as one cohort."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path

import numpy as np

from varhone.cnv.cohort import Cohort, Targets
from varhone.cnv.depth_samples import claim_samples, is_deconts, sample_of_file
from varhone.cnv.depth_tables.blocks import gather, require_samples
from varhone.cnv.depth_tables.finding import depth_files, is_alignment, require_text
from varhone.cnv.depth_tables.formats import open_depth
from varhone.cnv.levels import Panel
from varhone.cnv.measures import MIN_MAPQ, Measure, measured_otherwise
from varhone.cnv.projection import Projector
from varhone.cnv.targets import log_respelling, read_targets, target_difference, tile, united, with_gc
from varhone.cnv.windows import WINDOW
from varhone.errors import InputError
from varhone.execution.workers import Progress, thread_count
from varhone.files import PathArg
from varhone.genome.reference import Reference

_CELLS_AT_ONCE = 1 << 18
_SAMBAMBA_MIN_MAPQ = 1
_LEAST_SHARED = 0.1
"""Targets of another build meet fewer than this share of a file's by chance."""
_log = logging.getLogger(__name__)


def load_depth(
    paths: Sequence[PathArg],
    *,
    targets: PathArg | None = None,
    reference: PathArg | None = None,
    like: Panel | None = None,
    window_counts: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Cohort:
    """The depth of every sample in some depth files, BAMs, CRAMs or folders of them.

    All must have the same targets, unless `targets` names some to project them onto. `reference` supplies
    missing GC. Samples come in the order given, except that those of alignments come last. Where
    nothing else says how to measure alignments, they are measured as the panel `like` was.
    `window_counts` asks for DECoNT's signal: sambamba's read counts, and alignments counted likewise.
    """
    threads, genome = thread_count(threads), None if reference is None else Reference(reference)
    projector = None if targets is None else Projector(read_targets(targets))
    files = depth_files(paths, targets)
    alignments = list(filter(is_alignment, files))
    tables, pool = list(filterfalse(set(alignments).__contains__, files)), _Pool()
    for done, file in enumerate(tables, 1):
        for cohort in _read_table(file, targets, projector, window_counts):
            pool.add(file, cohort)
        if progress and not alignments:
            progress(done, len(tables))
    if alignments:
        # Imported late: tables alone should not wait for the readers of alignments.
        from varhone.cnv.depth import count_depth, inspect_cohort

        places, inspected = (
            projector.targets if projector else pool.targets,
            inspect_cohort(alignments, genome),
        )
        if places is None and window_counts:
            places = tile(inspected[0].lengths, WINDOW)
        places = places or (like.targets if like else None)
        if places is None:
            raise InputError(
                alignments[0], "has reads, but there are no targets", "give the kit's BED as --targets"
            )
        measure = pool.measure or (like.measure if like else None) or "reads"
        stated = pool.min_mapq, like.min_mapq if like else None, MIN_MAPQ
        min_mapq = _SAMBAMBA_MIN_MAPQ if window_counts else next(each for each in stated if each is not None)
        counted = count_depth(inspected, places, measure, min_mapq, threads, progress)
        for file, sample, depth in zip(alignments, counted.samples, counted.depth, strict=True):
            pool.add(file, Cohort(places, [sample], depth[None], measure, min_mapq=min_mapq))
    if pool.targets is None:
        raise InputError("depth", "no files were given", "give depth files, BAMs or CRAMs")
    depth = np.concatenate(pool.depths) if len(pool.depths) > 1 else pool.depths[0]
    return Cohort(
        with_gc(pool.targets, genome), list(pool.owners), depth, pool.measure, pool.aliases, pool.min_mapq
    )


class _Pool:
    """Samples that agree on their targets and on what their numbers mean."""

    def __init__(self) -> None:
        self.targets: Targets | None = None
        self.measure: Measure | None = None
        self.min_mapq: int | None = None
        self.owners: dict[str, Path] = {}
        self.aliases: dict[str, set[str]] = {}
        self.depths: list[np.ndarray] = []

    def add(self, path: Path, cohort: Cohort) -> None:
        first = next(iter(self.owners.values()), path)
        if self.targets and is_deconts(path) and is_deconts(first):
            cohort = self._widen(self.targets, cohort)
        ours, theirs = self.targets or cohort.targets, cohort.targets
        if difference := target_difference(ours, theirs):
            cause = f"has other targets than {first} ({difference})"
            raise InputError(path, cause, "give files of one kit, or a BED to project them onto as --targets")
        if unlike := measured_otherwise(cohort, self):
            cause = f"holds {unlike[0]}, but the files before it hold {unlike[1]}"
            raise InputError(path, cause, "measure every sample in the same way")
        claim_samples(self.owners, cohort.samples, path)
        require_samples(path, len(self.owners))
        log_respelling(path, theirs.contigs, ours, first)
        self.targets = replace(ours, gc=np.where(np.isnan(ours.gc), theirs.gc, ours.gc))
        self.measure = self.measure or cohort.measure
        self.min_mapq = cohort.min_mapq if self.min_mapq is None else self.min_mapq
        self.aliases |= cohort.aliases
        self.depths.append(cohort.depth)

    def _widen(self, ours: Targets, cohort: Cohort) -> Cohort:
        """DECoNT reads each file alone, so its files may list different windows of one grid."""
        if not target_difference(ours, cohort.targets):
            return cohort
        both, our_rows, their_rows = united(ours, cohort.targets)
        if both.overlap():
            return cohort

        def spread(depth: np.ndarray, rows: np.ndarray) -> np.ndarray:
            wider = np.full((len(depth), len(both)), np.nan, np.float32)
            wider[:, rows] = depth
            return wider

        self.targets, self.depths = both, [spread(depth, our_rows) for depth in self.depths]
        return replace(cohort, targets=both, depth=spread(cohort.depth, their_rows))


def _read_table(
    path: Path, targets: PathArg | None, projector: Projector | None, prefer_counts: bool
) -> Iterator[Cohort]:
    require_text(path)
    table = open_depth(path, targets, prefer_counts)
    if not table.by_base:
        cohorts = gather(path, table.blocks)
        if is_deconts(path) and not any(cohort.depth.any() for cohort in cohorts):
            # DECoNT lets a file leave its mean depths at zero.
            counts = open_depth(path, targets, prefer_counts=True)
            counted = gather(path, counts.blocks)
            if any(cohort.depth.any() for cohort in counted):
                table, cohorts = counts, counted
    elif projector:
        cohorts = [projector.project_bases(path, table.blocks, table.omits_zeros)]
    else:
        raise InputError(path, "gives depth by base, not by target", "give the kit's BED as --targets")
    if not cohorts or not cohorts[0].samples:
        raise InputError(path, "has no rows of depth", "make it again")
    for cohort in cohorts:
        measure = table.measure or _apparent_measure(cohort.depth)
        if projector and targets:
            given = None if table.by_base else cohort.targets
            cohort = cohort if table.by_base else projector.project(cohort, measure or "reads")
            _check_coverage(path, cohort, given, targets)
        if is_deconts(path) and len(cohorts) == len(cohort.samples) == 1:
            name = sample_of_file(path)
            cohort = replace(
                cohort, samples=[name], aliases={name: {cohort.samples[0], name.partition(".")[0]}}
            )
        yield replace(cohort, measure=measure, min_mapq=table.min_mapq)


def _apparent_measure(depth: np.ndarray) -> Measure | None:
    """Counts are whole numbers. Zeros alone could be either."""
    pieces = np.array_split(depth.ravel("K"), depth.size // _CELLS_AT_ONCE + 1)
    if any((np.floor(piece) < piece).any() for piece in pieces):
        return "mean"
    return "reads" if any((piece > 0).any() for piece in pieces) else None


def _check_coverage(path: Path, projected: Cohort, given: Targets | None, targets: PathArg) -> None:
    """`given` are the file's own targets, if it has any."""
    total, found = len(projected.targets), int(np.isfinite(np.fmax.reduce(projected.depth)).sum())
    cause = f"gives a depth for {found} of the {total} targets of {targets}"
    if found <= _LEAST_SHARED * min(total, len(given or ())):
        if given:
            theirs, own = (", ".join(each.contigs[:3]) for each in (projected.targets, given))
            cause += f" (which are on {theirs}; it has {own})"
        raise InputError(path, cause, "use depth and targets of one kit and genome build")
    log_respelling(path, given.contigs if given else (), projected.targets, targets)
    if found < total:
        _log.warning("%s: %s", path, cause)
