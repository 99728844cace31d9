"""The recipe for the bundled short-read model: python -m varhone.training.bundled_somatic DATA WORK

DATA holds the public read sets named below, each a folder of BAMs with reference.fa.gz and regions.bed.
Finished pairs, examples and epochs in WORK are reused while neither the data nor the source changes.
The cross-validation models are left there too.
"""

import random
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch

from varhone.models.file import SHORT_READ_MODEL
from varhone.synth.artefacts import RandomErrors, add_artefacts
from varhone.synth.mix import mix
from varhone.synth.pair import PairFolder
from varhone.synth.settings import NOTHING_PLANTED, Planting
from varhone.synth.simulate import simulate_reference, simulate_sample
from varhone.synth.spike import spike
from varhone.training.bundling import Maker, data_and_work, examples_of
from varhone.training.examples import FOLDS
from varhone.training.folds import Trainer
from varhone.training.pool import Pool
from varhone.training.recipes import RECIPES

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
    "lancet_virtual_tumour/tumor": 0,
    "hcc1954_wgs/normal": 0,
    "hipstr_str_2x250/NA12878": 0,
    "hipstr_str_2x250/NA12891": 0,
    "colo829_hiseq4000_replicates/lib18": 4,
    "colo829_hiseq4000_replicates/lib19": 4,
    "strelka_demo/NA12891": 4,
    "strelka_demo/NA12892": 4,
}
TRAINING_SPLITS, QUIET_SPLITS = 20, 60
"""Of each sample, with nothing planted. A threshold from 20 alone moves by half a log odds with the seeds."""
FALSE_PER_MB = 1.0
SETS_BY_FOLD = [
    ["hg002_10x_chr20"],
    ["na12878_novaseq_chr21_22", "hcc1954_wgs"],
    ["na12878_brca1", "na12878_tiny_chr22", "hg00436_cyp2d6", "colo829_hiseq4000_replicates", "skbr3_wgs"],
    ["na12878_novaseq_loci", "na12878_novaseq_repeats", "hcc1143_wes", "dream_set1_normal", "strelka_demo"],
    [
        "ashkenazi_abo_2x250",
        "hipstr_str_2x250",
        "lancet_virtual_tumour",
        "dream_set3_normal",
        "exome_1kg_na12878_na12889",
    ],
]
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
    (600, 40_000, 125, 10),
    (2500, 10_000, 150, 10),
]


def _planting(rng: random.Random, lowest: float) -> Planting:
    contamination = rng.choice([0, 0, rng.uniform(0, 0.08), rng.uniform(0.07, 0.15)])
    return Planting(spacing=rng.choice([130, 200, 350]), min_fraction=lowest, contamination=contamination)


def _noisier(make: Maker, output: Path) -> None:
    """With errors in the tumour's library only, which the two halves of one library never have."""
    draft, rng = output.with_name(f"{output.name}-clean"), random.Random(output.name)
    shutil.rmtree(draft, ignore_errors=True)
    make(draft)
    pair, errors = PairFolder(draft), RandomErrors(10 ** rng.uniform(-3.5, -2.3))
    add_artefacts(pair.tumor, pair.reference, draft / "noisy.bam", [errors], rng.getrandbits(32))
    for suffix in ("bam", "bam.bai"):
        (draft / f"noisy.{suffix}").replace(draft / f"tumor.{suffix}")
    draft.rename(output)


def _real_pairs(data: Path, splits: int) -> Iterator[tuple[str, Maker]]:
    for sample, count in SAMPLES.items():
        bam, rng = data / f"{sample}.bam", random.Random(sample)
        make = partial(
            spike, bam, bam.with_name("reference.fa.gz"), regions=bam.with_name("regions.bed"), threads=1
        )
        name = sample.replace("/", "-")
        for seed in range(count):
            share = rng.uniform(0.35, 0.68)
            shares = {"tumor_share": share, "normal_share": (1 - share) * rng.choice([1, 1, 1, 1, 0.7])}
            spiked = partial(make, planting=_planting(rng, rng.choice([0.04, 0.1])), seed=seed, **shares)
            yield f"{name}-spiked{seed}", partial(_noisier, spiked) if seed % 8 == 7 else spiked
        for split in range(splits):
            share = rng.uniform(0.45, 0.65)
            yield (
                f"{name}-quiet{100 + split}",
                partial(make, planting=NOTHING_PLANTED, tumor_share=share, seed=100 + split),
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


def _simulated(depth: int, bases: int, read_length: int, seed: int, amplicons: bool, output: Path) -> None:
    rng = random.Random(output.name)
    reference = simulate_reference(output.with_suffix(".fa"), {output.name: bases}, rng.getrandbits(32))
    sample = simulate_sample(
        reference,
        output.with_suffix(".bam"),
        depth=depth,
        read_length=read_length,
        fragment_length=rng.choice([130, 200, 250 if amplicons else 350]),
        amplicons=amplicons,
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
            yield f"simulated-{depth}x-{seed}", partial(_simulated, depth, bases, read_length, seed, False)
        for seed in range(count // 2 * (depth > 100)):
            yield (
                f"simulated-{depth}x-amplicons{seed}",
                partial(_simulated, depth, bases, read_length, seed, True),
            )


def makers(data: Path, splits: int) -> dict[str, Maker]:
    return dict([*_real_pairs(data, splits), *_mixed_pairs(data), *_simulated_pairs()])


def pool_by_set(data: Path, work: Path, splits: int) -> Pool:
    """Each read set lies whole in one fold, so that it is scored by a model that never saw its library."""
    folds = {name: fold for fold, names in enumerate(SETS_BY_FOLD) for name in names}
    examples = examples_of(makers(data, splits), data, work).items()
    # Simulated pairs come last, and are dealt from the end: their folds must not depend on `splits`.
    dealt = enumerate(examples, -len(examples) - 1)
    return Pool([each.wholly_in(folds.get(name.split("-")[0], n % FOLDS)) for n, (name, each) in dealt])


if __name__ == "__main__":
    data, work = data_and_work(__doc__)
    pool, judged = (pool_by_set(data, work, splits) for splits in (TRAINING_SPLITS, QUIET_SPLITS))
    trainer = Trainer(pool, "compact", RECIPES["default"], None, work / "cache", 0, torch.device("cpu"))
    model = trainer.model(cross_validate=True, false_per_mb=FALSE_PER_MB, judged=judged)
    model.save(SHORT_READ_MODEL)
    for fold in range(FOLDS):
        trainer.without_fold(model, fold).save(work / f"without-fold-{fold}.model")
