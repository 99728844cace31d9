"""Finding an exome's targets among genome-wide windows, most of which hold only stray reads."""

import logging
from dataclasses import replace

import numpy as np

from varhone.cnv.cohort import Cohort, Targets
from varhone.cnv.projection import Projector
from varhone.cnv.targets import united

_LEAST_OF_BUSY = 0.05
_log = logging.getLogger(__name__)


def captured(cohort: Cohort, panel: Targets | None = None) -> Cohort:
    """The windows that some sample covers well, or the `panel`'s. Any other depth comes back as it is.

    Left in, the empty windows would set each sample's scale and noise.
    """
    targets = cohort.targets
    if not _are_windows(targets):
        return cohort
    if panel:
        on_one_grid = len(panel) < len(targets) and not united(targets, panel)[0].overlap()
        return Projector(panel).project(cohort, cohort.measure or "reads") if on_one_grid else cohort
    busy = np.array([_busy_depth(depth) for depth in cohort.depth])
    # A failed sample's best windows are stray reads too.
    least = _LEAST_OF_BUSY * np.maximum(busy, np.median(busy))
    rows = np.flatnonzero((cohort.depth > least[:, None]).any(0))
    if not 0 < len(rows) < len(targets) / 2:
        return cohort
    _log.info("took the %d best covered of %d windows as the captured ones", len(rows), len(targets))
    return replace(cohort, targets=targets.only(rows), depth=cohort.depth[:, rows])


def _are_windows(targets: Targets) -> bool:
    widths = targets.ends - targets.starts
    return bool(np.mean((widths == widths.max()) & (targets.starts % widths.max() == 0)) > 0.9)


def _busy_depth(depth: np.ndarray) -> float:
    """A third of the reads lie in deeper windows: on target, even if half of the reads are not."""
    ordered = np.sort(np.nan_to_num(depth))
    reads = np.cumsum(ordered, dtype=float)
    return float(ordered[np.searchsorted(reads, reads[-1] * 2 / 3)])
