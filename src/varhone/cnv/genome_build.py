"""Which build a cohort is on, where its targets alone may not tell."""

import logging

import numpy as np

from varhone.cnv.cohort import Cohort, Targets
from varhone.cnv.levels import levels_of
from varhone.cnv.ploidy import FEMALE, MALE, USUAL_BUILD, choose_build, normal_copies, proved_build
from varhone.genome.sex import PARS

_log = logging.getLogger(__name__)


def settled_build(build: str | None, targets: Targets, cohort: Cohort) -> str:
    """The one named, or proved by all the `targets`, or else shown by the `cohort`'s depth on some of them.

    GRCh38's F8 lies in GRCh37's PAR2, and GRCh37's SRY in GRCh38's PAR1, so a gene panel needs the right one.
    """
    if build or proved_build(targets):
        return choose_build(build, targets)
    copies = {name: normal_copies(cohort.targets, name) for name in PARS}
    rows = np.flatnonzero((copies["GRCh37"] != copies["GRCh38"]).any(0))
    if not len(rows):
        return USUAL_BUILD
    levels = levels_of(cohort, USUAL_BUILD)
    groups = [np.flatnonzero((levels.sexes == sex) & (levels.typical > 0)) for sex in (FEMALE, MALE)]
    if not all(map(len, groups)):
        _log.warning(
            "warning: the build is taken to be %s, which decides whether %d targets are pseudoautosomal; "
            "give --build", USUAL_BUILD, len(rows),
        )  # fmt: skip
        return USUAL_BUILD
    female, male = (np.median(cohort.depth[own[:, None], rows].T / levels.typical[own], 1) for own in groups)
    misfits = {
        name: np.nansum(abs(female * own[MALE, rows] - male * own[FEMALE, rows]) / own[:, rows].sum(0))
        for name, own in copies.items()
    }
    build = min(misfits, key=misfits.__getitem__)
    _log.info("took the build as %s, from the depth of each sex near the pseudoautosomal regions", build)
    return build
