"""The DECoNT paper's input: one sample's raw depth in the 1 kb windows under a call."""

import numpy as np

from varhone.cnv.calls import DEL, CnvCall
from varhone.cnv.cohort import Cohort

LAYOUT = "cnv-windows-1"
WINDOW, STEPS, PADDING = 1000, 256, -1


def window_inputs(cohort: Cohort, sample: int, call: CnvCall) -> dict[str, np.ndarray]:
    """Each target's depth is spread over its windows; past STEPS windows, runs of them are averaged."""
    first, last = call.start // WINDOW, -(-call.end // WINDOW)
    steps = min(last - first, STEPS)
    edges = (first + np.arange(steps + 1) * (last - first) // steps) * WINDOW
    rows = cohort.targets.under(call.contig, edges[0], edges[-1])
    starts, ends = cohort.targets.starts[rows], cohort.targets.ends[rows]
    before_edge = ((edges[:, None] - starts) / np.maximum(ends - starts, 1)).clip(0, 1)
    depths = np.diff(before_edge @ np.nan_to_num(cohort.depth[sample, rows])) * WINDOW / np.diff(edges)
    windows = np.full(STEPS, PADDING, np.float32)
    windows[:steps] = np.maximum(depths, 0)
    is_loss = call.kind == DEL
    copies = (1 if is_loss else 3) if call.copy_number is None else call.copy_number
    return {"windows": windows, "call": np.array([is_loss, not is_loss, copies], np.float32)}
