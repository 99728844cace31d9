"""What a model imported from DECoNT is given, and how its answer is read."""

import logging
import math
from collections.abc import Sequence

import numpy as np

from varhone.cnv.callers.fields import kind_of
from varhone.cnv.callers.layouts import written_start
from varhone.cnv.calls import DEL, NO_CALL, CnvCall, Evidence, Verdict
from varhone.cnv.cohort import Cohort
from varhone.cnv.windows import PADDING, WINDOW
from varhone.errors import InputError
from varhone.files import PathArg

TYPES_LAYOUT, COPIES_LAYOUT = "decont-types-1", "decont-copies-1"
LAYOUTS = (TYPES_LAYOUT, COPIES_LAYOUT)
MOST_STEPS = 1 << 22
_WINDOWS_A_STEP = 100
"""For the copy-number head."""
_log = logging.getLogger(__name__)


def check_inputs(layout: str, cohort: Cohort, calls: Sequence[CnvCall], depth_path: PathArg) -> None:
    """The network has no way to notice another kind of depth, so it must never see one."""
    targets = cohort.targets
    widths = targets.ends - targets.starts
    ends_contig = np.isin(np.arange(len(targets)), targets.firsts[1:] - 1)
    are_windows = ((widths == WINDOW) | (ends_contig & (widths < WINDOW))).all() and not targets.overlap()
    if cohort.measure == "mean" or not are_windows:
        cause = f"does not give read counts in windows of {WINDOW} bases, as a DECoNT model needs"
        remedy = f"give BAMs, or files of `sambamba depth window -w {WINDOW}`, without --targets"
        raise InputError(depth_path, cause, remedy)
    for call in calls:
        if layout == COPIES_LAYOUT and call.copy_number is None:
            cause = "has no copy number, which DECoNT's copy-number model needs"
            raise InputError(call.source, cause, "give calls with copy numbers, or a categorical model")
    if blind := sum(_has_windows(cohort, call) and not _whole_windows(cohort, call) for call in calls):
        _log.warning(
            "warning: %d calls hold no whole window, so the model sees them as having no reads", blind
        )


def _has_windows(cohort: Cohort, call: CnvCall) -> bool:
    return bool(cohort.targets.under(call.contig, call.start, call.end))


def _whole_windows(cohort: Cohort, call: CnvCall) -> range:
    """The rows that the weights were trained on: a window that ends with the call is not among them."""
    targets, rows = cohort.targets, cohort.targets.on(call.contig)
    first = np.searchsorted(targets.starts[rows.start : rows.stop], written_start(call))
    return rows[first : np.searchsorted(targets.ends[rows.start : rows.stop], call.end)]


def read_counts(cohort: Cohort, sample: int, call: CnvCall) -> np.ndarray | None:
    """None if the sample's depth does not reach the call; one 0, as in the tool, if no window fits in it."""
    touched, whole = cohort.targets.under(call.contig, call.start, call.end), _whole_windows(cohort, call)
    counts = cohort.depth[sample, whole.start : whole.stop]
    if np.isnan(counts if whole else cohort.depth[sample, touched]).all():
        return None
    return counts[~np.isnan(counts)] if whole else np.zeros(1, np.float32)


def network_inputs(layout: str, steps: int, counts: np.ndarray, call: CnvCall) -> dict[str, np.ndarray]:
    """The last `steps` steps. The tool pads them to that length, but its network skips the padding."""
    if layout == COPIES_LAYOUT:
        counts = counts[-steps * _WINDOWS_A_STEP :]
        # The padding that fills the first step is averaged with its counts, as it was in training.
        filled = np.concatenate([np.full(-len(counts) % _WINDOWS_A_STEP, float(PADDING)), counts])
        windows, claim = filled.reshape(-1, _WINDOWS_A_STEP).mean(1), [call.copy_number]
    else:
        windows, claim = counts[-steps:], [call.kind == DEL, call.kind != DEL]
    return {"windows": np.append(windows, PADDING).astype(np.float32), "call": np.array(claim, np.float32)}


def verdict_from_copies(call: CnvCall, seen: Evidence, output: float) -> Verdict:
    copies, normal = math.floor(output + 0.5), 2 if seen.ploidy is None else seen.ploidy
    return Verdict(call, kind_of(copies, normal) if normal else NO_CALL, math.nan, copies, seen)
