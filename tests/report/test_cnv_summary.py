"""What `cnv polish` and `cnv call` write beside their output, and reading it all back."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import varhone
from tests.cnv.lab import Lab
from tests.real_files.test_outputs import content, with_room_for
from tests.report.conftest import HOSTILE
from varhone.cnv.callers import read_calls
from varhone.cnv.locus import FLANK
from varhone.cnv.profiles import MOST_TARGETS, STEPS, UNKNOWN
from varhone.cnv.results import read_verdicts
from varhone.cnv.summary import companions, load_summary


def rounded(verdict):
    values = [
        *verdict.original[:-1],
        *verdict[1:4],
        *verdict.evidence,
        *(verdict.breakpoints or ()),
        *verdict[6:],
    ]
    return [round(value, 4) if isinstance(value, float) else value for value in values]


@pytest.mark.parametrize("ending", ["tsv", "vcf.gz"])
def test_verdicts_read_back_as_they_were(cnvs, tmp_path, ending):
    calls, depth, targets = cnvs.lab.folder / "calls.tsv", cnvs.lab.folder / "depth.tsv", tmp_path / "kit.bed"
    kit = cnvs.lab.targets
    rows = (
        f"{kit.contig_of(i)}\t{kit.starts[i]}\t{kit.ends[i]}\tG{i // 6}_exon{i % 6}\n"
        for i in range(len(kit))
    )
    targets.write_text("".join(rows))
    result = varhone.polish_cnv([calls], [depth], tmp_path / f"out.{ending}", targets=targets, discover=True)
    read = read_verdicts(result.output)
    assert read.is_polished
    assert sorted(map(rounded, read.verdicts), key=str) == sorted(map(rounded, result.verdicts), key=str)
    assert not read_verdicts(cnvs.called.output).is_polished
    assert read_verdicts(calls) is None


def test_a_profile_shows_the_change_against_flat_flanks_and_references(cnvs):
    profiles = load_summary(cnvs.polished.output).profiles
    loss, gain = (profiles.of(call) for call in cnvs.true[:2])
    assert loss.rows.tolist() == list(range(100 - FLANK, 108 + FLANK))
    assert (len(gain.inside), gain.rows[gain.inside][[0, -1]].tolist()) == (MOST_TARGETS, [500, 579])
    for profile, ratio in ((loss, 0.5), (gain, 1.5)):
        ratios = np.where(profile.ratios == UNKNOWN, np.nan, profile.ratios / STEPS)
        assert np.nanmedian(ratios[profile.inside, 0]) == pytest.approx(ratio, abs=0.08)
        assert np.nanmedian(np.delete(ratios, profile.inside, 0)[:, 0]) == pytest.approx(1, abs=0.08)
        least, lower, upper, most = np.nanmedian(ratios[:, 1:], 0)
        assert 0.5 < least < lower < 1 < upper < most < 1.5
    assert [profiles.of(verdict.original) for verdict in cnvs.polished.verdicts[-2:]] == [None, None]


@pytest.mark.parametrize(("samples", "carriers"), [(20, slice(1, 10)), (3, slice(1, 2))])
def test_other_samples_losses_do_not_make_a_normal_one_look_like_a_gain(tmp_path, samples, carriers):
    lab = Lab(tmp_path, samples)
    lab.change(carriers, 200, 0.5, size=16)
    calls = lab.call(0, 200, "DUP", size=16), lab.call(1, 200, "DEL", size=16)
    profiles = load_summary(lab.polish(*calls).output).profiles
    normal, carrier = (np.median(each.ratios[each.inside], 0) / STEPS for each in map(profiles.of, calls))
    assert (normal[0], carrier[0]) == pytest.approx((1, 0.5), abs=0.12)
    assert normal[1] < 0.6 and carrier[4] < 1.3


def test_a_lone_sample_has_a_profile_without_references(tmp_path):
    lab = Lab(tmp_path, 1)
    result = lab.polish(lab.call(0, 200, "DEL"))
    ratios = load_summary(result.output).profiles.of(result.verdicts[0].original).ratios
    assert (ratios[:, 0] != UNKNOWN).any() and (ratios[:, 1:] == UNKNOWN).all()


def test_polishing_measures_quality_as_calling_does(cnvs):
    surveyed = {each.sample: each for each in load_summary(cnvs.called.output).quality}
    glanced = load_summary(cnvs.polished.output).quality
    assert [(each.status, each.calls) for each in glanced] == [
        *(("ok", calls) for calls in (1, 1, 0, 1, 1)),
        ("failed", 1),
    ]
    for each in glanced[:-1]:
        assert each.noise == pytest.approx(surveyed[each.sample].noise, rel=0.12)
        assert (each.sex, each.losses_missed) == (surveyed[each.sample].sex, None)


def test_results_become_data_frames_like_the_table(cnvs):
    frame = cnvs.polished.to_pandas()
    pd.testing.assert_frame_equal(
        frame, pd.read_csv(cnvs.polished.output, sep="\t", dtype={"chrom": str}), atol=1e-4, check_dtype=False
    )
    assert frame["sample"][0] == HOSTILE
    assert cnvs.called.to_pandas()["start_low"].tolist() == [v.breakpoints[0] for v in cnvs.called.verdicts]


def test_multiqc_loads_the_table(cnvs, tmp_path):
    command = [sys.executable, "-m", "multiqc", "--no-version-check", "--no-ai", "--strict", "-o", tmp_path]
    subprocess.run([*command, companions(cnvs.called.output).multiqc], check=True, capture_output=True)
    table = pd.read_csv(next(tmp_path.glob("multiqc_data/*varhone_cnv*.txt")), sep="\t", quoting=3)
    assert sorted(table["status"]) == ["failed", *["ok"] * 19]
    assert "<script>alert(1)" not in (tmp_path / "multiqc_report.html").read_text()


@pytest.fixture
def copied(cnvs, tmp_path):
    for path in (cnvs.polished.output, *companions(cnvs.polished.output)):
        shutil.copy(path, tmp_path)
    return tmp_path / cnvs.polished.output.name


def test_companions_of_other_calls_are_not_used(cnvs, copied):
    assert load_summary(copied).profiles
    shutil.copy(companions(cnvs.called.output).profiles, companions(copied).profiles)
    assert load_summary(copied).profiles is None
    copied.write_text(copied.read_text().replace("DUP", "DEL"))
    assert load_summary(copied) is None


def test_damaged_or_newer_companions_are_refused(copied):
    summary, _, profiles = companions(copied)
    profiles.write_bytes(profiles.read_bytes()[:-100])
    with pytest.raises(varhone.InputError, match="holds no profiles, or is damaged"):
        load_summary(copied)
    summary.write_text(json.dumps(json.loads(summary.read_text()) | {"format_version": 2}))
    with pytest.raises(varhone.InputError, match="format version 2"):
        load_summary(copied)
    summary.write_text("[]")
    with pytest.raises(varhone.InputError, match="is not a CNV summary"):
        load_summary(copied)


@pytest.mark.parametrize(
    ("job", "room", "name"),
    [("polish", 100, "out.vcf.gz"), ("polish", 20_000, "out.vcf.gz"), ("call", 20_000, "out.tsv")],
)
def test_a_full_disk_leaves_an_earlier_result_as_it_was(cnvs, tmp_path, job, room, name):
    """The lesser room holds no output, and the greater all but the profiles."""
    calls, depth, output = cnvs.lab.folder / "calls.tsv", cnvs.lab.folder / "depth.tsv", tmp_path / name
    for path in (output, *companions(output), tmp_path / "quality.tsv", tmp_path / "out.vcf.gz.csi"):
        path.write_text("earlier")
    before = content(tmp_path)
    jobs = {
        "polish": lambda: varhone.polish_cnv([calls], [depth], output, threads=1),
        "call": lambda: varhone.call_cnv([depth], output, quality=tmp_path / "quality.tsv", threads=1),
    }
    with pytest.raises(varhone.InputError, match="cannot be written") as refusal:
        with_room_for(room, jobs[job])
    assert refusal.value.args[0] == output
    assert content(tmp_path) == before and len(list(tmp_path.iterdir())) == len(before)
    jobs[job]()
    assert load_summary(output).profiles
    assert (tmp_path / "out.vcf.gz.csi").exists() == (job == "call")


def test_a_folder_of_calls_may_hold_their_companions(cnvs, copied):
    assert len(read_calls([copied.parent])) == len(cnvs.polished.verdicts)
