"""Planting CNVs, and the troubles that mislead callers, in a real cohort's depth."""

from typing import NamedTuple

import numpy as np

from varhone.cnv.calls import DEL, DUP, CnvCall
from varhone.cnv.cohort import Cohort

_TARGETS_BETWEEN_LOCI = 130
_CARRIERS_A_SAMPLE = 1 / 900
"""Rare events, for each target."""


class Mix(NamedTuple):
    """What is planted."""

    spacing: int = _TARGETS_BETWEEN_LOCI
    weakest: float = 0.88
    """The least of an undiluted event that shows in depth."""
    private: float = 0.0
    """Of the rare loci: those that have just one carrier."""
    common: float = 0.07
    """Of the loci."""
    commonest: tuple[float, float] = 0.4, 0.6
    """The allele frequency of a gain, and of a loss."""
    diluted: float = 0.35
    """Of the common loci. Reads from copies elsewhere in the genome dilute an event."""
    diluted_up_to: float = 1.0
    """An allele frequency. A faint loss in most samples cannot be told from a gain in the rest."""
    widespread: float = 0.0
    """Of the common loci: those where up to most samples have one copy changed, as in a family."""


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
    return Cohort(cohort.targets, cohort.samples, rescale(cohort.depth, kept * np.exp(logs), generator))


def rescale(depth: np.ndarray, factors: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Fewer reads are noisier than scaled ones, so a loss is drawn. A mean depth is taken for a count."""
    known = np.nan_to_num(depth)
    reads = np.ceil(known)
    drawn = generator.binomial(reads.astype(np.int64), np.minimum(factors, 1)) * (
        known / np.maximum(reads, 1)
    )
    return np.where(np.isnan(depth), np.nan, drawn * np.maximum(factors, 1)).astype(np.float32)


def plant_cnvs(
    cohort: Cohort, copies: np.ndarray, generator: np.random.Generator, mix: Mix | None = None
) -> tuple[Cohort, list[CnvCall]]:
    """Rare and common CNVs at loci that do not touch. `copies` is the normal number, by sample and target."""
    targets, depth, events, mix = cohort.targets, cohort.depth.copy(), [], mix or Mix()
    for contig in targets.contigs:
        rows = targets.on(contig)
        first = rows.start + int(generator.integers(mix.spacing))
        while first < rows.stop:
            longest = generator.choice([3, 10, 30, 300], p=[0.42, 0.36, 0.2, 0.02])
            stop = min(first + int(np.exp(generator.uniform(0, np.log(longest + 1)))), rows.stop)
            # Some loci have a second allele in other people: of either type, and maybe with other bounds.
            spans = [(first, stop), (int(generator.choice([first, (first + stop) // 2])), stop)]
            free = np.ones(len(cohort.samples), bool)
            for low, high in spans[: 1 + (generator.random() < 0.15)]:
                normal = copies[:, low].astype(int)
                changes, strength = _draw_changes(normal, mix, generator)
                carriers = np.flatnonzero(changes * free)
                free[carriers] = False
                factors = 1 + strength * changes[carriers, None] / normal[carriers, None]
                depth[carriers, low:high] = rescale(depth[carriers, low:high], factors, generator)
                place = contig, int(targets.starts[low]), int(targets.ends[low:high].max())
                for sample in carriers:
                    kind, number = (
                        DEL if changes[sample] < 0 else DUP,
                        float(normal[sample] + changes[sample]),
                    )
                    events.append(CnvCall(cohort.samples[sample], *place, kind, number))
            first = stop + 5 + int(generator.exponential(mix.spacing))
    return Cohort(targets, cohort.samples, depth), events


def _draw_changes(normal: np.ndarray, mix: Mix, generator: np.random.Generator) -> tuple[np.ndarray, float]:
    """Each sample's change in copies from one allele, and how much of that shows in depth."""
    samples, is_loss, common = len(normal), generator.random() < 0.55, generator.random() < mix.common
    if common and mix.widespread and generator.random() < mix.widespread:
        changed = np.minimum(generator.random(samples) < generator.uniform(0.2, 0.85), normal)
        return -changed if is_loss else changed, generator.uniform(0.95, 1)
    if common:
        frequency = generator.uniform(0.03, mix.commonest[is_loss])
        changed = generator.binomial(normal, frequency)
    else:
        carries = generator.random(samples) < min(_CARRIERS_A_SAMPLE * _TARGETS_BETWEEN_LOCI, 2 / samples)
        if mix.private and generator.random() < mix.private:
            carries = np.arange(samples) == generator.integers(samples)
        changed = np.minimum(carries * generator.choice([1, 2], samples, p=[0.93, 0.07]), normal)
        if not is_loss:
            changed = np.where(changed == 2, 1 + generator.geometric(0.4, samples), changed)
    diluted = generator.random() < (mix.diluted if common and frequency < mix.diluted_up_to else 0.05)
    strength = generator.uniform(0.45, 0.9) if diluted else generator.uniform(mix.weakest, 1)
    return -changed if is_loss else changed, strength
