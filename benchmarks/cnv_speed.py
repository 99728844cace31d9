"""Time and memory of calling 200 to 2,000 samples of 200,000 targets, and of polishing 50 calls of each.

python benchmarks/cnv_speed.py WORK     (WORK keeps about 1.5 GB of depth)

The yardstick is `gzip -t` on the depth matrix: merely reading it. A second table gives the cost of a call
to an imported DECoNT model of the published size, with random weights; `--decont` prints only that.
"""

import argparse
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from pathlib import Path

import deflate
import numpy as np
from accuracy import print_table
from speed import VARHONE, cost

import varhone
from varhone.cnv.calls import DEL, CnvCall
from varhone.cnv.cohort import Cohort
from varhone.cnv.depth_matrix import write_matrix
from varhone.cnv.expectation import Expectation
from varhone.cnv.levels import levels_of
from varhone.cnv.scoring import CnvModel
from varhone.cnv.targets import tile
from varhone.files import staged
from varhone.synth.cnvs import plant_cnvs
from varhone.synth.cohorts import simulate_cohort, write_calls
from varhone.synth.mock_callers import careless_calls

API = "import sys, varhone; varhone.polish_cnv([sys.argv[1]], [sys.argv[2]], sys.argv[3], threads=1)"
SIZES, API_SIZE, CALLS_A_SAMPLE = (200, 500, 1000, 2000), 500, 50
AUTOSOMES = [str(number) for number in range(1, 20)]
DECONT_CALLS = {"10 kb": 10_000, "100 kb": 100_000, "1 Mb": 1_000_000, "8.5 Mb": 8_501_000}


def simulate(folder, samples):
    """One autosome is simulated, and stands for all 19: drawing and printing every number takes minutes."""
    generator = np.random.default_rng(1)
    cohort, events = plant_cnvs(*simulate_cohort(samples, {"1": 10_000, "X": 9_500, "Y": 500}, 1), generator)
    calls = [
        call._replace(contig=generator.choice(AUTOSOMES)) if call.contig == "1" else call
        for call in careless_calls(cohort, events, CALLS_A_SAMPLE * samples, generator)
    ]
    write_calls(folder / "calls.tsv", calls)
    write_calls(folder / "one_calls.tsv", [call for call in calls if call.sample == cohort.samples[0]])
    write_tiled(folder / "one.tsv.gz", Cohort(cohort.targets, cohort.samples[:1], cohort.depth[:1]))
    write_tiled(folder / "cohort.tsv.gz", cohort)


def write_tiled(output, cohort):
    write_matrix(plain := output.with_suffix(""), cohort, "reads", 0)
    text = plain.read_bytes()
    first, last = text.index(b"\n1\t"), text.index(b"\nX\t")
    copies = (text[first:last].replace(b"\n1\t", f"\n{name}\t".encode()) for name in AUTOSOMES)
    with staged(output) as draft, draft.open("wb") as file:
        file.writelines(
            deflate.gzip_compress(piece, 1) for piece in chain([text[:first]], copies, [text[last:]])
        )
    plain.unlink()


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


def cohort_rows(work, samples):
    (folder := work / f"cohort{samples}").mkdir(exist_ok=True)
    calls, depth, output, panel = (
        folder / name for name in ("calls.tsv", "cohort.tsv.gz", "polished.tsv", "kit.panel")
    )
    if not depth.exists():
        with ProcessPoolExecutor(1) as apart:  # children inherit this process's peak memory
            apart.submit(simulate, folder, samples).result()
    polish = VARHONE, "cnv", "polish", "--threads", 1, "-o", output
    call = VARHONE, "cnv", "call", "--threads", 1, "-o", output
    one = folder / "one_calls.tsv", "--depth", folder / "one.tsv.gz", "--panel", panel
    commands = {
        "`gzip -t`": ["gzip", "-t", depth],
        "`cnv polish`": [*polish, calls, "--depth", depth],
        **(
            {"the same through the API": [sys.executable, "-c", API, calls, depth, output]}
            if samples == API_SIZE
            else {}
        ),
        "`cnv call`": [*call, "--depth", depth],
        "`cnv panel`": [VARHONE, "cnv", "panel", depth, "-o", panel],
        "`cnv polish`, one sample against that panel": [*polish, *one],
        "`cnv call`, one sample against that panel": [*call, *one[1:]],
    }
    costs = list(map(cost, commands.values()))
    for title, own in zip(commands, costs, strict=True):
        yield [
            f"{samples:,}",
            title,
            f"{own.cpu:.1f}",
            f"{own.cpu / costs[0].cpu:.1f}x",
            f"{own.megabytes:.0f}",
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--decont", action="store_true")
    parser.add_argument("--samples", type=int, nargs="+", default=SIZES)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    if not arguments.decont:
        rows = (row for samples in arguments.samples for row in cohort_rows(arguments.work, samples))
        print_table(["samples", "200,000 targets, one thread", "CPU s", "ratio", "peak MB"], *rows)
    print_table(["imported DECoNT model, CPU ms a call", *DECONT_CALLS], *decont_rows(arguments.work))


if __name__ == "__main__":
    main()
