"""Time and memory of polishing 10,000 calls in 200 simulated samples of 200,000 targets.

python benchmarks/cnv_speed.py WORK

The yardstick is `gzip -t` on the depth matrix: merely reading it. A second table gives the cost of a call
to an imported DECoNT model of the published size, with random weights; `--decont` prints only that.
"""

import argparse
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from accuracy import print_table
from speed import VARHONE, cost, medians

import varhone
from varhone.cnv.calls import DEL, CnvCall
from varhone.cnv.cohort import Cohort
from varhone.cnv.depth_matrix import write_matrix
from varhone.cnv.expectation import Expectation
from varhone.cnv.levels import levels_of
from varhone.cnv.scoring import CnvModel
from varhone.cnv.targets import tile
from varhone.synth.cnvs import plant_cnvs
from varhone.synth.cohorts import simulate_cohort, write_calls
from varhone.synth.mock_callers import careless_calls

API = "import sys, varhone; varhone.polish_cnv([sys.argv[1]], [sys.argv[2]], sys.argv[3])"
DECONT_CALLS = {"10 kb": 10_000, "100 kb": 100_000, "1 Mb": 1_000_000, "8.5 Mb": 8_501_000}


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


def decont_rows(work):
    sys.path.append(str(Path(__file__).parents[1]))
    from tests.cnv.keras_files import write_decont

    windows = tile({"1": 20_000_000}, 1000)
    depth = np.random.default_rng(1).poisson(100, (10, len(windows))).astype(np.float32)
    cohort = Cohort(windows, list("ABCDEFGHIJ"), depth, "reads")
    expectation = Expectation(levels_of(cohort, "GRCh37"))
    for title, outputs, steps in (("types, 8,501 steps", 3, 8501), ("copy number, 1,920 steps", 1, 1920)):
        write_decont(work / "decont.h5", outputs, steps)
        varhone.import_model(work / "decont.h5", work / "decont.model")
        model, costs = CnvModel(work / "decont.model"), []
        for length in DECONT_CALLS.values():
            calls = [CnvCall("A", "1", 1000 * i, 1000 * i + length + 1, DEL, 1) for i in range(50)]
            model.verdicts(cohort, expectation, [0], calls[:1], None)  # loads the kernels
            began = time.process_time()
            model.verdicts(cohort, expectation, [0] * len(calls), calls, None)
            costs.append(f"{1000 * (time.process_time() - began) / len(calls):.1f}")
        yield [title, *costs]


def print_cohort_costs(work):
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--decont", action="store_true")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    if not arguments.decont:
        print_cohort_costs(arguments.work)
    print_table(["imported DECoNT model, CPU ms a call", *DECONT_CALLS], *decont_rows(arguments.work))


if __name__ == "__main__":
    main()
