"""DECoNT models with random weights, written as Keras 2 would, and a plain twin of their network."""

import json

import h5py
import numpy as np


def write_decont(path, outputs=3, steps=8501, units=128, hidden=100, gate="hard_sigmoid", change=None):
    """`change` may edit the list of layers. Returns the weights."""
    appended = 2 if outputs == 3 else 1
    lstm = {"name": "lstm_7", "units": units, "activation": "tanh", "recurrent_activation": gate}
    lstm |= dict.fromkeys(("return_sequences", "go_backwards", "stateful"), False)
    both_ways = {"merge_mode": "concat", "layer": {"class_name": "LSTM", "config": lstm}}
    table = [
        ("InputLayer", "call", [], {"batch_input_shape": [None, appended]}),
        ("InputLayer", "depth", [], {"batch_input_shape": [None, float(steps), 1]}),
        ("Masking", "mask", ["depth"], {"mask_value": -1}),
        ("BatchNormalization", "norm_9", ["mask"], {"epsilon": 0.001}),
        ("Bidirectional", "both", ["norm_9"], both_ways),
        ("BatchNormalization", "norm_10", ["both"], {"epsilon": 0.001}),
        ("Concatenate", "join", ["norm_10", "call"], {}),
        ("Dense", "dense_9", ["join"], {"units": hidden, "activation": "relu"}),
        (
            "Dense",
            "dense_10",
            ["dense_9"],
            {"units": outputs, "activation": ("relu", "softmax")[outputs > 1]},
        ),
    ]
    layers = [
        {
            "class_name": kind,
            "config": {"name": name, **settings},
            "inbound_nodes": [[[s, 0, 0] for s in sources]],
        }
        for kind, name, sources, settings in table
    ]
    if change:
        change(layers)
    shapes = {"dense_9/kernel": (2 * units + appended, hidden), "dense_9/bias": (hidden,)}
    shapes |= {"dense_10/kernel": (hidden, outputs), "dense_10/bias": (outputs,)}
    for part in ("gamma", "beta", "moving_mean", "moving_variance"):
        shapes |= {f"norm_9/{part}": (1,), f"norm_10/{part}": (2 * units,)}
    for side in ("forward", "backward"):
        sizes = {"kernel": (1, 4 * units), "recurrent_kernel": (units, 4 * units), "bias": (4 * units,)}
        shapes |= {f"both/{side}_lstm_7/{part}": shape for part, shape in sizes.items()}
    generator = np.random.default_rng(4)
    weights = {name: generator.normal(0, shape[0] ** -0.5, shape) for name, shape in shapes.items()}
    weights |= {
        "norm_9/moving_variance": np.full(1, 1300.0),
        "norm_10/moving_variance": np.full(2 * units, 0.002),
    }
    weights["dense_10/bias"] += 2
    with h5py.File(path, "w") as file:
        network = {"layers": layers, "output_layers": [["dense_10", 0, 0]]}
        file.attrs["model_config"] = np.bytes_(json.dumps({"class_name": "Model", "config": network}))
        file.attrs["keras_version"] = np.bytes_("2.2.4")
        for name, array in weights.items():
            file[f"model_weights/{name.split('/')[0]}/{name}:0"] = array.astype(np.float32)
    return weights


def twin(weights, sequence, call, gate=lambda z: np.clip(0.2 * z + 0.5, 0, 1)):
    """The last layer's values before its activation."""

    def norm(name, values):
        gamma, beta, mean, variance = (
            weights[f"{name}/{part}"] for part in ("gamma", "beta", "moving_mean", "moving_variance")
        )
        return gamma * (values - mean) / np.sqrt(variance + 0.001) + beta

    def last_state(side, steps):
        kernel, recurrent, bias = (
            weights[f"both/{side}_lstm_7/{part}"] for part in ("kernel", "recurrent_kernel", "bias")
        )
        state = cell = np.zeros(len(recurrent))
        for step in steps:
            entry, forget, candidate, way_out = np.split(step * kernel[0] + state @ recurrent + bias, 4)
            cell = gate(forget) * cell + gate(entry) * np.tanh(candidate)
            state = gate(way_out) * np.tanh(cell)
        return state

    steps = norm("norm_9", np.array(sequence, float))
    states = norm("norm_10", np.r_[last_state("forward", steps), last_state("backward", steps[::-1])])
    hidden = np.maximum(np.r_[states, call] @ weights["dense_9/kernel"] + weights["dense_9/bias"], 0)
    return hidden @ weights["dense_10/kernel"] + weights["dense_10/bias"]
