"""Where the normal copy number is in doubt: small panels, doubtful sexes and the mitochondrion."""

import numpy as np
import pytest

import varhone
from tests.cnv.lab import MALE, Lab
from varhone.cnv.calls import DEL, DUP, NO_CALL


def haemophilia_panel(folder):
    """On GRCh38, whose F8 lies in GRCh37's PAR2. No target is past the end of a GRCh37 contig."""
    lab = Lab(folder, 12, {"1": 400, "X": 200})
    for column in (lab.targets.starts, lab.targets.ends):
        column[400:] += 151_900_000
    assert lab.targets.starts[560] > 154_931_043 and lab.targets.ends[-1] < 155_260_560
    return lab


def test_the_depth_of_each_sex_tells_the_build_of_a_gene_panel(tmp_path):
    lab = haemophilia_panel(tmp_path)
    lab.depth[1::2, 400:][:, lab.targets.starts[400:] < 151_900_000 + 2_699_520] //= 2  # no PAR1 any more
    lab.change(3, 580, 2)
    assert lab.verdicts(lab.call(MALE, 580, DEL), lab.call(3, 580, DUP)) == [(NO_CALL, 1), (DUP, 2)]
    varhone.cnv_panel([lab.matrix()], tmp_path / "kit.panel")
    assert np.load(tmp_path / "kit.panel")["build"] == "GRCh38"


@pytest.mark.parametrize("build", [None, "hg38"])
def test_a_build_that_nothing_tells_is_warned_of(tmp_path, caplog, build):
    haemophilia_panel(tmp_path).polish(samples=slice(1, None, 2), build=build)
    assert ("the build is taken to be GRCh37" in caplog.text) == (build is None)


def test_a_sex_that_y_contradicts_is_used_and_warned_of(tmp_path, caplog):
    lab = Lab(tmp_path, 4, {"1": 300, "X": 200, "Y": 150})
    (tmp_path / "sex.csv").write_text("sample,sex\nS001,F\nS002,F\nS003,F\nS004,M\n")
    assert lab.polish(sex=tmp_path / "sex.csv").sexes["S002"] == "female"
    assert [message[:33] for message in caplog.messages] == ["warning: S002 is judged as female"]


def test_a_few_targets_on_y_and_none_on_x_still_make_a_male(tmp_path, caplog):
    lab = Lab(tmp_path, 12, {"1": 300, "Y": 4})
    for column in (lab.targets.starts, lab.targets.ends):
        column[300:] += 10**7
    lab.depth[::2, 300:] = 0
    lab.change(MALE, 302, 0, size=2)
    assert lab.verdicts(lab.call(MALE, 302, DEL, 2)) == [(DEL, 0)]
    assert "only a guess" in caplog.text


@pytest.mark.parametrize(("spacing", "is_guess"), [(0, True), (500_000, False)])
def test_a_sex_from_one_gene_on_x_is_only_a_guess(tmp_path, caplog, spacing, is_guess):
    lab = Lab(tmp_path, 8, {"1": 300, "X": 200})
    for column in (lab.targets.starts, lab.targets.ends):
        column[360:] += np.arange(140) * spacing
    assert list(lab.polish().sexes.values()) == ["female", "male"] * 4
    assert ("only a guess" in caplog.text) == is_guess


def test_the_mitochondrion_has_no_copy_number_to_judge(tmp_path):
    lab = Lab(tmp_path, 12, {"1": 600, "chrM": 20})
    lab.change(2, 600, 0.5, size=20)
    verdicts = lab.polish(lab.call(2, 600, DEL, 20), discover=True).verdicts
    assert [(each.call, each.probability) for each in verdicts if each.original.contig == "chrM"] == [
        (DEL, None)
    ]
