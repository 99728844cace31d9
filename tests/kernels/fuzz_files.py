"""Damages one input file at a time, and puts it through both jobs from end to end."""

import gzip
import re
from itertools import pairwise
from pathlib import Path

import pysam

import varhone
from tests.kernels.bam_bytes import block
from tests.real_files.lab import CONTIGS, PLANTED, TARGETS, Lab, named, to_cram, vcf_text, write_bed

_NUMBERS = [
    0,
    1,
    2,
    3,
    255,
    4681,
    37450,
    65535,
    65536,
    *(2**bits - less for bits in (29, 31, 32, 63) for less in (0, 1)),
]
_WORDS = [
    "",
    "-1",
    "1e3",
    "٣",
    "²",
    "9" * 30,
    "9" * 5000,
    ".",
    "*",
    "N",
    "NN",
    "A,",
    "<DEL>",
    "#",
    '"',
    "\0",
    "\r",
    "chr2",
    "1",
]


def damaged_bytes(rng, content):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 1, 2, 6])):
        at = rng.randrange(min(len(content), rng.choice([64, 400, 1 << 30])) + 1)
        width, kind = rng.choice([1, 2, 4, 4, 8]), rng.random()
        at -= at % width * (rng.random() < 0.7)
        if kind < 0.45:
            content[at : at + width] = (rng.choice([*_NUMBERS, -1, -2]) % 256**width).to_bytes(
                width, "little"
            )
        elif kind < 0.85:
            content[at : at + 1] = bytes(byte ^ 1 << rng.randrange(8) for byte in content[at : at + 1])
        elif kind < 0.95:
            content[at : at + rng.randrange(40)] = content[rng.randrange(at + 1) :][: rng.randrange(40)]
        else:
            del content[at:]
    return bytes(content)


def damaged_text(rng, content):
    if rng.random() < 0.2:
        return damaged_bytes(rng, content)
    words = re.split(r"([\t\n=,>])", content.decode())
    for _ in range(rng.choice([1, 1, 2, 4])):
        at = rng.randrange(len(words))
        near = (
            str(int(words[at]) + rng.choice([-70, -2, -1, 1, 2, 900]))
            if re.fullmatch("[0-9]{1,18}", words[at])
            else "A"
        )
        words[at] = rng.choice([near, near, str(rng.choice(_NUMBERS)), rng.choice(_WORDS), rng.choice(words)])
    return "".join(words).encode()


def inflated(damage):
    """Damage that checksums do not show."""

    def inside(rng, content):
        changed = damage(rng, gzip.decompress(content))
        return b"".join(
            [*(block(changed[at : at + 60_000]) for at in range(0, len(changed), 60_000)), block(b"")]
        )

    return inside


def stored_blocks(rng, content):
    """As `inflated`, within one block of a BAM, whose size and so whose index stay."""
    starts = [found.start() for found in re.finditer(re.escape(block(b"")[:16]), content)]
    start, end = rng.choice([*pairwise(starts), *[starts[:2]] * 5])
    data = gzip.decompress(content[start:end])
    changed = damaged_bytes(rng, data)[: len(data)].ljust(len(data), b"\0")
    return content[:start] + block(changed, 0) + content[end:]


class Files:
    """A pair with reads in several bins of its indexes, in every format that we take."""

    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.lab = lab = Lab(folder)
        contigs, far = CONTIGS | {"chr3": CONTIGS["chr1"] * 40}, [16_000, 66_000]
        for reads in (lab.tumor, lab.normal):
            reads += [
                read._replace(contig=2, start=read.start + by)
                for by in far
                for read in reads
                if read.contig == 0
            ]
        fasta, packed = lab.fasta(contigs), folder / "ref.fa.gz"
        fasta.write_text(re.sub("([ACGT]{60})", "\\1\n", fasta.read_text()))
        pysam.tabix_compress(str(fasta), str(packed), force=True)
        for each in (fasta, packed):
            pysam.faidx(str(each))
        bam, normal = lab.bam("tumor", contigs, 2999), lab.bam("normal", contigs, 2999, index_options=["-c"])
        cram = to_cram(bam, fasta, "--output-fmt-option", "seqs_per_slice=40")
        bed = write_bed(folder / "kit.bed", [*TARGETS, *(("chr3", by, by + 2000) for by in far)])
        (vcf := folder / "x.vcf").write_text(
            vcf_text(named(PLANTED), {name: len(contigs[name]) for name in contigs})
        )
        known = pysam.tabix_index(str(vcf), preset="vcf", keep_original=True, force=True)
        plain = {"tumor": bam, "normal": normal, "reference": fasta, "regions": bed}
        with_cram, with_packed = plain | {"tumor": cram}, plain | {"reference": packed}
        # What to damage, how, and the runs that read it.
        self.kinds = {
            "bgzf": (bam, damaged_bytes, [plain]),
            "bam": (bam, stored_blocks, [plain]),
            "cram": (cram, damaged_bytes, [with_cram]),
            "bai": (f"{bam}.bai", damaged_bytes, [plain]),
            "csi": (f"{normal}.csi", inflated(damaged_bytes), [plain]),
            "crai": (f"{cram}.crai", inflated(damaged_text), [with_cram]),
            "fasta": (fasta, damaged_bytes, [plain, with_cram]),
            "fai": (f"{fasta}.fai", damaged_text, [plain, with_cram, plain | {"regions": None}]),
            "gzi": (f"{packed}.gzi", damaged_bytes, [with_packed, with_packed | {"tumor": cram}]),
            "tbi": (f"{known}.tbi", inflated(damaged_bytes), [plain | {"exclude": known}]),
            "bed": (bed, damaged_text, [plain]),
            "vcf": (
                vcf,
                damaged_text,
                [plain | {"exclude": vcf}, plain | {"calls": [vcf]}, plain | {"force_call": vcf}],
            ),
        }
        self.expected = self.run(plain)
        assert len(self.expected[0]) == 7

    def run(self, files):
        depth = self.lab.depth(files["tumor"], files["normal"], files["reference"], files["regions"])
        return self.lab.call(**files), depth

    def damage(self, rng, kind):
        """Whether the run was refused, or else gave the same as with whole files."""
        path, damage, runs = self.kinds[kind]
        whole, files = Path(path).read_bytes(), rng.choice(runs)
        Path(path).write_bytes(damage(rng, whole))
        try:
            outcome = "same" if self.run(files) == self.expected else "other"
        except varhone.InputError:
            outcome = "refused"
        Path(path).write_bytes(whole)
        assert outcome != "other" or kind not in ("bgzf", "cram"), "a checksum let damage through"
        return outcome
