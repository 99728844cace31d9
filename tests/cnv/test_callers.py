import gzip
from collections import Counter

import pytest

from varhone.cnv.callers import read_calls, read_truth
from varhone.errors import InputError

HEADER = "sample chrom start end type"


def write(path, *lines):
    path.write_text("".join(line.replace(" ", "\t") + "\n" for line in lines), encoding="utf-8")
    return path


def vcf(path, samples, *records):
    columns = "#CHROM POS ID REF ALT QUAL FILTER INFO" + (f" FORMAT {samples}" if samples else "")
    return write(path, "##fileformat=VCFv4.2", columns, *records)


def states(calls):
    return [(call.sample, call.kind, call.copy_number) for call in calls]


# Each is a loss of bases 1001 to 2000 in sample S: the tool, the copy number, then the lines.
TABLES = {
    "xhmm": ("XHMM", None, "SAMPLE CNV INTERVAL KB CHR MID_BP Q_EXACT", "S DEL 1:1001-2000 1 1 1500 9"),
    "canoes": ("CANOES", 1, "SAMPLE CNV INTERVAL KB CHR MID_BP MLCN", "S DEL 1:1000-2000 1 1 1500 1"),
    "conifer": ("CoNIFER", None, "sampleID chromosome start stop state", "S 1 1001 2000 del"),
    "codex": ("CODEX", 1.2, "sample_name chr cnv st_bp ed_bp copy_no", "S 1 del 1001 2e+03 1.2"),
    "exomedepth": (
        "ExomeDepth",
        None,
        "start.p type nexons start end chromosome BF",
        "7 deletion 2 1001 2000 1 9",
    ),
    "row names": (
        "ExomeDepth",
        None,
        "type nexons start end chromosome BF",
        '"1" "deletion" 2 1001 2000 1 9',
    ),
    "freec": ("Control-FREEC", 1, "1 1000 2000 1 loss", "1 3000 4000 2 neutral"),
    "freec baf": ("Control-FREEC", 0, "1 1000 2000 0 loss - -1 somatic 0"),
    "freec p": (
        "Control-FREEC",
        1,
        "chr start end copy.number status WilcoxonRankSumTestPvalue",
        "1 1000 2000 1 loss 0",
    ),
    "cns": (
        "CNVkit",
        1,
        "chromosome start end gene log2 probes",
        "1 0 1000 - 0.1 5",
        "1 1000 2000 A,B -0.9 5",
    ),
    "call.cns": (
        "CNVkit",
        0,
        "chromosome start end gene log2 cn",
        "1 1000 2000 - -0.9 0",
        "1 2000 2500 - -0.9 2",
    ),
    "clamms": ("CLAMMS", 1, "1 1000 2000 1:1000-2000 S DEL 1 3 98 0.6"),
    "cnvnator": ("CNVnator", 0.9, "deletion 1:1001-2000 1000 0.45 0 0 0 0 0"),
    "cn-learn": ("CODEX", None, "1 1000 2000 DEL S CODEX"),
    "bed": ("", None, "track name=calls", "1 1000 2000 DEL"),
    "plain": ("", 1, "#Chrom Start End SVTYPE Sample_ID CN", "1 1000 2000 <DEL> S 1", "1 0 9 REF S 2"),
    "plain region": ("", None, "sample region type", "S 1:1,001-2,000 Loss"),
}


@pytest.mark.parametrize("name", TABLES)
def test_each_table_gives_the_same_bases(tmp_path, name):
    tool, copies, *lines = TABLES[name]
    [call] = read_calls([write(tmp_path / "S.txt", *lines)])
    assert call[:7] == ("S", "1", 1000, 2000, "DEL", copies, tool)


@pytest.mark.parametrize(
    ("record", "copies"),
    [
        ("1 1000 . N <DEL> . PASS END=2000;SVLEN=-1000 GT:CN 0/1:1", 1),
        ("1 1000 . N <DEL:ME> . LowQual SVLEN=-1000 GT ./.", None),
        ("1 1000 . N <CNV> . . END=2000 CN 0", 0),
        ("1 1000 . N <CN0>,<CN2> . . END=2000 GT 1|0", 1),
        (f"1 1000 . A{'C' * 1000} A . . SVTYPE=DEL GT 0/1", None),
        ("1 1001 CNV_1_1001_2000 N <DEL>,<DUP> . . END=2000 GT:CN 1:1", 1),
        ("1 1001 . <DIP> <DEL>,<DUP> . . END=2000 GT 1", None),
        ("1 1000 . N <INS>,<DEL> . . SVLEN=50,1000 GT |0|2", None),
        ("1 1001 CNVnator_del_1 N <DEL> . . END=2000;SVLEN=-1000;natorRD=0.4 GT:CN 0/1:1", 0.8),
    ],
    ids=range(9),
)
def test_each_vcf_gives_the_same_bases(tmp_path, record, copies):
    others = ("1 1 CNV_1_1_900 N . . . . GT:CN 0/0:2", "1 5000 . N <INV> . . END=6000 GT 0/1")
    [call] = read_calls([vcf(tmp_path / "c.vcf", "S", record, *others)])
    assert call[:6] == ("S", "1", 1000, 2000, "DEL", copies)


def test_copy_numbers_by_allele_are_summed_over_the_genotype(tmp_path):
    path = vcf(tmp_path / "c.vcf", "A B C", "1 10 . N <CNV>,<CNV> . . SVLEN=9,9;CN=0,3 GT 0/1 0/2 1/2")
    path.write_text(path.read_text().replace("#CHROM", "##INFO=<ID=CN,Number=A,Type=Float>\n#CHROM"))
    assert states(read_calls([path])) == [("A", "DEL", 1), ("B", "DUP", 4), ("C", "DUP", 3)]


def test_a_vcf_names_each_sample_once(tmp_path):
    with pytest.raises(InputError, match="names sample 'A' 2 times"):
        read_calls([vcf(tmp_path / "c.vcf", "A A")])


def test_a_cohort_vcf_gives_a_call_for_each_carrier(tmp_path):
    path = vcf(
        tmp_path / "c.vcf",
        "A B C D",
        "1 10 . N <DEL>,<DUP> . PASS END=20 GT:CN 0/1:1 0/0:2 ./.:3 ./.:.",
        "X 10 . N <DUP> . LowQual END=20 GT:CN .:2 ./.:2 ./1:4 0:1",
    )
    assert states(read_calls([path])) == [("A", "DEL", 1), ("C", "DUP", 3), ("A", "DUP", 2), ("C", "DUP", 4)]
    assert states(read_truth([path])) == [("A", "DEL", 1), ("B", "NO-CALL", 2), ("C", "DUP", 3)]
    assert states(read_truth([path], ["C", "Z"])) == [("C", "DUP", 3)]


@pytest.mark.parametrize(
    ("x", "y", "expected"),
    [
        ((2, 1), 0, [("X", "DEL", 1)]),
        ((1, 2), 1, [("X", "DUP", 2)]),
        ((1, 0), 1, [("X", "DEL", 0)]),
        ((1, 1), 0, [("X", "DEL", 1), ("X", "DEL", 1), ("Y", "DEL", 0)]),
    ],
)
def test_cnvkit_segments_are_typed_by_sex(tmp_path, x, y, expected):
    rows = (f"X 0 9000 0 {x[0]}", f"X 9000 9500 0 {x[1]}", f"Y 0 900 0 {y}")
    calls = read_calls([write(tmp_path / "S.cns", "chromosome start end log2 cn", *rows)])
    assert [(call.contig, call.kind, call.copy_number) for call in calls] == expected


def test_truth_may_have_only_copy_numbers(tmp_path):
    rows = ("S 1 0 9 0 2", "S 1 10 19 2.1 2", "S 1 20 29 3 2", "S X 0 9 1 1", "S X 10 19 2 1")
    path = write(tmp_path / "t.tsv", "sample chrom start end copy_number ploidy", *rows)
    assert [row.kind for row in read_truth([path])] == ["DEL", "NO-CALL", "DUP", "NO-CALL", "DUP"]
    with pytest.raises(InputError, match="no column for the type"):
        read_calls([path])


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff"sample";"chrom";"start";"end";"type"\r\n"Zoë 1";2;10;20;DEL\r\n;;;;\r\n#2;2;5;9;DUP\r\n',
        "Our calls, 2026,,,,\n\nsample,chrom,start,end,type,\nZoë 1,2.0,10.0,20.0,del,\n#2,2,5,9,dup,",
        "\tsample\tchrom\tstart\tend\ttype\n0\tZoë 1\t2\t10\t20\tDEL\n1\t#2\t2\t5\t9\tDUP\n",
        "id\tsample\tchrom\tstart\tend\ttype\n\tZoë 1\t2\t10\t20\tDEL\n\t#2\t2\t5\t9\tDUP\n",
        "Zoë 1,2,10,20,DEL\nsample,chrom,start,end,type\n#2,2,5,9,DUP\n",
        "sample,chrom,start,end,type\nZoë 1,2,10,20,DEL\n# more\nsample,chrom,start,end,type\n#2,2,5,9,DUP\n",
    ],
    ids=["windows", "spreadsheet", "pandas", "empty first cell", "sorted", "joined"],
)
def test_tables_as_people_save_them(tmp_path, text):
    (path := tmp_path / "c.txt.gz").write_bytes(gzip.compress(text.encode()))
    assert [call[:5] for call in read_calls([path])] == [
        ("Zoë 1", "2", 10, 20, "DEL"),
        ("#2", "2", 5, 9, "DUP"),
    ]


def test_every_call_comes_out_once_and_in_order(tmp_path):
    (tmp_path / "more").mkdir()
    first = write(tmp_path / "a.tsv", HEADER, "B 2 5 9 DUP", "A 1 0 9 DEL", "B 2 5 9 DUP")
    write(tmp_path / "more" / "b.tsv", HEADER, "C 1 0 9 DEL")
    write(tmp_path / "header.tsv", HEADER)
    write(tmp_path / "S.bam_CNVs")
    vcf(tmp_path / "none.vcf", "S")
    for ignored in (".DS_Store", "c.vcf.gz.tbi"):
        (tmp_path / ignored).write_bytes(b"\xff")
    calls = read_calls([tmp_path, first])
    assert [call.sample for call in calls] == ["B", "A", "B", "C"]
    assert calls[1].source == f"{first}, line 3"


@pytest.mark.parametrize(
    ("name", "samples", "expected"),
    [
        ("Trio1.fa.call.cns", [], "Trio1.fa"),
        ("Trio1.fa.call.cns", ["Trio1", "Trio1.fa", "fa"], "Trio1.fa"),
        ("run7_my sample.sorted.bam_CNVs", ["my sample", "sample"], "my sample"),
        ("S10.cns", ["S1", "S10"], "S10"),
        ("Zoe\u0308.cns", ["Zoë", "Al"], "Zoë"),
        ("calls.txt", ["only"], "only"),
    ],
)
def test_the_sample_comes_from_the_file_name(tmp_path, name, samples, expected):
    assert read_calls([write(tmp_path / name, "1 0 9 1 loss")], samples)[0].sample == expected


@pytest.mark.parametrize(
    ("names", "samples", "cause"),
    [
        (["S10"], ["S1", "S2"], "none"),
        (["S1_2"], ["S1", "S2"], "none"),
        (["S1_vs_S2"], ["S1", "S2"], "several"),
        (["S1", "S2"], ["S1"], "none"),
    ],
)
def test_a_file_is_never_given_to_another_sample(tmp_path, names, samples, cause):
    with pytest.raises(InputError, match=f"fits {cause}"):
        read_calls([write(tmp_path / f"{name}.txt", "1 0 9 1 loss") for name in names], samples)


def test_a_sample_named_after_its_bam(tmp_path):
    assert read_calls([write(tmp_path / "c.tsv", HEADER, "S.bam 1 0 9 DEL")], ["S", "T"])[0].sample == "S"


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([HEADER, "S 1 x 9 DEL"], "line 2: start 'x'"),
        ([HEADER, "S 1 0 1.23E+08 DEL"], "line 2: end .* in full"),
        ([HEADER, "S 1 1.000 9000 DEL"], "line 2: start"),
        ([HEADER, "S 1 9 5 DEL"], "line 2: .* no base"),
        ([HEADER, "S 1 0 9 INV"], "line 2: type 'INV'"),
        ([HEADER, "S 1 0 9"], "line 2: type ''"),
        ([HEADER, "S 1 0 9 DELS 1 0 9 DEL"], "line 2: has 9 fields"),
        ([f"{HEADER} cn", "S 1 0 9 DEL -1"], "line 2: copy number -1"),
        (["1 0 9 1 loss", "#REF! 0 9 1 loss"], "line 2: '#REF!'"),
        ([f"{HEADER} start"], "two columns named 'start'"),
        (["chromosome start end gene depth log2 weight", "1 0 9 - 5 -1 1"], "no known format"),
        (["##fileformat=VCFv4.2"], "no #CHROM"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, lines, cause):
    with pytest.raises(InputError, match=f"c.txt.*{cause}"):
        read_calls([write(tmp_path / "c.txt", *lines)])


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ("1 5 . N <DEL> . . . GT 0/1", "line 3: has neither END"),
        ("1 5 . N <DEL> . . END=9 GT 0/2", "line 3: genotype"),
        ("1 5 . N <CNV> . . END=9 GT 0/1", "line 3: has no genotype or CN"),
        ("1 5 . N <DEL> . . END=9", "line 3: has 8"),
        ("1 5 . N <DEL>,<DUP> . . SVLEN=10,90 GT 0/2", "line 3: has alleles of different lengths"),
        ("1 5 . A T . . . GT 0/1", "no <DEL> or <DUP>"),
        ("1 5 . A <CNV:TR> . . SVLEN=30;CN=3 GT 0/1", "no <DEL> or <DUP>"),
    ],
)
def test_a_bad_vcf_is_refused(tmp_path, record, cause):
    with pytest.raises(InputError, match=cause):
        read_calls([vcf(tmp_path / "c.vcf", "S", record)])


@pytest.mark.parametrize(
    ("name", "tool", "count"),
    [
        ("xhmm/1000g.xcnv", "XHMM", 119),
        ("conifer/calls.txt", "CoNIFER", 55),
        ("codex", "CODEX", 73),
        ("freec", "Control-FREEC", 49),
        ("cnvkit/p2-9_2.cns", "CNVkit", 9),
        ("cnvkit/p2-9_2.call.cns", "CNVkit", 9),
        ("exomedepth", "ExomeDepth", 121),
        ("gatk_gcnv", "GATK gCNV", 74),
        ("canoes", "CANOES", 2),
        ("clamms", "CLAMMS", 136),
        ("cnvnator", "CNVnator", 54),
    ],
)
def test_real_files(shared_data, name, tool, count):
    assert Counter(call.caller for call in read_calls([shared_data / "data/formats" / name])) == {tool: count}


def test_real_calls_start_and_end_on_target_edges(shared_data):
    cohort = shared_data / "data/cnv/train/spiked_trios18_chr2_3"
    with gzip.open(cohort / "counts.tsv.gz", "rt") as lines:
        header, *rows = (line.split() for line in lines)
    calls = read_calls([cohort / "calls"], header[4:])
    assert len(calls) == 1643
    assert {call.sample for call in calls} == set(header[4:])
    assert {call.start for call in calls} <= {int(row[1]) for row in rows}
    assert {call.end for call in calls} <= {int(row[2]) for row in rows}


@pytest.mark.parametrize(
    "lines",
    [
        ("chromosome start end gene log2 probes", "1 10 20 G -1 5", "Total 10 20  -1 5"),
        ("chromosome start end gene log2 cn", "1 10 20 G -1 1", "AVERAGE: 10.5 20  -1 1"),
        ("gene chromosome start end log2 cn", "G 1 10 20 -1 1", "Sum 1 10 20 -1 1"),
        (HEADER, "Sum 1 10 20 DEL", "Subtotal 1 10 20"),
        ("1 10 20 1 loss", "Total 10 20 1"),
    ],
)
def test_a_spreadsheets_totals_are_no_call(tmp_path, caplog, lines):
    calls = read_calls([write(tmp_path / "Sum.txt", *lines)])
    assert [call[:5] for call in calls] == [("Sum", "1", 10, 20, "DEL")]
    assert f"line {len(lines)}: {lines[-1].split()[0]!r} is left out as a summary" in caplog.text


def test_a_summary_is_never_a_contig(tmp_path):
    with pytest.raises(InputError, match="'Total' is a summary, not a contig"):
        read_calls([write(tmp_path / "a.tsv", HEADER, "S Total 10 20 DEL")])
