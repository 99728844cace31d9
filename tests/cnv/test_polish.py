"""Polishing with the bundled model, on simulated cohorts whose CNVs the tests put in."""

import csv
from dataclasses import replace

import numpy as np
import pytest

import varhone
from tests.cnv.lab import FEMALE, MALE, Lab, X, Y
from tests.helpers import rewrite_bam, run_cli
from varhone.cnv.calls import DEL, DUP, NO_CALL, CnvCall
from varhone.cnv.cohort import Cohort
from varhone.cnv.depth_files import load_depth
from varhone.cnv.depth_matrix import write_matrix
from varhone.cnv.levels import levels_of
from varhone.cnv.ploidy import proved_build
from varhone.models.file import SHORT_READ_MODEL
from varhone.synth.cohorts import write_calls
from varhone.synth.simulate import simulate_sample


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.mark.parametrize("samples", [3, 20, 400])
def test_calls_are_kept_rejected_and_reversed_with_their_copy_numbers(tmp_path, samples):
    lab = Lab(tmp_path, samples)
    for first, ratio in ((100, 0.5), (300, 0), (500, 1.5), (700, 2), (900, 3.5), (1100, 0.5)):
        lab.change(2, first, ratio)
    kinds = {100: DEL, 300: DEL, 500: DUP, 700: DUP, 900: DUP, 1100: DUP, 1300: DEL, 1500: DUP}
    verdicts = lab.verdicts(*(lab.call(2, first, kind) for first, kind in kinds.items()))
    assert verdicts.pop(4) in [(DUP, 6), (DUP, 7), (DUP, 8)]
    assert verdicts == [(DEL, 1), (DEL, 0), (DUP, 3), (DUP, 4), (DEL, 1), (NO_CALL, 2), (NO_CALL, 2)]


def test_a_whole_chromosome(tmp_path):
    lab = Lab(tmp_path)
    lab.change(4, 0, 1.5, size=700)
    assert lab.verdicts(lab.call(4, 0, DUP, 700), lab.call(5, 0, DUP, 700)) == [(DUP, 3), (NO_CALL, 2)]


def test_non_carriers_of_a_deletion_that_most_samples_have_are_not_gains(lab):
    lab.change(slice(0, 10), 100, 0.5)
    lab.change(slice(10, 14), 100, 0)
    calls = lab.call(0, 100, DEL), lab.call(10, 100, DEL), lab.call(15, 100, DUP), lab.call(16, 100, DEL)
    assert lab.verdicts(*calls) == [(DEL, 1), (DEL, 0), (NO_CALL, 2), (NO_CALL, 2)]


@pytest.mark.parametrize("samples", [slice(None), slice(1, None, 2)], ids=["both sexes", "males only"])
def test_sex_chromosomes_are_judged_against_the_right_ploidy(lab, samples):
    lab.change(MALE, X + 200, 0)
    lab.change(MALE, X + 250, 2)
    lab.change(MALE, X + 5, 0.5)
    lab.change(MALE, Y + 100, 0)
    sites = (
        (X + 150, DEL),
        (X + 200, DEL),
        (X + 250, DUP),
        (X + 5, DEL),
        (X + 25, DUP),
        (Y + 100, DEL),
        (Y + 120, DEL),
    )
    verdicts = lab.verdicts(*(lab.call(MALE, *site) for site in sites), samples=samples)
    assert verdicts == [(NO_CALL, 1), (DEL, 0), (DUP, 2), (DEL, 1), (NO_CALL, 2), (DEL, 0), (NO_CALL, 1)]


def test_a_female_has_two_xs_and_no_y_to_lose(lab):
    lab.change(FEMALE, X + 200, 0.5)
    result = lab.polish(
        lab.call(FEMALE, X + 200, DEL), lab.call(FEMALE, X + 150, DUP), lab.call(FEMALE, Y + 100, DEL)
    )
    assert [(verdict.call, verdict.copy_number) for verdict in result.verdicts] == [
        (DEL, 1),
        (NO_CALL, 2),
        (NO_CALL, 0),
    ]
    assert list(result.sexes.values()) == ["female", "male"] * 10


def test_sex_is_found_from_x_alone(tmp_path):
    lab = Lab(tmp_path, 7, {"1": X, "X": 300})
    for samples, sexes in ((slice(None), "fmfmfmf"), (slice(0, 1), "f"), (slice(1, None, 2), "mmm")):
        assert sexes_of(lab.polish(samples=samples)) == sexes


def sexes_of(result):
    return "".join(sex[0] for sex in result.sexes.values())


@pytest.mark.parametrize("samples", [slice(None), slice(1, 2)], ids=["in a cohort", "alone"])
@pytest.mark.parametrize("left", [0, np.nan])
def test_a_male_who_lost_much_of_y_is_still_male(lab, samples, left):
    lab.depth[MALE, Y + 60 :] = left
    assert lab.polish(samples=samples).sexes["S002"] == "male"


def test_sex_survives_odd_samples_and_poor_y_probes(lab):
    lab.change(slice(None), Y, 0, size=95)
    lab.depth[4] = 0
    lab.change(6, X + 60, 1.5, size=340)
    lab.change(7, X + 100, 0, size=100)
    assert sexes_of(lab.polish()) == "fm" * 10
    assert sexes_of(lab.polish(samples=slice(0, None, 2))) == "f" * 10


def test_real_women_whose_y_probes_catch_x_are_female(shared_data):
    cohort = load_depth([shared_data / "data/cnv/train/trios18_exome/counts.tsv.gz"])
    mothers, fathers = (
        [row for row, name in enumerate(cohort.samples) if name.endswith(end)] for end in (".mo", ".fa")
    )
    for rows, sex in ((mothers, FEMALE), (fathers, MALE)):
        for group in (rows, *([row] for row in rows)):
            levels = levels_of(
                Cohort(cohort.targets, [cohort.samples[row] for row in group], cohort.depth[group]), "GRCh37"
            )
            assert set(levels.sexes) == {sex}


def test_a_table_gives_the_sexes_that_an_x_only_panel_cannot(tmp_path, caplog):
    lab = Lab(tmp_path, 10, {"X": 300})
    lab.targets.starts[:] += 10**6  # past the PAR, which would stand in for an autosome
    lab.targets.ends[:] += 10**6
    lab.change(MALE, 200, 2, size=25)
    assert lab.verdicts(lab.call(MALE, 200, DUP, 25)) == [(DUP, 4)]
    assert "only a guess" in caplog.text
    rows = "".join(f"{name},{'FM'[row % 2]}\r\n" for row, name in enumerate(lab.cohort.samples))
    (tmp_path / "sex.csv").write_text(f"Sample,Sex\r\n{rows}")
    assert lab.verdicts(lab.call(MALE, 200, DUP, 25), sex=tmp_path / "sex.csv") == [(DUP, 2)]


@pytest.mark.parametrize(("ratio", "expected"), [(0.5, (DEL, 1)), (1.5, (DUP, 3))])
def test_an_event_over_a_third_of_a_small_panel(tmp_path, ratio, expected):
    lab = Lab(tmp_path, 20, {"1": 900})
    lab.change(3, 100, ratio, size=300)
    lab.change(3, 700, 0.5, size=3)
    calls = lab.call(3, 100, expected[0], 300), lab.call(3, 700, DEL, 3), lab.call(4, 0, DUP, 600)
    assert lab.verdicts(*calls) == [expected, (DEL, 1), (DUP, None)]


def test_a_reference_that_fits_no_copy_number_misleads_nobody(lab):
    lab.change(2, 100, 0.5, size=10)
    lab.change(2, 110, 0, size=8)
    lab.change(5, 100, 1.5, size=18)
    verdicts = lab.polish(*(lab.call(sample, 100, DUP, 18) for sample in range(3, 12))).verdicts
    assert [verdict.evidence.depth_ratio for verdict in verdicts] == pytest.approx(
        [1, 1, 1.5, *[1] * 6], abs=0.12
    )
    assert [verdict.call == DUP for verdict in verdicts] == [sample == 5 for sample in range(3, 12)]


def test_too_few_targets_or_reads_are_not_assessable(lab, tmp_path):
    lab.depth[MALE] = np.random.default_rng(0).poisson(lab.depth[MALE] / 300)
    calls = lab.call(MALE, 100, DEL, 30), lab.call(MALE, Y + 100, DEL)
    assert lab.verdicts(*calls) == lab.verdicts(*calls, samples=slice(1, 2)) == [(DEL, None)] * 2
    lab = Lab(tmp_path, 20, {"1": 12})
    assert lab.verdicts(lab.call(0, 2, DEL, 2)) == [(DEL, None)]


def test_the_build_follows_from_targets_past_a_contigs_end(lab):
    assert proved_build(lab.targets) is None
    assert proved_build(replace(lab.targets, ends=lab.targets.ends + 153_000_000)) == "GRCh38"


def test_two_capture_kits_in_one_cohort(lab):
    lab.depth[14:] *= np.random.default_rng(0).lognormal(0, 0.7, len(lab.targets))
    lab.change(slice(14, None), 300, 0.4)
    lab.change(slice(14, None), 500, 0)
    lab.change(15, 100, 0.5)
    verdicts = lab.verdicts(
        lab.call(15, 100, DEL), lab.call(15, 300, DEL), lab.call(15, 500, DEL), lab.call(0, 300, DUP)
    )
    assert verdicts == [(DEL, 1), (NO_CALL, 2), (DEL, None), (NO_CALL, 2)]


def test_calls_without_usable_depth_are_marked_and_kept(lab, caplog):
    lab.change(slice(None), 300, 0)
    lab.depth[2, 500:508] = np.nan
    lab.depth[6] = np.random.default_rng(0).poisson(lab.depth[6] / 1000)
    lab.change(2, 100, 0.5)
    between = lab.call(2, 700, DEL)._replace(start=1000, end=2000)
    result = lab.polish(
        lab.call(2, 300, DEL), lab.call(2, 500, DEL), between, lab.call(6, 900, DEL), lab.call(2, 100, DEL)
    )
    with result.output.open() as table:
        rows = [
            (row["call"], row["copy_number"], row["status"]) for row in csv.DictReader(table, delimiter="\t")
        ]
    assert rows == [(DEL, "NA", "not_assessable")] * 4 + [(DEL, "1", "assessed")]
    assert "S007 has too little depth" in caplog.text


def test_the_scale_and_unit_of_depth_do_not_matter(lab):
    lab.change(2, 100, 0.7, size=2)
    calls = [lab.call(2, 100, DEL, 2), *(lab.call(2, first, DUP, 1) for first in range(200, 220))]
    before = [verdict.probability for verdict in lab.polish(*calls).verdicts]
    lab.depth[2] *= 3
    assert [verdict.probability for verdict in lab.polish(*calls).verdicts] == pytest.approx(before, abs=1e-3)


def test_a_sample_alone_gives_weaker_probabilities(lab):
    sites = range(100, 2900, 200)
    for first in sites:
        lab.change(0, first, 0.5, size=3)
    calls = [lab.call(0, first + offset, DEL, 3) for offset in (0, 100) for first in sites]
    alone, together = (
        np.reshape(
            [verdict.probability for verdict in lab.polish(*calls, samples=samples).verdicts], (2, -1)
        ).mean(1)
        for samples in (slice(0, 1), slice(None))
    )
    assert together[0] > alone[0] > alone[1] + 0.1 > together[1] + 0.1


def test_min_probability_moves_the_line(lab):
    lab.change(2, 100, 0.5)
    assert lab.verdicts(lab.call(2, 100, DEL), min_probability=1) == [(NO_CALL, 2)]
    false = [lab.call(2, first, kind) for first in (300, 500) for kind in (DEL, DUP)]
    assert [kind for kind, _ in lab.verdicts(*false, min_probability=0)] == [DEL, DUP] * 2


@pytest.mark.parametrize("in_panel", [False, True])
def test_one_sample_against_a_panel(lab, tmp_path, in_panel):
    lab.change(0, 100, 0.5, size=3)
    assert (
        varhone.cnv_panel([lab.matrix(slice(0 if in_panel else 1, None))], tmp_path / "kit.panel")
        == 19 + in_panel
    )
    calls = lab.call(0, 100, DEL, 3), lab.call(0, 300, DEL, 3), lab.call(0, X + 200, DUP)
    result = lab.polish(*calls, samples=slice(0, 1), panel=tmp_path / "kit.panel")
    assert [(verdict.call, verdict.evidence.reference_samples) for verdict in result.verdicts] == [
        (DEL, 19),
        (NO_CALL, 19),
        (NO_CALL, 19),
    ]
    assert b"S002" not in (tmp_path / "kit.panel").read_bytes()


def test_a_bam_is_measured_on_its_panels_targets(reference, person, tmp_path):
    bams = [simulate_sample(reference, tmp_path / f"{seed}.bam", depth=40, seed=seed) for seed in range(3)]
    varhone.cnv_depth(bams, tmp_path / "cohort.tsv.gz", window=300)
    varhone.cnv_panel([tmp_path / "cohort.tsv.gz"], tmp_path / "kit.panel")

    def lose_one_copy(read):
        read.is_duplicate = (
            read.reference_name == "one" and 9000 < read.reference_start < 12_000 and read.is_read1
        )

    calls = write_calls(
        tmp_path / "calls.tsv", [CnvCall("person101", "one", at, at + 3000, DEL) for at in (9000, 21_000)]
    )
    carrier = rewrite_bam(person, tmp_path / "carrier.bam", lose_one_copy)
    result = varhone.polish_cnv([calls], [carrier], tmp_path / "polished.tsv", panel=tmp_path / "kit.panel")
    assert [(verdict.call, verdict.copy_number) for verdict in result.verdicts] == [(DEL, 1), (NO_CALL, 2)]


def test_bad_input_names_the_file_and_leaves_no_output(lab, tmp_path):
    call, panel = lab.call(0, 100, DEL), tmp_path / "kit.panel"
    varhone.cnv_panel([lab.matrix()], panel)
    content = panel.read_bytes()
    (tmp_path / "cut.panel").write_bytes(content[:-50])
    with (tmp_path / "new.panel").open("wb") as file:
        np.savez(file, panel_format_version=2)

    def refused(message, *calls, **options):
        with pytest.raises(varhone.InputError, match=message):
            lab.polish(*calls, **options)
        assert not (tmp_path / "polished.tsv").exists()

    refused("calls.tsv, line 3: sample 'nobody' has no depth", call, call._replace(sample="nobody"))
    refused("calls.tsv, line 2: 1:11-20 falls on no target", call._replace(start=10, end=20))
    refused("cut.panel: is not a varhone panel", call, panel=tmp_path / "cut.panel")
    refused("is not a varhone panel", call, panel=SHORT_READ_MODEL)
    refused("new.panel: has format version 2", call, panel=tmp_path / "new.panel")
    refused("kit.panel: was made for GRCh37", call, panel=panel, build="hg38")
    refused("is a model for 'somatic'", call, model=SHORT_READ_MODEL)
    write_matrix(tmp_path / "means.tsv", lab.cohort, "mean", 0)
    varhone.cnv_panel([tmp_path / "means.tsv"], tmp_path / "means.panel")
    refused(
        "holds read counts, but .*means.panel was made from mean depths", call, panel=tmp_path / "means.panel"
    )
    lab.targets.ends[5] += 1
    refused("depth.tsv: its targets differ from those of .*kit.panel", call, panel=panel)


def test_the_command_takes_several_depth_files_after_one_option(lab, tmp_path):
    lab.change(12, 100, 0.5)
    calls = write_calls(tmp_path / "calls.tsv", [lab.call(12, 100, DEL), lab.call(1, 100, DEL)])
    halves = lab.matrix(slice(0, 10), "a.tsv"), lab.matrix(slice(10, None), "b.tsv")
    result = run_cli("cnv", "polish", calls, "--depth", *halves, "-o", tmp_path / "kept.bed", check=True)
    assert "of 2 calls, 1 were rejected" in result.stderr
    [row] = [
        line.split("\t")
        for line in (tmp_path / "kept.bed").read_text().splitlines()
        if not line.startswith("#")
    ]
    assert row[:4] == ["1", str(lab.targets.starts[100]), str(lab.targets.ends[107]), DEL]


def test_real_callers_calls_on_real_depth(shared_data, tmp_path):
    folder = shared_data / "data/cnv/train/spiked_trios18_chr2_3"
    result = varhone.polish_cnv([folder / "calls"], [folder / "counts.tsv.gz"], tmp_path / "polished.tsv")
    evaluation = varhone.evaluate_cnv(
        [result.output],
        [folder / "truth.tsv"],
        targets=folder / "counts.tsv.gz",
        unknown=folder / "unknown.bed",
    )
    assert evaluation.scores[1].true_kept > 0.97
    assert evaluation.scores[1].false_dropped > 0.85


def test_verdicts_depend_on_neither_the_threads_nor_the_other_calls(tmp_path):
    lab = Lab(tmp_path, 40)
    draws = np.random.default_rng(1).integers([40, X - 100, 99], size=(2100, 3)).tolist()
    calls = [lab.call(sample, first, DEL, size + 1) for sample, first, size in draws]
    alone, written = lab.polish(*calls, threads=1).verdicts, (tmp_path / "polished.tsv").read_bytes()
    assert lab.polish(*calls, threads=3).verdicts == alone
    assert (tmp_path / "polished.tsv").read_bytes() == written
    assert lab.polish(*calls[:3]).verdicts == alone[:3]
