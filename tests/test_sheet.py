import pickle
from pathlib import Path

import pytest

from varhone.errors import InputError
from varhone.execution.sheet import Column, SamplesFailed, read_sheet

COLUMNS = [Column("tumor", ("tumour", "tumor bam")), Column("normal", required=False)]


def read(folder, text):
    (folder / "sheet.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return [(entry.sample, entry.files) for entry in read_sheet(folder / "sheet.csv", COLUMNS)]


@pytest.mark.parametrize(
    "text",
    [
        "sample\ttumor\tnormal\n007\ta b.bam\t/n.bam\nB\tsub/b.cram\n",
        "\ufeffSample ID;Tumour;NORMAL\r\n007;a b.bam;/n.bam\r\n;;\r\n\r\nB;sub/b.cram;NA\r\n",
        'Tumor normal sample sheet,,\n"normal","Tumor_BAM","name"\n/n.bam, "a b.bam",007\n,sub/b.cram,B',
        "batch\tsample\ttumor\tnormal\r\t007\ta b.bam\t/n.bam\r\tB\tsub/b.cram\t\r",
        "id,sample,tumor,normal\n1,007,a b.bam,/n.bam\nid,sample,tumor,normal\n2,B,sub/b.cram,\n",
        "007,a b.bam,/n.bam\nB,sub/b.cram,\nsample,tumor,normal\n",
        "#sample,tumor,normal\n007,a b.bam,/n.bam\n# redo\nB,sub/b.cram\n",
    ],
    ids=["plain", "excel", "title", "empty-first-cell", "joined", "sorted", "comments"],
)
def test_spellings_of_one_sheet_read_alike(tmp_path, text):
    assert read(tmp_path, text) == [
        ("007", {"tumor": tmp_path / "a b.bam", "normal": Path("/n.bam")}),
        ("B", {"tumor": tmp_path / "sub/b.cram"}),
    ]


def test_a_row_that_is_commented_out_is_mentioned(tmp_path, caplog):
    assert read(tmp_path, "sample,tumor\n#1,a.bam\nB,b.bam\n") == [("B", {"tumor": tmp_path / "b.bam"})]
    assert "line 2: is left out" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header line with the columns sample, tumor;"),
        ("A,a.bam\n", "no header line"),
        ("sample,tumor\n", "lists no samples"),
        ("sample,tumor\nA,a.bam\nA,b.bam\n", "line 3: names sample 'A', as does .*line 2"),
        ("sample\ttumor\tnormal\n\ta.bam\tn.bam\n", "line 2: names no sample"),
        ("sample,tumor\nA\tB,a.bam\n", "unprintable"),
        ("sample,tumor\nA,\n", "line 2: gives no tumor for 'A'"),
        ("sample,tumor\nA,a.bam,n.bam\n", "3 fields, but the header has 2"),
        ("sample,tumor,normal\nA,a.bam,n.bam\nsample,normal,tumor\n", "line 3: is a second header"),
        ("sample,tumor,Tumor\nA,a.bam,b.bam\n", "two columns named 'tumor'"),
        ("sample,tumor,blood\nA,a.bam,n.bam\n", "unknown column 'blood'; name that column normal"),
        ("sample,tumor\nA,a.bam\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_faulty_sheet_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_failures_survive_a_trip_between_processes():
    error = SamplesFailed("sheet.csv", {"A": InputError("a.bam", "no such file", "check")}, "B is done")
    copy = pickle.loads(pickle.dumps(error))
    assert str(copy).startswith("sheet.csv: 1 of its samples failed (A), and B is done;")
    assert str(copy.failures["A"]) == "a.bam: no such file; check"
