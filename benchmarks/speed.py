"""Time and memory of every command and its API function, as ratios to a peer on the same files in one run.

python benchmarks/speed.py DATA WORK     (needs samtools, bcftools and mosdepth; WORK keeps about 8 GB)

The somatic rows are here; it then runs the other speed benchmarks, unless `--only` picks some rows.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import pysam
from accuracy import print_table

VARHONE = Path(sys.executable).with_name("varhone")
API = "import json, sys, varhone; getattr(varhone, sys.argv[1])(**json.loads(sys.argv[2]))"
EXAMPLES = """import sys, pathlib, varhone.training.examples as e
*files, cache = map(pathlib.Path, sys.argv[1:]); e.pair_examples(e.LabelledPair(*files), cache, 1)"""
AMPLICON = """import sys, varhone, varhone.synth.simulate as s
work = sys.argv[1]; genome = s.simulate_reference(work + ".fa", {"amplicon": 250}, 1)
reads = s.simulate_sample(genome, work + ".bam", depth=240_000, fragment_length=250, amplicons=True)
varhone.spike(reads, genome, work, planting=varhone.Planting(50, 0.02, decoy_share=0))"""
FUNCTIONS = {"call": "call_somatic", "spike": "spike", "mix": "mix", "evaluate": "evaluate_somatic"}
POSITIONAL = {"spike": ["sample"], "mix": ["host", "donor"], "evaluate": ["calls"]}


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
            options = "-C", "--write-index", "-T", reference, "-o", folder / f"{role}.cram"
            cost(["samtools", "view", *options, folder / f"{role}.bam"])
    return folder / f"tumor.{suffix}", folder / f"normal.{suffix}", reference


def made(folder, *command):
    if not folder.exists():
        cost([*command, folder])
    return folder


def command_line(command, **options):
    words = [options.pop(name) for name in POSITIONAL.get(command, [])]
    for name, value in options.items():
        words += [f"--{name}", *(value if isinstance(value, list) else [value])]
    return [VARHONE, "somatic", command, *words]


def calling(pair, output):
    tumor, normal, reference = files(pair)
    return command_line("call", tumor=tumor, normal=normal, reference=reference, output=output)


def both_ways(command, **options):
    """The command, and its function given the same arguments."""
    function = [sys.executable, "-c", API, FUNCTIONS[command], json.dumps(options, default=str)]
    return command_line(command, **options), function


def samtools(option, reference, *reads):
    return f"`samtools view {option}`", [
        ["samtools", "view", option, "-T", reference, each] for each in reads
    ]


def rows(data, work, scratch):
    """By title: a function that makes the inputs, and gives our commands, and the peer and its own."""
    test, quiet = data / "data/somatic/test", partial(tiled, data, work, "quiet")

    def call(folder, suffix="bam", **options):
        tumor, normal, reference = files(folder, suffix)
        options |= {
            "tumor": tumor,
            "normal": normal,
            "reference": reference,
            "output": scratch / "calls.vcf.gz",
        }
        return both_ways("call", **options, threads=1), *samtools("-c", reference, tumor, normal)

    def mutated(copies):
        tumor, _, reference = files(quiet(copies))
        spike = command_line("spike", sample=tumor, reference=reference, spacing=7500)
        return made(work / f"mutated-quiet{copies}", *spike, "--min-fraction", 0.2, "--output")

    def synthesise(command, folder):
        *reads, reference = files(folder)
        samples = dict(zip(POSITIONAL[command], reads, strict=False))
        ours = both_ways(command, **samples, reference=reference, output=scratch / "pair", threads=1)
        return ours, *samtools("-b", reference, *samples.values())

    def examples(pair):
        command = [sys.executable, "-c", EXAMPLES, *files(pair), pair / "truth.vcf.gz", pair / "regions.bed"]
        return [None, [*command, scratch]], *samtools("-c", files(pair)[2], *files(pair)[:2])

    def evaluate(pair):
        truth, reference, calls = pair / "truth.vcf.gz", files(pair)[2], work / f"{pair.name}.vcf.gz"
        cost(calling(pair, calls))
        peer = [["bcftools", "norm", "-a", "-f", reference, vcf] for vcf in (calls, truth)]
        ours = both_ways("evaluate", calls=calls, truth=truth, reference=reference)
        return ours, "`bcftools norm`, `isec`", [*peer, ["bcftools", "isec", "-n=2", calls, truth]]

    return {
        "`call`, `quiet` x 200": lambda: call(quiet(200)),
        "the same with its BED of 242,400 intervals": lambda: call(
            quiet(200), regions=quiet(200) / "regions.bed"
        ),
        "the same as CRAM": lambda: call(quiet(200), "cram"),
        "its tumour split, with 100 variants per Mb": lambda: call(mutated(200)),
        "the same as an ensemble, with its truth as a caller": lambda: call(
            mutated(200), calls=[mutated(200) / "truth.vcf.gz"]
        ),
        "`call`, `quiet` x 20": lambda: call(quiet(20)),
        "`call`, `spiked` x 20 (2,500 variants per Mb)": lambda: call(tiled(data, work, "spiked", 20)),
        "`call`, `spiked` as an ensemble of five": lambda: call(
            test / "spiked", calls=sorted((test / "spiked/calls").glob("*.gz"))
        ),
        "`call`, `hifi` x 80 (1,300 variants per Mb)": lambda: call(tiled(data, work, "hifi", 80)),
        "`call`, `ont` x 150 (2,400 variants per Mb)": lambda: call(tiled(data, work, "ont", 150)),
        "`call`, one amplicon at 100,000x": lambda: call(
            made(work / "amplicon", sys.executable, "-c", AMPLICON)
        ),
        "`spike`, `quiet`": lambda: synthesise("spike", test / "quiet"),
        "`spike`, `quiet` x 20": lambda: synthesise("spike", quiet(20)),
        "`mix`, `quiet`": lambda: synthesise("mix", test / "quiet"),
        "`mix`, `quiet` x 20": lambda: synthesise("mix", quiet(20)),
        "training examples, `spiked`": lambda: examples(test / "spiked"),
        "training examples, 4 Mb": lambda: examples(mutated(20)),
        "`evaluate`, 800 variants": lambda: evaluate(test / "spiked"),
        "`evaluate`, 4,000 variants": lambda: evaluate(mutated(200)),
    }


def amplicon_counts(pair, vcf):
    """Each passing SNV's tumour AD, and the same from pysam: fragments whose every read there agrees."""
    cost(calling(pair, vcf))
    with pysam.VariantFile(vcf) as calls, pysam.AlignmentFile(pair / "tumor.bam") as reads:
        for call in (call for call in calls if "PASS" in call.filter and call.rlen == len(call.alts[0]) == 1):
            shown = {}
            for read in reads.fetch(call.contig, call.start, call.stop):
                offset = {at: offset for offset, at in read.get_aligned_pairs(matches_only=True)}.get(
                    call.start
                )
                shown.setdefault(read.query_name, set()).add(
                    offset is not None and read.query_sequence[offset]
                )
            yield (
                call.samples[0]["AD"],
                tuple(sum(bases == {base} for bases in shown.values()) for base in call.alleles),
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", help="the rows with any of these in their title, or `elapsed`")
    arguments = parser.parse_args()
    data, work, scratch = arguments.data, arguments.work, arguments.work / "scratch"

    def is_wanted(title):
        return not arguments.only or any(word in title for word in arguments.only)

    def afresh(*commands, env=None):
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(parents=True)
        return cost(*commands, env=env)

    table, results = rows(data, work, scratch), []
    for title in filter(is_wanted, table):
        ours, peer, theirs = table[title]()
        afresh(ours[-1])  # compiles, and brings the files into memory
        jobs = [partial(afresh, *theirs), *(partial(afresh, command) for command in ours if command)]
        yardstick, *costs = medians(arguments.repeats, *jobs)
        ratios = [""] * (not ours[0]) + [f"{each.cpu / yardstick.cpu:.1f}x" for each in costs]
        results.append(
            [title, f"{costs[0].cpu:.1f}", peer, f"{yardstick.cpu:.2f}", *ratios, f"{costs[0].megabytes:.0f}"]
        )
    print_table(["one thread", "CPU s", "peer", "its CPU s", "command", "function", "peak MB"], *results)

    if is_wanted("amplicon"):
        counts = amplicon_counts(work / "amplicon", scratch / "calls.vcf")
        print_table(["amplicon: REF and ALT fragments, ours", "by pysam, where mates agree"], *counts)
    if is_wanted("elapsed"):
        large, dream = (
            calling(pair, scratch / "calls.vcf")
            for pair in (tiled(data, work, "quiet", 200), data / "data/somatic/test/dream")
        )
        with tempfile.TemporaryDirectory() as cache:
            first = afresh(dream, env={**os.environ, "NUMBA_CACHE_DIR": cache})
        jobs = ([*large, "--threads", 1], [*large, "--threads", 2], dream)
        one, two, small = medians(arguments.repeats, *(partial(afresh, job) for job in jobs))
        print_table(
            ["elapsed time", "result"],
            [
                "`quiet` x 200, two threads against one",
                f"{one.wall / two.wall:.2f}x faster, {two.megabytes:.0f} MB",
            ],
            ["`dream`, start to finish", f"{small.wall:.2f} s"],
            ["`dream`, the first run, which compiles", f"{first.wall:.0f} s"],
        )
    if not arguments.only:
        for script, *words in (
            ["ensemble", data, work, "--only", "imported"],
            ["cnv_depth", data, work],
            ["cnv_speed", work],
        ):
            subprocess.run([sys.executable, Path(__file__).with_name(f"{script}.py"), *words], check=True)


if __name__ == "__main__":
    main()
