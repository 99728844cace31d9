"""Each fault gets one line that names the file and the cause, and leaves no output."""

import json
import random
import shutil
import zipfile

import pysam
import pytest

import varhone
from tests.helpers import rewrite_bam
from varhone.models.file import SHORT_READ_MODEL


@pytest.fixture
def refused(pair, tmp_path):
    def check(culprit, cause, **changes):
        folder = tmp_path / "out"
        folder.mkdir(exist_ok=True)
        arguments = {"tumor": pair.tumor, "normal": pair.normal, "reference": pair.reference}
        with pytest.raises(varhone.InputError, match=cause) as raised:
            varhone.call_somatic(**{**arguments, "output": folder / "calls.vcf.gz", **changes})
        assert str(culprit) in str(raised.value)
        assert "\n" not in str(raised.value)
        assert not list(folder.iterdir())

    return check


@pytest.fixture
def bam(pair, tmp_path):
    shutil.copy(f"{pair.tumor}.bai", tmp_path / "copy.bam.bai")
    return shutil.copy(pair.tumor, tmp_path / "copy.bam")


def write_fasta(path, contigs):
    path.write_text("".join(f">{name}\n{sequence}\n" for name, sequence in contigs.items()))
    pysam.faidx(str(path))
    return path


@pytest.fixture
def contigs(pair):
    with pysam.FastaFile(str(pair.reference)) as fasta:
        return {name: fasta.fetch(name) for name in fasta.references}


def test_missing_file(refused):
    refused("nothing.bam", "no such file", tumor="nothing.bam")


def test_not_alignments(refused, pair):
    refused(pair.truth, "BAM or CRAM", normal=pair.truth)


def test_missing_indexes(refused, pair, bam, tmp_path):
    bam.with_suffix(".bam.bai").unlink()
    refused(bam, "no readable index", tumor=bam)
    fasta = shutil.copy(pair.reference, tmp_path / "ref.fa")
    refused(fasta, "no .fai index", reference=fasta)


def test_truncated(refused, bam):
    bam.write_bytes(bam.read_bytes()[:-5000])
    refused(bam, "truncated", tumor=bam)


@pytest.mark.parametrize("threads", [1, 2])
def test_one_damaged_byte(refused, bam, threads):
    content = bytearray(bam.read_bytes())
    content[len(content) * 9 // 10] ^= 1
    bam.write_bytes(content)
    refused(bam, "corrupt", tumor=bam, threads=threads)


def test_damaged_cram(refused, pair, tmp_path):
    cram = tmp_path / "t.cram"
    pysam.view("-C", "-T", str(pair.reference), "-o", str(cram), str(pair.tumor), catch_stdout=False)
    pysam.index(str(cram))
    content = bytearray(cram.read_bytes())
    cram.write_bytes(content[:-1000])
    refused(cram, "truncated", tumor=cram)
    content[len(content) // 2] ^= 1
    cram.write_bytes(content)
    refused(cram, "corrupt", tumor=cram)


def test_index_of_a_shorter_file(refused, pair, bam, tmp_path):
    pysam.view("-b", "-o", str(tmp_path / "part.bam"), str(pair.tumor), "one", catch_stdout=False)
    pysam.index(str(tmp_path / "part.bam"))
    shutil.copy(tmp_path / "part.bam.bai", f"{bam}.bai")
    refused(bam, "index", tumor=bam)


def test_index_of_an_empty_file(refused, pair, bam, tmp_path):
    pysam.view("-b", "-H", "-o", str(tmp_path / "empty.bam"), str(pair.tumor), catch_stdout=False)
    pysam.index("-o", f"{bam}.bai", str(tmp_path / "empty.bam"))
    refused(bam, "does not match its index", tumor=bam)


@pytest.mark.parametrize("indexed_part", ["one", "two:50000"])
def test_index_of_a_shorter_cram(refused, pair, tmp_path, indexed_part):
    cram = tmp_path / "t.cram"
    convert = "-C", "-T", str(pair.reference), "-o", str(cram), str(pair.tumor)
    pysam.view(*convert, indexed_part, catch_stdout=False)
    pysam.index(str(cram))
    pysam.view(*convert, catch_stdout=False)
    refused(cram, "does not match its index", tumor=cram)


def test_a_normal_without_the_tumours_contigs(refused, pair, tmp_path):
    pysam.view("-b", "-o", str(tmp_path / "part.bam"), str(pair.normal), "one", catch_stdout=False)
    normal = rewrite_bam(tmp_path / "part.bam", tmp_path / "n.bam", change_header=lambda h: h["SQ"].pop())
    refused(normal, "has no contig 'two'", normal=normal)


def test_sorted_by_name(refused, pair, tmp_path):
    pysam.sort("-n", "-o", str(tmp_path / "names.bam"), str(pair.tumor))
    refused("names.bam", "sorted by name", tumor=tmp_path / "names.bam")


def test_several_samples(refused, pair, tmp_path):
    merged = rewrite_bam(
        pair.tumor, tmp_path / "two.bam", change_header=lambda h: h["RG"].append({"ID": "x", "SM": "x"})
    )
    refused(merged, "2 samples", tumor=merged)


def test_the_same_file_twice(refused, pair, bam):
    refused(pair.tumor, "same file", normal=pair.tumor)
    refused(bam, "same file", normal=bam)


def test_reference_with_other_lengths(refused, contigs, tmp_path):
    fasta = write_fasta(tmp_path / "ref.fa", {**contigs, "two": contigs["two"][:-1]})
    refused(fasta, "12000 bases, but 11999", reference=fasta)


def test_reference_with_other_sequence(refused, contigs, tmp_path):
    other = {name: "".join(random.Random(0).choices("ACGT", k=len(text))) for name, text in contigs.items()}
    refused("ref.fa", "differ from", reference=write_fasta(tmp_path / "ref.fa", other))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("one\t0\t9\nthree\t0\t10\n", "line 2: contig 'three'"),
        ("one\t10\t5\n", "after end"),
        ("one\t40000\t40010\n", "past the end"),
        ("one\t1,000\t2,000\n", "not contig, start, end"),
        ("# nothing\n", "no interval"),
    ],
)
def test_bad_regions(refused, tmp_path, text, cause):
    (tmp_path / "bad.bed").write_text(text)
    refused("bad.bed", cause, regions=tmp_path / "bad.bed")


def test_known_sites_with_other_names(refused, tmp_path):
    (tmp_path / "known.vcf").write_text("NC_1\t5\t.\tA\tC\t.\t.\t.\n")
    refused("known.vcf", "'NC_1' is not in", exclude=tmp_path / "known.vcf")


def test_bad_outputs(refused, tmp_path):
    refused("absent", "folder does not exist", output=tmp_path / "absent" / "calls.vcf")
    refused("calls.bcf", "not the name of a VCF", output=tmp_path / "calls.bcf")
    known = tmp_path / "known.vcf"
    known.write_text("##fileformat=VCFv4.2\n")
    refused(known, "also an input", output=known, exclude=known)
    assert known.read_text() == "##fileformat=VCFv4.2\n"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 2}, "format version 2, and this release reads 1"),
        ({"task": "cnv"}, "model for 'cnv'"),
        ({"layout": "somatic-99"}, "unknown input layout"),
        ({"graphs": ["sieve"]}, "lacks a usable graph"),
        ({"thresholds": 3}, "damaged"),
    ],
)
def test_wrong_models(refused, tmp_path, change, cause):
    with zipfile.ZipFile(SHORT_READ_MODEL) as source, zipfile.ZipFile(tmp_path / "x.model", "w") as target:
        for name in source.namelist():
            content = source.read(name)
            target.writestr(
                name, json.dumps(json.loads(content) | change) if name == "model.json" else content
            )
    refused("x.model", cause, model=tmp_path / "x.model")


def test_damaged_model(refused, tmp_path):
    content = bytearray(SHORT_READ_MODEL.read_bytes())
    content[len(content) // 2] ^= 1
    (tmp_path / "x.model").write_bytes(content)
    refused("x.model", "damaged", model=tmp_path / "x.model")
