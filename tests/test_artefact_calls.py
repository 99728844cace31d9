"""Artefacts in the tumour's library alone: those that calling learns, and those that tuning does."""

import json

import pysam
import pytest

import varhone
from tests.helpers import record_lines, records, run_cli
from tests.test_qual import FIRST_RELEASED
from varhone.synth.artefacts import Ffpe, Motif, Oxidation, add_artefacts
from varhone.synth.pair import PairFolder
from varhone.synth.simulate import simulate_reference, simulate_sample
from varhone.training import lab

MOTIF = Motif("GGTA", "C", 0.15)


def reads_in(pair):
    return sum(int(pysam.view("-c", str(bam))) for bam in pair.files[:2])


def true_and_false(pair, tumor, output, **options):
    varhone.call_somatic(tumor, pair.normal, pair.reference, output, **options)
    scores = varhone.evaluate_somatic(output, pair.truth, pair.reference, regions=pair.regions)[:2]
    return sum(score.tp for score in scores), sum(score.fp for score in scores)


@pytest.mark.parametrize("damage", [Ffpe(0.02), Oxidation(0.006, site_share=0.015)], ids=repr)
def test_one_strand_damage_is_learned_from_the_sample(pair, damage, tmp_path):
    tumor = add_artefacts(pair.tumor, pair.reference, tmp_path / "tumor.bam", [damage])
    clean, _ = true_and_false(pair, pair.tumor, tmp_path / "clean.vcf")
    true, false = true_and_false(pair, tumor, tmp_path / "calls.vcf")
    assert true >= 0.9 * clean
    assert false <= 1
    assert 'libraryArtefacts="one-strand damage' in (tmp_path / "calls.vcf").read_text()
    assert sum(record.filter == "LowQual;Damage" for record in records(tmp_path / "calls.vcf")) >= 5

    (tmp_path / "two.bed").write_text("two\t0\t12000\n")
    varhone.call_somatic(tumor, *pair.files[1:3], tmp_path / "two.vcf", regions=tmp_path / "two.bed")
    whole = [line for line in record_lines(tmp_path / "calls.vcf") if line.startswith("two")]
    assert record_lines(tmp_path / "two.vcf") == whole


def test_tuning_on_a_normal_removes_the_labs_own_artefact(pair, tmp_path, monkeypatch):
    genome = simulate_reference(tmp_path / "other.fa", {"elsewhere": 60_000}, seed=4)
    clean = simulate_sample(genome, tmp_path / "clean.bam", depth=70, seed=4)
    normal = add_artefacts(clean, genome, tmp_path / "normal.bam", [MOTIF])
    monkeypatch.setattr(lab, "_MOST_PAIRS", 9)
    model = varhone.train_somatic([], tmp_path / "lab.model", normal=normal, reference=genome, threads=1)
    before, after = (model.card[key]["background"]["false"] for key in ("base_validation", "validation"))
    assert after <= 0.1 * before > 1
    assert not (tmp_path / "lab.model.work").exists()

    tumor = add_artefacts(pair.tumor, pair.reference, tmp_path / "tumor.bam", [MOTIF])
    true, false = true_and_false(pair, tumor, tmp_path / "calls.vcf")
    still_true, still_false = true_and_false(
        pair, tumor, tmp_path / "calls.vcf", model=tmp_path / "lab.model"
    )
    assert still_false <= 0.1 * false > 5
    assert still_true >= 0.97 * true


def test_a_real_pair_with_its_truth_tunes_a_tuned_model(pair, tmp_path):
    files = "-t", pair.tumor, "-n", pair.normal, "-r", pair.reference, "--truth", pair.truth, "--epochs", 1
    varhone.train_somatic([pair.path], tmp_path / "first.model", epochs=1)
    result = run_cli(
        "somatic", "train", *files, "--base-model", "first.model", "-o", "second.model", cwd=tmp_path
    )
    scores = json.loads(result.stdout)
    assert scores["validation"]["snv"]["passed"] >= 0.9 * scores["base_validation"]["snv"]["passed"] > 5


def test_genome_without_reads_is_no_evidence_of_few_false_calls(pair, tmp_path):
    longer = tmp_path / "longer.fa"
    longer.write_text(f"{pair.reference.read_text()}>unread\n{'ACGT' * 250_000}\n")
    pysam.faidx(str(longer))
    files = {"tumor": pair.tumor, "normal": pair.normal, "truth": pair.truth, "reference": longer}
    model = varhone.train_somatic([], tmp_path / "lab.model", **files, epochs=1)
    assert model.card["validation"]["background"]["bases"] < 12_000


def test_a_tumour_and_its_normal_are_pooled_and_split_again(pair, tmp_path, monkeypatch):
    monkeypatch.setattr(lab, "_MOST_PAIRS", 0)
    files = {"tumor": pair.tumor, "normal": pair.normal, "reference": pair.reference}
    model = varhone.train_somatic([], tmp_path / "lab.model", **files, epochs=1, work_dir=tmp_path)
    for folder in (made := list(tmp_path.glob("*.pair"))):
        assert reads_in(PairFolder(folder)) == pytest.approx(reads_in(pair), rel=0.01)
    assert len(made) == 6
    assert model.card["validation"]["snv"]["passed"] > 20


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ((), "nothing to learn from"),
        (("normal",), "without a reference"),
        (("tumor", "reference"), "only used with a normal"),
        (("normal", "reference", "truth"), "truth of no tumour"),
    ],
)
def test_sources_that_make_no_pair_are_refused(pair, tmp_path, given, message):
    with pytest.raises(varhone.InputError, match=message):
        varhone.train_somatic([], tmp_path / "x.model", **{name: getattr(pair, name) for name in given})
    assert not list(tmp_path.iterdir())


def test_a_model_of_an_older_layout_cannot_be_tuned(pair, tmp_path):
    with pytest.raises(varhone.InputError, match="calls but cannot be tuned"):
        varhone.train_somatic([pair.path], tmp_path / "x.model", base_model=FIRST_RELEASED)
