"""Importing other tools' weights: the fixtures' outputs, and one line for each kind of wrong file."""

import sys

import numpy as np
import pytest
import torch

import varhone
from varhone.errors import InputError
from varhone.models.file import CNV_MODEL
from varhone.models.inference import Graph


def refusal(file):
    output = file.with_name("refused.model")
    with pytest.raises(InputError) as caught:
        varhone.import_model(file, output)
    assert not output.exists()
    return str(caught.value)


def checkpoint(channels=26, prefix="", **settings):
    shapes = {"conv1": (64, channels, 1, 3), "fc1": (240, 1280)}
    shapes |= {"fc2": (4, 240), "fc3": (1, 240), "fc4": (4, 240), "bn1": (64,)}
    for block in range(4):
        inside = {"conv_r1": (64, 64, 3, 3), "conv_r2": (64, 64, 5, 5), "bn_r1": (64,), "bn_r2": (64,)}
        shapes |= {f"res_layers.{block}.{name}": shape for name, shape in inside.items()}
    torch.manual_seed(0)
    state = {}
    for layer, shape in shapes.items():
        state |= {f"{layer}.weight": 0.05 * torch.randn(shape), f"{layer}.bias": torch.randn(shape[0])}
        if "bn" in layer:
            state |= {f"{layer}.running_mean": torch.randn(64), f"{layer}.running_var": torch.ones(64)}
    state = {prefix + name: tensor for name, tensor in state.items()}
    return {"state_dict": state, "coverage_thr": 100, "tag": "lab", "epoch": 3} | settings


def saved(folder, content, zipped=False):
    torch.save(content, folder / "weights", _use_new_zipfile_serialization=zipped)
    return folder / "weights"


def test_neusomatic_gives_the_tools_outputs(shared_data, tmp_path):
    fixtures = shared_data / "specs/neusomatic-fixtures"
    varhone.import_model(fixtures / "random_checkpoint.pth", tmp_path / "x.model")
    model = varhone.load_model(tmp_path / "x.model")
    assert (model.task, model.layout, model.card["parameters"]) == ("somatic", "neusomatic-1", 873_385)
    graph = Graph(model.graphs["network"], 16)
    for name in ("real", "edge"):
        outputs = graph({"matrix": np.load(fixtures / name / "tensors.npz")["x"]})
        expected = np.loadtxt(fixtures / name / "random_outputs.tsv", skiprows=1, usecols=range(4, 13))
        ours = np.column_stack([outputs[head] for head in ("type", "position", "length")])
        np.testing.assert_allclose(ours, expected, atol=1e-3)


def test_an_ensemble_checkpoint_in_either_format_keeps_its_settings(tmp_path):
    old = varhone.import_model(saved(tmp_path, checkpoint(119)), tmp_path / "old.model")
    content = checkpoint(119, "module.", coverage_thr=300, normalize_channels=True)
    content["state_dict"]["module.bn1.num_batches_tracked"] = torch.tensor(7)
    new = varhone.import_model(saved(tmp_path, content, zipped=True), tmp_path / "new.model")
    assert (new.layout, new.card["parameters"], new.graphs) == ("neusomatic-ensemble-1", 891_241, old.graphs)
    scores = {"pass_threshold": 0.7, "lowqual_threshold": 0.4}
    assert old.thresholds == {"coverage_thr": 100, "normalize_channels": 0, **scores}
    assert new.thresholds == {"coverage_thr": 300, "normalize_channels": 1, **scores}


@pytest.mark.parametrize(
    ("name", "tensor", "complaint"),
    [
        ("fc3.bias", None, "lacks fc3.bias"),
        ("conv1.weight", None, "not a NeuSomatic checkpoint"),
        ("conv1.weight", torch.zeros(64, 27, 1, 3), "takes 27 channels"),
        ("fc5.bias", torch.zeros(1), "has 'fc5.bias'"),
        ("fc2.weight", torch.zeros(5, 240), "fc2.weight is not 4 x 240"),
        ("fc3.bias", torch.tensor([np.nan]), "fc3.bias holds impossible values"),
        ("bn1.running_var", -torch.ones(64), "bn1.running_var holds impossible values"),
    ],
)
def test_another_network_is_refused(tmp_path, name, tensor, complaint):
    content = checkpoint()
    state = content["state_dict"] | {name: tensor}
    content["state_dict"] = {name: tensor for name, tensor in state.items() if tensor is not None}
    assert complaint in refusal(saved(tmp_path, content))


@pytest.mark.parametrize("setting", [{"coverage_thr": None}, {"normalize_channels": "no"}, {"state_dict": 1}])
def test_a_checkpoint_without_sound_settings_is_refused(tmp_path, setting):
    assert next(iter(setting)) in refusal(saved(tmp_path, checkpoint(**setting)))


@pytest.mark.parametrize("zipped", [False, True])
def test_code_in_a_checkpoint_is_not_run(tmp_path, zipped):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    assert "code is never run" in refusal(saved(tmp_path, checkpoint(tag=Marker()), zipped))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("kept", [9, 2000, -100])
def test_a_truncated_checkpoint_is_refused(tmp_path, zipped, kept):
    file = saved(tmp_path, checkpoint(), zipped)
    file.write_bytes(file.read_bytes()[:kept])
    assert "is damaged" in refusal(file)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "neither a PyTorch nor an HDF5 file"),
        (b"<!DOCTYPE html>", "neither a PyTorch nor an HDF5 file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (CNV_MODEL.read_bytes(), "a varhone model already"),
    ],
    ids=["empty", "page", "pointer", "ours"],
)
def test_other_files_are_refused(tmp_path, content, complaint):
    (tmp_path / "x.pth").write_bytes(content)
    assert complaint in refusal(tmp_path / "x.pth")


def test_a_missing_library_names_the_extra(tmp_path, monkeypatch):
    file = saved(tmp_path, {})
    monkeypatch.delitem(sys.modules, "varhone.training.importing.neusomatic", raising=False)
    monkeypatch.setitem(sys.modules, "torch", None)
    assert refusal(file) == "importing: needs torch; install varhone with its [import] extra"
