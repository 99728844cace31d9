"""Depths made comparable between samples: scaled to each one's typical target, and to two copies."""

from dataclasses import dataclass

import numpy as np

from varhone.cnv.cohort import Cohort, Targets
from varhone.cnv.measures import Measure
from varhone.cnv.ploidy import FEMALE, MALE, infer_sexes, normal_copies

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
    # Windows cover mostly what was never captured, so a sample is measured against the best covered one.
    covered = (sampled > 0).sum(1)
    typical = np.full(len(sampled), np.nan, np.float32)
    for sample in np.flatnonzero(covered > _LEAST_COVERED * np.quantile(covered, 0.75)):
        typical[sample] = np.median(sampled[sample, sampled[sample] > 0])
    return np.divide(cohort.depth.T, typical, order="C"), copies


def levels_of(cohort: Cohort, build: str, panel: Levels | None = None) -> Levels:
    """The cohort's levels, followed by the panel's."""
    values, copies = scale(cohort, build)
    on_sex_contigs = np.flatnonzero(copies[MALE] == 1)
    own_copies = copies[:, on_sex_contigs]
    scaled = values[on_sex_contigs]
    if panel:
        as_sequenced = panel.values[on_sex_contigs] * own_copies[panel.sexes].T / 2
        sexes = infer_sexes(np.hstack([scaled, as_sequenced]), own_copies)[: len(cohort.samples)]
    else:
        sexes = infer_sexes(scaled, own_copies)
    normal = own_copies[sexes].T
    values[on_sex_contigs] = 2 * scaled / np.where(normal, normal, np.nan)
    if panel:
        values, sexes = np.hstack([values, panel.values]), np.r_[sexes, panel.sexes]
    return Levels(cohort.targets, build, values, sexes, cohort.measure)
