"""The one training loop: seeded, resumable after any epoch, and stopped early."""

import copy
import io
import logging
import math
import re
import shutil
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import torch

from varhone.errors import InputError, require_choice
from varhone.files import PathArg, staged, writing
from varhone.training.recipes import Recipe

Batch = Mapping[str, torch.Tensor]
_log = logging.getLogger(__name__)
_FEWEST_STEPS = 50
"""An epoch of a small set uses smaller batches, so that it still learns something."""


class Trainable(torch.nn.Module):
    """`forward` takes the batch's `inputs`, in order, and returns its `outputs`."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    def loss(self, batch: Batch) -> torch.Tensor:
        raise NotImplementedError


@dataclass(frozen=True)
class Dataset:
    load: Callable[[np.ndarray], dict[str, np.ndarray]]
    """Arrays for the given row numbers."""
    draw_epoch: Callable[[np.random.Generator], np.ndarray]
    validation: np.ndarray


def choose_device(name: str | None) -> torch.device:
    require_choice("device", name or "cpu", ("cpu", "cuda"))
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("device", "torch finds no CUDA device", "use cpu, or install a CUDA build of torch")
    return torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))


def fit(
    network: Trainable, data: Dataset, recipe: Recipe, checkpoint: Path, seed: int, device: torch.device
) -> list[float]:
    """Leave `network` on the CPU with its best weights, and return each epoch's validation loss."""
    network.to(device)
    optimizer = _optimizer(network, recipe)
    losses, training_losses = list[float](), list[float]()
    best = copy.deepcopy(network.state_dict())
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device, weights_only=True)
        network.load_state_dict(saved["network"])
        optimizer.load_state_dict(saved["optimizer"])
        losses, best = saved["losses"], saved["best"]
        training_losses = saved["training_losses"]
        _log.info("resuming after epoch %d", len(losses))

    def loss_of(rows: np.ndarray) -> torch.Tensor:
        return network.loss(
            {name: torch.from_numpy(array).to(device) for name, array in data.load(rows).items()}
        )

    def has_stalled() -> bool:
        return bool(recipe.patience and losses and len(losses) - 1 - np.argmin(losses) >= recipe.patience)

    while len(losses) < recipe.epochs and not has_stalled():
        generator = np.random.default_rng([seed, len(losses)])
        torch.manual_seed(int(generator.integers(1 << 62)))
        rows = generator.permutation(data.draw_epoch(generator))
        batches = _split(rows, min(recipe.batch, max(len(rows) // _FEWEST_STEPS, 16)))
        network.train()
        summed = torch.zeros((), device=device)
        for step, batch in enumerate(batches):
            for group in optimizer.param_groups:
                group["lr"] = _learning_rate(recipe, len(losses) + (step + 1) / len(batches))
            optimizer.zero_grad()
            loss = loss_of(batch)
            loss.backward()
            summed += loss.detach() * len(batch)
            torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0)
            optimizer.step()
        training_losses.append(summed.item() / len(rows))
        network.eval()
        with torch.no_grad():
            total = sum(loss_of(batch).item() * len(batch) for batch in _split(data.validation, recipe.batch))
        losses.append(total / len(data.validation))
        if losses[-1] == min(losses) or recipe.patience is None:
            best = copy.deepcopy(network.state_dict())
        _log.info("%s, epoch %d: validation loss %.5f", type(network).__name__, len(losses), losses[-1])
        state, packed = {"network": network.state_dict(), "optimizer": optimizer.state_dict()}, io.BytesIO()
        torch.save({**state, "losses": losses, "training_losses": training_losses, "best": best}, packed)
        with staged(checkpoint) as draft:  # torch's own writer hides a full disk in a RuntimeError
            draft.write_bytes(packed.getvalue())
    network.load_state_dict(best)
    network.cpu().eval()
    return losses


def curves(checkpoint: Path) -> dict[str, list[float]]:
    """Each epoch's losses in a run that `fit` has finished, as a model's card holds them."""
    saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
    losses = {"training_losses": saved["training_losses"], "validation_losses": saved["losses"]}
    return {name: [round(loss, 6) for loss in each] for name, each in losses.items()}


@contextmanager
def work_folder(output: Path, chosen: PathArg | None) -> Iterator[Path]:
    """A folder for examples and checkpoints. Unless the user chose it, success removes what we put there."""
    folder = Path(chosen or f"{output}.work")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    yield folder
    if not chosen:
        for file in folder.iterdir():
            if re.fullmatch(r"[0-9a-f]{16}\.(json|labels|matrices|rows|pt|pair)", file.name):
                (shutil.rmtree if file.is_dir() else Path.unlink)(file)
        with suppress(OSError):
            folder.rmdir()


def _split(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return np.array_split(rows, math.ceil(len(rows) / size))


def _optimizer(network: Trainable, recipe: Recipe) -> torch.optim.Optimizer:
    if recipe.optimizer == "sgd":
        return torch.optim.SGD(network.parameters(), recipe.learning_rate, momentum=0.9)
    return torch.optim.AdamW(network.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay)


def _learning_rate(recipe: Recipe, epoch: float) -> float:
    if recipe.optimizer == "sgd":
        return recipe.learning_rate * 0.1 ** (epoch // 400)
    if recipe.optimizer == "adam":
        return recipe.learning_rate
    done = epoch / recipe.epochs
    return recipe.learning_rate * min(done / 0.05, (1 + math.cos(math.pi * done)) / 2)


def weights_in(graph: bytes) -> dict[str, torch.Tensor]:
    """What `export` stored, by the names that the network gave it."""
    stored = onnx.load_from_string(graph).graph.initializer
    inside = (each for each in stored if each.data_location != onnx.TensorProto.EXTERNAL)
    return {each.name: torch.tensor(onnx.numpy_helper.to_array(each)) for each in inside}


def export(network: Trainable, example: Mapping[str, np.ndarray]) -> bytes:
    """The network as an ONNX graph that takes batches of any size."""
    graph = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but its successor needs onnxscript and stores source paths.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            tuple(torch.from_numpy(example[name]) for name in network.inputs),
            graph,  # type: ignore[arg-type]
            input_names=network.inputs,
            output_names=network.outputs,
            dynamic_axes={name: {0: "rows"} for name in (*network.inputs, *network.outputs)},
            opset_version=17,
            dynamo=False,
        )
    return graph.getvalue()
