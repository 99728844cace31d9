"""The recipe for the bundled long-read model: python -m varhone.training.bundled_long DATA WORK

DATA holds the public read sets named below, each a folder of BAMs with reference.fa.gz and regions.bed.
Finished pairs, examples and epochs in WORK are reused while neither the data nor the source changes.
"""

import random
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch

from varhone.models.file import LONG_READ_MODEL
from varhone.synth.long_simulate import simulate_long_sample
from varhone.synth.settings import NOTHING_PLANTED, Planting
from varhone.synth.simulate import simulate_reference
from varhone.synth.spike import spike
from varhone.training.bundling import Maker, data_and_work, examples_of
from varhone.training.folds import Trainer
from varhone.training.pool import Pool
from varhone.training.recipes import RECIPES

# Sample: how many spiked pairs to make of it.
SAMPLES = {
    "hg002_hifi_chr11/HG002": 60,
    "hg002_ont_r9/HG002": 40,
    "na12878_ont_chrx/NA12878": 12,
    "na12878_pacbio_clr/NA12878": 24,
}
QUIET_SPLITS = 10
# Platform: how many people to simulate, and the range of their error rates against its usual one.
SIMULATIONS = {
    "hifi": (60, 0.6, 2.5),
    "ont-r10": (60, 0.6, 2.2),
    "ont-r9": (18, 0.6, 1.8),
    "clr": (22, 0.7, 1.2),
}
# Real sequence has the long and broken repeats that random sequence lacks.
GENOMES = [
    "hg002_10x_chr20",
    "hg002_10x_chr20",
    "na12878_novaseq_chr21_22",
    "hg002_ont_r9",
    "na12878_brca1",
    "",
]
_BASES_A_PERSON = 9_000_000


def _spiked(sample: Path, reference: Path, regions: Path | None, seed: int, output: Path) -> None:
    rng = random.Random(output.name)
    contamination = rng.choice([0, 0, 0, rng.uniform(0, 0.12)])
    planting = Planting(spacing=rng.choice([200, 350]), min_fraction=0.12, contamination=contamination)
    spike(
        sample, reference, output, regions=regions, tumor_share=rng.uniform(0.42, 0.62), seed=seed, threads=1,
        planting=NOTHING_PLANTED if "quiet" in output.name else planting, min_fragments=3,
    )  # fmt: skip


def _simulated(data: Path, platform: str, seed: int, output: Path) -> None:
    rng = random.Random(output.name)
    depth = rng.choice([30, 40, 40, 50, 60, 80, 120, 200])
    if genome := rng.choice(GENOMES):
        reference, covered = data / genome / "reference.fa.gz", (data / genome / "regions.bed").read_text()
        rows = [line.split("\t")[:3] for line in covered.splitlines()]
        pieces = [
            (contig, at, min(at + 20_000, int(stop)))
            for contig, start, stop in rows
            for at in range(int(start), int(stop) - 3000, 20_000)
        ]
        rng.shuffle(pieces)
        regions = output.with_suffix(".bed")
        chosen = pieces[: _BASES_A_PERSON // depth // 15_000]
        regions.write_text("".join(f"{contig}\t{start}\t{stop}\n" for contig, start, stop in chosen))
    else:
        lengths, regions = {output.name: _BASES_A_PERSON // depth}, None
        reference = simulate_reference(output.with_suffix(".fa"), lengths, rng.getrandbits(32))
    sample = simulate_long_sample(
        reference, output.with_suffix(".bam"), platform=platform, depth=depth, regions=regions,
        error_scale=rng.uniform(*SIMULATIONS[platform][1:]), seed=rng.getrandbits(32),
        qualities=rng.choice(["absent", "zero"] + ["real"] * (1 if platform == "clr" else 12)),
    )  # fmt: skip
    _spiked(sample, reference, regions, seed, output)
    sample.unlink()


def makers(data: Path) -> Iterator[tuple[str, Maker]]:
    for sample, count in SAMPLES.items():
        bam, name = data / f"{sample}.bam", sample.replace("/", "-")
        make = partial(_spiked, bam, bam.with_name("reference.fa.gz"), bam.with_name("regions.bed"))
        yield from ((f"{name}-spiked{seed}", partial(make, seed)) for seed in range(count))
        yield from ((f"{name}-quiet{seed}", partial(make, 100 + seed)) for seed in range(QUIET_SPLITS))
    for platform, (count, _, _) in SIMULATIONS.items():
        for seed in range(count * 3 // 2):
            kind = "spiked" if seed < count else "quiet"
            yield f"simulated_{platform}-{kind}{seed}", partial(_simulated, data, platform, seed)


if __name__ == "__main__":
    data, work = data_and_work(__doc__)
    pool = Pool(list(examples_of(dict(makers(data)), data, work).values()))
    trainer = Trainer(pool, "compact", RECIPES["default"], None, work / "cache", 0, torch.device("cpu"))
    trainer.model(cross_validate=True, false_per_mb=1).save(LONG_READ_MODEL)
