"""The NeuSomatic paper's experiments, at the scale of our reads: one figure, and its numbers as a table.

python benchmarks/experiments.py DATA WORK -o docs/experiments.svg

WORK is as `varhone.training.bundled_somatic` left it, since real reads are called by the cross-validation
model that never saw them. Pairs and models made here are kept in WORK/experiments, so a run resumes.
"""

import argparse
from collections import Counter
from functools import cache
from pathlib import Path

import matplotlib.pyplot as plt
from accuracy import KINDS, print_table, scores_of

import varhone
from varhone.synth.long_simulate import simulate_long_sample
from varhone.synth.pair import PairFolder
from varhone.synth.simulate import simulate_reference, simulate_sample
from varhone.training.bundled_somatic import SETS_BY_FOLD

NORMAL_PURITY = 0.95
PURITIES, DEPTHS = (25, 50, 70, 100), (20, 30, 50, 70, 100)
SIZES = ("1", "2-5", "6-15", "16+")
# Platform: a sample to train on, and one of other loci to test on.
PLATFORMS = {
    "HiSeq 2000": ("dream_set1_normal/normal", "dream_set3_normal/normal"),
    "HiSeq 2500": ("na12878_brca1/NA12878", "skbr3_wgs/SKBR3"),
    "NovaSeq": ("na12878_novaseq_loci/NA12878", "na12878_novaseq_repeats/NA12878"),
}
DEEP, WIDE = "hg002_10x_chr20/HG002", "na12878_novaseq_chr21_22/NA12878"
LONG_READS = {"hifi": "HiFi", "ont-r10": "ONT R10", "ont-r9": "ONT R9", "clr": "CLR"}


class Bench:
    def __init__(self, sets, work):
        self._sets, self._models, self._work = sets, work, work / "experiments"
        self._work.mkdir(exist_ok=True)

    def _spiked(self, bam, reference, regions, purity, seed):
        """Heterozygous variants in a tumour of this purity, against a normal that holds a little of it."""
        pair, fraction = (
            PairFolder(self._work / f"{bam.parent.name}-{bam.stem}-{purity}-{seed}"),
            purity / 200,
        )
        planting = varhone.Planting(200, fraction, fraction, contamination=100 * (1 - NORMAL_PURITY) / purity)
        if not pair.path.exists():
            varhone.spike(
                bam, reference, pair.path, regions=regions, planting=planting, min_fragments=1, seed=seed
            )
        return pair

    def real(self, sample, purity, seed=700):
        bam = self._sets / f"{sample}.bam"
        return self._spiked(bam, bam.with_name("reference.fa.gz"), bam.with_name("regions.bed"), purity, seed)

    def simulated(self, depth, purity, platform=None):
        reference, bam = self._work / "genome.fa", self._work / f"{platform or 'short'}{depth}.bam"
        if not reference.exists():
            simulate_reference(reference, {"simulated": 120_000}, seed=700)
        if not bam.exists() and platform:
            simulate_long_sample(reference, bam, platform=platform, depth=2 * depth, seed=700)
        elif not bam.exists():
            simulate_sample(reference, bam, depth=2 * depth, seed=700)
        return self._spiked(bam, reference, None, purity, 700)

    def without(self, sample):
        [fold] = [fold for fold, names in enumerate(SETS_BY_FOLD) if sample.split("/")[0] in names]
        return self._models / f"without-fold-{fold}.model"

    def trained(self, name, pairs, **options):
        model = self._work / f"{name}.model"
        if not model.exists():
            varhone.train_somatic([pair.path for pair in pairs], model, from_scratch=True, **options)
        return model


@cache
def best_f1s(pair, model=None):
    """By kind, and by indel size."""
    scores = scores_of(pair, model, min_qual=0)
    return Counter(
        {s.kind if s.stratum == "all" else s.stratum.removeprefix("size "): s.best_f1 for s in scores}
    )


def panels(bench):
    """Each is a title, what its x axis shows, and its lines by name."""
    by_purity = {purity: best_f1s(bench.real(DEEP, purity), bench.without(DEEP)) for purity in PURITIES}
    yield "Purity: real reads, 41x", "tumour purity, %", by_kind(by_purity)
    by_depth = {depth: best_f1s(bench.simulated(depth, 50)) for depth in DEPTHS}
    yield "Depth: simulated reads, 50% purity", "depth of each sample", by_kind(by_depth)
    lines = {
        f"{purity}% purity": {size: by_purity[purity][size] for size in SIZES} for purity in (25, 50, 100)
    }
    yield "Indel size: real reads, 41x", "bases", lines

    lines = {}
    for purity in (25, 100):
        model = bench.trained(f"purity{purity}", [bench.real(WIDE, purity, seed) for seed in (1, 2)])
        lines |= by_kind(
            {at: best_f1s(bench.real(DEEP, at), model) for at in PURITIES}, f"trained at {purity}%, "
        )
    yield "Training at one purity", "purity tested, %", lines

    lines = {}
    for platform, (sample, _) in PLATFORMS.items():
        model = bench.trained(
            platform, [bench.real(sample, 50, seed) for seed in range(6 if "878" in sample else 24)]
        )
        tested = {name: best_f1s(bench.real(other, 50), model) for name, (_, other) in PLATFORMS.items()}
        lines[f"trained on {platform}"] = {
            name: (f1s["snv"] + f1s["indel"]) / 2 for name, f1s in tested.items()
        }
    yield "Training on one platform: mean of both kinds", "platform tested", lines

    lines, pairs = {}, [bench.real(WIDE, purity, 1) for purity in (25, 50, 100)]
    for title, architecture in (("default", "compact"), ("the paper's", "neusomatic")):
        model = bench.trained(architecture, pairs, architecture=architecture)
        lines |= by_kind({at: best_f1s(bench.real(DEEP, at), model) for at in (25, 50, 100)}, f"{title}, ")
    yield "Two networks on the same data", "purity tested, %", lines

    for kind, title in zip(KINDS, ("SNVs", "indels"), strict=True):
        lines = {
            name: {share: best_f1s(bench.simulated(50, 2 * share, platform))[kind] for share in (20, 30, 50)}
            for platform, name in LONG_READS.items()
        }
        yield f"Long reads, {title}: simulated, 50x", "allele fraction, %", lines


def by_kind(results, prefix=""):
    names = {"snv": "SNVs", "indel": "indels"}
    return {prefix + name: {x: f1s[kind] for x, f1s in results.items()} for kind, name in names.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    arguments = parser.parse_args()
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9})
    figure, grid = plt.subplots(4, 2, figsize=(9, 11), layout="constrained")
    results = panels(Bench(arguments.data / "data/somatic/train", arguments.work))
    for axes, (title, across, lines) in zip(grid.flat, results, strict=True):
        for name, points in lines.items():
            axes.plot(list(points), list(points.values()), "o--" if "indels" in name else "o-", label=name)
        axes.set(title=title, xlabel=across, ylabel="best F1")
        axes.set_ylim(min(axes.get_ylim()[0], 0.9), 1.005)
        axes.legend(frameon=False)
        rows = ([name, *(f"{f1:.3f}" for f1 in points.values())] for name, points in lines.items())
        print_table([title, *next(iter(lines.values()))], *rows)
    figure.savefig(arguments.output, metadata={"Date": None})


if __name__ == "__main__":
    main()
