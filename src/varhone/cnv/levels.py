"""Depths made comparable between samples: scaled to each one's typical target, and to two copies."""

import logging
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from varhone.cnv.cohort import Cohort, Targets
from varhone.cnv.measures import Measure
from varhone.cnv.ploidy import FEMALE, MALE, SEX_NAMES, normal_copies
from varhone.cnv.sex_table import read_sexes
from varhone.cnv.sexing import infer_sexes
from varhone.files import PathArg

_log = logging.getLogger(__name__)
_LEAST_COVERED = 0.3
"""A sample with depth on fewer of the targets than this has failed."""
_LONGEST_USUAL_CNV = 5_000_000


@dataclass(frozen=True)
class Panel:
    """Saved levels."""

    targets: Targets
    build: str
    values: np.ndarray
    """float32, by target and sample."""
    sexes: np.ndarray
    measure: Measure | None
    min_mapq: int | None


@dataclass(frozen=True)
class Levels:
    """Of the cohort's samples and then the panel's. Worked out on request: a cohort may fit in memory once.

    A level is float32, and NaN where unknown, on Y in a female, and all over a failed sample. So it is on
    the mitochondrion, which has no normal copy number.
    """

    cohort: Cohort
    typical: np.ndarray
    """The depth of each of the cohort's samples on its typical target; NaN if it has failed."""
    copies: np.ndarray
    """The normal number, by sex and target."""
    sexes: np.ndarray
    guessed_sexes: int
    contradicted: list[int]
    """The samples whose Y says otherwise than the table of sexes."""
    panel: Panel | None

    @cached_property
    def _to_two_copies(self) -> np.ndarray:
        factors = (2 / np.where(self.copies, self.copies, np.nan)).astype(np.float32)
        factors[:, self.cohort.targets.on("MT")] = np.nan
        return factors

    def on(self, rows: np.ndarray) -> np.ndarray:
        """By target and sample, for all samples."""
        values = self.cohort.depth.T[rows] / self.typical
        sexed = np.flatnonzero(self._to_two_copies[MALE, rows] != 1)
        values[sexed] *= self._to_two_copies[self.sexes[: len(self.typical)], rows[sexed, None]]
        return np.hstack([values, self.panel.values[rows]]) if self.panel else values

    def at(self, rows: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """For each pair of a row and a sample, which broadcast together."""
        count = len(self.typical)
        ours = np.minimum(samples, count - 1)
        values = self.cohort.depth[ours, rows] / self.typical[ours]
        if ((for_males := self._to_two_copies[MALE, rows]) != 1).any():
            values *= np.where(self.sexes[ours] == MALE, for_males, self._to_two_copies[FEMALE, rows])
        if self.panel:
            return np.where(samples < count, values, self.panel.values[rows, np.maximum(samples - count, 0)])
        return values


def autosomal(copies: np.ndarray) -> np.ndarray:
    """The rows to learn a sample's behaviour from: those with two copies in both sexes, if there are any."""
    rows = np.flatnonzero(copies[MALE] == 2)
    return rows if len(rows) else np.flatnonzero(copies[FEMALE] == copies[FEMALE].max())


def _typical_depths(cohort: Cohort, rows: np.ndarray) -> np.ndarray:
    rows = rows[:: len(rows) // 20_000 + 1]
    sampled = np.ascontiguousarray(cohort.depth[:, rows])
    # Windows cover mostly what was never captured, so a sample is measured against the better covered ones.
    covered = (sampled > 0).sum(1)
    typical = np.full(len(sampled), np.nan, np.float32)
    for sample in np.flatnonzero(covered > _LEAST_COVERED * np.quantile(covered, 0.75)):
        ordered = np.sort(sampled[sample, sampled[sample] > 0])  # far quicker than quantile's own search
        least, middle, high = np.quantile(ordered, [0, 0.5, 0.97])
        nearly_empty = middle <= 2 * least and high < 10 * least and covered[sample] < 0.9 * len(rows)
        typical[sample] = np.nan if nearly_empty else middle
    return typical


def levels_of(cohort: Cohort, build: str, panel: Panel | None = None, sex: PathArg | None = None) -> Levels:
    """`sex` is a table of the sexes that are known."""
    copies = normal_copies(cohort.targets, build)
    typical, rows = _typical_depths(cohort, autosomal(copies)), np.flatnonzero(copies[MALE] == 1)
    scaled, given = cohort.depth.T[rows] / typical, read_sexes(sex, cohort.samples)
    if panel:
        # Y is NaN in a panel's females, which is no loss: their sexes are given.
        scaled = np.hstack([scaled, panel.values[rows] * copies[:, rows][panel.sexes].T / 2])
        given = np.append(given, panel.sexes)
    is_x = copies[FEMALE, rows] == 2
    places, half = cohort.targets.starts[rows[is_x]], int(is_x.sum()) // 2
    is_narrow = bool((places[half:] - places[: len(places) - half] < _LONGEST_USUAL_CNV).any())
    sexes, guessed, contradicted = infer_sexes(scaled[is_x], scaled[~is_x], given, is_narrow)
    contradicted = np.flatnonzero(contradicted[: len(typical)])
    return Levels(cohort, typical, copies, sexes, int(guessed.sum()), contradicted.tolist(), panel)


def report_sexes(levels: Levels) -> None:
    """Tell the user what was made of the cohort's samples, where it matters."""
    targets, count = levels.cohort.targets, len(levels.cohort.samples)
    if targets.on("X") or targets.on("Y"):
        males = int((levels.sexes[:count] == MALE).sum())
        _log.info("took %d samples as female and %d as male", count - males, males)
    if levels.guessed_sexes:
        _log.warning("warning: the sex of %d samples is only a guess; give --sex", levels.guessed_sexes)
    for sample in levels.contradicted:
        _log.warning(
            "warning: %s is judged as %s, as --sex says, but its depth on Y says otherwise; is it mixed up?",
            levels.cohort.samples[sample], SEX_NAMES[levels.sexes[sample]],
        )  # fmt: skip
