"""A small, plain tumour and normal, to be written again in awkward forms and put through both jobs."""

import random
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import pysam

import varhone
from tests.helpers import record_lines
from tests.kernels.bam_bytes import Record, write_bam, write_fasta

READ_BASES, CONTIG_BASES = 100, 2000
PAIRED_FLAGS = (99, 147, 83, 163)
_RNG = random.Random(3)
CONTIGS = {name: "".join(_RNG.choices("ACGT", k=CONTIG_BASES)) for name in ("chr1", "chr2")}
TARGETS = [("chr1", 400, 700), ("chr1", 1100, 1400), ("chr2", 700, 1000)]


class Change(NamedTuple):
    """As in a VCF, but with a contig's number and a 0-based position."""

    contig: int
    position: int
    ref: str
    alt: str


def bases_at(contig, start, count=1):
    return list(CONTIGS.values())[contig][start : start + count]


def snv(contig, position, step=1):
    ref = bases_at(contig, position)
    return Change(contig, position, ref, "ACGT"[("ACGT".index(ref) + step) % 4])


def deletion(contig, position, count):
    """The first from `position` on that can be written in only one way."""
    while bases_at(contig, position) == bases_at(contig, position + count):
        position += 1
    return Change(contig, position, bases_at(contig, position, count + 1), bases_at(contig, position))


def insertion(contig, position):
    _, _, ref, other = snv(contig, position)
    return Change(contig, position, ref, f"{ref}GTCA{other}")


PLANTED = [snv(0, 550), deletion(0, 1250, 6), insertion(1, 850)]


def read_at(contig, start, change=None, **fields):
    """A read from `start` on that shows `change`, which must lie well within it."""
    text = list(CONTIGS.values())[contig]
    cigar = [("M", READ_BASES)]
    if change:
        _, position, ref, alt = change
        text, left = text[:position] + alt + text[position + len(ref) :], position + 1 - start
        if gained := len(alt) - len(ref):
            gap = ("I", gained) if gained > 0 else ("D", -gained)
            cigar = [("M", left), gap, ("M", READ_BASES - left - max(gained, 0))]
    return Record(contig, start, cigar, text[start : start + READ_BASES], b"\x23" * READ_BASES, **fields)


def pile(change, showing, plain, seed):
    """One mate each of fragments over a change, of which the first few show it."""
    rng = random.Random(f"{change}{seed}")
    return [
        read_at(
            change.contig,
            min(max(change.position - rng.randint(15, 75), 0), CONTIG_BASES - READ_BASES),
            change if number < showing else None,
            name=f"r{rng.getrandbits(40)}",
            flag=PAIRED_FLAGS[number % 4],
        )
        for number in range(showing + plain)
    ]


def to_cram(bam, fasta, *options):
    cram = bam.with_suffix(".cram")
    pysam.view("-C", "-T", str(fasta), *options, "-o", str(cram), str(bam), catch_stdout=False)
    pysam.index(str(cram))
    return cram


def write_bed(path, rows):
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return path


def vcf_text(rows, lengths=None):
    """Of rows of contig, 0-based position, REF and ALT."""
    lines = ["##fileformat=VCFv4.2"]
    lines += [f"##contig=<ID={name},length={length}>" for name, length in (lengths or {}).items()]
    lines += ["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO"]
    lines += [f"{contig}\t{at + 1}\t.\t{ref}\t{alt}\t30\tPASS\t." for contig, at, ref, alt in rows]
    return "".join(f"{line}\n" for line in lines)


def named(changes, names=tuple(CONTIGS)):
    return [(names[contig], *rest) for contig, *rest in changes]


def passing(lines):
    rows = (line.split("\t") for line in lines)
    return [(row[0], int(row[1]) - 1, row[3], row[4]) for row in rows if row[6] == "PASS"]


@dataclass
class Lab:
    """Writes files into a folder, the plain ones unless told otherwise, and runs the jobs on them."""

    folder: object
    tumor: list = field(default_factory=lambda: [r for each in PLANTED for r in pile(each, 20, 30, "tumor")])
    normal: list = field(default_factory=lambda: [r for each in PLANTED for r in pile(each, 0, 40, "normal")])

    def changed(self, change):
        """With every read passed through `change`."""
        return replace(self, tumor=list(map(change, self.tumor)), normal=list(map(change, self.normal)))

    def bam(self, sample, contigs=CONTIGS, block_bytes=60_000, **options):
        reads = sorted(getattr(self, sample), key=lambda read: (read.contig % (1 << 32), read.start))
        return write_bam(self.folder / f"{sample}.bam", contigs, reads, block_bytes, **options)

    def fasta(self, contigs=CONTIGS, name="ref.fa"):
        return write_fasta(self.folder / name, contigs)

    def bed(self, rows=TARGETS):
        return write_bed(self.folder / "targets.bed", rows)

    def call(self, tumor=None, normal=None, reference=None, **options):
        """The record lines of `somatic call`."""
        files = tumor or self.bam("tumor"), normal or self.bam("normal"), reference or self.fasta()
        return record_lines(
            varhone.call_somatic(*files, self.folder / "calls.vcf", threads=1, **options).output
        )

    def depth(self, tumor=None, normal=None, reference=None, regions=None, measure="mean"):
        """The rows of `cnv depth`, a sample each."""
        files = tumor or self.bam("tumor"), normal or self.bam("normal")
        options = {
            "targets": regions or self.bed(),
            "reference": reference or self.fasta(),
            "measure": measure,
        }
        return varhone.cnv_depth(files, self.folder / "depth.tsv", threads=1, **options).depth.tolist()

    def results(self, **files):
        return self.call(**files), self.depth(**files)
