"""How many sites near a candidate are noisy in both samples: where there are many, it is likely one more."""

import numpy as np

from varhone.compiled import helper, kernel
from varhone.somatic.scanning.gaps import CODE_BITS, FIRST_GAP_CODE
from varhone.somatic.scanning.scan import GOOD_QUALITY, QUALITY_BITS
from varhone.somatic.scanning.windows import Window

_APART, _NEAR = 10, 400
"""Closer alleles may be the candidate itself, spelt otherwise."""


def noisy_sites(window: Window, positions: np.ndarray) -> np.ndarray:
    """The SNVs and the indels near each position that recur, too rarely to be germline, and alike in both."""
    tumor, normal = window.tumor.scan, window.normal.scan
    counts = np.zeros((len(positions), 2), np.int64)
    depths = np.column_stack([tumor.depth(positions), normal.depth(positions)])
    _count(tumor.events, normal.events, positions, depths, counts)
    return counts


@helper
def _good_reads(events: np.ndarray, at: int, allele: int) -> tuple[int, int]:
    """Of an allele whose events are at or after `at`; and where they end."""
    reads = 0
    while at < len(events) and events[at] >> QUALITY_BITS <= allele:
        reads += events[at] >= allele << QUALITY_BITS | GOOD_QUALITY
        at += 1
    return reads, at


@kernel
def _count(
    tumor: np.ndarray, normal: np.ndarray, positions: np.ndarray, depths: np.ndarray, counts: np.ndarray
) -> None:
    for number in range(len(positions)):
        position, tumor_depth, normal_depth = positions[number], depths[number, 0], depths[number, 1]
        first = position - _NEAR << CODE_BITS + QUALITY_BITS
        in_tumor, in_normal = np.searchsorted(tumor, first), np.searchsorted(normal, first)
        while in_normal < len(normal) and normal[in_normal] >> CODE_BITS + QUALITY_BITS <= position + _NEAR:
            allele = normal[in_normal] >> QUALITY_BITS
            theirs, in_normal = _good_reads(normal, in_normal, allele)
            ours, in_tumor = _good_reads(tumor, in_tumor, allele)
            depth = tumor_depth + normal_depth
            is_faint = max(3, 0.02 * depth) <= ours + theirs <= 0.25 * depth
            if (
                is_faint
                and ours * normal_depth <= 3 * theirs * tumor_depth
                and abs((allele >> CODE_BITS) - position) > _APART
            ):
                counts[number, int(allele & (1 << CODE_BITS) - 1 >= FIRST_GAP_CODE)] += 1
