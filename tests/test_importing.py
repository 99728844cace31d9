"""Importing other tools' weights: the fixtures' outputs, and one line for each kind of wrong file."""

import sys

import h5py
import numpy as np
import pytest
import torch

import varhone
from tests.cnv.keras_files import write_decont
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


BIAS = "model_weights/dense_9/dense_9/bias:0"


def virtual(file, other):
    layout = h5py.VirtualLayout((3,), np.float32)
    layout[:] = h5py.VirtualSource(other, BIAS, (3,))
    file.create_virtual_dataset(BIAS, layout)


REPLACEMENTS = {
    "0 arrays for dense_9/bias": lambda file, other: None,
    "has shape (4,), not (3,)": lambda file, other: file.update({BIAS: np.zeros(4)}),
    "impossible values": lambda file, other: file.update({BIAS: np.full(3, 1e300)}),
    "not a plain array": lambda file, other: file.update({BIAS: "text"}),
    "is a link": lambda file, other: file.update({BIAS: h5py.ExternalLink(other, BIAS)}),
    "a link to somewhere": lambda file, other: file.update({BIAS: h5py.SoftLink(BIAS)}),
    "in another file": lambda file, other: file.create_dataset(BIAS, (3,), "f4", external=[(other, 0, 12)]),
    "keeps its values": virtual,
    "far too large": lambda file, other: file.create_dataset(BIAS, (1 << 31, 1 << 31), "f4", chunks=(1, 8)),
    "never filled": lambda file, other: file.create_dataset(BIAS, (3,), "f4"),
    "no Keras model": lambda file, other: file.attrs.pop("model_config"),
    "model_config is damaged": lambda file, other: file.attrs.update({"model_config": "[1]"}),
    "from Keras 3.1": lambda file, other: file.attrs.update({"keras_version": "3.1.0"}),
}


@pytest.mark.parametrize("complaint", REPLACEMENTS)
def test_an_unsound_hdf5_file_is_refused(tmp_path, complaint):
    for name in ("x.h5", "other.h5"):
        write_decont(tmp_path / name, units=2, hidden=3)
    with h5py.File(tmp_path / "x.h5", "r+") as file:
        del file[BIAS]
        REPLACEMENTS[complaint](file, str(tmp_path / "other.h5"))
    assert complaint in refusal(tmp_path / "x.h5")


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda layers: layers[2]["config"].update(mask_value=0), "mask has mask_value 0"),
        (lambda layers: layers[4]["config"]["layer"].update(class_name="GRU"), "not an LSTM"),
        (lambda layers: layers[6]["inbound_nodes"][0].reverse(), "join has other inputs"),
        (lambda layers: layers[7]["config"].update(activation="tanh"), "dense_9 has activation 'tanh'"),
        (lambda layers: layers[5].update(class_name="Lambda"), "norm_10 is a Lambda"),
        (lambda layers: layers.pop(2), "it has other layers"),
    ],
)
def test_another_keras_network_is_refused(tmp_path, change, complaint):
    write_decont(tmp_path / "x.h5", units=2, change=change)
    assert complaint in refusal(tmp_path / "x.h5")


@pytest.mark.parametrize("kept", [8, 5000, -1])
def test_a_truncated_hdf5_file_is_refused(tmp_path, kept):
    write_decont(file := tmp_path / "x.h5", units=2)
    file.write_bytes(file.read_bytes()[:kept])
    assert "damaged or truncated" in refusal(file)


def test_damage_that_sends_the_hdf5_library_round_a_loop_is_refused(tmp_path):
    with h5py.File(file := tmp_path / "x.h5", "w") as root:
        root.attrs["model_config"] = "{}"
    content = bytearray(file.read_bytes())
    heap = content.index(b"GCOL")
    content[heap + 16 : heap + 512] = bytes(496)
    file.write_bytes(content)
    assert "damaged or truncated" in refusal(file)


def test_a_decont_model_of_the_published_size_keeps_its_length(tmp_path):
    write_decont(tmp_path / "x.pth", steps=3999)
    model = varhone.import_model(tmp_path / "x.pth", tmp_path / "x.model")
    assert (model.task, model.layout, model.thresholds) == ("cnv", "decont-types-1", {"steps": 3999})
    assert model.card["parameters"] == 160_351
