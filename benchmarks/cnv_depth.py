"""CPU time of `cnv depth`, as ratios to samtools and mosdepth on the same file in the same run.

python benchmarks/cnv_depth.py DATA WORK     (needs samtools and mosdepth; WORK keeps the tiled reads)
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from accuracy import print_table
from speed import VARHONE, cost, files, medians, tiled


def compare(title, reads, reference, by, scratch, repeats):
    """`by` is a BED file or a window size."""
    option = "--window" if isinstance(by, int) else "--targets"
    commands = (
        [VARHONE, "cnv", "depth", reads, option, by, "-o", scratch / "cohort.tsv.gz", "--threads", 1],
        ["samtools", "view", "-c", "-T", reference, reads],
        ["mosdepth", "--no-per-base", "--fasta", reference, "--by", by, scratch / "peer", reads],
    )
    ours, *peers = medians(repeats, *(partial(cost, command) for command in commands))
    return [
        title,
        f"{ours.cpu:.1f}",
        *(f"{ours.cpu / peer.cpu:.2f}x" for peer in peers),
        f"{ours.megabytes:.0f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    folder = tiled(arguments.data, arguments.work, "quiet", 200)
    bam, _, reference = files(folder)
    cases = {"242,400 targets": folder / "regions.bed", "1 kb windows": 1000}
    with tempfile.TemporaryDirectory(dir=arguments.work) as name:
        scratch = Path(name)
        run = [VARHONE, "cnv", "depth", bam, "--window", 1000, "-o", scratch / "cohort.tsv.gz", "--threads"]
        cost([*run, 1])  # compiles the kernels, and brings the reads into memory
        rows = [compare(title, bam, reference, by, scratch, arguments.repeats) for title, by in cases.items()]
        one, two = medians(arguments.repeats, partial(cost, [*run, 1]), partial(cost, [*run, 2]))
    print_table(
        ["`quiet` x 200, one thread", "CPU s", "to `samtools view -c`", "to mosdepth", "peak MB"], *rows
    )
    print(f"Two threads are {one.wall / two.wall:.2f}x faster than one.")


if __name__ == "__main__":
    main()
