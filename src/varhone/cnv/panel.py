"""A cohort's normalised depths, saved so that one new sample can be polished against them."""

import io
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import ZipFile

import numpy as np

from varhone.archives import open_archive, read_member, refuse_newer
from varhone.cnv.capture import captured
from varhone.cnv.cohort import Targets
from varhone.cnv.depth_files import load_depth
from varhone.cnv.depth_tables.finding import depth_files
from varhone.cnv.genome_build import settled_build
from varhone.cnv.levels import Panel, levels_of, report_sexes
from varhone.cnv.measures import MEASURES
from varhone.cnv.ploidy import FEMALE, MALE
from varhone.cnv.targets import LONGEST_CONTIG
from varhone.errors import InputError
from varhone.execution.workers import Progress
from varhone.files import PathArg, check_output, input_file, staged
from varhone.genome.sex import PARS

FORMAT_VERSION = 1
MOST_SAMPLES = 300
"""A sample uses its 32 nearest, so more would only make the file larger."""
_ROWS_AT_ONCE = 2048
MOST_BYTES = 4 << 30
_BYTES_A_TARGET = 32
_HIGHEST_LEVEL = float(np.finfo(np.float16).max)


def cnv_panel(
    depth: Sequence[PathArg],
    output: PathArg,
    *,
    targets: PathArg | None = None,
    reference: PathArg | None = None,
    build: str | None = None,
    sex: PathArg | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> int:
    """Write a panel, without sample names, and return how many samples it holds. Failed ones are left out."""
    output = Path(output)
    depth = depth_files(depth, targets)
    check_output(output, [*depth, targets, reference, sex])
    cohort = load_depth(depth, targets=targets, reference=reference, threads=threads, progress=progress)
    places, cohort = cohort.targets, captured(cohort)
    build = settled_build(build, places, cohort)
    levels = levels_of(cohort, build, sex=sex)
    report_sexes(levels)
    working = np.flatnonzero(np.isfinite(levels.typical))
    if len(working) < 2:
        raise InputError(
            depth[0], f"has {len(working)} usable samples", "give at least 2, and best 20 or more"
        )
    kept = working[np.linspace(0, len(working) - 1, min(len(working), MOST_SAMPLES)).round().astype(int)]
    if len(cohort.targets) * (2 * len(kept) + _BYTES_A_TARGET) > MOST_BYTES:
        cause = f"would make a panel of over {MOST_BYTES >> 20} MB, the limit"
        raise InputError(depth[0], cause, "give fewer samples, or wider windows")
    values = np.empty((len(cohort.targets), len(kept)), np.float16)
    for rows in np.array_split(np.arange(len(values)), len(values) // _ROWS_AT_ONCE + 1):
        values[rows] = np.minimum(levels.at(rows[:, None], kept), _HIGHEST_LEVEL)
    save_panel(
        output, Panel(cohort.targets, build, values, levels.sexes[kept], cohort.measure, cohort.min_mapq)
    )
    return len(kept)


def save_panel(output: Path, panel: Panel) -> None:
    arrays: dict[str, Any] = {"panel_format_version": FORMAT_VERSION, "measure": panel.measure or ""}
    arrays |= {"build": panel.build, "values": panel.values, "sexes": panel.sexes}
    arrays |= {field.name: getattr(panel.targets, field.name) for field in fields(Targets)}
    if panel.min_mapq is not None:
        arrays["min_mapq"] = panel.min_mapq
    with staged(output) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)


def load_panel(path: PathArg) -> Panel:
    file = input_file(path)
    with open_archive(file, "panel", MOST_BYTES, "make it again with `cnv panel`") as archive:
        read = partial(_array, archive)
        refuse_newer(file, read("panel_format_version", "i").item(), FORMAT_VERSION)
        starts, sexes = read("starts", "i", -1).astype(np.int64), read("sexes", "i", -1)
        contigs = read("contigs", "U", -1).tolist()
        firsts, ends = read("firsts", "i", len(contigs) + 1), read("ends", "i", len(starts))
        targets = Targets(contigs, firsts, starts, ends.astype(np.int64), read("gc", "f", len(starts)))
        values = read("values", "f", len(starts), len(sexes)).astype(np.float32)
        build, measure = read("build", "U").item(), read("measure", "U").item() or None
        min_mapq = read("min_mapq", "i").item() if "min_mapq.npy" in archive.namelist() else None
        panel = Panel(targets, build, values, sexes, measure, min_mapq)
        if not _is_sound(panel):
            raise ValueError(file)
    return panel


def _array(archive: ZipFile, name: str, kind: str, *shape: int) -> np.ndarray:
    """Of this kind and shape, with -1 for any length. `np.load` would allocate whatever a header asks for."""
    content = read_member(archive, f"{name}.npy")
    header = io.BytesIO(content)
    np.lib.format.read_magic(header)
    try:
        stated, by_column, dtype = np.lib.format.read_array_header_1_0(header)
    except (SyntaxError, TokenError):
        raise ValueError(name) from None
    values = np.frombuffer(content, dtype, offset=header.tell())
    if dtype.kind != kind or not dtype.isnative or values.reshape(shape).shape != stated:
        raise ValueError(name)
    return values.reshape(shape, order="F" if by_column else "C")


def _is_sound(panel: Panel) -> bool:
    targets = panel.targets
    return (
        panel.build in PARS
        and panel.measure in (None, *MEASURES)
        and set(panel.sexes.tolist()) <= {FEMALE, MALE}
        and targets.are_in_order()
        and targets.ends.max() < LONGEST_CONTIG
        and not ((targets.gc < 0) | (targets.gc > 1)).any()
        and 0 <= np.fmin.reduce(panel.values, None) <= np.fmax.reduce(panel.values, None) <= _HIGHEST_LEVEL
    )
