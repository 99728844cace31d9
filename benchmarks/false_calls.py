"""False PASS calls on one person against themselves, each read set called by a model that never saw it.

python benchmarks/false_calls.py WORK     # WORK as `varhone.training.bundled_somatic` left it

The splits are the last 20 of those that set the threshold, which no model trained on.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from accuracy import print_table, truth_of

import varhone
from varhone.synth.pair import PairFolder
from varhone.training.bundled_somatic import QUIET_SPLITS, SAMPLES, SETS_BY_FOLD

SPLITS = range(QUIET_SPLITS)[-20:]


def false_calls(work, sample, split):
    name, pair = (
        sample.split("/")[0],
        PairFolder(work / f"pairs/{sample.replace('/', '-')}-quiet{100 + split}"),
    )
    [fold] = [fold for fold, names in enumerate(SETS_BY_FOLD) if name in names]
    with tempfile.TemporaryDirectory() as scratch:
        model, output = work / f"without-fold-{fold}.model", Path(scratch) / "calls.vcf"
        varhone.call_somatic(*pair.files[:3], output, regions=pair.regions, model=model, threads=1)
        records = [line.split("\t") for line in output.read_text().splitlines() if "\tPASS\t" in line]
    return name, split, truth_of(pair)[1].size, [(sample, *record[:5]) for record in records]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    jobs = [(sample, split) for sample in SAMPLES for split in SPLITS]
    bases, calls = Counter(), defaultdict(list)
    with ProcessPoolExecutor() as pool:
        run = partial(false_calls, arguments.work)
        for name, split, size, found in pool.map(run, *zip(*jobs, strict=True)):
            for key in (name, split, "all"):
                bases[key] += size
                calls[key] += found

    def row(title, keys):
        found, megabases = [call for key in keys for call in calls[key]], sum(map(bases.get, keys)) / 1e6
        return title, f"{megabases:.1f}", len(found), len(set(found)), f"{len(found) / megabases:.2f}"

    names = [name for names in SETS_BY_FOLD for name in names]
    clean = [name for name in names if not calls[name]]
    print_table(
        ["read set", f"Mb in {len(SPLITS)} splits", "false calls", "distinct sites", "per Mb"],
        *(row(f"`{name}`", [name]) for name in names if calls[name]),
        row(f"the other {len(clean)}", clean),
        row("all", ["all"]),
    )
    print("false calls in each split of all the sets:", *sorted(len(calls[split]) for split in SPLITS))


if __name__ == "__main__":
    main()
