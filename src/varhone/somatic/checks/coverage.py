"""Both samples' depth in fragments over a window's share of the regions."""

from typing import NamedTuple

import numpy as np

from varhone.compiled import kernel, scratch
from varhone.genome.bases import N
from varhone.genome.reference import Stretch
from varhone.somatic.scanning.windows import Window


class Coverage(NamedTuple):
    tumor_bases: int
    normal_bases: int
    """These two are sums of depth."""
    covered_bases: int
    """With a read of either sample."""
    callable_edges: np.ndarray
    """Starts and stops by turns."""


def measure_coverage(window: Window, regions: np.ndarray, least_depths: tuple[int, int]) -> Coverage:
    stretch, size = window.stretch, len(window.stretch.codes)
    steps = scratch("depth steps", (2, size), np.int32)
    steps[:] = 0
    for (reads, scan), own in zip((window.tumor, window.normal), steps, strict=True):
        _note_steps(reads.table, scan.block_starts, scan.block_stops, window.min_mapq, stretch.origin, own)
    edges = scratch("callable edges", (size + 1,), np.int64)
    inside = np.clip(regions - stretch.origin, 0, size)
    least_tumor, least_normal = (max(depth, 1) for depth in least_depths)
    tumor, normal, covered, count = _sweep(steps, stretch, inside, least_tumor, least_normal, edges)
    return Coverage(tumor, normal, covered, edges[:count] + stretch.origin)


@kernel
def _note_steps(
    table: np.ndarray, starts: np.ndarray, stops: np.ndarray, min_mapq: int, origin: int, steps: np.ndarray
) -> None:
    """The stretch that two mates share is counted for the later one only."""
    for block in range(len(starts)):
        steps[starts[block] - origin] += 1
        steps[stops[block] - origin] -= 1
    for row in range(len(table)):
        read = table[row]
        if read["shared"] and read["mapq"] >= min_mapq:
            steps[read["end"] - origin - read["shared"]] -= 1
            steps[read["end"] - origin] += 1


@kernel
def _sweep(
    steps: np.ndarray,
    stretch: Stretch,
    regions: np.ndarray,
    least_tumor: int,
    least_normal: int,
    edges: np.ndarray,
) -> tuple[int, int, int, int]:
    tumor = normal = tumor_bases = normal_bases = covered = count = passed = 0
    for row in range(len(regions)):
        start, stop, was_callable = regions[row, 0], regions[row, 1], False
        tumor, normal = tumor + int(steps[0, passed:start].sum()), normal + int(steps[1, passed:start].sum())
        for at in range(np.uint64(start), np.uint64(stop)):
            tumor, normal = tumor + int(steps[0, at]), normal + int(steps[1, at])
            tumor_bases, normal_bases = tumor_bases + tumor, normal_bases + normal
            covered += tumor + normal > 0
            is_callable = (tumor >= least_tumor) & (normal >= least_normal) & (stretch.codes[at] != N)
            if is_callable != was_callable:
                edges[count], count, was_callable = at, count + 1, is_callable
        if was_callable:
            edges[count], count = stop, count + 1
        passed = stop
    return tumor_bases, normal_bases, covered, count
