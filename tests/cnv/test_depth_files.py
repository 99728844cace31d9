import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.cnv.test_depth import rows_of
from varhone.cnv.depth_files import load_depth
from varhone.cnv.depth_tables import rows as depth_rows
from varhone.cnv.depth_tables.parsing import plain_rows
from varhone.cnv.targets import read_targets
from varhone.errors import InputError
from varhone.tables import SEPARATORS, Table

NAN = np.nan
PLACES = [("2", 10, 12), ("2", 12, 16), ("10", 0, 1)]
KIT = "2 10 12|2 12 16|10 0 1"
MATRIX = "chrom start end gc A.1 NA|2 10 12 0.5 1.5 7|2 12 16 NA 3 NA|10 0 1 0.25 0 9"
REGIONS = "2 10 12 1.50|2 12 16 3.00|10 0 1 0.00"
PER_BASE = "2 0 10 0|2 10 11 1|2 11 12 2|2 12 99 3|10 0 50 0"
SAMBAMBA = "#_chrom chromStart chromEnd"
TOOLS = {
    "A.1.regions.bed.gz": REGIONS,
    "A.1.mosdepth.regions.bed": "2 10 12 G1 1.50|2 12 16 7 3.00|10 0 1 G3 0.00",
    "A.1.per-base.bed.gz": PER_BASE,
    "A.1.targetcoverage.cnn": "chromosome start end gene depth log2"
    "|2 10 12 G,H 1.5 0.6|2 12 16 - 3 1.6|10 0 1 - 0 -20",
    "A.1.tsv": "#chrom start end name width depth|2 10 12 G 2 1.5|2 12 16 H 4 3|10 0 1 I 1 0",
    "region.txt": f"{SAMBAMBA} F3 readCount meanCoverage percentage9 sampleName"
    "|2 10 12 G 8 1.5 0 A.1|2 12 16 G H 8 3 0 A.1|10 0 1 0 0 0 A.1",
    "A.1.window1000.txt": f"{SAMBAMBA} readCount meanCoverage|2 10 12 8 1.5|2 12 16 8 3|10 0 1 0 0",
    "A.1.base.txt": "REF POS COV A C G T DEL REFSKIP SAMPLE"
    "|2 11 5 3 0 0 0 1 1 *|2 12 12 9 3 0 0 0 0 *|10 0 0 0 0 0 0 1 0 *|10 1 1 1 0 0 0 0 0 *",
    "x.sample_interval_summary": "Target,total_coverage,average_coverage,A.1_total_cvg,A.1_mean_cvg"
    "|2:11-12,3,9,3,1.50|2:13-16,12,9,12,3.00|10:1,0,9,0,0.00",
    "DATA.RD.txt": "GATK._mean_cvg 2:11-12 2:13-16 10:1-1|A.1 1.50 3.00 0.00",
}
COUNTS = "@HD VN:1.5|@SQ SN:2 LN:99|@RG ID:GATK SM:B_2|CONTIG START END COUNT|2 11 12 4|2 13 16 8|10 1 1 0"


@pytest.fixture
def write(tmp_path):
    def write(name, table):
        """Spaces stand for tabs and bars for line ends."""
        text = table.replace(" ", "\t").replace("|", "\n").replace("#_", "# ") + "\n"
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
        return path

    return write


def assert_cohort(cohort, samples, depth, places=PLACES):
    assert (cohort.samples, rows_of(cohort.targets), cohort.depth.dtype) == (samples, places, np.float32)
    np.testing.assert_allclose(cohort.depth, depth, rtol=1e-6)


def reordered(text):
    header, *rows = text.splitlines()
    return "\n".join([header, *rows[::-1], rows[0], "2\t5\t5\t0.5\t0\t0"])


SAVED = {
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
    "old_mac": lambda text: text.replace("\n", "\r").rstrip(),
    "late_comment": lambda text: text.replace("\n10", "\n# more\n10"),
    "csv": lambda text: text.replace("\t", ",").replace("3,NA", "3,") + ",,,,,\n",
    "quoted": lambda text: "".join('"' + row.replace("\t", '","') + '"\n' for row in text.splitlines()),
    "decimal_comma": lambda text: text.replace("\t", ";").replace(".5", ",5").replace(".25", ",25"),
    "title_and_comment": lambda text: f"Run 7\n#{text}# the end\n",
    "per_cent": lambda text: text.replace("0.5", "50").replace("0.25", "25"),
    "from_r": lambda text: text.replace("\t10\t", "\t1e+01\t").replace("\t", " "),
    "unsorted_with_repeats": reordered,
    "header_last": lambda text: "\n".join(sorted(text.splitlines())),
}


@pytest.mark.parametrize("cells", [1, 1000])
@pytest.mark.parametrize("form", SAVED)
def test_a_matrix_however_it_was_saved(write, monkeypatch, form, cells):
    monkeypatch.setattr(depth_rows, "_CELLS_AT_ONCE", cells)
    path = write("m.tsv", MATRIX)
    path.write_bytes(SAVED[form](path.read_text()).encode())
    cohort = load_depth([path])
    assert_cohort(cohort, ["A.1", "NA"], [[1.5, 3, 0], [7, NAN, 9]])
    np.testing.assert_array_equal(cohort.targets.gc, [0.5, NAN, 0.25])


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (" 3 ", " -3 ", "line 3: A.1 is negative"),
        (" 3 ", " inf ", "line 3: A.1 is too large"),
        (" 3 ", " 3x ", "line 3: A.1 is '3x', not a number"),
        (" 3 ", " 1,234 ", "line 3: A.1 is '1,234'"),
        (" 3 ", " ", "line 3: has 5 columns, not 6"),
        (" 3 ", " 3 3 ", "line 3: has 7 columns, not 6"),
        ("12 16", "17 16", "line 3: has a start after its end"),
        ("12 16", "NA 16", "line 3: has no proper"),
        ("12 16", "12.5 16", "line 3: has no proper"),
        ("12 16", "10 12", "line 2: gives a target that another line gives"),
        ("|10 0", "|Total 0", "line 4: 'Total' is a summary, not a contig"),
        ("0.25", "25", "gc"),
        ("A.1", "NA", "names sample 'NA' 2 times"),
        ("chrom", "##varhone_depth_format=2|chrom", "format 2, and this varhone reads format 1"),
        (MATRIX[MATRIX.index("|") :], "", "no rows"),
        (MATRIX, "", "not a depth file"),
        (MATRIX, KIT, "not a depth file"),
        (MATRIX, "2 10 12 1.5 2.5", "not a depth file"),
        (MATRIX, "2 10 12 150|2 12 16 300", "not a depth file"),
        (MATRIX, "chrom start end cn|2 10 12 1", "not a depth file"),
        (MATRIX, "chrom length bases mean min max|2 99 5 0.05 0 3", "mosdepth's summary"),
        (MATRIX, "chromosome start end gene depth log2 weight|2 10 12 - 3 0.1 1", "ratios or segments"),
        (MATRIX, "chromosome start end gene depth log2|2 10 12 Antitarget 3 1", "on-target"),
        (MATRIX, PER_BASE, "by base"),
        (MATRIX, "1 4 1.5", "probes file"),
    ],
)
def test_a_faulty_table_is_refused_by_name(write, old, new, complaint):
    with pytest.raises(InputError, match=f"m.tsv.*{complaint}"):
        load_depth([write("m.tsv", MATRIX.replace(old, new))])


CELLS = st.one_of(
    st.sampled_from(["", "NA", "nan", "1e+05", "1.5E-03", "1e+99", "7.", "0.12345678901234567"]),
    st.integers(0, 10**6).map(str),
    st.text("019.e+-NAn #,", max_size=4),
)


@given(st.lists(st.lists(CELLS, min_size=3, max_size=3), min_size=1, max_size=3), st.sampled_from(SEPARATORS))
def test_the_quick_parser_declines_or_agrees_with_the_careful_one(cells, separator):
    lines = [separator.join(row) for row in cells]
    quick = plain_rows("\n".join(lines), np.arange(len(lines)), separator, 3, np.array([2, 1]), [0])
    if all(cell.isdecimal() for row in cells for cell in row):
        assert quick is not None
    if quick is not None:
        chunk = [(number, line.strip()) for number, line in enumerate(lines) if line]
        careful = depth_rows._careful_rows("m", chunk, Table(list("abc"), separator, iter(())), [2, 1], [0])
        assert quick.numbers.tolist() == careful.numbers.tolist()
        assert quick.labels[0].by_row() == careful.labels[0].by_row()
        np.testing.assert_allclose(quick.values, careful.values, rtol=1e-14)


def test_a_wide_shuffled_matrix_is_put_in_order_and_a_late_fault_gets_its_line(write, monkeypatch):
    monkeypatch.setattr(depth_rows, "_CELLS_AT_ONCE", 1000)
    depth, samples = np.arange(200 * 50).reshape(200, 50), [f"S{number}" for number in range(200)]
    order = np.random.default_rng(1).permutation(50)
    rows = [" ".join(map(str, [1, row, row + 1, *depth[:, row]])) for row in order]
    table = "|".join(["chrom start end " + " ".join(samples), "", *rows])
    places = [("1", row, row + 1) for row in range(50)]
    assert_cohort(load_depth([write("m.tsv.gz", table)]), samples, depth, places)
    with pytest.raises(InputError, match="line 52: S199 is"):
        load_depth([write("m.tsv.gz", table + "x")])
    (cut := write("m.tsv.gz", table)).write_bytes(cut.read_bytes()[:-9])
    with pytest.raises(InputError, match="not a whole gzip file"):
        load_depth([cut])


def test_binary_and_truncated_files_are_refused(write, tmp_path):
    (tmp_path / "a.hdf5").write_bytes(b"\x89HDF\r\n\x1a\n\0")
    with pytest.raises(InputError, match="--format TSV"):
        load_depth([tmp_path / "a.hdf5"])
    path = write("m.tsv.gz", MATRIX)
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(InputError, match="gzip"):
        load_depth([path])


@pytest.mark.parametrize("name", TOOLS)
def test_each_tool_gives_the_same_depth_at_the_same_places(write, name):
    path = write(name, TOOLS[name])
    assert_cohort(load_depth([path], targets=write("kit.bed", KIT)), ["A.1"], [[1.5, 3, 0]])
    if "base" not in name:
        assert_cohort(load_depth([path]), ["A.1"], [[1.5, 3, 0]])


def test_the_read_counts_of_gatk_and_conifer(write):
    files = [write("x.tsv", COUNTS), write("C.3.rpkm.txt", "1 5 0.1|2 6 0.2|3 7 0.3")]
    assert_cohort(load_depth(files[:1]), ["B_2"], [[4, 8, 0]])
    probes = write("probes.txt", "chr start stop name|10 0 1 a|2 10 12 b|2 12 16 c")
    assert_cohort(load_depth(files, targets=probes), ["B_2", "C.3"], [[4, 8, 0], [6, 7, 5]])
    with pytest.raises(InputError, match="3 probes are not the 4"):
        load_depth(files, targets=write("kit.bed", f"{KIT}|10 5 6"))


def test_sambamba_interleaves_samples(write):
    table = (
        f"{SAMBAMBA} readCount meanCoverage sampleName|2 0 9 1 1.5 B|2 0 9 1 2.5 A|2 9 18 1 3 B|2 9 18 1 4 A"
    )
    assert_cohort(
        load_depth([write("w.txt", table)]), ["B", "A"], [[1.5, 3], [2.5, 4]], [("2", 0, 9), ("2", 9, 18)]
    )


def test_files_combine_across_contig_styles_and_orders(write):
    other = write("B.regions.bed.gz", "chr10 0 1 4.00|chr2 12 16 5.00|chr2 10 12 6.00")
    cohort = load_depth([write("C.regions.bed", REGIONS), other, write("m.tsv", MATRIX)])
    assert_cohort(cohort, ["C", "B", "A.1", "NA"], [[1.5, 3, 0], [6, 5, 4], [1.5, 3, 0], [7, NAN, 9]])
    np.testing.assert_array_equal(cohort.targets.gc, [0.5, NAN, 0.25])


@pytest.mark.parametrize(
    ("name", "table", "complaint"),
    [
        ("B.bed", REGIONS.replace("12 16", "13 16"), r"other targets than .*m.tsv \(2:13-16, not 12-16\)"),
        ("B.bed", REGIONS.replace("10 0", "11 0"), "on other contigs"),
        ("B.bed", "2 10 12 1.50", "1 of them, not 3"),
        ("A.1.bed", REGIONS, "holds sample 'A.1', as does"),
        ("B.tsv", COUNTS, "holds read counts, but the files before it hold mean depths"),
    ],
)
def test_files_that_do_not_belong_together_are_refused(write, name, table, complaint):
    with pytest.raises(InputError, match=complaint):
        load_depth([write("m.tsv", MATRIX), write(name, table)])


def test_projection_copies_equal_targets_and_averages_the_rest(write, caplog):
    table = (
        "chrom start end gc A B|1 0 100 0.5 10.5 NA|1 100 200 0.5 20.5 8|1 300 400 0.5 1 1|1 300 310 0.25 7 7"
    )
    places = [("chr1", 80, 180), ("chr1", 170, 270), ("chr1", 300, 310), ("chrX", 0, 100)]
    bed = write("kit.bed", "|".join(" ".join(map(str, place)) for place in places))
    cohort = load_depth([write("m.tsv", table)], targets=bed)
    assert_cohort(cohort, ["A", "B"], [[18.5, NAN, 7, NAN], [8, NAN, 7, NAN]], places)
    np.testing.assert_array_equal(cohort.targets.gc, [NAN, NAN, 0.25, NAN])
    assert "2 of the 4 targets" in caplog.text
    counts = write("c.tsv", "chrom start end C|1 0 100 10|1 100 300 40")
    assert_cohort(load_depth([counts], targets=bed), ["C"], [[18, 20, NAN, NAN]], places)
    with pytest.raises(InputError, match="0 of the 1 targets"):
        load_depth([counts], targets=write("other.bed", "1 5000 5100"))


def test_a_folder_stands_for_its_depth_files(write, tmp_path, caplog):
    for name, table in {
        "A.regions.bed.gz": REGIONS,
        "A.regions.bed.gz.csi": "\0",
        "A.per-base.bed.gz": PER_BASE.replace("99 3", "99 4"),
        "A.mosdepth.summary.txt": "chrom length bases mean min max|2 99 5 0.05 0 3",
        "A.mosdepth.global.dist.txt": "1 3 0.00|1 2 0.01",
        "A.thresholds.bed.gz": "#chrom start end region 1X|2 10 12 unknown 2",
        "B.per-base.bed.gz": PER_BASE,
        "kit.bed": KIT,
        "plot.png": "\0",
    }.items():
        write(f"run/{name}", table)
    assert_cohort(
        load_depth([tmp_path / "run"], targets=tmp_path / "run/kit.bed"), ["A", "B"], [[1.5, 3, 0]] * 2
    )
    assert "(5 in all)" in caplog.text
    with pytest.raises(InputError, match="holds no depth file"):
        load_depth([write("other/kit.bed", KIT).parent])


def test_targets_are_sorted_and_kept_apart_but_not_repeated(write):
    bed = write("kit.bed.gz", "track name=x|chrX 1 5|chr10 1 5|chr2 5 9 b|2 5 9|chr2 1 20|chr2 7 7|chr2 1 6")
    expected = [("chr2", 1, 6), ("chr2", 1, 20), ("chr2", 5, 9), ("chr10", 1, 5), ("chrX", 1, 5)]
    assert rows_of(read_targets(bed)) == expected
    assert rows_of(read_targets(write("m.tsv", f"##varhone_depth_format=1|{MATRIX}"))) == PLACES
    for table, complaint in [
        ("1 5 5", "no interval"),
        ("1 1 2|1 x 5", "line 2"),
        (f"1 0 {10**30}", "line 1"),
    ]:
        with pytest.raises(InputError, match=complaint):
            read_targets(write("bad.bed", table))


@pytest.mark.parametrize(
    ("name", "sample", "first", "depth"),
    [
        ("cnvkit", "female01", ("1", 65514, 65623), 126.908),
        ("gatk_collectreadcounts", "NA12878", ("1", 0, 100), 0),
        ("gatk_depthofcoverage", "NA19238", ("chr1", 6192570, 6192617), 2000 / 47),
        ("mosdepth", "HG00146", ("22", 17625914, 17626007), 0),
        ("sambamba/HG00146.window1000.txt", "HG00146", ("22", 17662000, 17663000), 63.281),
        ("xhmm", "HG00107", ("22", 16448824, 16449023), 18.31),
    ],
)
def test_the_tools_own_files(shared_data, name, sample, first, depth):
    cohort = load_depth([shared_data / "data/formats" / name])
    assert (cohort.samples[0], rows_of(cohort.targets)[0]) == (sample, first)
    assert cohort.depth[0, 0] == pytest.approx(depth, abs=0.01)


@pytest.mark.parametrize(
    "names",
    [
        ("mosdepth/HG00146.per-base.bed.gz", "mosdepth/HG00146.regions.bed.gz"),
        ("sambamba/HG00146.base.txt", "sambamba/HG00146.region.txt"),
    ],
)
def test_depth_by_base_gives_the_tools_own_depth_by_region(shared_data, names):
    bases, regions = (shared_data / "data/formats" / name for name in names)
    np.testing.assert_allclose(
        load_depth([bases], targets=regions).depth, load_depth([regions]).depth, atol=0.01
    )
