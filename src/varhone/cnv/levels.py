"""Depths made comparable between samples: scaled to each one's typical target, and to two copies."""

import logging
from dataclasses import dataclass

import numpy as np

from varhone.cnv.cohort import Cohort, Targets
from varhone.cnv.measures import Measure
from varhone.cnv.ploidy import FEMALE, MALE, normal_copies
from varhone.cnv.sexing import infer_sexes, read_sexes
from varhone.files import PathArg

_log = logging.getLogger(__name__)
_LEAST_COVERED = 0.3
"""A sample with depth on fewer of the targets than this has failed."""


@dataclass(frozen=True)
class Levels:
    targets: Targets
    build: str
    values: np.ndarray
    """float32, by target and sample. NaN where unknown, on Y in a female, and all over a failed sample."""
    sexes: np.ndarray
    measure: Measure | None
    guessed_sexes: int = 0


def autosomal(copies: np.ndarray) -> np.ndarray:
    """The rows to learn a sample's behaviour from: those with two copies in both sexes, if there are any."""
    rows = np.flatnonzero(copies[MALE] == 2)
    return rows if len(rows) else np.flatnonzero(copies[FEMALE] == copies[FEMALE].max())


def scale(cohort: Cohort, build: str) -> tuple[np.ndarray, np.ndarray]:
    """Depth by target and sample, in units of the sample's typical target; and the normal copies."""
    copies = normal_copies(cohort.targets, build)
    rows = autosomal(copies)
    rows = rows[:: len(rows) // 20_000 + 1]
    sampled = cohort.depth[:, rows]
    # Windows cover mostly what was never captured, so a sample is measured against the better covered ones.
    covered = (sampled > 0).sum(1)
    typical = np.full(len(sampled), np.nan, np.float32)
    for sample in np.flatnonzero(covered > _LEAST_COVERED * np.quantile(covered, 0.75)):
        least, middle, high = np.quantile(sampled[sample, sampled[sample] > 0], [0, 0.5, 0.97])
        nearly_empty = middle <= 2 * least and high < 10 * least and covered[sample] < 0.9 * len(rows)
        typical[sample] = np.nan if nearly_empty else middle
    return np.divide(cohort.depth.T, typical, order="C"), copies


def levels_of(cohort: Cohort, build: str, panel: Levels | None = None, sex: PathArg | None = None) -> Levels:
    """The cohort's levels, followed by the panel's. `sex` is a table of the sexes that are known."""
    values, copies = scale(cohort, build)
    rows, count = np.flatnonzero(copies[MALE] == 1), len(cohort.samples)
    scaled, given = values[rows], read_sexes(sex, cohort.samples)
    if panel:
        # Y is NaN in a panel's females, which is no loss: their sexes are given.
        scaled = np.hstack([scaled, panel.values[rows] * copies[:, rows][panel.sexes].T / 2])
        given = np.append(given, panel.sexes)
    is_x = copies[FEMALE, rows] == 2
    sexes, guessed = infer_sexes(scaled[is_x], scaled[~is_x], given)
    normal = copies[:, rows][sexes[:count]].T
    values[rows] *= 2 / np.where(normal, normal, np.nan)
    if panel:
        values = np.hstack([values, panel.values])
    return Levels(cohort.targets, build, values, sexes, cohort.measure, int(guessed.sum()))


def report_sexes(levels: Levels, count: int) -> None:
    """Tell the user what was made of the first `count` samples, where it matters."""
    if levels.targets.on("X") or levels.targets.on("Y"):
        males = int((levels.sexes[:count] == MALE).sum())
        _log.info("took %d samples as female and %d as male", count - males, males)
    if levels.guessed_sexes:
        _log.warning("warning: the sex of %d samples is only a guess; give --sex", levels.guessed_sexes)
