"""The bundled models' recipes, against the models and their cards."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pysam
import pytest

import varhone
from tests.training.conftest import HELD_BACK, TRAINED_ON
from varhone.cnv.depth_matrix import write_matrix
from varhone.models.file import BUNDLED
from varhone.synth.cohorts import simulate_cohort
from varhone.training import bundled_cnv, bundled_long, bundled_somatic, bundling
from varhone.training.recipes import CNV_RECIPES


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    for module in (bundling, bundled_cnv):
        monkeypatch.setattr(module, "ProcessPoolExecutor", ThreadPoolExecutor)


def sets_on_card(name):
    """Those that it gives a repository and a licence for."""
    card = (Path(__file__).parents[2] / f"docs/{name}-model.md").read_text()
    return set(re.findall(r"^\| `(\w+)` \|.+\| [\w.-]+/[\w.-]+ \| .+ \|$", card, re.MULTILINE))


def sets_of(samples):
    return {sample.split("/")[0] for sample in samples}


def test_each_card_names_the_source_of_every_set_in_its_recipe():
    short = sets_of(bundled_somatic.SAMPLES) | {name for name, _, _ in bundled_somatic.MIXTURES}
    assert sets_on_card("short-read") == short
    assert sets_on_card("long-read") == sets_of(bundled_long.SAMPLES) | set(bundled_long.GENOMES) - {""}
    assert sets_on_card("cnv") == {*bundled_cnv.ROUNDS, *bundled_cnv.CALLER_ROUNDS}


def test_every_real_set_lies_in_one_fold():
    listed = [name for names in bundled_somatic.SETS_BY_FOLD for name in names]
    assert sorted(listed) == sorted(sets_of(bundled_somatic.SAMPLES))


def test_the_recipes_make_as_many_pairs_as_the_models_learnt_from():
    made = {
        "short-read": bundled_somatic.makers(Path(), bundled_somatic.TRAINING_SPLITS),
        "long-read": dict(bundled_long.makers(Path())),
    }
    for name, makers in made.items():
        assert len(makers) == varhone.load_model(BUNDLED[name]).card["pairs"]


def test_a_pair_is_made_again_only_when_the_data_change(sample, tmp_path, monkeypatch):
    (folder := tmp_path / "data/set").mkdir(parents=True)
    for name, source in (("a.bam", sample[0]), ("a.bam.bai", f"{sample[0]}.bai")):
        os.link(source, folder / name)
    pysam.tabix_compress(str(sample[1]), str(folder / "reference.fa.gz"))
    pysam.faidx(str(folder / "reference.fa.gz"))
    monkeypatch.setattr(bundled_somatic, "SAMPLES", {"set/a": 8})
    name = "set-a-spiked7"  # the kind whose tumour is rewritten with more errors
    makers, times, folds = {name: bundled_somatic.makers(folder.parent, 0)[name]}, [], []
    for contig in (HELD_BACK, HELD_BACK, TRAINED_ON):
        (folder / "regions.bed").write_text(f"{contig}\t200\t500\n")
        folds.append(bundling.examples_of(makers, folder.parent, tmp_path)[name].bases.argmax())
        times.append((tmp_path / "pairs" / name / "tumor.bam").stat().st_mtime_ns)
    assert folds == [0, 0, 1]
    assert times[0] == times[1] != times[2]


def test_the_cnv_recipe_trains_both_graphs_and_notices_other_data(tmp_path, monkeypatch):
    (folder := tmp_path / "data/set").mkdir(parents=True)
    for rounds in ("ROUNDS", "CALLER_ROUNDS"):
        monkeypatch.setattr(bundled_cnv, rounds, {"set": 4})
    monkeypatch.setitem(CNV_RECIPES, "contextual", brief := replace(CNV_RECIPES["contextual"], epochs=1))
    monkeypatch.setattr(bundled_cnv, "CNV_CALLER_RECIPE", brief)
    write_matrix(folder / "counts.tsv.gz", simulate_cohort(6, {"1": 1500})[0], "reads", 0)
    model = bundled_cnv.train(folder.parent, tmp_path)
    assert model.graphs.keys() == varhone.load_model(BUNDLED["cnv"]).graphs.keys()
    (folder / "unknown.bed").write_text("1\t0\t4000000\n")
    fewer = bundled_cnv._columns(folder.parent, tmp_path, for_caller=False)
    assert len(fewer["part"]) < sum(model.card["examples"].values())


def test_the_ensemble_card_names_the_sets_of_its_pair(shared_data):
    lines = (shared_data / "data/somatic/train/ensemble_pair/regions.bed").read_text().splitlines()
    assert sets_on_card("ensemble") == {line.split()[0] for line in lines}
