"""Which files a report takes, and which reads it may draw."""

import base64
import gzip
import json
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import varhone
from tests.helpers import Scene, rewrite_bam, run_cli
from tests.programs import program
from varhone.models.file import CNV_MODEL
from varhone.report import somatic
from varhone.report.page import percent
from varhone.somatic.summary import summary_path

AT = 1500


def unpacked(page, kind):
    blocks = re.findall(f'class="{kind}">([^<]*)<', page.read_text())
    return [json.loads(gzip.decompress(base64.b64decode(block))) for block in blocks]


def has_reads(page):
    return [reads is not None for block in unpacked(page, "pictures") for _, reads in block]


@pytest.fixture(scope="module")
def called(tmp_path_factory):
    scene = Scene(tmp_path_factory.mktemp("scene"))
    for at, alts in ((AT, 15), (AT + 500, 25)):
        scene.background(at).cover("tumor", at, alts, [(at, scene.other(at))])
    scene.call()
    return scene.folder


@pytest.fixture
def moved(called, tmp_path):
    """A copy of the whole run, whose summary names files that are gone."""
    folder = shutil.copytree(called, tmp_path / "moved")
    summary = summary_path(folder / "calls.vcf")
    summary.write_text(summary.read_text().replace(str(called), str(tmp_path / "gone")))
    return folder


def report(folder, **files):
    named = {name: folder / file for name, file in files.items()}
    return varhone.write_report(folder / "calls.vcf", folder / "report.html", **named)


FILES = {"tumor": "tumor.bam", "normal": "normal.bam", "reference": "ref.fa"}


def test_the_command_needs_only_the_result_and_gives_the_same_page_each_time(called, tmp_path):
    run_cli("report", called / "calls.vcf", "-o", tmp_path / "one.html", "--threads", 2, check=True)
    page = varhone.write_report(called / "calls.vcf", tmp_path / "two.html", threads=1)
    assert has_reads(page) == [True, True]
    assert page.read_bytes() == (tmp_path / "one.html").read_bytes()


def test_moved_reads_are_missed_aloud_until_they_are_named(moved, caplog):
    assert has_reads(report(moved)) == [False, False]
    assert "counts but no reads" in caplog.text
    assert has_reads(report(moved, **FILES)) == [True, True]
    summary_path(moved / "calls.vcf").unlink()
    assert has_reads(report(moved, **FILES)) == [True, True]


def drop_a_read(read):
    read.is_duplicate = read.query_name == "r0"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"tumor": "normal.bam", "normal": "tumor.bam"}, "normal.bam: does not give the calls' counts"),
        ({"normal": "fewer.bam"}, "fewer.bam: does not give the calls' counts at c:1501"),
        ({"tumor": "renamed.bam"}, "holds sample 'other'"),
        ({"tumor": "absent.bam"}, "no such file"),
    ],
)
def test_other_reads_than_were_called_are_refused(moved, files, cause):
    rewrite_bam(moved / "normal.bam", moved / "fewer.bam", drop_a_read)
    rename = {"RG": [{"ID": "1", "SM": "other"}]}
    rewrite_bam(moved / "tumor.bam", moved / "renamed.bam", change_header=lambda h: h.update(rename))
    with pytest.raises(varhone.InputError, match=cause):
        report(moved, **FILES | files)
    assert not (moved / "report.html").exists()


def test_a_file_replaced_since_the_call_is_not_drawn(called, moved, tmp_path):
    shutil.copytree(called, tmp_path / "gone")
    assert has_reads(report(moved)) == [True, True]
    rewrite_bam(called / "normal.bam", tmp_path / "gone/normal.bam", drop_a_read)
    assert has_reads(report(moved)) == [False, False]


def test_a_summary_of_other_calls_is_not_used(moved):
    *lines, _ = (moved / "calls.vcf").read_text().splitlines(keepends=True)
    (moved / "calls.vcf").write_text("".join(lines))
    text = report(moved).read_text()
    assert "describes other calls" in text and "Mutation burden<" not in text


def test_germline_and_forced_records_are_not_somatic_variants(moved):
    text = (moved / "calls.vcf").read_text()
    last = text.splitlines(keepends=True)[-1].replace("SOMATIC", "FORCED")
    germline = last.replace("PASS\tFORCED;", "LowQual;Germline\t")
    (moved / "calls.vcf").write_text(text + germline + last.replace("PASS", "LowQual"))
    page = report(moved)
    assert [row[0] for row in unpacked(page, "rows")[0]["rows"]] == ["passing", "passing", "asked"]
    assert "Somatic variants</span><b>2<" in page.read_text() and "1 germline site" in page.read_text()


def test_past_the_limit_the_best_calls_keep_their_reads(called, tmp_path, monkeypatch):
    monkeypatch.setattr(somatic, "MOST_PICTURES", 1)
    assert has_reads(varhone.write_report(called / "calls.vcf", tmp_path / "r.html")) == [False, True]


def test_results_without_calls_get_a_page(moved, cnvs):
    lines = (moved / "calls.vcf").read_text().splitlines(keepends=True)
    (moved / "calls.vcf").write_text("".join(line for line in lines if line.startswith("#")))
    (moved / "none.tsv").write_text(cnvs.polished.output.read_text().splitlines()[0])
    for result in ("calls.vcf", "none.tsv"):
        assert unpacked(varhone.write_report(moved / result, moved / "r.html"), "rows")[0]["rows"] == []


def test_a_table_saved_by_a_spreadsheet_gives_the_same_rows(cnvs, tmp_path):
    (tmp_path / "saved.csv").write_bytes(
        b"\xef\xbb\xbfMy calls\r\n"
        + cnvs.polished.to_pandas().to_csv(index=False, lineterminator="\r\n").encode()
    )
    pages = [
        varhone.write_report(result, tmp_path / f"{result.name}.html")
        for result in (cnvs.polished.output, tmp_path / "saved.csv")
    ]
    shown = [
        [[c if isinstance(c, str) else c[1] for c in row[2]] for row in unpacked(p, "rows")[0]["rows"]]
        for p in pages
    ]
    assert shown[0] == shown[1]
    assert "no sample quality and no depth by target" in pages[1].read_text()


def bcftools(command, vcf, output, *options):
    subprocess.run([program("bcftools"), command, *options, "-o", output, vcf], check=True)
    return output


def test_a_normal_in_the_tumours_column_is_refused(called, tmp_path):
    swapped = bcftools("view", called / "calls.vcf", tmp_path / "swapped.vcf", "-s", "NORMAL,TUMOR")
    with pytest.raises(varhone.InputError, match="normal's column before the tumour's"):
        varhone.write_report(swapped, tmp_path / "r.html")


def test_a_rejected_cnv_is_not_kept_for_having_lost_its_filter(cnvs, tmp_path):
    inputs = ([cnvs.lab.folder / name] for name in ("calls.tsv", "depth.tsv"))
    vcf = varhone.polish_cnv(*inputs, tmp_path / "all.vcf", threads=1).output
    marked = bcftools("filter", vcf, tmp_path / "marked.vcf", "-s", "Low", "-e", "QUAL<10")
    with pytest.raises(varhone.InputError, match="has FILTER 'Low' in place of the call's verdict"):
        varhone.write_report(marked, tmp_path / "r.html")
    page = varhone.write_report(
        bcftools("view", vcf, tmp_path / "pass.vcf", "-f", "PASS"), tmp_path / "r.html"
    )
    assert sorted(row[0] for row in unpacked(page, "rows")[0]["rows"]) == ["Kept", "Kept", "Reversed"]


def test_cnvs_are_listed_in_the_genomes_order(cnvs, tmp_path):
    contigs, frame = ["chr2", "chr9", "chr10", "chrX", "chrY", "chrM"], cnvs.polished.to_pandas()
    frame.assign(sample="S", chrom=sorted(contigs)).to_csv(tmp_path / "calls.csv", index=False)
    rows = unpacked(varhone.write_report(tmp_path / "calls.csv", tmp_path / "r.html"), "rows")[0]["rows"]
    assert [place[0] for _, place, _ in rows] == contigs


def test_bad_input_is_refused_in_one_line(called, cnvs, pair, tmp_path):
    vcf, table, page = called / "calls.vcf", cnvs.polished.output, tmp_path / "report.html"
    (tmp_path / "cut.tsv").write_text(table.read_text().replace("\tDUP\t", "\tINV\t"))
    replace(varhone.load_model(CNV_MODEL), card={"validation_losses": ["low"]}).save(tmp_path / "m")
    for result, options, cause in [
        (pair.truth, {}, "is no result that varhone can report on"),
        (cnvs.truth, {}, "is no result that varhone can report on"),
        (called / "tumor.bam", {}, "is no result that varhone can report on"),
        (tmp_path / "cut.tsv", {}, "cut.tsv, line 3"),
        (tmp_path / "m", {}, "losses in its card that are not numbers"),
        (vcf, {"output": tmp_path / "report.pdf"}, "end it with .html"),
        (vcf, {"regions": pair.regions}, "--regions is of no use without a truth"),
        (vcf, {"truth": [pair.truth, pair.truth]}, "is a second truth"),
        (table, {"tumor": pair.tumor}, "--tumor is of no use for CNVs"),
        (CNV_MODEL, {"truth": cnvs.truth}, "--truth is of no use for a model"),
        (shutil.copy(vcf, tmp_path), {"truth": pair.truth}, "give it with --reference"),
        (shutil.copy(table, tmp_path), {"truth": cnvs.truth}, "give them with --targets"),
    ]:
        with pytest.raises(varhone.InputError, match=cause):
            varhone.write_report(result, **{"output": page} | options)
    assert not page.exists()


def test_a_share_is_never_rounded_to_all_or_nothing():
    shares = [0, 0.0002, 0.5, 0.9997, 1]
    assert list(map(percent, shares)) == ["0.0%", "<0.1%", "50.0%", ">99.9%", "100.0%"]


def test_training_records_both_losses_even_when_resumed(tmp_path):
    import torch

    from varhone.training import loop
    from varhone.training.recipes import Recipe

    class Constant(loop.Trainable):
        def __init__(self):
            super().__init__()
            self.unused = torch.nn.Parameter(torch.zeros(()))

        def loss(self, batch):
            return batch["value"].mean() + 0 * self.unused

    data = loop.Dataset(lambda rows: {"value": rows / 1}, lambda _: np.arange(41), np.array([7]))
    for epochs in (1, 2):
        loop.fit(
            Constant(), data, Recipe("adam", 0.1, 16, epochs, None), tmp_path / "pt", 0, torch.device("cpu")
        )
    assert loop.curves(tmp_path / "pt") == {
        "training_losses": pytest.approx([20, 20]),
        "validation_losses": [7, 7],
    }
