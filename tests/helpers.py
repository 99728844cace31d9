"""Hand-made reads, and reading what the product wrote."""

import gzip
import random
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam

import varhone
from varhone.reads.aligner import BWA_MEM, NO_BAND, align_into


class Record(NamedTuple):
    contig: str
    pos: int
    ref: str
    alt: str
    qual: float
    filter: str
    tumor: str
    normal: str


def record_lines(vcf):
    with (gzip.open if str(vcf).endswith(".gz") else open)(vcf, "rt") as lines:
        return [line for line in lines if not line.startswith("#")]


def records(vcf):
    rows = (line.rstrip("\n").split("\t") for line in record_lines(vcf))
    return [Record(f[0], int(f[1]), f[3], f[4], float(f[5]), f[6], f[9], f[10]) for f in rows]


def run_cli(*arguments, **options):
    command = [Path(sys.executable).with_name("varhone"), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def align(read, reference):
    """Where the best local alignment starts, and its CIGAR, without the band that editing uses."""
    steps, moves = (
        np.empty((len(read) + len(reference) + 2, 2), np.int64),
        np.empty((len(read), len(reference)), np.uint8),
    )
    start, count = align_into(
        read, reference, BWA_MEM, False, NO_BAND, moves, np.empty((2, len(reference)), np.int64), steps
    )
    return start, [(operation, length) for operation, length in steps[:count][::-1].tolist() if length]


def rewrite_bam(source, target, change_read=lambda read: None, change_header=lambda header: None):
    with pysam.AlignmentFile(source) as bam:
        header = bam.header.to_dict()
        change_header(header)
        with pysam.AlignmentFile(target, "wb", header=header) as out:
            for read in bam:
                change_read(read)
                out.write(read)
    pysam.index(str(target))
    return target


class Scene:
    """A one-contig pair whose every read the test lays down."""

    def __init__(self, folder, sequence=None):
        self.rng = random.Random(7)
        self.folder = folder
        self.sequence = sequence or "".join(self.rng.choices("ACGT", k=3000))
        self.reads = {"tumor": [], "normal": []}

    def other(self, position, step=1):
        return "ACGT"[("ACGT".index(self.sequence[position]) + step) % 4]

    def cover(self, sample, position, count, snvs=(), deleted=0, inserted="", both_mates=False, clip=False):
        """`count` fragments of 120 bases over `position`, with SNVs or with an indel after `position`."""
        bases = list(self.sequence)
        for at, base in snvs:
            bases[at] = base
        haplotype = "".join(bases[: position + 1]) + inserted + "".join(bases[position + 1 + deleted :])
        for number in range(count):
            left = self.rng.randint(15, 100 - len(inserted))
            start = min(max(position + 1 - left, 0), len(haplotype) - 120)
            left, right = position + 1 - start, 119 - position + start - len(inserted)
            cigar, aligned_start = "120M", start
            if clip and left >= right:
                cigar = f"{left}M{120 - left}S"
            elif clip:
                cigar, aligned_start = f"{120 - right}S{right}M", position + 1 + deleted
            elif deleted or inserted:
                cigar = f"{left}M{deleted or len(inserted)}{'D' if deleted else 'I'}{right}M"
            name = f"r{len(self.reads[sample])}"
            for flag in (99, 147) if both_mates else ((99, 147, 83, 163)[number % 4],):
                self.reads[sample].append((aligned_start, name, flag, cigar, haplotype[start : start + 120]))
        return self

    def background(self, position, tumor=25, normal=40):
        return self.cover("tumor", position, tumor).cover("normal", position, normal)

    def call(self, **options):
        reference = self.folder / "ref.fa"
        reference.write_text(f">c\n{self.sequence}\n")
        pysam.faidx(str(reference))
        for sample, reads in self.reads.items():
            header = pysam.AlignmentHeader.from_references(["c"], [len(self.sequence)])
            with pysam.AlignmentFile(self.folder / f"{sample}.bam", "wb", header=header) as out:
                for start, name, flag, cigar, bases in sorted(reads):
                    fields = name, flag, "c", start + 1, 60, cigar, "=", start + 1, 0, bases, "F" * 120
                    out.write(pysam.AlignedSegment.fromstring("\t".join(map(str, fields)), header))
            pysam.index(str(self.folder / f"{sample}.bam"))
        bams = self.folder / "tumor.bam", self.folder / "normal.bam"
        return records(varhone.call_somatic(*bams, reference, self.folder / "calls.vcf", **options).output)

    def passing(self, **options):
        return [(r.pos, r.ref, r.alt) for r in self.call(**options) if r.filter == "PASS"]
