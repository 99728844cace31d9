"""Runs that are killed, interrupted or started twice."""

import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

import varhone
from tests.scaling.rigs import command, finished_parts, journal_of, wait_until
from varhone.execution import identity
from varhone.models.file import SHORT_READ_MODEL
from varhone.somatic.calling import Calling
from varhone.somatic.output import Companions

STALLING = """
import itertools
from varhone.cli.main import main
from varhone.somatic.calling import Calling
from varhone.somatic.output import Companions

def call(self, spans, original=Calling.call, count=itertools.count()):
    if next(count) >= 2:
        self._abandoned.wait()
    return original(self, spans)

Calling.call = call
main()
"""


def interrupt(files, output, after=2, **options):
    def progress(done, total):
        if done / total >= after / 7 - 0.01:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        varhone.call_somatic(*files, output, parts=7, threads=1, progress=progress, **options)


@pytest.fixture
def parts_run(monkeypatch):
    run, original = [], Calling.call
    monkeypatch.setattr(Calling, "call", lambda self, spans: run.append(spans) or original(self, spans))
    return run


@pytest.mark.parametrize("torn", [0, 1, 30])
def test_only_unfinished_parts_are_redone(genome, expected, tmp_path, parts_run, torn):
    output = tmp_path / "calls.vcf"
    interrupt(genome, output, after=4)
    journal = journal_of(output)
    assert journal.stat().st_size < 0.01 * (genome[0].stat().st_size + genome[1].stat().st_size)
    os.truncate(journal, journal.stat().st_size - torn)
    (journal.parent / ".calls.vcf.draft").mkdir()
    interrupt(genome, output, after=5)
    varhone.call_somatic(*genome, output, parts=7, threads=2)
    assert len(parts_run) == 7 + bool(torn)
    assert output.read_text() == expected.read_text()
    assert set(tmp_path.iterdir()) == {output, *Companions.of(output)}


def test_parts_of_other_inputs_settings_or_models_are_refused(genome, expected, tmp_path):
    output, model = tmp_path / "calls.vcf", varhone.load_model(SHORT_READ_MODEL)
    replace(model, thresholds=model.thresholds | {"pass_qual": 1}).save(tmp_path / "x.model")
    interrupt(genome, output)
    usual = dict(zip(("tumor", "normal", "reference"), genome, strict=True)) | {"output": output, "parts": 7}
    for named, change in {
        "tumor, normal": {"tumor": genome[1], "normal": genome[0]},
        "min_qual": {"min_qual": 3},
        "min_mapq": {"rules": varhone.CandidateRules(min_mapq=11)},
        "model": {"model": tmp_path / "x.model"},
        "exclude": {"exclude": expected},
        "parts": {"parts": 6},
    }.items():
        with pytest.raises(
            varhone.InputError, match=f"unfinished run that differs in {named}; .* remove .*resume"
        ):
            varhone.call_somatic(**usual | change)
    assert finished_parts(output) == 2
    shutil.rmtree(journal_of(output).parent)
    assert varhone.call_somatic(**usual, min_qual=3).passed


def test_a_large_file_is_known_by_its_time_and_a_small_one_by_its_content(tmp_path, monkeypatch):
    monkeypatch.setattr(identity, "_READ_WHOLE", 1 << 18)
    for size in (1 << 18, 1 << 19):
        (tmp_path / "file").write_bytes(bytes(size))
        before = identity.fingerprint(tmp_path / "file")
        os.utime(tmp_path / "file", (0, 0))
        assert (identity.fingerprint(tmp_path / "file") == before) == (size == 1 << 18)


def test_bad_input_found_late_leaves_nothing(genome, tmp_path, parts_run):
    bad = shutil.copy(genome[0], tmp_path / "t.bam")
    shutil.copy(f"{genome[0]}.csi", f"{bad}.csi")
    with bad.open("r+b") as file:
        file.seek(bad.stat().st_size * 9 // 10)
        file.write(bytes(100))
    (tmp_path / "out").mkdir()
    with pytest.raises(varhone.InputError, match="corrupt"), pytest.MonkeyPatch.context() as patch:
        patch.setattr("varhone.somatic.learning.sampling._lay_probes", lambda *_: [])
        patch.setattr("varhone.somatic.inputs._SAMPLED_READS", 1)
        varhone.call_somatic(bad, *genome[1:], tmp_path / "out/calls.vcf", parts=7, threads=1)
    assert len(parts_run) > 5
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize(
    ("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 143)]
)
def test_a_signalled_run_leaves_no_process_and_resumes(genome, expected, tmp_path, parts_run, stop, status):
    output = tmp_path / "calls.vcf"
    arguments = command("call", genome, output, "--parts", 7, "--threads", 2)[1:]
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + STALLING
    with subprocess.Popen([sys.executable, "-c", script, *arguments], start_new_session=True) as process:
        try:
            wait_until(lambda: finished_parts(output) == 2, process)
            with pytest.raises(varhone.InputError, match="is being written by another run"):
                varhone.call_somatic(*genome, output, parts=7)
        finally:
            process.send_signal(stop)
    assert process.returncode == status
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)
    assert not output.exists()
    varhone.call_somatic(*genome, output, parts=7)
    assert (len(parts_run), output.read_text()) == (5, expected.read_text())


def test_a_second_run_in_one_process_is_refused_too(pair, calls, tmp_path):
    refusals = []

    def progress(done, total):
        if not done:
            with pytest.raises(varhone.InputError, match="another run") as raised:
                varhone.call_somatic(*pair.files[:3], tmp_path / "calls.vcf.gz")
            refusals.append(raised)

    varhone.call_somatic(*pair.files[:3], tmp_path / "calls.vcf.gz", progress=progress)
    assert refusals
    assert (tmp_path / "calls.vcf.gz").read_bytes() == calls.read_bytes()


def test_running_out_of_memory_is_exit_137(pair, tmp_path):
    script = STALLING.replace("if next(count) >= 2:\n        self._abandoned.wait()", "bytearray(1 << 60)")
    arguments = command("call", pair.files, tmp_path / "calls.vcf")[1:]
    ended = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert ended.returncode == 137
    assert ended.stderr.splitlines()[-1].startswith("varhone: error: out of memory; ")
