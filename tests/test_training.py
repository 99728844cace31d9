from dataclasses import replace

import numpy as np
import pytest
import torch

import varhone
from tests.helpers import records
from varhone.somatic.features.layout import CHANNELS
from varhone.training import loop
from varhone.training.examples import LabelledPair, pair_examples
from varhone.training.pool import Pool
from varhone.training.recipes import RECIPES
from varhone.training.somatic_networks import NeuSomatic


@pytest.fixture(scope="module")
def dense_pair(reference, person, tmp_path_factory):
    planting = varhone.Planting(spacing=60, min_fraction=0.1)
    return varhone.spike(
        person, reference, tmp_path_factory.mktemp("training") / "pair", planting=planting, seed=9
    )


@pytest.fixture(scope="module")
def trained(dense_pair):
    output = dense_pair.path.with_name("lab.model")
    varhone.train_somatic([dense_pair.path], output, epochs=4, threads=1, from_scratch=True)
    return output


def test_a_trained_model_calls_another_pair(trained, pair, tmp_path):
    calls = varhone.call_somatic(*pair.files[:3], tmp_path / "calls.vcf", model=trained).output
    for score in varhone.evaluate_somatic(calls, pair.truth, pair.reference, regions=pair.regions)[:2]:
        assert score.best_f1 > 0.9
    assert sorted(path.name for path in trained.parent.iterdir()) == ["lab.model", "pair"]


def test_an_interrupted_run_resumes_to_the_same_bytes(trained, dense_pair, tmp_path, monkeypatch, caplog):
    def interrupt(message, *values):
        if values[:2] == ("Compact", 3):
            raise KeyboardInterrupt

    output = tmp_path / "again.model"
    with monkeypatch.context() as patch:
        patch.setattr(loop._log, "info", interrupt)
        with pytest.raises(KeyboardInterrupt):
            varhone.train_somatic([dense_pair.path], output, epochs=4, threads=1, from_scratch=True)
    assert not output.exists()
    (tmp_path / "again.model.work/notes.txt").touch()
    with caplog.at_level("INFO"):
        varhone.train_somatic([dense_pair.path], output, epochs=4, threads=1, from_scratch=True)
    assert "resuming after epoch 2" in caplog.text
    assert output.read_bytes() == trained.read_bytes()
    assert [path.name for path in (tmp_path / "again.model.work").iterdir()] == ["notes.txt"]


def test_the_papers_network_and_recipe_train_and_call(dense_pair, pair, tmp_path):
    output = tmp_path / "paper.model"
    model = varhone.train_somatic(
        [dense_pair.path], output, architecture="neusomatic", recipe="neusomatic", epochs=2
    )
    assert model.card["parameters"] == 873_385
    calls = varhone.call_somatic(*pair.files[:3], tmp_path / "calls.vcf", model=output, min_qual=0).output
    assert len({record.qual for record in records(calls)}) > 20


def test_the_papers_network_gives_the_published_tools_outputs(shared_data):
    fixtures = shared_data / "specs/neusomatic-fixtures"
    theirs = torch.load(fixtures / "random_checkpoint.pth", weights_only=True)["state_dict"]
    network = NeuSomatic().eval()
    weights = [tensor for name, tensor in theirs.items() if "num_batches" not in name]
    names = [name for name in network.state_dict() if "num_batches" not in name]
    network.load_state_dict(dict(zip(names, weights, strict=True)), strict=False)
    matrices = np.load(fixtures / "real/tensors.npz")["x"]
    assert matrices.shape[1] == CHANNELS
    with torch.no_grad():
        outputs = torch.column_stack(network(torch.from_numpy(matrices))).numpy()
    rows = (fixtures / "real/random_outputs.tsv").read_text().splitlines()[1:]
    assert outputs == pytest.approx(np.array([row.split("\t")[-9:] for row in rows], float), abs=1e-3)


def test_the_papers_recipe_draws_two_negatives_a_positive_and_none_from_validation(
    reference, person, tmp_path
):
    pair = varhone.spike(person, reference, tmp_path / "pair", planting=varhone.Planting(decoy_share=0.85))
    pool = Pool([pair_examples(LabelledPair(*pair.files), tmp_path, 1)])
    data = pool.for_network(pool.labels["fold"] == 0, np.ones(len(pool.labels), bool), RECIPES["neusomatic"])
    first, second = (data.draw_epoch(np.random.default_rng(seed)) for seed in (0, 1))
    assert pool.labels["somatic"][first].mean() == pytest.approx(1 / 3)
    assert set(first) != set(second)
    assert set(first).isdisjoint(data.validation)
    batch = data.load(first)
    assert batch["weight"][batch["somatic"] == 1].min() > batch["weight"][batch["somatic"] == 0].max()


def test_training_stops_early_and_keeps_the_best_weights(tmp_path):
    class Constant(loop.Trainable):
        def __init__(self):
            super().__init__()
            self.value = torch.nn.Parameter(torch.zeros(()))

        def loss(self, batch):
            return ((self.value - batch["target"]) ** 2).mean()

    # Training pulls towards 1 and validation wants 0, so only the first epoch is any good.
    data = loop.Dataset(
        lambda rows: {"target": (rows > 0).astype(np.float32)}, lambda _: np.ones(4, int), np.zeros(1, int)
    )
    network, recipe = Constant(), replace(RECIPES["neusomatic"], patience=3)
    losses = loop.fit(network, data, recipe, tmp_path / "state.pt", 0, torch.device("cpu"))
    assert len(losses) == 4
    assert network.value.item() ** 2 == pytest.approx(losses[0])


def test_a_pair_without_true_variants_is_refused(reference, person, tmp_path):
    quiet = varhone.spike(person, reference, tmp_path / "quiet", planting=varhone.Planting(decoy_share=1))
    with pytest.raises(varhone.InputError, match="both true and false"):
        varhone.train_somatic([quiet.path], tmp_path / "x.model")
    assert not (tmp_path / "x.model").exists()


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_an_absent_gpu_is_an_error(pair, tmp_path):
    with pytest.raises(varhone.InputError, match="no CUDA device"):
        varhone.train_somatic([pair.path], tmp_path / "x.model", device="cuda")
