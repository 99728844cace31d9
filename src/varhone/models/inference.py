"""Running an ONNX graph so that each row's result depends on that row alone."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from varhone.errors import InputError, require_choice
from varhone.files import PathArg

# onnxruntime sends telemetry, and keeps a device id in the home folder, unless this is set before it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

_CUDA = "CUDAExecutionProvider"
PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": (_CUDA, {"use_tf32": 0})}
"""TF32 keeps 10 bits of each number, which would move scores far more than the CPU's rounding does."""


@contextmanager
def usable(model: PathArg) -> Iterator[None]:
    """Around taking a model apart, so that what is missing or malformed in it is told in one line."""
    try:
        yield
    except InputError:
        raise
    except Exception:  # onnxruntime's errors have no narrower base class
        raise InputError(model, "lacks a usable graph or threshold", "train it again") from None


def _unusable(model: PathArg, fault: str) -> InputError:
    return InputError(model, f"has a graph that {fault}", "train or import it again")


class _Outputs(dict[str, np.ndarray]):
    def __init__(self, model: PathArg, outputs: Mapping[str, np.ndarray]) -> None:
        super().__init__(outputs)
        self._model = model

    def __missing__(self, name: str) -> np.ndarray:
        raise _unusable(self._model, f"gives no {name}")


def as_columns(rows: Sequence[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Single examples as one batch."""
    return {name: np.stack([row[name] for row in rows]) for name in rows[0]}


def softmax(logits: np.ndarray) -> np.ndarray:
    exact = logits.astype(float)
    return np.exp(exact - np.logaddexp.reduce(exact, axis=1, keepdims=True))


class Graph:
    """Thread-safe. `model` is its file, for messages; `shapes` gives a row's shape for outputs by name."""

    def __init__(
        self,
        graph: bytes,
        batch: int,
        device: str = "cpu",
        model: PathArg = "model",
        shapes: Mapping[str, tuple[int, ...]] | None = None,
    ) -> None:
        require_choice("device", device, PROVIDERS)
        no_gpu = InputError(
            "device", "onnxruntime finds no CUDA device", "use cpu, or install onnxruntime-gpu"
        )
        if device == "cuda" and _CUDA not in onnxruntime.get_available_providers():
            raise no_gpu
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        options.add_session_config_entry("session.load_model_format", "ONNX")
        # From the CPU there is nothing to fall back to, and trying prints a banner.
        self._session = onnxruntime.InferenceSession(
            graph, options, [PROVIDERS[device]], enable_fallback=device == "cuda"
        )
        if device == "cuda" and _CUDA not in self._session.get_providers():  # it falls back without a word
            raise no_gpu
        self._inputs = [node.name for node in self._session.get_inputs()]
        self._outputs = [node.name for node in self._session.get_outputs()]
        self._batch, self._model, self._shapes = batch, model, shapes or {}

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Inputs that the graph does not take are ignored."""
        try:
            outputs = self._run(inputs)
        except MemoryError:
            raise
        except Exception:  # onnxruntime's errors have no narrower base class
            raise _unusable(self._model, "does not fit the inputs of its layout") from None
        for name, values in outputs.items():
            if values.shape[1:] != self._shapes.get(name, values.shape[1:]):
                raise _unusable(self._model, f"gives {name} in another shape")
            # NaN passes no threshold, so it would read as a result with nothing in it.
            if not np.isfinite(values).all() and all(
                np.isfinite(inputs[each]).all() for each in self._inputs
            ):
                raise _unusable(self._model, f"gives {name} that is not a number")
        return _Outputs(self._model, outputs)

    def _run(self, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        rows = len(inputs[self._inputs[0]])
        batches = []
        for first in range(0, max(rows, 1), self._batch):
            feed = {name: self._full(inputs[name][first : first + self._batch]) for name in self._inputs}
            batches.append(self._session.run(None, feed))
            if any(len(values) != self._batch or values.dtype.kind != "f" for values in batches[-1]):
                raise ValueError("an output is not a number for each row")
        by_output = zip(self._outputs, zip(*batches, strict=True), strict=True)
        return {name: np.concatenate(pieces)[:rows] for name, pieces in by_output}

    def _full(self, rows: np.ndarray) -> np.ndarray:
        # Matrix kernels round differently at different sizes, so every batch is padded to the same one.
        batch = np.empty((self._batch, *rows.shape[1:]), np.float32)
        batch[: len(rows)], batch[len(rows) :] = rows, rows[0] if len(rows) else 0
        return batch
