"""Input past a limit is refused by name, by a process that may not use more than 2 GB."""

import gzip
import multiprocessing
import resource
import struct
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pysam
import pytest

import varhone
from tests.kernels.bam_bytes import Record, block, header_bytes, record_bytes
from tests.real_files.lab import CONTIGS, PLANTED, Lab, bases_at, named, passing, to_cram, vcf_text
from varhone.genome import regions
from varhone.genome.reference import Reference
from varhone.genome.variants import read_variants
from varhone.reads import stream
from varhone.reads.alignments import inspect
from varhone.reads.records import LONGEST_SPAN
from varhone.somatic.scanning.gaps import LONGEST_GAP

CAP = 2_000_000_000


@pytest.fixture(scope="module")
def capped():
    limit = {"initializer": resource.setrlimit, "initargs": (resource.RLIMIT_DATA, (CAP, CAP))}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), **limit) as child:
        with pytest.raises(MemoryError):
            child.submit(bytearray, CAP).result()
        yield child


@pytest.fixture
def refused(lab, capped):
    def check(cause, jobs=(Lab.call, Lab.depth), **files):
        for job in jobs:
            with pytest.raises(varhone.InputError, match=cause):
                capped.submit(job, lab, **files).result()

    return check


def write_blocks(path, *blocks):
    path.write_bytes(b"".join([*blocks, block(b"")]))
    return path


def test_a_gzip_bomb_without_a_line_end(lab, refused):
    (bomb := lab.folder / "bomb.gz").write_bytes(gzip.compress(b"A" * 10**6) * 3000)
    refused("bomb.gz, line 1: has over 16,000,000 characters", regions=bomb)
    refused("bomb.gz, line 1: has over 16,000,000 characters", [Lab.call], exclude=bomb)


def test_over_2_gb_of_reads_in_one_place(lab, refused):
    read = record_bytes(Record(0, 500, [("M", 900)], bases_at(0, 500, 900), b"\x23" * 900, flag=0x41))
    blocks = [block(read * 45)] * (2**31 // (45 * len(read)))
    deep = write_blocks(lab.folder / "deep.bam", block(header_bytes(CONTIGS)), *blocks)
    pysam.index(str(deep))
    refused("deep.bam: has over 2 GB of reads within a few kb of chr1:501", tumor=deep)


@pytest.mark.parametrize("as_cram", [False, True])
def test_the_reads_ahead_are_counted_to_the_byte(lab, plain, monkeypatch, as_cram):
    tumor = to_cram(lab.bam("tumor"), lab.fasta()) if as_cram else lab.bam("tumor", block_bytes=997)
    reader = stream.ReadStream(inspect(tumor, None), lab.fasta(), 0)
    reader.seek("chr1", 0, 2000)
    needed = int(reader.take(0, 2000, 2000, 1)[0].table["next"][-1])
    for name, value in {"_ROOM": 2048, "_UNCHECKED_BYTES": 1, "MAX_WINDOW_BYTES": needed}.items():
        monkeypatch.setattr(stream, name, value)
    reader.seek("chr1", 0, 2000)
    reader.take(0, 0, 2000, 1)
    reader._require_room(2000)
    monkeypatch.setattr(stream, "MAX_WINDOW_BYTES", needed - 1)
    with pytest.raises(varhone.InputError, match="over 2 GB"):
        reader._require_room(2000)
    monkeypatch.setattr(stream, "MAX_WINDOW_BYTES", 2 * needed)
    assert lab.results(tumor=tumor, normal=lab.bam("normal", block_bytes=997)) == plain


def test_a_read_of_over_128_mb(lab, refused):
    read = record_bytes(Record(0, 500, [("M", 4)], "ACGT", tags=b"ZZZ"))
    start = struct.pack("<i", len(read) - 4 + 2**27 + 1) + read[4:]
    blocks = block(header_bytes(CONTIGS)), block(start), *[block(b"x" * 2**15)] * 2**12, block(b"\0")
    pysam.index(str(long := write_blocks(lab.folder / "long.bam", *blocks)))
    refused("long.bam: holds a read of over 128 MB", tumor=long)


def test_the_longest_span_of_a_read(lab, refused, capped):
    contigs = CONTIGS | {"chr3": "A" * (LONGEST_SPAN + 1)}
    files = {"normal": lab.bam("normal", contigs), "reference": lab.fasta(contigs)}
    lab.tumor.append(Record(2, 0, [("M", 2), ("N", LONGEST_SPAN - 4), ("M", 2)], "AAAA"))
    assert passing(capped.submit(lab.call, lab.bam("tumor", contigs), **files).result()) == named(PLANTED)
    lab.tumor.append(Record(2, 0, [("M", 2), ("N", LONGEST_SPAN - 3), ("M", 2)], "AAAA"))
    refused("that spans over 10 Mb", [Lab.call], tumor=lab.bam("tumor", contigs), **files)


def test_a_header_of_over_256_mb(lab, refused):
    blocks = block(b"BAM\1" + struct.pack("<i", 2**30)), *[block(b"@CO\t" * 2**13)] * 2**15, block(bytes(4))
    refused("x.bam: has a header of over 256 MB", tumor=write_blocks(lab.folder / "x.bam", *blocks))


def test_an_index_of_over_256_mb(lab, refused):
    tumor = lab.bam("tumor")
    write_blocks(Path(f"{tumor}.csi"), block(b"CSI\1"), *[block(bytes(2**15))] * 2**16)
    refused("tumor.bam.csi: holds over 256 MB", [Lab.depth], tumor=tumor)


def test_over_a_million_contigs(lab, refused):
    contigs = b"".join(b"\x08\0\0\0%07d\0\1\0\0\0" % number for number in range(1_000_001))
    content = b"BAM\1" + struct.pack("<ii", 0, 1_000_001) + contigs
    blocks = (block(content[at : at + 60_000], 1) for at in range(0, len(content), 60_000))
    refused(
        "x.bam: has over 1,000,000 contigs", [Lab.depth], tumor=write_blocks(lab.folder / "x.bam", *blocks)
    )
    Path(f"{lab.fasta(name='x.fa')}.fai").write_text("c\t1\t3\t1\t2\n" * 1_000_001)
    refused("x.fa: has over 1,000,000 contigs", [Lab.call], reference=lab.folder / "x.fa")


def test_too_many_regions(lab, monkeypatch):
    monkeypatch.setattr(regions, "MOST_REGION_LINES", 2)
    with pytest.raises(varhone.InputError, match=r"targets\.bed: has over 2 lines"):
        lab.call(regions=lab.bed())


@pytest.mark.parametrize("deleted", [LONGEST_GAP, LONGEST_GAP + 1])
def test_the_longest_deletion(lab, deleted):
    left, right = bases_at(0, 0, 1000) + "G", "T" + bases_at(1, 0, 1000)
    contigs = CONTIGS | {"chr3": left + "C" * deleted + right}
    for n in range(40):
        before, start = 30 + n, len(left) - 30 - n
        cigar = [("M", before), ("D", deleted), ("M", 100 - before)]
        lab.tumor.append(
            Record(2, start, cigar, (left + right)[start : start + 100], name=f"d{n}", flag=n % 2 * 16)
        )
        lab.normal.append(Record(2, start, [("M", 100)], contigs["chr3"][start : start + 100], name=f"d{n}"))
    calls = lab.call(lab.bam("tumor", contigs), lab.bam("normal", contigs), lab.fasta(contigs))
    assert passing(calls) == named(PLANTED) + [("chr3", 1000, "G" + "C" * deleted, "G")] * (
        deleted <= LONGEST_GAP
    )


def test_an_allele_of_a_megabase_in_a_repeat_is_normalised(lab):
    fasta, vcf = lab.fasta({"c": "G" + "AC" * 10**6}), lab.folder / "long.vcf"
    vcf.write_text(vcf_text([("c", 10**6, "C" + "AC" * 500_000, "C")]))
    [(variant, _)] = read_variants(vcf, Reference(fasta))
    assert variant == ("c", 0, "G" + "AC" * 500_000, "G")
