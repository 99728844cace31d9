"""Planting CNVs, and the troubles that mislead callers, in a real cohort's depth."""

import numpy as np

from varhone.cnv.calls import DEL, DUP, CnvCall
from varhone.cnv.cohort import Cohort

_TARGETS_BETWEEN_LOCI = 130
_CARRIERS_A_SAMPLE = 1 / 900
"""Rare events, for each target."""


def roughen(cohort: Cohort, generator: np.random.Generator) -> Cohort:
    """The cohort with, here and there, less depth, a noisy sample, a GC bias, waves, or a second batch."""
    samples, count = cohort.depth.shape
    gc = np.nan_to_num(cohort.targets.gc - 0.48)
    logs = np.zeros((samples, count), np.float32)

    def wave() -> np.ndarray:
        knots = generator.normal(size=count // int(generator.integers(4, 120)) + 2)
        return np.interp(np.linspace(0, len(knots) - 1, count), np.arange(len(knots)), knots)

    if generator.random() < 0.3:
        batch = generator.random(samples) < generator.uniform(0.1, 0.5)
        logs[batch] += (
            generator.normal(0, generator.uniform(0.05, 0.5), count) + generator.uniform(0, 0.1) * wave()
        )
    for sample in range(samples):
        if generator.random() < 0.15:
            logs[sample] += generator.normal(0, 1.5) * gc + generator.normal(0, 6) * gc**2
        if generator.random() < 0.12:
            logs[sample] += generator.uniform(0.02, 0.15) * wave()
        if generator.random() < 0.12:
            logs[sample] += generator.uniform(0.03, 0.2) * np.clip(generator.standard_t(6, count), -6, 6)
    kept = generator.choice([1, 1, 0.6, 0.3, 0.12]) * np.where(generator.random((samples, 1)) < 0.08, 0.3, 1)
    return Cohort(cohort.targets, cohort.samples, _rescale(cohort.depth, kept * np.exp(logs), generator))


def _rescale(depth: np.ndarray, factors: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Fewer reads are noisier than scaled ones, so a loss is drawn. A mean depth is taken for a count."""
    known = np.nan_to_num(depth)
    reads = np.ceil(known)
    drawn = generator.binomial(reads.astype(np.int64), np.minimum(factors, 1)) * (
        known / np.maximum(reads, 1)
    )
    return np.where(np.isnan(depth), np.nan, drawn * np.maximum(factors, 1)).astype(np.float32)


def plant_cnvs(
    cohort: Cohort, copies: np.ndarray, generator: np.random.Generator
) -> tuple[Cohort, list[CnvCall]]:
    """Rare and common CNVs at loci that do not touch. `copies` is the normal number, by sample and target."""
    targets, depth, events = cohort.targets, cohort.depth.copy(), []
    for contig in targets.contigs:
        rows = targets.on(contig)
        first = rows.start + int(generator.integers(_TARGETS_BETWEEN_LOCI))
        while first < rows.stop:
            longest = generator.choice([3, 10, 30, 300], p=[0.42, 0.36, 0.2, 0.02])
            stop = min(first + int(np.exp(generator.uniform(0, np.log(longest + 1)))), rows.stop)
            # Some loci have a second allele in other people: of either type, and maybe with other bounds.
            spans = [(first, stop), (int(generator.choice([first, (first + stop) // 2])), stop)]
            free = np.ones(len(cohort.samples), bool)
            for low, high in spans[: 1 + (generator.random() < 0.15)]:
                normal = copies[:, low].astype(int)
                changes, strength = _draw_changes(normal, generator)
                carriers = np.flatnonzero(changes * free)
                free[carriers] = False
                factors = 1 + strength * changes[carriers, None] / normal[carriers, None]
                depth[carriers, low:high] = _rescale(depth[carriers, low:high], factors, generator)
                place = contig, int(targets.starts[low]), int(targets.ends[low:high].max())
                for sample in carriers:
                    kind, number = (
                        DEL if changes[sample] < 0 else DUP,
                        float(normal[sample] + changes[sample]),
                    )
                    events.append(CnvCall(cohort.samples[sample], *place, kind, number))
            first = stop + 5 + int(generator.exponential(_TARGETS_BETWEEN_LOCI))
    return Cohort(targets, cohort.samples, depth), events


def _draw_changes(normal: np.ndarray, generator: np.random.Generator) -> tuple[np.ndarray, float]:
    """Each sample's change in copies from one allele, and how much of that shows in depth."""
    samples, is_loss, common = len(normal), generator.random() < 0.55, generator.random() < 0.07
    if common:
        changed = generator.binomial(normal, generator.uniform(0.03, 0.6 if is_loss else 0.4))
    else:
        carries = generator.random(samples) < min(_CARRIERS_A_SAMPLE * _TARGETS_BETWEEN_LOCI, 2 / samples)
        changed = np.minimum(carries * generator.choice([1, 2], samples, p=[0.93, 0.07]), normal)
        if not is_loss:
            changed = np.where(changed == 2, 1 + generator.geometric(0.4, samples), changed)
    # Reads from copies elsewhere in the genome dilute an event, and common ones lie in such places.
    diluted = generator.random() < (0.35 if common else 0.05)
    strength = generator.uniform(0.45, 0.9) if diluted else generator.uniform(0.88, 1)
    return -changed if is_loss else changed, strength
