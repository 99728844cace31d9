"""Each kind of table as spreadsheets, pandas and R save it: read as the clean one, or refused by cause."""

import gzip

import numpy as np
import pytest

from tests.cnv.test_depth import rows_of
from varhone.cnv.callers import read_calls
from varhone.cnv.cohort import Cohort
from varhone.cnv.depth_files import load_depth
from varhone.cnv.depth_matrix import write_matrix
from varhone.cnv.genes import read_genes
from varhone.cnv.ploidy import FEMALE, MALE, UNKNOWN
from varhone.cnv.sample_names import match_names
from varhone.cnv.sex_table import read_sexes
from varhone.cnv.targets import read_targets
from varhone.errors import InputError
from varhone.execution.sheet import Column, read_sheet
from varhone.genome.reference import Reference
from varhone.somatic.ensemble.dialects import PASSED
from varhone.somatic.ensemble.files import OtherCalls

SAMPLES = ["Zoë A.1", "007"]


def depth_of(path):
    cohort = load_depth([path])
    return cohort.samples, rows_of(cohort.targets), cohort.depth.tolist()


def other_calls_of(path):
    others = OtherCalls([path], Reference(path.with_name("ref.fa")))
    alleles, rows = others.statements.between("1", 0, 9)
    return [
        (*allele[1:], row["verdict"], row["scores"][0]) for allele, row in zip(alleles, rows, strict=True)
    ]


TABLES = {
    "calls": (
        "sample|chrom|start|end|type\nZoë A.1|1|5|9|DEL\n007|X|0|3|DUP",
        lambda path: sorted(call[:5] for call in read_calls([path], SAMPLES)),
        [("007", "X", 0, 3, "DUP"), ("Zoë A.1", "1", 5, 9, "DEL")],
    ),
    "depth": (
        "chrom|start|end|Zoë A.1|007\n1|5|9|1200|0\nX|0|3|7|8",
        depth_of,
        (SAMPLES, [("1", 5, 9), ("X", 0, 3)], [[1200, 7], [0, 8]]),
    ),
    "sexes": (
        "sample|sex\nZoë A.1|F\n007|male",
        lambda path: read_sexes(path, SAMPLES).tolist(),
        [FEMALE, MALE],
    ),
    "sheet": (
        "sample|bam\nZoë A.1|a.bam\n007|b.bam",
        lambda path: {entry.sample: entry.files["bam"].name for entry in read_sheet(path, [Column("bam")])},
        {"Zoë A.1": "a.bam", "007": "b.bam"},
    ),
    "somaticseq": (
        "CHROM|POS|ID|REF|ALT|if_MuTect|M2_TLOD\n1|2|.|A|C|TRUE|7.5\nchr1|4|.|A|G|1|NA",
        other_calls_of,
        [(1, "A", "C", PASSED, 7.5), (3, "A", "G", PASSED, 0)],
    ),
}


def lines(rows, separator="\t", ending="\n"):
    return "".join(separator.join(row) + ending for row in rows)


FORMS = {
    "plain": lines,
    "windows": lambda rows: "\ufeff" + lines(rows, ",", "\r\n"),
    "semicolons and empty rows": lambda rows: lines(rows, ";", "\r\n;;\r\n"),
    "a title": lambda rows: "Exome run, May\n\n# by Al\n" + lines(rows),
    "a trailing separator": lambda rows: lines(rows, ",", ",\n"),
    "pandas": lambda rows: lines([str(n or ""), *row] for n, row in enumerate(rows)),
    "R": lambda rows: lines(([f'"{cell}"' for cell in (n or "", *row)] for n, row in enumerate(rows)), ","),
    "an empty first cell": lambda rows: lines(
        [gene, *row] for gene, row in zip(("gene", "", "G"), rows, strict=True)
    ),
    "sorted": lambda rows: lines([*rows[1:], rows[0]]),
    "joined": lambda rows: lines([*rows[:2], *rows[::2]]),
}


@pytest.mark.parametrize("name", ["table.txt", "table.TSV.GZ"])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", TABLES)
def test_each_table_reads_alike_however_it_was_saved(tmp_path, kind, form, name):
    (tmp_path / "ref.fa").write_text(">1\nAAAAAAAAA\n")
    (tmp_path / "ref.fa.fai").write_text("1\t9\t3\t9\t10\n")
    table, read, expected = TABLES[kind]
    content = FORMS[form]([row.split("|") for row in table.split("\n")]).encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("GZ") else content)
    assert read(tmp_path / name) == expected


@pytest.fixture
def write(tmp_path):
    def write(text, name="S.tsv"):
        (tmp_path / name).write_text(text.replace("|", "\n").replace(" ", "\t"), encoding="utf-8")
        return tmp_path / name

    return write


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named(tmp_path, kind, encoding):
    table, read, _ = TABLES[kind]
    (tmp_path / "ref.fa").write_text(">1\nA\n")
    (tmp_path / "ref.fa.fai").write_text("1\t1\t3\t1\t2\n")
    (tmp_path / "t.txt").write_text("é\n" + table.replace("|", "\t"), encoding)
    with pytest.raises(InputError, match=r"t\.txt: not UTF-8"):
        read(tmp_path / "t.txt")


def test_an_empty_first_cell_moves_no_number_into_another_column(write):
    [call] = read_calls([write("id chrom start end size type note| 1 5 9 40 DEL DUP")])
    assert call[1:5] == ("1", 5, 9, "DEL")


@pytest.mark.parametrize(
    ("text", "samples", "place"),
    [
        ("chrom start end A|2.0 10.0 20.0 7.0", ["A"], ("2", 10, 20)),
        ("chrom start end mean|2 10 20 7", ["S"], ("2", 10, 20)),
        ("chrom;start;end;gc;A|2;10;20;0.25;7.000", ["A"], ("2", 10, 20)),
        ("@HD VN:1.5|Contig Start End Count|2 11 20 7", ["S"], ("2", 10, 20)),
        ("contig start end count|2 10 20 7", ["S"], ("2", 10, 20)),
        ("Chromosome Start End Gene Depth Log2|2 10 20 G 7 3", ["S"], ("2", 10, 20)),
        ("CHROM CHROMSTART CHROMEND READCOUNT MEANCOVERAGE SAMPLENAME|2 10 20 3 7 A", ["A"], ("2", 10, 20)),
        ("TARGET TOTAL_COVERAGE A_MEAN_CVG|HLA-A*01:01:11-20 70 7", ["A"], ("HLA-A*01:01", 10, 20)),
    ],
)
def test_depth_under_other_titles_and_spellings(write, text, samples, place):
    assert depth_of(write(text)) == (samples, [place], [[7]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("chrom start end A|1 5 9 7|1 1.23E+08 1.23E+08 7", r"line 3: start 1.23E\+08 has been rounded"),
        ("chrom;start;end;gc;A|1;5;9;0,5;999|1;15;19;0,5;1.234", "line 3: 1.234 may be a fraction"),
        ("chrom start end A|1 5 9 7|#REF! 15 19 7", "line 3: '#REF!' is not the name of a contig"),
        ("chrom start end A|1 5 9 7|NaN 15 19 7", "line 3: 'NaN' is not the name of a contig"),
        ("#chrom start end A B|1 5 9 7 8|#chrom start end B A|2 5 9 8 7", "line 3: is a second header"),
        ("chrom start end A B Total|1 5 9 7 8 15", "'Total' is a summary, not a sample"),
        ("Matrix 1:5-9 1:15-19|A 7 8|Mean 7 8", "'Mean' is a summary, not a sample"),
        ("chrom,start,end,A,|1,5,9,7,8", "a sample with no name"),
    ],
)
def test_depth_that_would_be_misread_is_refused(write, text, cause):
    with pytest.raises(InputError, match=f"S.tsv.*{cause}"):
        load_depth([write(text)])


@pytest.mark.parametrize("names", [["sample", "GC", "name", "Total", "=1+1", '"a', "'@"], ["depth"]])
def test_our_matrix_keeps_samples_of_any_name_and_holds_no_formula(write, tmp_path, names):
    cohort = Cohort(read_targets(write("1 5 9")), names, np.arange(len(names), dtype=np.float32)[:, None])
    write_matrix(tmp_path / "m.tsv", cohort, "reads", 20)
    assert depth_of(tmp_path / "m.tsv") == (names, [("1", 5, 9)], cohort.depth.tolist())
    assert "\t=" not in (tmp_path / "m.tsv").read_text()


@pytest.mark.parametrize("separator", "\t,; ")
def test_targets_keep_their_genes_under_any_separator(write, separator):
    bed = write('chrom start end name|1 5 9 A_exon1|1 15 19 "A,ex2"'.replace(" ", separator))
    assert read_genes(bed).under("chr1", 0, 99) == ("A", "A:1-2")


def test_a_row_of_totals_is_no_target(write):
    with pytest.raises(InputError, match="line 2: 'Total' is a summary"):
        read_targets(write("1 5 9|Total 5 9"))


@pytest.mark.parametrize(
    ("names", "samples", "expected"),
    [
        (["B.2", "X007", "Zoë.A.1.bam"], ["B-2", "007", "Zoë A.1"], ["B-2", "007", "Zoë A.1"]),
        (["B-2", "007"], ["B.2.bam", "X007"], ["B.2.bam", "X007"]),
        (["Zoe\u0308\xa0A"], ["Zoë A", "Zoë-A"], ["Zoë A"]),
        (["S", "S.bam"], ["S"], ["S", "S"]),
        (["B.2"], ["B.2", "B-2"], ["B.2"]),
        (["B.2"], ["B-2", "B 2"], [None]),
        (["B.2", "B-2"], ["B-2"], [None, "B-2"]),
        (["B-2", "B 2"], ["B.2"], [None, None]),
        (["B 2", "b-2", "7"], ["B-2", "007"], [None, None, None]),
    ],
)
def test_a_name_is_matched_only_where_no_other_could_be_meant(names, samples, expected):
    assert list(map(match_names(names, samples, "calls").get, names)) == expected


def test_a_table_of_sexes_tells_whom_it_leaves_out(write, caplog):
    table = write("Sample_ID Gender|X007 M|X007 NA|Al F|Zoe F")
    assert read_sexes(table, SAMPLES).tolist() == [UNKNOWN, MALE]
    assert "does not list Zoë A.1, whose sex is taken from the depth" in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sample sex|007 M|007 F", "line 3: gives '007' another sex"),
        ("sample sex|007 2", "line 2: '2' is no sex"),
        ("sample sex Sex|007 M F", "two columns named 'sex'"),
        ("sample sex|Al M", "gives no sex for any sample"),
    ],
)
def test_a_doubtful_table_of_sexes_is_refused(write, text, cause):
    with pytest.raises(InputError, match=cause):
        read_sexes(write(text), SAMPLES)
