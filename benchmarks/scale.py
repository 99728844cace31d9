"""Start-up, memory, balance and resuming, on a simulated pair with a reference of human size.

python -m benchmarks.scale WORK     (needs the cluster and dev extras; WORK takes 350 MB and sparse files)
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import varhone
from tests.helpers import record_lines
from tests.scaling.rigs import BIN, Cluster, command, finished_parts, journal_of, patchwork, wait_until
from varhone.synth.simulate import simulate_reference, simulate_sample

LARGE = {"chr1": 600_000_000, **{f"chr{number}": 104_000_000 for number in range(2, 26)}}
SMALL = {f"scaffold{number}": 600 for number in range(3341)}
KILLS, PARTS = 20, 200


def human_sized(work):
    """Reads lie on 30 kb of every 30 Mb of the large contigs, and all over the small ones."""
    folder = work / "human"
    if not (folder / "normal.bam.csi").exists():
        work.mkdir(parents=True, exist_ok=True)
        reference = simulate_reference(work / "source.fa", {"patch": 30_000, "small": 600}, seed=1)
        person = simulate_sample(reference, work / "person.bam", depth=80, seed=101)
        pair = varhone.spike(
            person, reference, work / "pair", planting=varhone.Planting(spacing=2000), seed=5
        )
        patches = [
            ("patch", name, at) for name, size in LARGE.items() for at in range(10**6, size, 30 * 10**6)
        ]
        patchwork(pair, folder, LARGE | SMALL, patches + [("small", name, 0) for name in SMALL])
    return folder / "tumor.bam", folder / "normal.bam", folder / "reference.fa"


def start(arguments):
    return subprocess.Popen(list(map(str, arguments)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def finish(process):
    """CPU seconds, and peak memory in MB."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        sys.exit(f"failed: {' '.join(process.args)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def local(files, output, threads):
    began, scratch = time.perf_counter(), 0
    process = start(command("call", files, output, "--threads", threads))
    wait_until(journal_of(output).exists, process)
    start_up = time.perf_counter() - began
    while not output.exists():
        try:
            scratch = max(scratch, sum(file.stat().st_size for file in journal_of(output).parent.rglob("*")))
        except FileNotFoundError:
            break
        time.sleep(0.01)
    cpu, megabytes = finish(process)
    share = scratch / sum(file.stat().st_size for file in files[:2])
    return f"start-up {start_up:.1f} s, {cpu:.1f} s CPU, {megabytes:.0f} MB, scratch {share:.2%} of the BAMs"


def by_parts(files, output, count=8):
    plan = output.with_name("plan.json")
    planning, _ = finish(start(command("plan", files, plan, "--parts", count)))
    steps = [
        ("run-part", plan, part, "--threads", 1, "-o", f"{output}.{part}") for part in range(1, count + 1)
    ]
    for step in steps:
        Path(step[-1]).unlink(missing_ok=True)
    cpus, sizes = zip(*(finish(start([BIN / "varhone", "somatic", *step])) for step in steps), strict=True)
    finish(start([BIN / "varhone", "somatic", "gather", plan, *(step[-1] for step in steps), "-o", output]))
    parts = f"{count} parts of {min(cpus):.1f} to {max(cpus):.1f} s CPU and up to {max(sizes):.0f} MB"
    return f"plan {planning:.1f} s CPU and {plan.stat().st_size // 1000} kB, {parts}"


def killed(files, output, seed=0):
    """A quarter of the kills fall in start-up, the last on the writing, and the rest among the parts."""
    rng, call = random.Random(seed), command("call", files, output, "--parts", PARTS, "--threads", 2)
    marks, kept, kills = [*sorted(rng.sample(range(1, PARTS - 10), KILLS - 1)), PARTS], [], 0
    for mark in marks:
        process = start(call)
        if mark < PARTS and rng.random() < 0.25:
            time.sleep(rng.uniform(0, 1))
        else:
            wait_until(lambda mark=mark: finished_parts(output) >= mark, process)
            time.sleep(rng.uniform(0, 0.02) * (mark < PARTS))
        process.kill()
        kills += process.wait() == -signal.SIGKILL
        kept.append(finished_parts(output))
    finish(start(call))
    left = [path.name for path in output.parent.glob(f".{output.name}*")]
    return f"{kills} kills, with {kept} of {PARTS} parts kept; scratch left: {left}"


def on_dask(files, output):
    folder = output.with_name("dask")
    folder.mkdir(exist_ok=True)
    (folder / "scheduler.json").unlink(missing_ok=True)
    with Cluster(folder) as cluster:
        victim, survivor = cluster.add_worker(), cluster.add_worker()
        process = cluster.launch(command("call", files, output, "--scheduler", cluster.address))
        wait_until(lambda: finished_parts(output) >= 10, process)
        victim.kill()
        finish(process)
        status = Path(f"/proc/{survivor.pid}/status").read_text()
    return f"one of two workers killed; the other took {int(status.split('VmHWM:')[1].split()[0]) // 1024} MB"


def main():
    ways = {
        "1 thread": lambda *run: local(*run, 1),
        "4 threads": lambda *run: local(*run, 4),
        "parts": by_parts,
        "killed": killed,
        "Dask": on_dask,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+", choices=ways, default=list(ways))
    arguments = parser.parse_args()
    work, first = arguments.work.absolute(), None
    # In a process of its own: a child's peak memory starts from its parent's.
    with ProcessPoolExecutor(1) as maker:
        files = maker.submit(human_sized, work).result()
    size = sum(file.stat().st_size for file in files[:2])
    print(f"{len(LARGE | SMALL)} contigs, {sum((LARGE | SMALL).values()):,} bases, {size >> 20} MB of BAM")
    for title in arguments.only:
        output = work / f"{title}.vcf.gz"
        output.unlink(missing_ok=True)
        measured = ways[title](files, output)
        first = first or output.read_bytes()
        verdict = "identical" if output.read_bytes() == first else "DIFFERENT"
        print(f"{title}: {len(record_lines(output))} records, {verdict}; {measured}", flush=True)


if __name__ == "__main__":
    main()
