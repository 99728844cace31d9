"""Default `cnv call` on the held-out cohorts, by the independent scorer, beside other callers.

python benchmarks/cnv_calling.py DATA

A second table tries the blind spots on lone targets changed in training cohorts; `--blind` prints only that.
"""

import argparse
import csv
import tempfile
from pathlib import Path

import numpy as np
from accuracy import print_table
from cnv_accuracy import COHORTS, scored

import varhone
from varhone.cnv.calls import DEL, DUP
from varhone.cnv.cohort import Cohort
from varhone.cnv.depth_files import load_depth
from varhone.cnv.depth_matrix import write_matrix
from varhone.synth.cnvs import rescale

MEASURES = ("calls", "precision", "recall", "recall_3_targets")
PEERS = {"exomedepth": "ExomeDepth", "codex2": "CODEX2", "xhmm": "XHMM"}


def figures(score):
    return [score["calls"], *(f"{float(score[measure]):.3f}" for measure in MEASURES[1:])]


def blind_rows(data, name, scratch):
    """Every twelfth autosomal target gains or loses a copy in one sample. Blind spots are listed before."""
    whole, generator = (
        load_depth([data / "data/cnv/train" / name / "counts.tsv.gz"]),
        np.random.default_rng(0),
    )
    rows = np.arange(min((whole.targets.on("X") or [len(whole.targets)])[0], 25_000))
    cohort = Cohort(targets := whole.targets.only(rows), whole.samples[:30], whole.depth[:30, rows])
    depth, bed = scratch / "depth.tsv", scratch / "blind.bed"
    write_matrix(depth, cohort, "mean", 0)
    varhone.call_cnv([depth], scratch / "calls.tsv", blind_spots=bed, threads=1)
    blind = {(f[3], f[0], int(f[1])): f[4] for f in map(str.split, bed.read_text().splitlines())}
    planted = [
        (generator.integers(len(cohort.samples)), row, generator.choice([DEL, DUP])) for row in rows[5::12]
    ]
    for sample, row, kind in planted:
        cohort.depth[sample, row] = rescale(cohort.depth[sample, row], 0.5 if kind == DEL else 1.5, generator)
    write_matrix(depth, cohort, "mean", 0)
    verdicts = varhone.call_cnv([depth], scratch / "calls.tsv", threads=1).verdicts
    found = {(v.original.sample, row, v.call) for v in verdicts for row in targets.under(*v.original[1:4])}
    for kind in (DEL, DUP):
        own = [(cohort.samples[sample], row) for sample, row, each in planted if each == kind]
        labels = (blind.get((sample, targets.contig_of(row), targets.starts[row]), "") for sample, row in own)
        listed = np.array([kind in label or label == "NO_DEPTH" for label in labels])
        hits = np.array([(*place, kind) in found for place in own])
        yield [
            name,
            kind,
            len(own),
            *(f"{each.mean():.0%}" for each in (listed, hits[~listed], hits[listed])),
        ]


def accuracy_rows(data, scratch):
    table = csv.DictReader((data / "data/cnv/peers.tsv").read_text().splitlines(), delimiter="\t")
    peers = {(row["cohort"], row["caller"]): row for row in table if row["polisher"] == "as_discovery"}
    for name in COHORTS:
        depth = data / "data/cnv/test" / name / "counts.tsv.gz"
        result = varhone.call_cnv([depth], scratch / "calls.tsv", threads=1)
        yield [name, "`cnv call`", *figures(scored(data, name, result.output))]
        yield from (["", title, *figures(peers[name, tool])] for tool, title in PEERS.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--blind", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not arguments.blind:
            titles = ["cohort", "caller", "calls", "precision", "recall", "recall, 3 or more targets"]
            print_table(titles, *accuracy_rows(arguments.data, Path(scratch)))
        names = "trios18_exome", "codex2_90", "convading51_panel"
        rows = (row for name in names for row in blind_rows(arguments.data, name, Path(scratch)))
        print_table(
            ["cohort", "change", "planted", "listed", "found if not listed", "found if listed"], *rows
        )


if __name__ == "__main__":
    main()
