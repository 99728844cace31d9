"""Calling simulated HiFi, ONT and CLR reads with the bundled model."""

import pysam
import pytest

import varhone
from tests.helpers import record_lines, records
from varhone.models.file import LONG_READ_MODEL, SHORT_READ_MODEL
from varhone.somatic.scanning import windows
from varhone.synth.long_simulate import simulate_long_sample
from varhone.synth.settings import NOTHING_PLANTED

# Simulated platform: what it is recognised as, and the least F1 of SNVs and of indels.
PLATFORMS = {
    "hifi": ("HiFi", 0.97, 0.9),
    "ont-r10": ("ONT", 0.95, 0.85),
    "ont-r9": ("ONT", 0.85, 0.6),
    "clr": ("CLR", 0.85, 0.15),
}


@pytest.fixture(scope="module", params=PLATFORMS)
def sample(request, reference, tmp_path_factory):
    bam = tmp_path_factory.mktemp("long") / f"{request.param}.bam"
    return simulate_long_sample(reference, bam, platform=request.param, depth=80, seed=77)


@pytest.fixture(scope="module")
def long_pair(sample, reference):
    planting = varhone.Planting(min_fraction=0.3, spacing=200)
    return varhone.spike(sample, reference, sample.with_name("pair"), planting=planting, seed=3)


@pytest.fixture(scope="module")
def long_calls(long_pair):
    return varhone.call_somatic(*long_pair.files[:3], long_pair.path.with_name("calls.vcf"), threads=1).output


def test_the_platform_is_recognised_and_planted_variants_are_found(sample, long_pair, long_calls):
    platform, *least = PLATFORMS[sample.stem]
    assert f"##platform={platform}\n" in long_calls.read_text()
    scores = varhone.evaluate_somatic(
        long_calls, long_pair.truth, long_pair.reference, regions=long_pair.regions
    )
    for score, f1 in zip(scores, least, strict=False):
        assert score.truth > 30
        assert score.f1 >= f1


def test_nothing_passes_in_one_person(sample, reference, tmp_path):
    quiet = varhone.spike(sample, reference, tmp_path / "quiet", planting=NOTHING_PLANTED)
    assert varhone.call_somatic(*quiet.files[:3], tmp_path / "calls.vcf").passed == 0


def test_records_do_not_depend_on_windows_regions_or_format(long_pair, long_calls, tmp_path, monkeypatch):
    crams = [tmp_path / "tumor.cram", tmp_path / "normal.cram"]
    for bam, cram in zip(long_pair.files, crams, strict=False):
        pysam.view("-C", "-T", str(long_pair.reference), "-o", str(cram), str(bam), catch_stdout=False)
        pysam.index(str(cram))
    (tmp_path / "part.bed").write_text("one\t9000\t21000\n")
    monkeypatch.setattr(windows, "WINDOW_BYTES", 1)
    part = varhone.call_somatic(
        *crams, long_pair.reference, tmp_path / "part.vcf", regions=tmp_path / "part.bed"
    )
    rows = zip(record_lines(long_calls), records(long_calls), strict=True)
    expected = [line for line, record in rows if record.contig == "one" and 9000 < record.pos <= 21000]
    assert len(expected) > 20
    assert record_lines(part.output) == expected


def test_long_and_short_do_not_mix(long_pair, pair, tmp_path):
    for files, model, message in [
        ((long_pair.tumor, pair.normal), None, "holds short reads, but"),
        (long_pair.files[:2], SHORT_READ_MODEL, "is a model for short reads"),
        (pair.files[:2], LONG_READ_MODEL, "is a model for long reads"),
    ]:
        with pytest.raises(varhone.InputError, match=message):
            varhone.call_somatic(*files, pair.reference, tmp_path / "calls.vcf", model=model)
