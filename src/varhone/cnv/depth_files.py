"""Any depth files and alignments as one cohort."""

import gzip
import logging
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path

import numpy as np

from varhone.cnv.cohort import Cohort, Targets
from varhone.cnv.depth_formats import NotDepth, open_depth
from varhone.cnv.depth_rows import gather
from varhone.cnv.depth_samples import claim_samples, is_deconts, sample_of_file
from varhone.cnv.levels import Panel
from varhone.cnv.measures import MEASURES, MIN_MAPQ, Measure
from varhone.cnv.projection import Projector
from varhone.cnv.targets import read_targets, tile, united, with_gc
from varhone.cnv.windows import WINDOW
from varhone.errors import InputError
from varhone.execution.workers import Progress, thread_count
from varhone.files import PathArg, input_file
from varhone.genome.contigs import contig_key
from varhone.genome.reference import Reference

_INDEXES = {".bai", ".crai", ".csi", ".tbi", ".fai", ".gzi"}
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
    nothing else says how to measure alignments, they take the targets and measure of the panel `like`.
    `window_counts` asks for DECoNT's signal: sambamba's read counts, and alignments counted likewise.
    """
    threads, genome = thread_count(threads), None if reference is None else Reference(reference)
    projector = None if targets is None else Projector(read_targets(targets))
    files = [file for path in map(Path, paths) for file in _files_of(path, targets)]
    alignments = list(filter(_is_alignment, files))
    tables, pool = list(filterfalse(set(alignments).__contains__, files)), _Pool()
    for done, file in enumerate(tables, 1):
        for cohort, measure in _read_table(file, targets, projector, window_counts):
            pool.add(file, cohort, measure)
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
        min_mapq = _SAMBAMBA_MIN_MAPQ if window_counts else MIN_MAPQ
        counted = count_depth(inspected, places, measure, min_mapq, threads, progress)
        for file, sample, depth in zip(alignments, counted.samples, counted.depth, strict=True):
            pool.add(file, Cohort(places, [sample], depth[None]), measure)
    if pool.targets is None:
        raise InputError("depth", "no files were given", "give depth files, BAMs or CRAMs")
    depth = np.concatenate(pool.depths) if len(pool.depths) > 1 else pool.depths[0]
    return Cohort(with_gc(pool.targets, genome), list(pool.owners), depth, pool.measure, pool.aliases)


class _Pool:
    """Samples that agree on their targets and on what their numbers mean."""

    def __init__(self) -> None:
        self.targets: Targets | None = None
        self.measure: Measure | None = None
        self.owners: dict[str, Path] = {}
        self.aliases: dict[str, set[str]] = {}
        self.depths: list[np.ndarray] = []

    def add(self, path: Path, cohort: Cohort, measure: Measure | None) -> None:
        first = next(iter(self.owners.values()), path)
        if self.targets and is_deconts(path) and is_deconts(first):
            cohort = self._widen(self.targets, cohort)
        ours, theirs = self.targets or cohort.targets, cohort.targets
        if difference := target_difference(ours, theirs):
            cause = f"has other targets than {first} ({difference})"
            raise InputError(path, cause, "give files of one kit, or a BED to project them onto as --targets")
        if measure and self.measure and measure != self.measure:
            cause = f"holds {MEASURES[measure]}, but the files before it hold {MEASURES[self.measure]}"
            raise InputError(path, cause, "measure every sample in the same way")
        claim_samples(self.owners, cohort.samples, path)
        self.targets = replace(ours, gc=np.where(np.isnan(ours.gc), theirs.gc, ours.gc))
        self.measure = self.measure or measure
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


def target_difference(ours: Targets, theirs: Targets) -> str:
    if len(ours) != len(theirs):
        return f"{len(theirs)} of them, not {len(ours)}"
    keys = [list(map(contig_key, one.contigs)) for one in (ours, theirs)]
    if keys[0] != keys[1] or not np.array_equal(ours.firsts, theirs.firsts):
        return "on other contigs"
    for row in np.flatnonzero((ours.starts != theirs.starts) | (ours.ends != theirs.ends))[:1]:
        contig = ours.contig_of(row)
        return f"{contig}:{theirs.starts[row]}-{theirs.ends[row]}, not {ours.starts[row]}-{ours.ends[row]}"
    return ""


def _read_table(
    path: Path, targets: PathArg | None, projector: Projector | None, prefer_counts: bool
) -> Iterator[tuple[Cohort, Measure | None]]:
    _require_text(path)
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
        cohorts = [projector.project_bases(table.blocks, table.omits_zeros)]
    else:
        raise InputError(path, "gives depth by base, not by target", "give the kit's BED as --targets")
    if not cohorts or not cohorts[0].samples:
        raise InputError(path, "has no rows of depth", "make it again")
    for cohort in cohorts:
        measure, rows = table.measure or _apparent_measure(cohort.depth), len(cohort.targets)
        if projector:
            cohort = cohort if table.by_base else projector.project(cohort, measure or "reads")
            _check_coverage(path, cohort, 0 if table.by_base else rows, targets)
        if is_deconts(path) and len(cohorts) == len(cohort.samples) == 1:
            name = sample_of_file(path)
            cohort = replace(
                cohort, samples=[name], aliases={name: {cohort.samples[0], name.partition(".")[0]}}
            )
        yield cohort, measure


def _apparent_measure(depth: np.ndarray) -> Measure | None:
    """Counts are whole numbers. Zeros alone could be either."""
    pieces = np.array_split(depth.ravel("K"), depth.size // _CELLS_AT_ONCE + 1)
    if any((np.floor(piece) < piece).any() for piece in pieces):
        return "mean"
    return "reads" if any((piece > 0).any() for piece in pieces) else None


def _check_coverage(path: Path, projected: Cohort, rows: int, targets: PathArg | None) -> None:
    total, found = len(projected.targets), int(np.isfinite(np.fmax.reduce(projected.depth)).sum())
    cause = f"gives a depth for {found} of the {total} targets of {targets}"
    if found <= _LEAST_SHARED * min(total, rows):
        raise InputError(path, cause, "use depth and targets of one kit and genome build")
    if found < total:
        _log.warning("%s: %s", path, cause)


def _leading_bytes(path: Path) -> bytes:
    with input_file(path).open("rb") as file:
        start = file.read(256)
    if start.startswith(b"\x1f\x8b"):
        with suppress(OSError, EOFError, zlib.error), gzip.open(path) as file:
            return file.read(256)
        return b""  # whatever reads it next names the damage
    return start


def _is_alignment(path: Path) -> bool:
    return path.suffix.lower() in (".bam", ".cram") or _leading_bytes(path).startswith((b"BAM\1", b"CRAM"))


def _require_text(path: Path) -> None:
    start = _leading_bytes(path)
    if start.startswith(b"\x89HDF"):
        raise NotDepth(path, "is HDF5", "run GATK CollectReadCounts with --format TSV")
    if start.startswith(b"chrom\tlength\tbases\tmean"):
        raise NotDepth(path, "is mosdepth's summary by contig", "give its .regions.bed.gz, made with --by")
    if b"\0" in start and not start.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise NotDepth(path)


def _files_of(path: Path, targets: PathArg | None) -> list[Path]:
    """A folder stands for the depth files directly in it."""
    if not path.is_dir():
        return [input_file(path)]
    by_target, by_base, skipped = [], [], []
    for file in sorted(path.iterdir()):
        if file.name.startswith(".") or file.suffix in _INDEXES or file.is_dir():
            continue
        try:
            if not _is_alignment(file):
                _require_text(file)
                if open_depth(file, targets).by_base:
                    by_base.append(file)
                    continue
            by_target.append(file)
        except NotDepth:
            skipped.append(file.name)
    # mosdepth writes both kinds for each sample.
    named = set(map(sample_of_file, by_target))
    files = sorted(by_target + [file for file in by_base if sample_of_file(file) not in named])
    if not files:
        raise NotDepth(path, "holds no depth file of a known kind")
    if skipped:
        _log.warning(
            "%s: skipped as holding no depth: %s (%d in all)", path, ", ".join(skipped[:3]), len(skipped)
        )
    return files
