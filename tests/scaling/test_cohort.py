"""Many pairs from a sample sheet."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import varhone
from tests.helpers import record_lines, run_cli
from varhone.execution.sheet import SamplesFailed
from varhone.somatic.calling import Calling

ENDINGS = ["", ".callable.bed", ".summary.json", ".tbi", "_mqc.json"]


def write_sheet(folder, *rows, header="sample,tumour,normal"):
    (folder / "pairs.csv").write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return folder / "pairs.csv"


def test_a_bad_sample_is_reported_and_the_rest_finish(pair, calls, tmp_path):
    good = pair.tumor, pair.normal
    rows = ("a", *good), ("lost", "no.bam", pair.normal), ("../b c", *good), ("x" * 300, *good)
    arguments = "--samples", write_sheet(tmp_path, *rows), "-r", pair.reference, "-o", tmp_path / "out"
    ended = run_cli("somatic", "cohort", *arguments, "--threads", 2)
    assert ended.returncode == 1
    assert f"sample lost failed: {tmp_path / 'no.bam'}: no such file" in ended.stderr
    assert "2 of its samples failed (lost, xxx" in ended.stderr.splitlines()[-1]
    names = ["%2E.%2Fb c.vcf.gz", "a.vcf.gz"]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == sorted(
        name + end for name in names for end in ENDINGS
    )
    assert [record_lines(tmp_path / "out" / name) for name in names] == [record_lines(calls)] * 2


@pytest.mark.parametrize("threads", [1, 3])
def test_a_second_run_redoes_only_what_failed_or_changed(pair, tmp_path, monkeypatch, threads):
    sheet = write_sheet(tmp_path, ("a", pair.normal, pair.tumor), ("b", pair.tumor, pair.normal))
    called, failing, original = set(), {"normal.bam"}, Calling.call

    def call(self, spans):
        called.add(name := self.inputs.tumor.path.name)
        if name in failing:
            raise varhone.InputError(name, "is corrupt", "copy it again")
        return original(self, spans)

    def run(**options):
        called.clear()
        return varhone.call_somatic_cohort(
            sheet, pair.reference, tmp_path / "out", threads=threads, **options
        )

    monkeypatch.setattr(Calling, "call", call)
    with pytest.raises(SamplesFailed) as raised:
        run()
    assert list(raised.value.failures) == ["a"]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [f"b.vcf.gz{end}" for end in ENDINGS]
    failing.clear()
    summaries = run()
    assert (list(summaries), called) == (["a", "b"], {"normal.bam"})
    assert (run(), called) == (summaries, set())
    assert run(min_normal_depth=500)["b"].passed == 0 < summaries["b"].passed


def test_a_row_may_have_its_own_regions_and_calls_on_any_executor(genome, every_option, tmp_path):
    options = dict(every_option)
    alone = varhone.call_somatic(*genome, tmp_path / "alone.vcf", **options).output
    (tmp_path / "theirs").mkdir()
    for file in options.pop("calls"):
        shutil.copy(file, tmp_path / "theirs")
    row = "a", *genome[:2], options.pop("regions"), "theirs"
    sheet = write_sheet(tmp_path, row, header="sample,tumor_bam,normal_bam,regions,calls")
    with ThreadPoolExecutor(2) as executor:
        summaries = varhone.call_somatic_cohort(
            sheet, genome[2], tmp_path / "out", executor=executor, **options
        )
    assert record_lines(summaries["a"].output) == record_lines(alone)


def test_a_cohort_with_no_good_sample_leaves_nothing(pair, tmp_path):
    sheet = write_sheet(tmp_path, ("a", pair.tumor, pair.tumor))
    with pytest.raises(SamplesFailed, match="none is left to write"):
        varhone.call_somatic_cohort(sheet, pair.reference, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [sheet]
