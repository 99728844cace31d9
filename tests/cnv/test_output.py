import csv
import subprocess

import numpy as np
import pysam
import pytest

from tests.programs import program
from varhone.cnv.callers import read_calls, read_truth
from varhone.cnv.calls import CnvCall, Evidence, Verdict
from varhone.cnv.output import write_verdicts
from varhone.cnv.targets import build_targets
from varhone.errors import InputError

TARGETS = build_targets(["chr1", "chr2", "chrX"], np.zeros(3, int), np.full(3, 900))[0]
SAMPLES = ["=1+1", 'Zoë "a;b"', "idle"]
SEEN = Evidence(3, 2, 2, np.float32(0.51234), -7.5, 20, float("nan"))
VERDICTS = [
    Verdict(CnvCall("=1+1", "2", 100, 200, "DEL", 1.0, "CODEX"), "DEL", 0.99, 1, SEEN),
    Verdict(CnvCall(SAMPLES[1], "chr1", 500, 800, "DUP", None, "GATK gCNV"), "NO-CALL", 0.0, 2, SEEN),
    Verdict(CnvCall("=1+1", "1", 0, 50, "DUP"), "DEL", 1.0, 0, SEEN),
    Verdict(CnvCall("=1+1", "Y", 5, 9, "DEL"), "DEL", None, None, Evidence(0, 0, None, None, None, 0, None)),
    Verdict(CnvCall("=1+1", "X", 5, 9, "DUP"), "DUP", 0.9, 2, SEEN._replace(ploidy=1)),
]


def written(path, verdicts=VERDICTS, samples=SAMPLES, reference=None):
    write_verdicts(path, verdicts, TARGETS, samples, reference)
    return path


def fasta(tmp_path, **contigs):
    (path := tmp_path / "ref.fa").write_text(
        "".join(f">{name}\n{bases}\n" for name, bases in contigs.items())
    )
    pysam.faidx(str(path))
    return path


def test_the_table_keeps_the_input_order(tmp_path):
    lines = written(tmp_path / "p.tsv").read_text(encoding="utf-8").splitlines()
    header, *rows = (" ".join(row) for row in csv.reader(lines, delimiter="\t"))
    assert header.startswith("sample chrom start end caller_call call probability copy_number status caller ")
    assert rows[0] == "'=1+1 chr2 100 200 DEL DEL 0.99 1 assessed CODEX 1 3 2 2 0.5123 -7.5 20 NA"
    assert rows[1].startswith('Zoë "a;b" chr1 500 800 DUP NO-CALL 0 2 ')
    assert rows[3] == "'=1+1 Y 5 9 DEL DEL NA NA not_assessable NA NA 0 0 NA NA NA 0 NA"


def test_the_vcf_is_sorted_and_filters_what_it_does_not_keep(tmp_path):
    with pysam.VariantFile(written(tmp_path / "p.vcf.gz")) as vcf:
        assert list(vcf.header.samples) == SAMPLES
        records = [(r.contig, r.pos, r.info["SVLEN"], *r.alleles, *r.filter, r.samples[0]["GT"]) for r in vcf]
        assert [record.stop for record in vcf.fetch("chr2", 150, 151)] == [200]
    assert records == [
        ("chr1", 1, -50, "N", "<DEL>", "PASS", (1, 1)),
        ("chr1", 500, 300, "N", "<DUP>", "Rejected", (None, None)),
        ("chr2", 100, -100, "N", "<DEL>", "PASS", (0, 1)),
        ("chrX", 5, 4, "N", "<DUP>", "PASS", (1,)),
        ("Y", 5, -4, "N", "<DEL>", "NotAssessable", (None, None)),
    ]


def test_the_bed_holds_kept_calls(tmp_path):
    assert written(tmp_path / "p.bed").read_text().splitlines() == [
        "chr1\t0\t50\tDEL\t=1+1\tNA\t1",
        "chr2\t100\t200\tDEL\t=1+1\tCODEX\t0.99",
        "chrX\t5\t9\tDUP\t=1+1\tNA\t0.9",
        "Y\t5\t9\tDEL\t=1+1\tNA\tNA",
    ]
    assert [call.caller for call in read_calls([tmp_path / "p.bed"])] == ["", "CODEX", "", ""]


def test_a_tab_in_a_name_adds_no_column_to_the_bed(tmp_path):
    verdict = VERDICTS[0]._replace(original=VERDICTS[0].original._replace(sample="a\tb", caller="c\td"))
    assert written(tmp_path / "p.bed", [verdict]).read_text() == "chr2\t100\t200\tDEL\ta b\tc d\t0.99\n"


@pytest.mark.parametrize("name", ["p.tsv", "p.vcf"])
@pytest.mark.parametrize("cohort", [0, 5000])
def test_output_reads_back_as_the_calls_that_went_in(tmp_path, name, cohort):
    path = written(tmp_path / name, samples=[*SAMPLES, *map(str, range(cohort))])
    assert path.stat().st_size < 5000
    expected = {(v.original.sample, *v.original[2:6]) for v in VERDICTS}
    assert {(call.sample, *call[2:6]) for call in read_calls([path])} == expected
    assert ("=1+1", "chr1", 0, 50, "DEL", 0) in [row[:6] for row in read_truth([path])]


def test_bcftools_accepts_the_vcf_and_its_reference_bases(tmp_path):
    program("bcftools")
    reference = fasta(tmp_path, chrX="ACGTc" * 200, chr1="GT" * 500, chr2="ACGT" * 250, Y="A" * 20)
    path = written(tmp_path / "p.vcf.gz", reference=reference)
    command = ["bcftools", "norm", "--check-ref", "e", "-f", reference, "-Ob", "-o", tmp_path / "n.bcf", path]
    assert "[W::" not in subprocess.run(command, check=True, capture_output=True, text=True).stderr
    assert [record.ref for record in pysam.VariantFile(path)] == list("GTTCA")


def test_a_position_past_the_reach_of_tabix_gets_a_csi_index(tmp_path):
    far = VERDICTS[0]._replace(original=CnvCall("idle", "1", 2**29, 2**29 + 9, "DEL"))
    written(tmp_path / "p.vcf.gz", [far])
    assert (tmp_path / "p.vcf.gz.csi").exists()


@pytest.mark.parametrize("name", ["p.tsv", "p.vcf", "p.vcf.gz", "p.bed"])
def test_no_verdicts_is_a_valid_file(tmp_path, name):
    assert read_calls([written(tmp_path / name, [])]) == []


def test_a_failure_leaves_no_file(tmp_path):
    (folder := tmp_path / "out").mkdir()
    with pytest.raises(InputError, match="lacks chr2:100"):
        written(folder / "p.vcf.gz", reference=fasta(tmp_path, chr1="A" * 1000))
    with pytest.raises(InputError, match="end it with"):
        written(folder / "p.tsv.gz")
    assert not list(folder.iterdir())
