"""Time and memory of the somatic commands, as ratios to samtools on the same files in the same run.

python benchmarks/speed.py DATA WORK     (needs samtools; WORK keeps about 3 GB of tiled reads)
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from accuracy import print_table

VARHONE = Path(sys.executable).with_name("varhone")
API = "import sys, varhone; varhone.call_somatic(*sys.argv[1:], threads=1)"


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def cost(*commands, env=None):
    cpu, megabytes, started = 0, 0, time.perf_counter()
    for command in commands:
        process = subprocess.Popen(
            list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=env
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"failed: {' '.join(process.args)}")
        cpu, megabytes = cpu + usage.ru_utime + usage.ru_stime, max(megabytes, usage.ru_maxrss / 1024)
    return Cost(cpu, time.perf_counter() - started, megabytes)


def medians(repeats, *jobs):
    """Jobs take turns, so that a busy moment does not fall on one of them."""
    rounds = [[job() for job in jobs] for _ in range(repeats)]
    return [Cost(*map(median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True)]


def tiled(data, work, name, copies):
    folder = work / f"{name}{copies}"
    if not (folder / "normal.bam.bai").exists():
        cost([sys.executable, data / "tools/tile_pair.py", data / "data/somatic/test" / name, folder, copies])
    return folder


def files(folder, suffix="bam"):
    reference = next(path for name in ("reference.fa", "reference.fa.gz") if (path := folder / name).exists())
    for role in ("tumor", "normal"):
        if suffix == "cram" and not (folder / f"{role}.cram.crai").exists():
            cost(
                [
                    "samtools",
                    "view",
                    "-C",
                    "--write-index",
                    "-T",
                    reference,
                    "-o",
                    folder / f"{role}.cram",
                    folder / f"{role}.bam",
                ]
            )
    return folder / f"tumor.{suffix}", folder / f"normal.{suffix}", reference


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--only", default="", help="of the one-thread rows, run those with this in their title"
    )
    arguments = parser.parse_args()
    data, work, output = arguments.data, arguments.work, arguments.work / "calls.vcf.gz"
    small, large, dense = (
        tiled(data, work, *size) for size in (("quiet", 20), ("quiet", 200), ("spiked", 20))
    )

    def call(pair, *options, threads=1, env=None):
        command = [VARHONE, "somatic", "call", "-t", pair[0], "-n", pair[1], "-r", pair[2], "-o", output]
        return lambda: cost([*command, "--threads", threads, *options], env=env)

    def view(pair, *options, samples=2):
        return lambda: cost(*(["samtools", "view", *options, "-T", pair[2], bam] for bam in pair[:samples]))

    def synthesise(command, pair, samples):
        def run():
            with tempfile.TemporaryDirectory(dir=work) as folder:
                return cost(
                    [
                        VARHONE,
                        "somatic",
                        command,
                        *pair[:samples],
                        "-r",
                        pair[2],
                        "-o",
                        folder,
                        "--threads",
                        1,
                    ]
                )

        return run

    dream = files(data / "data/somatic/test/dream")
    with tempfile.TemporaryDirectory() as cache:
        first = call(dream, env={**os.environ, "NUMBA_CACHE_DIR": cache})()
    call(dream)()
    bams, crams = files(large), files(small, "cram")
    bed = "--regions", large / "regions.bed"
    against_peer = {
        "`call`, `quiet` x 200": (call(bams), view(bams, "-c")),
        "`call`, the same through the API": (
            lambda: cost([sys.executable, "-c", API, *bams, output]),
            view(bams, "-c"),
        ),
        "`call`, the same with its BED of 242,400 intervals": (call(bams, *bed), view(bams, "-c")),
        "`call`, `quiet` x 20": (call(files(small)), view(files(small), "-c")),
        "`call`, the same as CRAM": (call(crams), view(crams, "-c")),
        "`call`, `spiked` x 20 (2,500 variants per Mb)": (call(files(dense)), view(files(dense), "-c")),
        "`spike`, `quiet` x 20, against `view -b`": (
            synthesise("spike", files(small), 1),
            view(files(small), "-b", samples=1),
        ),
        "`mix`, `quiet` x 20, against `view -b`": (
            synthesise("mix", files(small), 2),
            view(files(small), "-b"),
        ),
    }
    rows = []
    for title, jobs in against_peer.items():
        if arguments.only not in title:
            continue
        ours, peer = medians(arguments.repeats, *jobs)
        rows.append(
            [
                title,
                f"{ours.cpu:.1f}",
                f"{peer.cpu:.1f}",
                f"{ours.cpu / peer.cpu:.1f}x",
                f"{ours.megabytes:.0f}",
            ]
        )
    print_table(["one thread", "CPU s", "samtools CPU s", "ratio", "peak MB"], *rows)

    one, two, short = medians(arguments.repeats, call(bams), call(bams, threads=2), call(dream))
    print_table(
        ["elapsed time", "result"],
        [
            "`quiet` x 200, two threads against one",
            f"{one.wall / two.wall:.2f}x faster, {two.megabytes:.0f} MB",
        ],
        ["`dream`, start to finish", f"{short.wall:.2f} s"],
        ["`dream`, the first run, which compiles", f"{first.wall:.0f} s"],
    )


if __name__ == "__main__":
    main()
