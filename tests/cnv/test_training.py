import json

import numpy as np
import pytest
import torch

import varhone
from tests.helpers import run_cli
from varhone.cnv.calls import DEL, NO_CALL, CnvCall
from varhone.cnv.cohort import Cohort, Targets
from varhone.cnv.depth_matrix import write_matrix
from varhone.cnv.windows import STEPS, window_inputs
from varhone.evaluate.cnv_truth import Truth
from varhone.models.file import CNV_MODEL
from varhone.models.inference import Graph
from varhone.synth.cnvs import plant_cnvs
from varhone.synth.cohorts import simulate_cohort, write_calls
from varhone.synth.mock_callers import mock_calls
from varhone.training.cnv_examples import Split
from varhone.training.cnv_networks import Decont
from varhone.training.loop import export


@pytest.fixture(scope="module")
def cohort():
    return simulate_cohort(20, {"1": 12_000}, seed=4)


@pytest.fixture(scope="module")
def folder(cohort, tmp_path_factory):
    folder, generator = tmp_path_factory.mktemp("cohort"), np.random.default_rng(0)
    planted, events = plant_cnvs(*cohort, generator)
    write_matrix(folder / "plain.tsv", cohort[0], "reads", 0)
    write_matrix(folder / "depth.tsv", planted, "reads", 0)
    write_calls(folder / "truth.tsv", events)
    write_calls(folder / "calls.tsv", mock_calls(planted, generator))
    return folder


def polished_with(model, folder, tmp_path):
    result = varhone.polish_cnv(
        [folder / "calls.tsv"], [folder / "depth.tsv"], tmp_path / "x.tsv", model=model
    )
    return varhone.evaluate_cnv([result.output], [folder / "truth.tsv"], targets=folder / "depth.tsv").scores[
        :2
    ]


def test_a_model_trained_without_truth_polishes_and_finds_other_cnvs(folder, tmp_path):
    arguments = "--depth", folder / "plain.tsv", "--rounds", 12, "--epochs", 5, "-o", tmp_path / "lab.model"
    assert json.loads(run_cli("cnv", "train", *arguments, check=True).stdout)["testing"]["true_kept"] > 0.7
    assert "Training curves" in (tmp_path / "lab.model.html").read_text()
    before, after = polished_with(tmp_path / "lab.model", folder, tmp_path)
    assert after.precision > max(before.precision, 0.9)
    assert after.true_kept > 0.8
    tuned = varhone.load_model(tmp_path / "lab.model").graphs["caller"]
    assert tuned != varhone.load_model(CNV_MODEL).graphs["caller"]
    called = varhone.call_cnv([folder / "depth.tsv"], tmp_path / "called.tsv", model=tmp_path / "lab.model")
    found = varhone.evaluate_cnv(
        [called.output], [folder / "truth.tsv"], targets=folder / "depth.tsv"
    ).scores[0]
    assert found.precision > 0.9
    assert found.recall > 0.5


def test_the_papers_network_trains_on_labelled_calls_and_polishes(folder, tmp_path):
    labelled = {"calls": [folder / "calls.tsv"], "truth": [folder / "truth.tsv"]}
    model = varhone.train_cnv(
        [folder / "depth.tsv"], tmp_path / "paper.model", **labelled, architecture="decont", epochs=2
    )
    # The paper's 159,837 and 159,535, and torch's second LSTM bias for each direction of each.
    assert model.card["parameters"] == 159_837 + 159_535 + 4 * 512
    before, after = polished_with(tmp_path / "paper.model", folder, tmp_path)
    assert 0 < after.calls <= before.calls


def test_padding_is_masked_and_the_export_agrees_with_torch():
    torch.manual_seed(0)
    network, generator = Decont({}).eval(), np.random.default_rng(0)
    depths = generator.uniform(0, 5, (5, STEPS)).astype(np.float32)
    depths[np.arange(STEPS) >= np.array([3, 1, STEPS, 40, 7])[:, None]] = -1
    inputs = {"windows": depths, "call": np.tile(np.float32([1, 0, 1]), (5, 1))}
    exported = Graph(export(network, {name: rows[:2] for name, rows in inputs.items()}), 8)(inputs)
    with torch.no_grad():
        for row in range(5):
            unpadded = torch.from_numpy(depths[row][depths[row] >= 0][None])
            classes, copies = network(unpadded, torch.from_numpy(inputs["call"][:1]))
            assert exported["classes"][row] == pytest.approx(classes[0].numpy(), abs=1e-4)
            assert exported["copy_number"][row] == pytest.approx(copies.item(), abs=1e-4)


def test_target_counts_are_spread_over_windows():
    targets = Targets(
        ["1"], np.array([0, 2]), np.array([1900, 4100]), np.array([2300, 4200]), np.full(2, np.nan)
    )
    inputs = window_inputs(
        Cohort(targets, ["a"], np.float32([[40, 7]])), 0, CnvCall("a", "chr1", 1900, 4200, DEL)
    )
    assert inputs["windows"][:6].tolist() == [10, 30, 0, 7, -1, -1]
    assert inputs["call"].tolist() == [1, 0, 1]


def test_the_split_shares_no_sample_or_locus_and_is_70_20_10_on_an_exome():
    cohort = simulate_cohort(20, {"1": 199_000})[0]
    samples, targets, split = cohort.samples, cohort.targets, Split(cohort)
    calls = [
        CnvCall(sample, "1", start, start + 1, DEL)
        for sample in samples
        for start in targets.starts[::500].tolist()
    ]
    parts = [[call for call in calls if split.part_of(call) == part] for part in range(3)]
    for field in ("sample", "start"):
        values = [{getattr(call, field) for call in part} for part in parts]
        assert sum(map(len, values)) == len(set().union(*values))
    assert [len(part) / sum(map(len, parts)) for part in parts] == pytest.approx([0.7, 0.2, 0.1], abs=0.04)


def test_a_table_of_genotypes_says_nothing_of_other_loci(cohort):
    targets = cohort[0].targets
    here, elsewhere = (
        CnvCall("S001", "1", int(targets.starts[row]), int(targets.ends[row]), DEL) for row in (5, 50)
    )
    genotypes = Truth([here._replace(kind=NO_CALL, copy_number=2)], targets)
    assert (genotypes.label(here), genotypes.label(elsewhere)) == ((NO_CALL, 2), None)
    assert Truth([here], targets).label(elsewhere) == (NO_CALL, None)


def test_calls_without_truth_are_refused(folder, tmp_path):
    with pytest.raises(varhone.InputError, match="calls and truth go together"):
        varhone.train_cnv([folder / "depth.tsv"], tmp_path / "x.model", calls=[folder / "calls.tsv"])
