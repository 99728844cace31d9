"""Default polishing of five callers' pooled calls on the held-out cohorts, by the independent scorer.

python benchmarks/cnv_accuracy.py DATA
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from accuracy import print_table

import varhone
from varhone.cnv.cohort import Cohort
from varhone.cnv.depth_files import load_depth
from varhone.cnv.depth_matrix import write_matrix

COHORTS = ("spiked_trios18", "spiked_kg22", "hapmap8_odd")


def scored(data, name, result):
    command = [sys.executable, data / "tools/score_cnv.py", data / "data/cnv/test" / name, result, "--json"]
    return json.loads(subprocess.check_output(command))


def spiked_together(scores):
    """True calls kept and false ones dropped, over the two spiked cohorts."""
    return [
        sum(score[share] * score[count] for score in scores[:2] if score[count])
        / sum(score[count] for score in scores[:2])
        for share, count in (("true_kept", "true_before"), ("false_dropped", "false_before"))
    ]


def unchanged_when_scaled(folder, verdicts, factor, scratch):
    """The share of a sample's verdicts that stay when its depth alone is scaled, over all samples."""
    cohort, same = load_depth([folder / "counts.tsv.gz"]), []
    for row, sample in enumerate(cohort.samples):
        depth = cohort.depth.copy()
        depth[row] = (depth[row] * factor).round()
        write_matrix(scratch / "scaled.tsv", Cohort(cohort.targets, cohort.samples, depth), "reads", 0)
        again = varhone.polish_cnv(
            [folder / "calls"], [scratch / "scaled.tsv"], scratch / "again.tsv"
        ).verdicts
        same += [
            new.call == old.call
            for old, new in zip(verdicts, again, strict=True)
            if old.original.sample == sample
        ]
    return sum(same) / len(same)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, scores, rows = parser.parse_args().data, [], []
    measures = ("precision_before", "precision", "true_kept", "false_dropped", "copy_number_error", "brier")
    for name in COHORTS:
        folder = data / "data/cnv/test" / name
        with tempfile.TemporaryDirectory() as scratch:
            result = varhone.polish_cnv(
                [folder / "calls"], [folder / "counts.tsv.gz"], Path(scratch) / "polished.tsv"
            )
            scores.append(score := scored(data, name, result.output))
            stable = [
                unchanged_when_scaled(folder, result.verdicts, factor, Path(scratch)) for factor in (0.5, 3)
            ]
        figures = [f"{value:.3f}" for value in (*map(score.get, measures), *stable)]
        rows.append([name, score["true_before"], score["false_before"], *figures])
    rows.append(
        ["both spiked", "", "", "", "", *(f"{share:.3f}" for share in spiked_together(scores)), *[""] * 4]
    )
    titles = ["cohort", "true calls", "false calls", *(measure.replace("_", " ") for measure in measures)]
    print_table([*titles, "unchanged at 0.5x", "at 3x"], *rows)


if __name__ == "__main__":
    main()
