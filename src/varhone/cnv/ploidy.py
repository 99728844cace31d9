"""Each sample's sex, from its depth, and the copy number that is normal for it at each target."""

import numpy as np

from varhone.cnv.cohort import Targets
from varhone.errors import require_choice
from varhone.genome.sex import PARS, in_par

FEMALE, MALE = 0, 1
SEX_NAMES = ("female", "male")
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
_ENOUGH_Y_TARGETS = 5


def guess_build(targets: Targets) -> str:
    """GRCh37 unless the targets prove otherwise; any whole exome proves one or the other."""
    for build, lengths in _ONLY_IN.items():
        if any(
            targets.ends[targets.on(contig)].max(initial=0) > length for contig, length in lengths.items()
        ):
            return build
    return "GRCh37"


def choose_build(build: str | None, targets: Targets) -> str:
    if build is None:
        return guess_build(targets)
    names = {**{name.lower(): name for name in PARS}, "hg19": "GRCh37", "hg38": "GRCh38"}
    require_choice("build", build.lower(), names)
    return names[build.lower()]


def normal_copies(targets: Targets, build: str) -> np.ndarray:
    """Indexed by sex, then target."""
    copies = np.full((2, len(targets)), 2, np.int8)
    for contig, by_sex in (("X", (2, 1)), ("Y", (0, 1))):
        rows = np.array(targets.on(contig), int)
        rows = rows[~in_par(contig, targets.starts[rows], targets.ends[rows], build)]
        copies[:, rows] = np.array(by_sex)[:, None]
    return copies


def infer_sexes(scaled: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """From depths by target and sample, each scaled so that its typical autosomal target has 1.

    Y decides where it has targets, so that 45,X and 47,XXY show as changes on X. Else X does.
    """
    on_x, on_y = (
        np.nan_to_num(scaled[(copies[FEMALE] == female) & (copies[MALE] == 1)]) for female in (2, 0)
    )
    if len(on_y) >= _ENOUGH_Y_TARGETS:
        # Probes that also catch X give females some depth, so the weaker of the live probes are asked.
        live = on_y[on_y.max(1) > 0.1]
        if len(live) < 0.05 * len(on_y):
            return np.full(scaled.shape[1], FEMALE)
        if len(live) >= 0.5 * len(on_y):  # else they are windows, mostly off target, or Y is hardly captured
            return np.where(np.quantile(live, 0.3, axis=0) > 0.06, MALE, FEMALE)
    live = on_x[on_x.mean(1) > 0.1]
    if not len(live):
        return np.full(scaled.shape[1], FEMALE)
    relative = np.log2(np.median(live / live.mean(1, keepdims=True), axis=0) + 0.01)
    ordered = np.sort(relative[relative > np.median(relative) - 1.5])  # failed samples do not count
    gaps = np.diff(ordered)
    if len(gaps) and gaps.max() > 0.4:
        return np.where(relative <= ordered[gaps.argmax()], MALE, FEMALE)
    return np.full(scaled.shape[1], MALE if np.median(live) < 0.72 else FEMALE)
