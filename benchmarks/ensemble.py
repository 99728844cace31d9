"""Ensemble calls on the held-out real pairs, and an imported checkpoint's agreement and speed.

python benchmarks/ensemble.py DATA WORK     (needs samtools and the train extra; WORK keeps the tiled reads)
"""

import argparse
import csv
from collections import Counter, defaultdict
from pathlib import Path
from unittest.mock import patch

import numpy as np
from accuracy import SHORT, print_table, scores_of
from speed import VARHONE, cost, files, medians, tiled

import varhone
from varhone.somatic.imported.model import ImportedModel
from varhone.somatic.scanning.candidates import as_variants
from varhone.synth.pair import PairFolder

MODES = {
    "stand-alone": None,
    "ensemble of five callers": "*.vcf.gz",
    "with Strelka2 only": "strelka2*.vcf.gz",
}


def accuracy(data):
    errors = defaultdict(Counter)
    for pair in (PairFolder(data / "data/somatic/test" / name) for name in SHORT):
        for mode, pattern in MODES.items():
            calls = list((pair.path / "calls").glob(pattern)) if pattern else []
            for score in scores_of(pair, calls=calls)[:2]:
                errors[f"varhone, {mode}"].update(
                    {(score.kind, "fn"): score.fn, (score.kind, "fp"): score.fp}
                )
    with (data / "data/somatic/peers.tsv").open() as table:
        for row in csv.DictReader(table, delimiter="\t"):
            if row["pair"] in SHORT:
                errors[row["caller"]].update({(row["kind"], key): int(row[key]) for key in ("fn", "fp")})

    def shown(counts, kind):
        missed, false = counts[kind, "fn"], counts[kind, "fp"]
        return f"{missed} + {false} = {missed + false}" if (kind, "fn") in counts else ""

    print_table(
        ["missed + false", "SNVs", "indels"],
        *([name, shown(counts, "snv"), shown(counts, "indel")] for name, counts in errors.items()),
    )


def agreement(folder, model, work):
    given, original = {}, ImportedModel.tensors

    def spy(self, window, candidates, *rest):
        tensors = original(self, window, candidates, *rest)
        for variant, tensor in zip(as_variants(candidates, window), tensors, strict=True):
            given[str(variant.position + 1), variant.ref, variant.alt] = tensor
        return tensors

    with patch.object(ImportedModel, "tensors", spy):
        reads = (folder / name for name in ("tumor.bam", "normal.bam", "ref.fa"))
        varhone.call_somatic(
            *reads, work / "calls.vcf", regions=folder / "regions.bed", model=model, sieve=False
        )
    rows = np.loadtxt(folder / "random_outputs.tsv", str, skiprows=1)
    theirs = np.load(folder / "tensors.npz")["x"]
    gaps = [abs(given.get(tuple(row[1:4]), np.inf) - x).max() for row, x in zip(rows, theirs, strict=True)]
    outputs = ImportedModel(model, with_calls=False).outputs(theirs)
    ours = np.column_stack([outputs[head] for head in ("type", "position", "length")])
    yield "tensors within 1/255, without the sieve", f"{sum(gap <= 1 / 255 for gap in gaps)} of {len(gaps)}"
    yield "largest error of an output", f"{abs(ours - rows[:, 4:].astype(float)).max():.1e}"


def speed(data, model, work, repeats):
    tumor, normal, reference = files(tiled(data, work, "quiet", 10))
    command = [VARHONE, "somatic", "call", "-t", tumor, "-n", normal, "-r", reference, "--model", model]
    ours, peer = medians(
        repeats,
        lambda: cost([*command, "--threads", 1, "-o", work / "calls.vcf"]),
        lambda: cost(*(["samtools", "view", "-c", bam] for bam in (tumor, normal))),
    )
    return "CPU time, `quiet` x 10", f"{ours.cpu:.1f} s, {ours.cpu / peer.cpu:.1f}x `samtools view -c`"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=["ensemble", "imported"])
    arguments = parser.parse_args()
    data, work = arguments.data, arguments.work
    work.mkdir(parents=True, exist_ok=True)
    if arguments.only != "imported":
        accuracy(data)
    if arguments.only != "ensemble":
        fixtures, model = data / "specs/neusomatic-fixtures", work / "imported.model"
        varhone.import_model(fixtures / "random_checkpoint.pth", model)
        rows = *agreement(fixtures / "real", model, work), speed(data, model, work, arguments.repeats)
        print_table(["imported checkpoint", "result"], *rows)


if __name__ == "__main__":
    main()
