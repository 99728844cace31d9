"""Large inputs made cheaply, and Dask clusters on loopback. benchmarks/scale.py uses them too."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pysam

from varhone.execution.parts import open_parts

BIN = Path(sys.executable).parent
_PADDING = 5000
_MORTAL = """
import os, signal
from distributed import WorkerPlugin

class Mortal(WorkerPlugin):
    left = {}
    def transition(self, key, start, finish, **_):
        self.left -= finish == "executing"
        if not self.left:
            os.kill(os.getpid(), signal.SIGKILL)

async def dask_setup(worker):
    await worker.plugin_add(Mortal(), name="mortal")
"""


def patchwork(pair, folder, lengths, patches):
    """A pair on contigs of these lengths, with each (source contig, contig, start) of `patches` copied in.

    The FASTA is a sparse file, with holes where no read comes near. Patches must be in order.
    """
    folder.mkdir(parents=True, exist_ok=True)
    reference, offsets = folder / "reference.fa", {}
    with pysam.FastaFile(str(pair.reference)) as source, reference.open("wb") as fasta:
        for contig, length in lengths.items():
            fasta.write(f">{contig}\n".encode())
            offsets[contig] = fasta.tell()
            fasta.seek(length, os.SEEK_CUR)
            fasta.write(b"\n")
        for name, contig, start in patches:
            bases = source.fetch(name)
            before, after = min(start, _PADDING), min(lengths[contig] - start - len(bases), _PADDING)
            fasta.seek(offsets[contig] + start - before)
            fasta.write(("N" * before + bases + "N" * after).encode())
    rows = (f"{contig}\t{size}\t{offsets[contig]}\t{size}\t{size + 1}\n" for contig, size in lengths.items())
    Path(f"{reference}.fai").write_text("".join(rows))

    for role in ("tumor", "normal"):
        header = pysam.AlignmentHeader.from_references(list(lengths), list(lengths.values()))
        with pysam.AlignmentFile(getattr(pair, role)) as bam:
            reads = {name: [_adopted(read, header) for read in bam.fetch(name)] for name in bam.references}
        with pysam.AlignmentFile(folder / f"{role}.bam", "wb", header=header) as out:
            for name, contig, start in patches:
                number = header.get_tid(contig)
                for read, position in reads[name]:
                    read.reference_id, read.reference_start = number, start + position
                    out.write(read)
        pysam.index("-c", str(folder / f"{role}.bam"))
    return folder / "tumor.bam", folder / "normal.bam", reference


def _adopted(read, header):
    unplaced = read.to_dict() | {"ref_name": header.references[0], "next_ref_name": "*", "next_ref_pos": "0"}
    return pysam.AlignedSegment.from_dict(unplaced, header), read.reference_start


def command(name, files, output, *more):
    pair = ("-t", files[0], "-n", files[1], "-r", files[2])
    return list(map(str, (BIN / "varhone", "somatic", name, *pair, "-o", output, *more)))


def journal_of(output):
    return output.with_name(f".{output.name}.resume") / "parts"


def finished_parts(output):
    if not journal_of(output).exists():
        return 0
    with open_parts(journal_of(output)) as parts:
        return len(parts.offsets)


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, f"{process.args} ended early"
        time.sleep(0.01)


class Cluster(ExitStack):
    """A `dask scheduler` that gives a part up once two workers have died under it."""

    def __init__(self, folder):
        super().__init__()
        self._folder, self._started = folder, 0
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", 0, "--scheduler-file", file)
        try:
            wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"), self.scheduler)
        except BaseException:
            self.close()
            raise
        self.address = json.loads(file.read_text())["address"]

    def add_worker(self, dies_at_task=0):
        options = ["--no-nanny", "--nthreads", 1, "--local-directory", self._folder]
        if dies_at_task:
            script = self._folder / f"mortal{self._started}.py"
            script.write_text(_MORTAL.format(dies_at_task))
            options += ["--preload", script]
        return self._start("worker", self.address, *options)

    def _start(self, *arguments):
        self._started += 1
        loopback = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        return self.launch(
            list(map(str, (BIN / "dask", *arguments, *loopback))),
            stderr=self.enter_context((self._folder / f"{self._started}.log").open("w")),
            cwd=self._folder,
            env={**os.environ, "DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1"},
        )

    def launch(self, arguments, **options):
        """A process that ends with the cluster."""
        process = self.enter_context(subprocess.Popen(arguments, **options))
        self.callback(process.kill)
        return process
