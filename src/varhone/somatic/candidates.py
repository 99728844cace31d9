"""The tumour's alleles that pass the candidate rules."""

import numpy as np

from varhone.compiled import kernel
from varhone.genome.bases import N, decode
from varhone.genome.reference import Stretch
from varhone.genome.variants import Variant
from varhone.somatic.gaps import CODE_BITS, is_gap
from varhone.somatic.rules import CandidateRules
from varhone.somatic.tally import BEST_QUALITY, READS, Tally
from varhone.somatic.windows import Window

# The values are the type classes of the paper's network, whose class 2 is "not somatic".
DEL, INS, SUBSTITUTION = 0, 1, 3
MAX_TRACT = 250

CANDIDATE = np.dtype(
    [(field, np.int64) for field in ("id", "position", "kind", "length", "pool_at", "tract")]
)
"""An indel follows the base at `position`, and could slide `tract` bases right and mean the same."""


def find_candidates(window: Window, tally: Tally, rules: CandidateRules, start: int, stop: int) -> np.ndarray:
    """CANDIDATE rows in [start, stop), in order of position, pointing into the tumour's pool."""
    scan = window.tumor.scan
    good_enough = is_gap(tally.ids) | (tally.sums[BEST_QUALITY, :-1] >= rules.snv_min_quality)
    rows = np.flatnonzero(good_enough & (tally.positions >= start) & (tally.positions < stop))
    found = np.zeros(len(rows), CANDIDATE)
    found["id"], found["position"] = tally.ids[rows], tally.positions[rows]
    found["kind"], found["length"], found["pool_at"] = SUBSTITUTION, 1, found["id"] & (1 << CODE_BITS) - 1

    indel = is_gap(found["id"])
    gaps = scan.gaps[np.searchsorted(scan.gaps["id"], found["id"][indel])]
    found["kind"][indel] = np.where(gaps["inserted"], INS, DEL)
    found["length"][indel] = gaps["inserted"] + gaps["deleted"]
    found["pool_at"][indel] = gaps["pool_at"]

    reads = tally.sums[READS, rows]
    fraction = reads / np.maximum(scan.depth(found["position"]), reads)
    as_snv = (fraction >= rules.snv_min_fraction) | (reads >= rules.snv_min_reads)
    as_short_indel = (fraction >= rules.short_indel_min_fraction) | (reads >= rules.short_indel_min_reads)
    as_indel = np.where(found["length"] == 1, as_short_indel, fraction >= rules.long_indel_min_fraction)
    found = found[np.where(indel, as_indel, as_snv)]
    measure_tracts(found, scan.pool, window.stretch)
    return found


@kernel
def measure_tracts(candidates: np.ndarray, pool: np.ndarray, stretch: Stretch) -> None:
    for candidate in candidates:
        if candidate["kind"] == SUBSTITUTION:
            continue
        after, length, tract = candidate["position"] + 1 - stretch.origin, candidate["length"], 0
        while tract < MAX_TRACT and stretch.codes[after + tract] != N:
            if candidate["kind"] == DEL:
                edited = stretch.codes[after + length + tract]
            else:
                edited = pool[candidate["pool_at"] + tract % length]
            if edited != stretch.codes[after + tract]:
                break
            tract += 1
        candidate["tract"] = tract


def as_variants(candidates: np.ndarray, window: Window) -> list[Variant]:
    """The candidates of a window as whole VCF alleles."""
    variants = []
    for _, position, kind, length, pool_at, _ in candidates.tolist():
        at = position - window.stretch.origin
        ref = decode(window.stretch.codes[at : at + 1 + length * (kind == DEL)])
        bases = "" if kind == DEL else decode(window.tumor.scan.pool[pool_at : pool_at + length])
        variants.append(
            Variant(window.contig, position, ref, bases if kind == SUBSTITUTION else ref[0] + bases)
        )
    return variants
