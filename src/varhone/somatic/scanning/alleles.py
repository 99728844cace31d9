"""Alleles that come spelt out, from another caller or a network's heads, as candidates of a window."""

from collections.abc import Sequence

import numpy as np

from varhone.genome.bases import encode
from varhone.genome.variants import Variant
from varhone.somatic.scanning.candidates import CANDIDATE, DEL, INS, SUBSTITUTION, measure_tracts
from varhone.somatic.scanning.gaps import CLIP_REACH, CODE_BITS, left_aligned_id
from varhone.somatic.scanning.windows import Window

RESPELLING_SLACK = 8
"""How far outside a complex allele an aligner may put the gap that stands for it."""
_FARTHEST_SLIDE = 8
_NO_READS_GAP = (1 << CODE_BITS) - 1
"""A code that `note_gap` never gives."""


def growth_of(variant: Variant) -> int:
    return len(variant.alt) - len(variant.ref)


def is_complex(variant: Variant) -> bool:
    """Of a trimmed allele: whether it is an indel that changes bases too."""
    return variant.is_indel and variant.ref[0] != variant.alt[0]


def as_candidates(
    window: Window, alleles: Sequence[Variant], or_in_normal: bool = False
) -> tuple[Window, np.ndarray, np.ndarray]:
    """The window with the alleles' bases in its tumour's pool, their candidates, and which allele each is.

    The alleles are trimmed. Those that no tumour read covers (nor, with `or_in_normal`, any read) are left
    out, as are those with an unknown base or too long for the halo.
    """
    scan = window.tumor.scan
    candidates, usable = np.zeros(len(alleles), CANDIDATE), np.zeros(len(alleles), bool)
    pieces, used = [scan.pool], len(scan.pool)
    positions = np.array([allele.position for allele in alleles])
    depths = scan.depth(positions) + or_in_normal * window.normal.scan.depth(positions)
    for row in np.flatnonzero(depths).tolist():
        allele = alleles[row]
        if "N" not in allele.ref + allele.alt and max(len(allele.ref), len(allele.alt)) <= CLIP_REACH:
            bases = encode(allele.alt[allele.is_indel and not is_complex(allele) :] + "N")
            usable[row] = _fill(candidates[row], allele, bases, window)
            candidates["pool_at"][row] = used
            pieces.append(bases)
            used += len(bases)
    candidates, pool = candidates[usable], np.concatenate(pieces)
    measure_tracts(candidates, pool, window.stretch)
    return window.with_tumor_pool(pool), candidates, np.flatnonzero(usable)


def _fill(candidate: np.void, allele: Variant, bases: np.ndarray, window: Window) -> bool:
    """False if the allele can be no candidate. Left-aligning an insertion turns `bases` in place."""
    growth, position = growth_of(allele), allele.position
    candidate["kind"] = INS if growth > 0 else DEL if growth else SUBSTITUTION
    candidate["length"] = abs(growth) or len(allele.alt)
    if not growth:
        candidate["id"] = position << CODE_BITS | int(bases[0])
    elif is_complex(allele):
        candidate["id"] = position - 1 << CODE_BITS | _NO_READS_GAP
        candidate["replaced"] = min(len(allele.ref), len(allele.alt))
    elif (gap_id := left_aligned_id(window.stretch, position, growth, bases, _FARTHEST_SLIDE)) is None:
        return False
    else:
        candidate["id"] = gap_id
    candidate["position"] = candidate["id"] >> CODE_BITS
    return bool(candidate["position"] >= 0)


def with_alleles(
    window: Window, alleles: Sequence[Variant], present: np.ndarray
) -> tuple[Window, np.ndarray]:
    """The candidates that the alleles add to those with the ids `present`.

    A complex allele enters as the gap that its reads show, if they do: the reads then decide its spelling.
    """
    window, added, _ = as_candidates(window, alleles)
    gaps = window.tumor.scan.gaps
    for candidate in (added[row] for row in np.flatnonzero(added["replaced"])):
        size, kind = candidate["length"], "inserted" if candidate["kind"] == INS else "deleted"
        span = candidate["position"] + np.array([0, 1 + candidate["replaced"] + size * (kind == "deleted")])
        span += [-RESPELLING_SLACK, RESPELLING_SLACK]
        near = gaps[slice(*np.searchsorted(gaps["id"], span << CODE_BITS))]
        if len(alike := near[near[kind] == size]):
            _, firsts, reads = np.unique(alike["id"], return_index=True, return_counts=True)
            gap = alike[firsts[reads.argmax()]]
            candidate["id"], candidate["position"] = gap["id"], gap["id"] >> CODE_BITS
            candidate["pool_at"], candidate["replaced"] = gap["pool_at"], 0
    is_new = added["replaced"] > 0
    is_new[np.unique(added["id"], return_index=True)[1]] = True
    added = added[is_new & ~np.isin(added["id"], present)]
    measure_tracts(added, window.tumor.scan.pool, window.stretch)
    return window, added
