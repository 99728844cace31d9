"""Reading other callers' files."""

import gzip
import tracemalloc

import pysam
import pytest

from tests.caller_files import write_calls, write_table
from varhone.errors import InputError
from varhone.genome.reference import Reference
from varhone.somatic.ensemble.dialects import GERMLINE, PASSED, REJECTED, WEAK
from varhone.somatic.ensemble.files import OtherCalls

#           1234567890123456
SEQUENCE = "GATCAAAACGTACGTC"


def fasta(folder, contigs):
    (folder / "ref.fa").write_text("".join(f">{name}\n{bases}\n" for name, bases in contigs.items()))
    pysam.faidx(str(folder / "ref.fa"))
    return Reference(folder / "ref.fa")


@pytest.fixture
def genome(tmp_path):
    return fasta(tmp_path, {"c": SEQUENCE})


def statements(others, contig="c"):
    alleles, rows = others.statements.between(contig, 0, 1 << 30)
    return [
        (f"{allele.position + 1}{allele.ref}>{allele.alt}", verdict, round(float(scores[0]), 1))
        for allele, (_, verdict, scores) in zip(alleles, rows.tolist(), strict=True)
    ]


def summaries(genome, *files):
    return [caller.summary for caller in OtherCalls(files, genome).callers]


SNIPER = "c 2 A C,G . . . GT:SS:SSC"
SOMATIC_G = [("2A>C", GERMLINE, 45), ("2A>G", PASSED, 45)]


@pytest.mark.parametrize(
    ("caller", "record", "expected"),
    [
        ("generic", "c 2 a c,<DEL>,* 7.5 . .", [("2A>C", PASSED, 7.5)]),
        ("generic", "c 7 AA A . q10 .", [("4CA>C", REJECTED, 0)]),
        ("generic", "c 1 GAT CAG inf PASS .", [("1G>C", PASSED, 60_000), ("3T>G", PASSED, 60_000)]),
        ("Strelka2 SNVs", "c 2 A C . LowEVS QSS_NT=1;QSS=9;SomaticEVS=2.5", [("2A>C", REJECTED, 2.5)]),
        ("MuTect2", "c 2 A C . germline TLOD=9", [("2A>C", GERMLINE, 9)]),
        ("MuTect2", "c 2 A C . . TLOD=9", [("2A>C", WEAK, 9)]),
        (
            "MuTect2",
            "c 2 A C,G . PASS AS_FilterStatus=weak_evidence|SITE;TLOD=3,40",
            [("2A>C", REJECTED, 3), ("2A>G", PASSED, 40)],
        ),
        ("MuSE", "c 2 A C . Tier3 . GT:SS 0/1:2 0/0:.", [("2A>C", PASSED, 0.7)]),
        ("MuSE", "c 2 A C . PASS . GT:SS 0/0:. 0/1:2", [("2A>C", PASSED, 1)]),
        ("SomaticSniper", f"{SNIPER} 0/1:1:. 1/2:2:45", SOMATIC_G),
        ("SomaticSniper", f"{SNIPER} 1/2:2:45 0/1:1:.", SOMATIC_G),
        ("SomaticSniper", "c 2 A C . . . GT:SS:SSC 0/1:1:. 1/1:3:45", [("2A>C", GERMLINE, 45)]),
        ("VarDict", "c 2 A C 50 PASS STATUS=StrongLOH;SSF=0.1", [("2A>C", GERMLINE, 10)]),
        ("VarDict", "c 2 A C 50 P0.05 STATUS=LikelySomatic;SSF=0.1", [("2A>C", WEAK, 10)]),
        ("VarDict", "c 2 A C 50 v3;P0.05 STATUS=StrongSomatic;SSF=0.1", [("2A>C", REJECTED, 10)]),
        ("VarDict", "c 1 GATC GGC 50 PASS STATUS=StrongSomatic;SSF=0", [("2AT>G", PASSED, 120)]),
        ("VarScan2", "c 2 A C . PASS SSC=8;SS=1", [("2A>C", GERMLINE, 8)]),
        ("VarScan2", "c 2 A C/G . PASS SSC=8;SS=2", [("2A>C", PASSED, 8), ("2A>G", PASSED, 8)]),
    ],
)
def test_verdicts_and_scores(genome, tmp_path, caller, record, expected):
    file = write_calls(tmp_path / "x.vcf.gz", caller, record, newline="\r\n")
    assert statements(OtherCalls([file], genome)) == expected


def test_a_file_may_spell_the_contigs_otherwise(genome, tmp_path, caplog):
    caplog.set_level("INFO")
    file = write_calls(
        tmp_path / "x.vcf", "generic", "chrc 2 A C . . .", meta=["##contig=<ID=chrc,length=16>"]
    )
    assert statements(OtherCalls([file], genome)) == [("2A>C", PASSED, 0)]
    assert "x.vcf: its chrc is the c of" in caplog.text


def test_a_callers_two_files_are_one_caller_and_each_is_for_its_kind(genome, tmp_path):
    snvs, indels = (write_calls(tmp_path / f"{k}.vcf", f"Strelka2 {k}") for k in ("SNVs", "indels"))
    assert summaries(genome, snvs) == ["Strelka2 (SNVs)"]
    assert summaries(genome, indels, snvs, snvs) == ["Strelka2 (SNVs and indels)"]
    snp = write_calls(tmp_path / "a.vcf", "VarScan2", "c 2 A C . PASS SS=2")
    empty = write_calls(tmp_path / "a.indel.vcf", "VarScan2")
    assert summaries(genome, snp) + summaries(genome, empty) == ["VarScan2 (SNVs)", "VarScan2 (indels)"]


def test_generic_callers_get_names_of_their_own(genome, tmp_path):
    (tmp_path / "sub").mkdir()
    files = [write_calls(tmp_path / name, "generic") for name in ("a.vcf", "sub/a.vcf.gz", "MuSE.vcf")]
    assert [caller.name for caller in OtherCalls(files * 2, genome).callers] == ["MuSE-2", "a", "a-2"]


def test_a_table_gives_verdicts_unless_the_callers_own_file_does(genome, tmp_path):
    columns = "if_Strelka", "Strelka_Score", "MuSE_Tier", "if_VarDict", "if_LoFreq", "if_dbsnp"
    table = write_table(
        tmp_path / "table.tsv",
        (("c", 2, "A", "C"), dict(zip(columns, (0, 3, 0.8, "nan", 0, "True"), strict=True))),
        (("c", 4, "CA", "C"), dict(zip(columns, (1, 17, 0, "nan", 1, "False"), strict=True))),
    )
    expected = ["Strelka2 (SNVs and indels)", "MuSE (SNVs)", "LoFreq (indels, by FILTER and QUAL)"]
    assert summaries(genome, table) == expected
    others = [("2A>C", PASSED, 0.8), ("4CA>C", PASSED, 17), ("4CA>C", PASSED, 0)]
    assert statements(OtherCalls([table], genome)) == [("2A>C", REJECTED, 3), *others]
    assert statements(OtherCalls([table, write_calls(tmp_path / "s.vcf", "Strelka2 SNVs")], genome)) == others


@pytest.mark.parametrize(
    ("caller", "record", "meta", "message"),
    [
        ("generic", "other 2 A C . . .", [], "line 3: contig 'other' is not in"),
        ("generic", "c 2 T C . . .", [], "REF T at c:2 is not what"),
        ("generic", "c 2 A", [], "is not a VCF record"),
        ("generic", "c 2 A C high . .", [], "lacks a sample or a number"),
        ("MuSE", "c 2 A C . PASS . GT:SS 0/1:2", [], "lacks a sample or a number"),
        ("MuSE", "c 2 A C . PASS .", [], "lacks a sample or a number"),
        ("generic", "c 2 A C . . .", ["##contig=<ID=c,length=99>"], "c has 99 bases, but 16"),
        ("generic", "c 2 A C . . .", ["##contig=<ID=other,assembly=x,length=16>"], "contig 'other'"),
    ],
)
def test_bad_records_are_refused(genome, tmp_path, caller, record, meta, message):
    with pytest.raises(InputError, match=message):
        OtherCalls([write_calls(tmp_path / "x.vcf", caller, record, meta=meta)], genome)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "neither a VCF's header"),
        ("chrom\tposition\tref\tvar\n", "neither a VCF's header"),
        ("CHROM\tPOS\tID\tREF\tALT\tif_MuTect\nc\t2\t.\tA\tC\n", "has 5 columns under a heading of 6"),
        ("CHROM\tPOS\tID\tREF\tALT\tif_MuTect\nc\t2\t.\tA\tC\tyes\n", "line 2: could not convert"),
    ],
)
def test_other_files_are_refused(genome, tmp_path, content, message):
    (tmp_path / "x").write_text(content)
    with pytest.raises(InputError, match=message):
        OtherCalls([tmp_path / "x"], genome)


def test_a_record_takes_a_few_bytes(tmp_path):
    genome, count = fasta(tmp_path, {"c": "A" * 10_000}), 10_000
    file = write_calls(tmp_path / "x.vcf", "generic", *(f"c {at + 1} A C 9 . ." for at in range(count)))
    tracemalloc.start()
    others = OtherCalls([file], genome)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(statements(others)) == count and peak < 70 * count


def test_real_files_are_recognised(shared_data, tmp_path):
    files = sorted((shared_data / "data/formats").glob("*/somaticseq_example.*.vcf.gz"))
    bases = ["N"] * 300_000
    for file in files:
        for line in gzip.decompress(file.read_bytes()).decode().splitlines():
            if line.startswith("##contig"):
                bases = ["N"] * int(line.partition("length=")[2].split(",")[0].rstrip(">"))
    others = OtherCalls(files, fasta(tmp_path, {"1": "".join(bases)}))
    names = ["MuTect2", "Strelka2", "MuSE", "SomaticSniper", "VarDict"]
    assert [caller.name for caller in others.callers] == names
    found = [(verdict, score) for allele, verdict, score in statements(others, "1") if allele == "8450T>G"]
    assert [verdict for verdict, _ in found] == [PASSED] * 5 and found[0][1] == 174.8
