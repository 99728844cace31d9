"""DECoNT's network as an ONNX graph, built by hand: torch's LSTM cannot have its hard-sigmoid gates."""

from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from varhone.cnv.windows import PADDING

GATES = {"hard_sigmoid": "HardSigmoid", "sigmoid": "Sigmoid"}
"""Keras 2's names and ONNX's. Both hard sigmoids are 0.2 z + 0.5, clipped."""
_GATE_ORDER = [0, 3, 1, 2]
"""From Keras's input, forget, candidate, output to ONNX's input, output, forget, candidate."""


class Affine(NamedTuple):
    factor: np.ndarray
    offset: np.ndarray


class Lstm(NamedTuple):
    """As Keras shapes them, stacked forward and then backward."""

    kernel: np.ndarray
    recurrent_kernel: np.ndarray
    bias: np.ndarray


class Weights(NamedTuple):
    before: Affine
    lstm: Lstm
    after: Affine
    hidden: Affine
    head: Affine


class _Builder:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str | np.ndarray, result: int = 0, **attributes: Any) -> str:
        """The name of the operator's output number `result`."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        name = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [""] * result + [name], **attributes))
        return name

    def _constant(self, array: np.ndarray) -> str:
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name


def build_graph(weights: Weights, gate: str, counts_copies: bool) -> bytes:
    """Takes `windows` of any length, with any PADDING after them, and `call`.

    It gives the logits of the `classes`, or the `copy_number`.
    """
    graph = _Builder()
    add, units = graph.add, weights.lstm.recurrent_kernel.shape[1]

    def scaled(values: str, norm: Affine) -> str:
        return add("Add", add("Mul", values, norm.factor), norm.offset)

    def reordered(array: np.ndarray) -> np.ndarray:
        return array.reshape(*array.shape[:-1], 4, units)[..., _GATE_ORDER, :].reshape(array.shape)

    shown = add("Cast", add("Greater", "windows", np.array(float(PADDING))), to=TensorProto.INT32)
    lengths = add("ReduceSum", shown, np.array([1]), keepdims=0)
    steps = add("Unsqueeze", add("Transpose", scaled("windows", weights.before)), np.array([2]))
    kernel, recurrent_kernel, bias = map(reordered, weights.lstm)
    states = add(
        "LSTM", steps, kernel.swapaxes(1, 2), recurrent_kernel.swapaxes(1, 2),
        np.hstack([bias, np.zeros_like(bias)]), lengths,
        result=1, direction="bidirectional", hidden_size=units, activations=[GATES[gate], "Tanh", "Tanh"] * 2,
    )  # fmt: skip
    joined = add("Flatten", add("Transpose", states, perm=[1, 0, 2]))
    with_call = add("Concat", scaled(joined, weights.after), "call", axis=1)
    result = add("Gemm", add("Relu", add("Gemm", with_call, *weights.hidden)), *weights.head)
    if counts_copies:
        result = add("Squeeze", add("Relu", result), np.array([1]))
    output, shape = ("copy_number", []) if counts_copies else ("classes", [3])
    graph.nodes.append(helper.make_node("Identity", [result], [output]))
    inputs = [_by_row("windows", "steps"), _by_row("call", 1 if counts_copies else 2)]
    whole = helper.make_graph(graph.nodes, "decont", inputs, [_by_row(output, *shape)], graph.constants)
    return helper.make_model(
        whole, opset_imports=[helper.make_opsetid("", 17)], ir_version=8
    ).SerializeToString()


def _by_row(name: str, *shape: int | str) -> Any:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", *shape])
