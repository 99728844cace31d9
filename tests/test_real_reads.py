"""The bundled model on real reads."""

from functools import partial

import pytest

import varhone
from tests.helpers import record_lines
from varhone.execution import plan
from varhone.somatic.scanning import windows
from varhone.synth.pair import PairFolder


def test_accuracy_on_reads_that_bwa_realigned(shared_data, tmp_path):
    pair = PairFolder(shared_data / "data/somatic/train/ensemble_pair")
    calls = varhone.call_somatic(*pair.files[:3], tmp_path / "calls.vcf", regions=pair.regions).output
    for score in varhone.evaluate_somatic(calls, pair.truth, pair.reference, regions=pair.regions)[:2]:
        assert score.recall > 0.8
        assert score.precision > 0.99


@pytest.mark.parametrize(
    ("name", "tumor", "normal"),
    [("ensemble_pair", "tumor", "normal"), ("ashkenazi_abo_2x250", "HG003", "HG004")],
)
def test_records_do_not_depend_on_the_cut(shared_data, tmp_path, monkeypatch, name, tumor, normal):
    folder = shared_data / "data/somatic/train" / name
    files = folder / f"{tumor}.bam", folder / f"{normal}.bam", folder / "reference.fa.gz"
    call = partial(varhone.call_somatic, *files, min_qual=0, allow_different_people=True)
    whole = record_lines(call(tmp_path / "a.vcf", threads=1).output)
    monkeypatch.setattr(plan, "SPAN_BASES", 6001)
    monkeypatch.setattr(windows, "WINDOW_BYTES", 1)
    assert len(whole) > 15
    assert record_lines(call(tmp_path / "b.vcf", threads=2).output) == whole
