"""The recipe for the bundled short-read model: python -m varhone.training.bundled_somatic DATA WORK

DATA holds the public read sets named below, each a folder of BAMs with reference.fa.gz and regions.bed.
Finished pairs, examples and epochs in WORK are reused.
"""

import argparse
import logging
import random
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from varhone.models.file import SHORT_READ_MODEL
from varhone.synth.mix import mix
from varhone.synth.settings import Planting
from varhone.synth.simulate import simulate_reference, simulate_sample
from varhone.synth.spike import spike

# Sample: how many spiked pairs to make of it. Small and deep sets get more, as they are cheap and rare.
SAMPLES = {
    "hg002_10x_chr20/HG002": 16,
    "na12878_novaseq_chr21_22/NA12878": 16,
    "na12878_brca1/NA12878": 24,
    "na12878_novaseq_loci/NA12878": 24,
    "na12878_novaseq_repeats/NA12878": 48,
    "na12878_tiny_chr22/NA12878": 16,
    "hg00436_cyp2d6/HG00436": 16,
    "ashkenazi_abo_2x250/HG002": 24,
    "ashkenazi_abo_2x250/HG003": 24,
    "ashkenazi_abo_2x250/HG004": 24,
    "dream_set1_normal/normal": 40,
    "dream_set3_normal/normal": 40,
    "skbr3_wgs/SKBR3": 48,
    "lancet_virtual_tumour/normal": 24,
    "hcc1143_wes/normal": 24,
    "hcc1143_wes/tumor": 24,
    "hcc1954_wgs/tumor": 32,
    "exome_1kg_na12878_na12889/NA12878": 16,
    "exome_1kg_na12878_na12889/NA12889": 24,
}
# Folder, its people, and how many mixtures to make of each ordered two.
MIXTURES = [
    ("ashkenazi_abo_2x250", ("HG002", "HG003", "HG004"), 6),
    ("hipstr_str_2x250", ("NA12878", "NA12891"), 4),
    ("exome_1kg_na12878_na12889", ("NA12878", "NA12889"), 4),
    ("strelka_demo", ("NA12891", "NA12892"), 4),
]
# Depth before the split, bases, read length, and how many people to simulate.
SIMULATIONS = [
    (70, 150_000, 150, 6),
    (90, 100_000, 100, 4),
    (200, 60_000, 150, 6),
    (600, 25_000, 125, 6),
    (2500, 8_000, 150, 6),
]
_NOTHING_PLANTED = Planting(spacing=1 << 40)
Maker = Callable[[Path], object]


def _planting(rng: random.Random, lowest: float) -> Planting:
    contamination = rng.choice([0, 0, rng.uniform(0, 0.08), rng.uniform(0.07, 0.15)])
    return Planting(spacing=rng.choice([130, 200, 350]), min_fraction=lowest, contamination=contamination)


def _real_pairs(data: Path) -> Iterator[tuple[str, Maker]]:
    for sample, count in SAMPLES.items():
        bam, rng = data / f"{sample}.bam", random.Random(sample)
        make = partial(
            spike, bam, bam.with_name("reference.fa.gz"), regions=bam.with_name("regions.bed"), threads=1
        )
        name = sample.replace("/", "-")
        for seed in range(count):
            share = rng.uniform(0.35, 0.68)
            shares = {"tumor_share": share, "normal_share": (1 - share) * rng.choice([1, 1, 1, 1, 0.7])}
            yield (
                f"{name}-spiked{seed}",
                partial(make, planting=_planting(rng, rng.choice([0.04, 0.1])), seed=seed, **shares),
            )
        for seed in range(100, 116):
            yield (
                f"{name}-quiet{seed}",
                partial(make, planting=_NOTHING_PLANTED, tumor_share=rng.uniform(0.45, 0.65), seed=seed),
            )


def _mixed_pairs(data: Path) -> Iterator[tuple[str, Maker]]:
    for name, people, count in MIXTURES:
        folder, rng = data / name, random.Random(name)
        for host, donor in ((host, donor) for host in people for donor in people if host != donor):
            files = folder / f"{host}.bam", folder / f"{donor}.bam", folder / "reference.fa.gz"
            for seed in range(count):
                purity = rng.uniform(0.6, 1) if name.startswith("hipstr") else rng.uniform(0.15, 0.8)
                contamination = purity * rng.choice([0, 0, 0.1])
                make = partial(mix, *files, regions=folder / "regions.bed", seed=seed, threads=1)
                yield (
                    f"{name}-{host}-{donor}-mixed{seed}",
                    partial(make, purity=purity, contamination=contamination),
                )


def _simulated(depth: int, bases: int, read_length: int, seed: int, output: Path) -> None:
    rng = random.Random(output.name)
    reference = simulate_reference(output.with_suffix(".fa"), {output.name: bases}, rng.getrandbits(32))
    sample = simulate_sample(
        reference,
        output.with_suffix(".bam"),
        depth=depth,
        read_length=read_length,
        fragment_length=rng.choice([130, 200, 350]),
        hidden_error_rate=rng.choice([3e-5, 1e-4, 5e-4]),
        slippage=rng.choice([0.3, 1, 3]),
        seed=seed,
    )
    planting = _planting(rng, max(min(0.04, 8 / depth), 0.01))
    spike(
        sample, reference, output, tumor_share=rng.uniform(0.45, 0.8), planting=planting, seed=seed, threads=1
    )


def _simulated_pairs() -> Iterator[tuple[str, Maker]]:
    for depth, bases, read_length, count in SIMULATIONS:
        for seed in range(count):
            yield f"simulated-{depth}x-{seed}", partial(_simulated, depth, bases, read_length, seed)


def make_pairs(data: Path, folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    makers = {
        folder / name: make for name, make in [*_real_pairs(data), *_mixed_pairs(data), *_simulated_pairs()]
    }
    with ProcessPoolExecutor() as pool:
        for job in [pool.submit(make, pair) for pair, make in makers.items() if not pair.exists()]:
            job.result()
    return list(makers)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    pairs = make_pairs(arguments.data, arguments.work / "pairs")

    from varhone.training.somatic import (
        train_somatic,
    )  # only now, so that the workers above need not load torch

    train_somatic(
        pairs, SHORT_READ_MODEL, work_dir=arguments.work / "cache", cross_validate=True, device="cpu"
    )
