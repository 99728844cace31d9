import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import varhone
from tests.helpers import record_lines, run_cli


def call_arguments(pair, output):
    return "somatic", "call", "-t", pair.tumor, "-n", pair.normal, "-r", pair.reference, "-o", output


def test_version_is_bare():
    assert run_cli("--version").stdout == f"{varhone.__version__}\n"


def test_call_equals_the_api(pair, calls, tmp_path):
    result = run_cli(*call_arguments(pair, tmp_path / "calls.vcf"), "--threads", 2)
    assert (result.returncode, result.stdout) == (0, "")
    assert "Calling" not in result.stderr
    assert record_lines(tmp_path / "calls.vcf") == record_lines(calls)


def test_a_terminal_shows_progress(pair, tmp_path):
    ours, theirs = pty.openpty()
    command = [Path(sys.executable).with_name("varhone"), *call_arguments(pair, tmp_path / "calls.vcf")]
    shown = b""
    with subprocess.Popen(command, stderr=theirs, env={**os.environ, "TERM": "xterm"}) as process:
        os.close(theirs)
        with suppress(OSError):  # how Linux reports that the other end closed
            while piece := os.read(ours, 4096):
                shown += piece
    os.close(ours)
    assert process.returncode == 0
    assert b"Calling" in shown


def test_bad_input_is_one_line_and_exit_1(pair, tmp_path):
    (tmp_path / "x.bed").write_text("nowhere\t1\t2\n")
    result = run_cli(*call_arguments(pair, tmp_path / "calls.vcf"), "--regions", tmp_path / "x.bed")
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert line.startswith(f"varhone: error: {tmp_path / 'x.bed'}, line 1: contig 'nowhere'")
    assert not (tmp_path / "calls.vcf").exists()


def test_the_first_run_says_that_it_compiles_and_the_second_does_not(pair, tmp_path):
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    runs = [run_cli(*call_arguments(pair, tmp_path / "calls.vcf"), env=environment) for _ in range(2)]
    assert [(run.returncode, run.stderr.count("compiling")) for run in runs] == [(0, 1), (0, 0)]


def test_spike_train_call_and_evaluate_chain(reference, person, tmp_path):
    steps = [
        ("spike", person, "-r", reference, "--spacing", 100, "-o", "pair"),
        ("train", "pair", "--epochs", 2, "-o", "lab.model"),
        (
            "call",
            "-t",
            "pair/tumor.bam",
            "-n",
            "pair/normal.bam",
            "-r",
            reference,
            "--model",
            "lab.model",
            "-o",
            "c.vcf",
        ),
        (
            "evaluate",
            "c.vcf",
            "--truth",
            "pair/truth.vcf.gz",
            "-r",
            reference,
            "--regions",
            "pair/regions.bed",
        ),
    ]
    results = [run_cli("somatic", *step, cwd=tmp_path, check=True) for step in steps]
    header, snv, *_ = (line.split("\t") for line in results[-1].stdout.splitlines())
    assert float(dict(zip(header, snv, strict=True))["best_f1"]) > 0.8
    shown = json.loads(run_cli("models", "show", tmp_path / "lab.model").stdout)
    assert shown["thresholds"] == json.loads(results[1].stdout)["thresholds"]
    assert len(shown["card"]["training_losses"]) == len(shown["card"]["validation_losses"])
    assert "Training curves" in (tmp_path / "lab.model.html").read_text()


def test_demo_prints_good_scores_and_keeps_a_usable_pair(tmp_path):
    printed = run_cli("demo", tmp_path / "demo", check=True).stdout
    rows = {fields[0]: fields for fields in map(str.split, printed.splitlines()) if fields}
    assert min(float(rows[kind][rows["kind"].index("f1")]) for kind in ("snv", "indel")) > 0.9
    assert float(rows["after"][3]) > max(float(rows["before"][3]), 0.9)
    assert (tmp_path / "demo/pair/reference.fa").read_text().startswith(">chr1")
    pages = [tmp_path / "demo" / name for name in ("report.html", "cnv_report.html")]
    assert printed.split()[-2:] == [page.as_uri() for page in pages]
    # The results know where their inputs are, though those were made in a scratch folder.
    pages.append(varhone.write_report(tmp_path / "demo/calls.vcf.gz", tmp_path / "again.html"))
    assert not any('role="note"' in page.read_text() for page in pages)
