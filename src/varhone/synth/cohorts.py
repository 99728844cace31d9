"""A simulated exome cohort's read counts, and calls as a plain table: for the demo, tests and benchmarks."""

import csv
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from varhone.cnv.calls import CnvCall
from varhone.cnv.cohort import Cohort, Targets
from varhone.cnv.ploidy import normal_copies


def simulate_cohort(samples: int, sizes: dict[str, int], seed: int = 0) -> tuple[Cohort, np.ndarray]:
    """A cohort without CNVs on GRCh37, with `sizes` targets on each contig, and its normal copy numbers.

    Samples S001, S003... are female and the rest male. Depth, GC bias and three hidden factors vary.
    """
    generator, count = np.random.default_rng(seed), sum(sizes.values())
    starts = np.concatenate(
        [2_500_000 + np.cumsum(generator.integers(1000, 6000, size)) for size in sizes.values()]
    )
    lengths, gc = generator.integers(80, 500, count), generator.normal(0.48, 0.09, count).clip(0.2, 0.8)
    targets = Targets(list(sizes), np.cumsum([0, *sizes.values()]), starts, starts + lengths, gc)
    copies = normal_copies(targets, "GRCh37")[np.arange(samples) % 2]
    efficiency = (lengths + 100) * generator.lognormal(-1, 0.6, count)
    factors = np.vstack([generator.normal(0, 0.06, (3, count)), gc - 0.48])
    depth = np.empty((samples, count), np.float32)
    for sample in range(samples):
        logs = (
            generator.normal(0, 0.25) + generator.normal(size=4) @ factors + generator.normal(0, 0.04, count)
        )
        depth[sample] = generator.poisson(efficiency * np.exp(logs) * copies[sample] / 2)
    return Cohort(targets, [f"S{number:03}" for number in range(1, samples + 1)], depth), copies


def write_calls(path: Path, calls: Iterable[CnvCall]) -> Path:
    with path.open("w", newline="") as file:
        table = csv.writer(file, delimiter="\t", lineterminator="\n")
        table.writerow(["sample", "chrom", "start", "end", "type", "copy_number"])
        table.writerows(call[:6] for call in calls)
    return path
