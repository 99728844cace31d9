"""BED and VCF files as people keep them give what clean ones do."""

import gzip

import pysam
import pytest

import varhone
from tests.real_files.lab import PLANTED, TARGETS, named, passing, vcf_text
from varhone.genome.reference import Reference
from varhone.genome.variants import read_variants

BED = "".join(f"{contig}\t{start}\t{stop}\n" for contig, start, stop in TARGETS)
VCF = vcf_text(named(PLANTED))


def backwards(text):
    lines = text.splitlines(keepends=True)
    return "".join(
        [line for line in lines if line[0] == "#"] + [line for line in lines[::-1] if line[0] != "#"]
    )


HABITS = {
    "unsorted": backwards,
    "concatenated": lambda text: text + text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "blank rows": lambda text: text.replace("\n", "\n\t\t\n\n").rstrip(),
    "no chr": lambda text: text.replace("chr", ""),
}
BED_HABITS = HABITS | {
    "headers": lambda text: f"browser position chr1\ntrack name=kit\n#note\nchrom\tstart\tend\n{text}",
    "more columns": lambda text: text.replace("\n", "\tgène A, exon 1\t0\t+\n"),
    "csv": lambda text: "Chromosome,Start,End\n" + text.replace("\t", ","),
    "spaces": lambda text: text.replace("\t", "  "),
}
VCF_HABITS = HABITS | {
    "no header": lambda text: text.partition("INFO\n")[2],
    "lower case": lambda text: text.lower(),
}


def saved(path, text):
    if path.suffix == ".bgz":
        pysam.tabix_compress(str(saved(path.with_suffix(""), text)), str(path))
    else:
        path.write_bytes((gzip.compress if path.suffix == ".gz" else bytes)(text.encode()))
    return path


@pytest.mark.parametrize(
    ("habit", "suffix"), [*((each, "") for each in BED_HABITS), ("headers", ".gz"), ("csv", ".bgz")]
)
def test_bed(lab, plain, habit, suffix):
    assert lab.results(regions=saved(lab.folder / f"kit.bed{suffix}", BED_HABITS[habit](BED))) == plain


def test_overlapping_regions_call_a_variant_once(lab, plain):
    assert lab.call(regions=lab.bed([*TARGETS, ("chr1", 500, 1300), ("chr1", 550, 551)])) == plain[0]


@pytest.mark.parametrize("suffix", ["", ".gz", ".bgz"])
@pytest.mark.parametrize("habit", VCF_HABITS)
def test_vcf(lab, habit, suffix):
    vcf = saved(lab.folder / f"x.vcf{suffix}", VCF_HABITS[habit](VCF))
    assert {variant for variant, _ in read_variants(vcf, Reference(lab.fasta()))} == set(named(PLANTED))


def test_an_untidy_vcf_of_known_alleles(lab):
    text = HABITS["windows"](backwards(vcf_text(named(PLANTED[1:]))))
    assert passing(lab.call(exclude=saved(lab.folder / "x.vcf.gz", text))) == named(PLANTED[:1])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("kit.bed", BED.encode("utf-16"), "not UTF-8 text"),
        ("kit.bed", gzip.compress(BED.encode()), "name it .gz"),
        ("kit.bed.gz", gzip.compress(BED.encode())[:-9], "not a whole gzip file"),
        ("kit.bed", b"chr1\t1\t" + b"9" * 5000, "line 1: .* is not contig, start, end"),
    ],
    ids=["utf-16", "gzip without its suffix", "cut gzip", "huge number"],
)
def test_unreadable_text(lab, refused, name, content, cause):
    (lab.folder / name).write_bytes(content)
    refused(cause, regions=lab.folder / name)


@pytest.mark.parametrize("csi", [False, True])
@pytest.mark.parametrize(("indexed", "now"), [(1, 3), (3, 1)])
def test_a_stale_index_of_known_alleles(lab, csi, indexed, now):
    vcf = saved(lab.folder / "x.vcf.bgz", vcf_text(named(PLANTED[:indexed], ["1", "2"])))
    pysam.tabix_index(str(vcf), preset="vcf", csi=csi)
    assert passing(lab.call(exclude=vcf)) == named(PLANTED[indexed:])
    vcf.unlink()
    with pytest.raises(varhone.InputError, match="is the index of another file"):
        lab.call(exclude=saved(vcf, vcf_text(named(PLANTED[:now]))))


def test_a_bgzipped_file_that_was_cut_between_blocks(lab):
    vcf = saved(lab.folder / "x.vcf.bgz", VCF)
    vcf.write_bytes(vcf.read_bytes()[:-28])
    with pytest.raises(varhone.InputError, match="truncated"):
        list(read_variants(vcf, Reference(lab.fasta())))
