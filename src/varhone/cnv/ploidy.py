"""The genome build, and the copy number that is normal for each sex at each target."""

import numpy as np

from varhone.cnv.cohort import Targets
from varhone.errors import InputError, require_choice
from varhone.genome.contigs import contig_key
from varhone.genome.sex import PARS, in_par

FEMALE, MALE, UNKNOWN = 0, 1, -1
SEX_NAMES = ("female", "male")
USUAL_BUILD = "GRCh37"
# Each of these contigs is longer in one build; a target past the shorter length proves that build.
_ONLY_IN = {
    "GRCh38": {
        "X": 155_270_560,
        "3": 198_022_430,
        "5": 180_915_260,
        "17": 81_195_210,
        "18": 78_077_248,
        "20": 63_025_520,
    },
    "GRCh37": {"1": 248_956_422, "2": 242_193_529, "9": 138_394_717, "19": 58_617_616, "22": 50_818_468},
}


def proved_build(targets: Targets) -> str | None:
    """Any whole exome proves one or the other; a gene panel may not."""
    for build, lengths in _ONLY_IN.items():
        if any(
            targets.ends[targets.on(contig)].max(initial=0) > length for contig, length in lengths.items()
        ):
            return build
    return None


def choose_build(build: str | None, targets: Targets) -> str:
    if build is None:
        return proved_build(targets) or USUAL_BUILD
    names = {**{name.lower(): name for name in PARS}, "hg19": "GRCh37", "hg38": "GRCh38"}
    require_choice("build", build.lower(), names)
    return names[build.lower()]


def normal_copies(targets: Targets, build: str) -> np.ndarray:
    """Indexed by sex, then target."""
    _refuse_disguised_x(targets)
    copies = np.full((2, len(targets)), 2, np.int8)
    for contig, by_sex in (("X", (2, 1)), ("Y", (0, 1))):
        rows = np.array(targets.on(contig), int)
        rows = rows[~in_par(contig, targets.starts[rows], targets.ends[rows], build)]
        copies[:, rows] = np.array(by_sex)[:, None]
    return copies


def _refuse_disguised_x(targets: Targets) -> None:
    """Taken for an autosome, every male's X would be a deletion. Where there is a 25, 23 is an autosome."""
    keys = {contig_key(name).partition(".")[0]: name for name in targets.contigs}
    for key in ("NC_000023", "CM000685", *["23"] * keys.keys().isdisjoint({"X", "25"})):
        if key in keys:
            remedy = "name it X, and Y likewise, so that sex is allowed for; or leave both out"
            raise InputError("the targets", f"contig {keys[key]} looks like the human X", remedy)
