"""Time and memory of polishing 10,000 calls in 200 simulated samples of 200,000 targets.

python benchmarks/cnv_speed.py WORK

The yardstick is `gzip -t` on the depth matrix: merely reading it.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from accuracy import print_table
from speed import VARHONE, cost, medians

from varhone.cnv.cohort import Cohort
from varhone.cnv.depth_matrix import write_matrix
from varhone.synth.cnvs import plant_cnvs
from varhone.synth.cohorts import simulate_cohort, write_calls
from varhone.synth.mock_callers import careless_calls

API = "import sys, varhone; varhone.polish_cnv([sys.argv[1]], [sys.argv[2]], sys.argv[3])"


def simulate(work):
    generator = np.random.default_rng(1)
    sizes = {**dict.fromkeys(map(str, range(1, 20)), 10_000), "X": 9_500, "Y": 500}
    cohort, events = plant_cnvs(*simulate_cohort(200, sizes, 1), generator)
    calls = careless_calls(cohort, events, 10_000, generator)
    write_calls(work / "calls.tsv", calls)
    write_calls(work / "one_calls.tsv", [call for call in calls if call.sample == cohort.samples[0]])
    write_matrix(
        work / "one.tsv.gz", Cohort(cohort.targets, cohort.samples[:1], cohort.depth[:1]), "reads", 0
    )
    write_matrix(work / "cohort.tsv.gz", cohort, "reads", 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    work = parser.parse_args().work
    work.mkdir(parents=True, exist_ok=True)
    calls, depth, output, panel = (
        work / name for name in ("calls.tsv", "cohort.tsv.gz", "polished.tsv", "kit.panel")
    )
    if not depth.exists():
        with ProcessPoolExecutor(1) as apart:  # children inherit this process's peak memory
            apart.submit(simulate, work).result()
    one = work / "one_calls.tsv", "--depth", work / "one.tsv.gz", "--panel", panel
    commands = {
        "`gzip -t`": ["gzip", "-t", depth],
        "`cnv polish`, 10,000 calls": [VARHONE, "cnv", "polish", calls, "--depth", depth, "-o", output],
        "the same through the API": [sys.executable, "-c", API, calls, depth, output],
        "`cnv panel`": [VARHONE, "cnv", "panel", depth, "-o", panel],
        "`cnv polish`, one sample against that panel": [VARHONE, "cnv", "polish", *one, "-o", output],
    }
    costs = medians(3, *(lambda command=command: cost(command) for command in commands.values()))
    rows = (
        [title, f"{own.cpu:.1f}", f"{own.cpu / costs[0].cpu:.1f}x", f"{own.megabytes:.0f}"]
        for title, own in zip(commands, costs, strict=True)
    )
    print_table(["200 samples x 200,000 targets", "CPU s", "ratio", "peak MB"], *rows)


if __name__ == "__main__":
    main()
