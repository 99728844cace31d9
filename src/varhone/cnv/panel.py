"""A cohort's normalised depths, saved so that one new sample can be polished against them."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from varhone.archives import DAMAGE, refuse_newer, unpacked_bytes
from varhone.cnv.capture import captured
from varhone.cnv.cohort import Targets
from varhone.cnv.depth_files import load_depth
from varhone.cnv.levels import Panel, levels_of, report_sexes
from varhone.cnv.ploidy import choose_build
from varhone.errors import InputError
from varhone.execution.workers import Progress
from varhone.files import PathArg, check_output, input_file, staged
from varhone.genome.sex import PARS

FORMAT_VERSION = 1
MOST_SAMPLES = 300
"""A sample uses its 32 nearest, so more would only make the file larger."""
_ROWS_AT_ONCE = 2048
_MOST_BYTES = 4 << 30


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
    check_output(output, [*depth, targets, reference, sex])
    cohort = load_depth(depth, targets=targets, reference=reference, threads=threads, progress=progress)
    build, cohort = choose_build(build, cohort.targets), captured(cohort)
    levels = levels_of(cohort, build, sex=sex)
    report_sexes(levels)
    working = np.flatnonzero(np.isfinite(levels.typical))
    if len(working) < 2:
        raise InputError(
            depth[0], f"has {len(working)} usable samples", "give at least 2, and best 20 or more"
        )
    kept = working[np.linspace(0, len(working) - 1, min(len(working), MOST_SAMPLES)).round().astype(int)]
    values = np.empty((len(cohort.targets), len(kept)), np.float16)
    for rows in np.array_split(np.arange(len(values)), len(values) // _ROWS_AT_ONCE + 1):
        values[rows] = np.minimum(levels.at(rows[:, None], kept), np.finfo(np.float16).max)
    with staged(output) as draft, draft.open("wb") as file:
        saved = {
            "build": build,
            "values": values,
            "sexes": levels.sexes[kept],
            **_columns(cohort.targets),
        }
        np.savez(file, panel_format_version=FORMAT_VERSION, measure=cohort.measure or "", **saved)
    return len(kept)


def _columns(targets: Targets) -> dict[str, np.ndarray]:
    return {
        name: np.asarray(getattr(targets, name)) for name in ("contigs", "firsts", "starts", "ends", "gc")
    }


def load_panel(path: PathArg) -> Panel:
    file = input_file(path)
    try:
        with zipfile.ZipFile(file) as archive:
            if unpacked_bytes(archive) > _MOST_BYTES:
                raise ValueError
        with np.load(file, allow_pickle=False) as saved:
            refuse_newer(file, int(saved["panel_format_version"]), FORMAT_VERSION)
            targets = Targets(
                saved["contigs"].tolist(), *(saved[name] for name in ("firsts", "starts", "ends", "gc"))
            )
            values, measure = saved["values"].astype(np.float32), saved["measure"].item() or None
            panel = Panel(targets, str(saved["build"]), values, saved["sexes"], measure)
        if panel.values.shape != (len(targets), len(panel.sexes)) or panel.build not in PARS:
            raise ValueError
    except DAMAGE:
        raise InputError(
            file, "is not a varhone panel, or is damaged", "make it again with `cnv panel`"
        ) from None
    return panel
