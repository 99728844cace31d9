"""Artefacts planted in a tumour's reads: those that calling learns by itself, and those that tuning removes.

python benchmarks/artefacts.py DATA WORK

Tuning sees one sample with the artefact. The pair that is then called is another library at other loci.
"""

import argparse
import shutil
import time
from pathlib import Path

from accuracy import print_table, scores_of

import varhone
from varhone.synth.artefacts import Ffpe, Motif, Oxidation, RandomErrors, Slippage, add_artefacts
from varhone.synth.pair import PairFolder

LEARNED = {
    "none": [],
    "FFPE, 0.2% of cytosines": [Ffpe(0.002)],
    "FFPE, 2% of cytosines": [Ffpe(0.02)],
    "oxidation, 30% of one orientation at 1% of guanines": [Oxidation(0.003, site_share=0.01)],
    "random errors of high quality, 0.3%": [RandomErrors(0.003)],
    "PCR slippage, 5% in a run of 10": [Slippage(5)],
}
TUNED = {
    "GGTA read as GGTC in 15% of fragments": Motif("GGTA", "C", 0.15),
    "CATGC read as CACGC in 30% of one strand's": Motif("CATGC", "C", 0.3, offset=2, both_strands=False),
}


def with_artefacts(clean, artefacts, folder):
    if not folder.exists():
        shutil.copytree(clean.path, folder, symlinks=True)
        add_artefacts(clean.tumor, clean.reference, folder / "tumor.bam", artefacts, seed=2)
    return PairFolder(folder)


def true_and_false(pair, model=None):
    scores = scores_of(pair, model)[:2]
    return sum(score.tp for score in scores), sum(score.fp for score in scores)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    sets, work = arguments.data / "data/somatic/train", arguments.work
    work.mkdir(parents=True, exist_ok=True)
    lab, other, clean = (
        sets / "na12878_novaseq_chr21_22",
        sets / "hg002_10x_chr20",
        PairFolder(work / "clean"),
    )
    if not clean.path.exists():
        varhone.spike(
            other / "HG002.bam", other / "reference.fa.gz", clean.path, regions=other / "regions.bed",
            planting=varhone.Planting(min_fraction=0.1), min_fragments=3, seed=500,
        )  # fmt: skip

    rows = []
    for number, (title, artefacts) in enumerate(LEARNED.items()):
        rows.append([title, *true_and_false(with_artefacts(clean, artefacts, work / f"learned{number}"))])
    print_table(["in the tumour only", "true calls", "false calls"], *rows)

    rows = []
    for number, (title, motif) in enumerate(TUNED.items()):
        normal = add_artefacts(
            lab / "NA12878.bam", lab / "reference.fa.gz", work / f"lab{number}.bam", [motif]
        )
        model, started = work / f"lab{number}.model", time.perf_counter()
        varhone.train_somatic([], model, normal=normal, reference=lab / "reference.fa.gz")
        minutes, pair = (
            (time.perf_counter() - started) / 60,
            with_artefacts(clean, [motif], work / f"tuned{number}"),
        )
        (true, false), (still_true, still_false) = true_and_false(pair), true_and_false(pair, model)
        changes = f"{1 - still_false / false:.1%}", true, still_true, f"{1 - still_true / true:.1%}"
        rows.append([title, false, still_false, *changes, f"{minutes:.1f}"])
    print_table(["motif", "false calls", "tuned", "removed", "true calls", "tuned", "lost", "minutes"], *rows)


if __name__ == "__main__":
    main()
