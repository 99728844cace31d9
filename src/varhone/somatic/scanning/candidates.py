"""The tumour's alleles that pass the candidate rules."""

from typing import Any

import numpy as np

from varhone.compiled import helper, kernel
from varhone.genome.bases import N, decode
from varhone.genome.reference import Stretch
from varhone.genome.variants import Variant
from varhone.somatic.rules import MIN_ALT_FRAGMENTS, CandidateRules
from varhone.somatic.scanning.gaps import CODE_BITS, is_gap
from varhone.somatic.scanning.lookalikes import LONGEST_IN_LONG_READS, Lookalikes
from varhone.somatic.scanning.scan import Scan
from varhone.somatic.scanning.tally import BEST_QUALITY, READS, Tally
from varhone.somatic.scanning.windows import Window

# The values are the type classes of the paper's network, whose class 2 is "not somatic".
DEL, INS, SUBSTITUTION = 0, 1, 3
MAX_TRACT = 250

CANDIDATE = np.dtype(
    [(field, np.int64) for field in ("id", "position", "kind", "length", "pool_at", "tract", "replaced")]
)
"""An indel follows the base at `position`, and could slide `tract` bases right and mean the same.

Its `length` is the bases gained or lost; a complex one also has `replaced` bases, and cannot slide.
"""


@helper
def first_changed(candidate: Any) -> Any:
    return candidate["position"] + (candidate["kind"] != SUBSTITUTION)


@helper
def ref_length(candidate: Any) -> Any:
    """The reference bases that a candidate, or each of several, takes away."""
    return candidate["length"] * (candidate["kind"] != INS) + candidate["replaced"]


@helper
def alt_length(candidate: Any) -> Any:
    """The bases that it brings, which lie at `pool_at`."""
    return candidate["length"] * (candidate["kind"] != DEL) + candidate["replaced"]


@helper
def growth(candidate: Any) -> Any:
    return alt_length(candidate) - ref_length(candidate)


def scanned_alleles(scan: Scan, ids: np.ndarray) -> np.ndarray:
    """CANDIDATE rows, their tracts not yet measured, for alleles that the scan saw."""
    found, indel = np.zeros(len(ids), CANDIDATE), is_gap(ids)
    found["id"], found["position"] = ids, ids >> CODE_BITS
    found["kind"], found["length"], found["pool_at"] = SUBSTITUTION, 1, ids & (1 << CODE_BITS) - 1
    gaps = scan.gaps[np.searchsorted(scan.gaps["id"], ids[indel])]
    found["kind"][indel] = np.where(gaps["inserted"], INS, DEL)
    found["length"][indel], found["pool_at"][indel] = gaps["inserted"] + gaps["deleted"], gaps["pool_at"]
    return found


def find_candidates(window: Window, tally: Tally, rules: CandidateRules, start: int, stop: int) -> np.ndarray:
    """CANDIDATE rows in [start, stop), in order of position, pointing into the tumour's pool."""
    scan, cutoffs = window.tumor.scan, rules.cutoffs(window.read_type)
    good_enough = is_gap(tally.ids) | (tally.sums[BEST_QUALITY, :-1] >= cutoffs.snv_min_quality)
    rows = np.flatnonzero(good_enough & (tally.positions >= start) & (tally.positions < stop))
    found, indel = scanned_alleles(scan, tally.ids[rows]), is_gap(tally.ids[rows])
    reads = tally.sums[READS, rows]
    if window.read_type.is_long:
        pooled, leads = Lookalikes(scan.gaps).count(found["id"], growth(found))
        reads = np.maximum(pooled, reads) * leads * (found["length"] <= LONGEST_IN_LONG_READS)
        found, indel, reads = (column[reads >= MIN_ALT_FRAGMENTS] for column in (found, indel, reads))
    fraction = reads / np.maximum(scan.depth(found["position"]), reads)
    as_snv = (fraction >= cutoffs.snv_min_fraction) | (reads >= cutoffs.snv_min_reads)
    as_short_indel = (fraction >= cutoffs.short_indel_min_fraction) | (reads >= cutoffs.short_indel_min_reads)
    as_long_indel = (fraction >= cutoffs.long_indel_min_fraction) | (reads >= cutoffs.long_indel_min_reads)
    as_indel = np.where(found["length"] == 1, as_short_indel, as_long_indel)
    found = found[np.where(indel, as_indel, as_snv)]
    measure_tracts(found, scan.pool, window.stretch)
    return found


@kernel
def measure_tracts(candidates: np.ndarray, pool: np.ndarray, stretch: Stretch) -> None:
    for candidate in candidates:
        candidate["tract"] = 0
        if candidate["kind"] == SUBSTITUTION or candidate["replaced"]:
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
    # A complex indel brings bases of its own, so it needs no anchor; nor has it one in its normal form.
    anchors = (candidates["kind"] != SUBSTITUTION) & (candidates["replaced"] == 0)
    starts = candidates["position"] + (candidates["replaced"] > 0)
    columns = starts, anchors, ref_length(candidates), candidates["pool_at"], alt_length(candidates)
    for start, anchor, taken, pool_at, brought in np.column_stack(columns).tolist():
        at = start - window.stretch.origin
        ref = decode(window.stretch.codes[at : at + anchor + taken])
        alt = ref[:anchor] + decode(window.tumor.scan.pool[pool_at : pool_at + brought])
        variants.append(Variant(window.contig, start, ref, alt))
    return variants
