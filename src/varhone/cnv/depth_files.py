"""Any depth files as one cohort."""

from collections.abc import Sequence

import numpy as np

from varhone.cnv.cohort import Cohort
from varhone.cnv.depth_rows import numeric_rows
from varhone.cnv.tables import open_table
from varhone.cnv.targets import build_targets
from varhone.errors import InputError
from varhone.execution.workers import Progress
from varhone.files import PathArg


def load_depth(
    paths: Sequence[PathArg],
    *,
    targets: PathArg | None = None,
    reference: PathArg | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Cohort:
    """The depth of every sample in some files, on one set of targets."""
    (path,) = paths
    table = open_table(path, lambda fields: [name.lower() for name in fields[1:3]] == ["start", "end"])
    if table is None:
        raise InputError(path, "is not a depth matrix", "give columns chrom, start, end, then samples")
    first = 4 if table.header[3].lower() == "gc" else 3
    contigs, places, depths = [], [], []
    for rows in numeric_rows(path, table, list(range(1, len(table.header)))):
        contigs += rows.labels
        places.append(rows.values[:, : first - 1].copy())
        depths.append(rows.values[:, first - 1 :].astype(np.float32))
    built, target_of_row = build_targets(contigs, *np.concatenate(places).T)
    depth = np.empty((len(table.header) - first, len(built)), np.float32)
    done = 0
    for block in depths:
        depth[:, target_of_row[done : done + len(block)]] = block.T
        done += len(block)
    return Cohort(built, table.header[first:], depth)
