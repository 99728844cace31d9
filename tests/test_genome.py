import gzip
import random

import numpy as np
import pysam
import pysam.bcftools
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.kernels.bam_bytes import write_fasta
from tests.real_files.lab import vcf_text
from varhone.errors import InputError
from varhone.execution.plan import plan_spans
from varhone.genome.reference import Reference
from varhone.genome.regions import Regions, load_regions
from varhone.genome.variants import Variant, normalise, read_variants

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)
intervals = st.lists(st.tuples(st.just("c"), st.integers(0, 50), st.integers(0, 50)), max_size=6)


def bases(rows):
    return {position for _, start, stop in rows for position in range(start, stop)}


@quick
@given(intervals, intervals, st.integers(0, 4))
def test_regions_behave_as_sets_of_bases(first, second, distance):
    regions, positions = Regions(first), range(-5, 60)
    assert regions.size == len(bases(first))
    assert bases(regions.without(Regions(second))) == bases(first) - bases(second)
    assert [regions.contains("c", at) for at in positions] == [at in bases(first) for at in positions]
    near = [any(abs(at - base) <= distance for base in bases(first)) for at in positions]
    assert regions.near("c", np.array(positions), distance).tolist() == near


def test_parts_cover_the_regions_once_and_skip_large_gaps():
    parts = plan_spans(
        Regions([("b", 5, 9), ("a", 100, 40_000_000), ("a", 50_000_000, 50_000_010)]), ["a", "b"], 16
    )
    assert list(Regions(parts)) == [("a", 84, 40_000_000), ("a", 49_999_984, 50_000_010), ("b", 0, 9)]
    assert sum(part.size for part in parts) == Regions(parts).size
    assert parts == sorted(parts)
    assert max(part.size for part in parts) <= 1_000_000


@pytest.mark.parametrize(
    "text",
    [
        "one\t10\t30\ntwo\t0\t5",
        "two\t0\t5\tgene A, exon 1\r\n\r\none\t15\t30\r\none\t10\t20\r\n",
        "\ufefftrack name=x\nbrowser position one\n#note\nChrom\tStart\tEnd\none\t10\t30\ntwo\t0\t5\n",
        "one 10  30\ntwo 0 5\n",
        'chromosome,start,end\n"one","10","30"\n,,\ntwo,0,5\n',
        "one;10;30\ntwo;0;5\n",
    ],
)
@pytest.mark.parametrize("name", ["x.bed", "x.bed.gz"])
def test_bed_files_as_people_save_them(reference, tmp_path, text, name):
    (tmp_path / name).write_bytes((gzip.compress if name.endswith(".gz") else bytes)(text.encode()))
    assert sorted(load_regions(tmp_path / name, Reference(reference))) == [("one", 10, 30), ("two", 0, 5)]


@pytest.mark.parametrize(
    ("given_as", "expected"),
    [
        ((6, "ACA", "A"), [(2, "GCA", "G")]),
        ((8, "AT", "ACAT"), [(2, "G", "GCA")]),
        ((1, "TG", "G"), [(0, "TT", "T")]),
        ((2, "GCA", "TCC"), [(2, "G", "T"), (4, "A", "C")]),
        ((1, "TGCAC", "TAAC"), [(2, "GC", "A")]),
    ],
)
def test_normal_form(tmp_path, given_as, expected):
    (tmp_path / "r.fa").write_text(">c\nttgcacacatR\n")
    pysam.faidx(str(tmp_path / "r.fa"))
    reference = Reference(tmp_path / "r.fa")
    assert reference.sequence("c", -1, 12) == "NTTGCACACATNN"
    assert normalise(Variant("c", *given_as), reference) == [Variant("c", *row) for row in expected]


def test_indels_are_normalised_as_bcftools_does(tmp_path):
    rng = random.Random(0)
    bases = "".join(rng.choice(["A", "C", "AC", "AAC", "G"]) * rng.choice([1, 1, 4, 30]) for _ in range(60))
    rows = []
    for at in [0, 0, 0, 1, 1, *rng.choices(range(len(bases) - 9), k=500)]:
        ref, alt = bases[at : at + rng.randint(1, 9)], bases[at : at + rng.randint(1, 9)]
        rows += [("c", at, ref, rng.choice([alt, alt, f"T{alt[1:]}"]))] * (len(ref) != len(alt))
    fasta, vcf = write_fasta(tmp_path / "r.fa", {"c": bases}), tmp_path / "x.vcf"
    vcf.write_text(vcf_text(sorted(rows), {"c": len(bases)}))
    lines = (line.split("\t") for line in pysam.bcftools.norm("-f", str(fasta), str(vcf)).splitlines())
    expected = [("c", int(line[1]) - 1, line[3], line[4]) for line in lines if line[0] == "c"]
    assert sorted(variant for variant, _ in read_variants(vcf, Reference(fasta))) == sorted(expected)


def test_quoted_alleles_are_read_and_empty_ones_refused(tmp_path):
    (tmp_path / "r.fa").write_text(">c\nACGT\n")
    pysam.faidx(str(tmp_path / "r.fa"))

    def read(ref, alt):
        (tmp_path / "v.vcf").write_text(f"c\t2\t.\t{ref}\t{alt}\t.\t.\t.\n")
        return [found.alt for found, _ in read_variants(tmp_path / "v.vcf", Reference(tmp_path / "r.fa"))]

    assert read("C", '"A,T"') == ["A", "T"]
    for alleles in (("C", "-"), ("-", "A"), ("C", "")):
        with pytest.raises(InputError, match="empty allele"):
            read(*alleles)
