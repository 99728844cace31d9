"""The CNV architectures."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from varhone.cnv import evidence, windows
from varhone.cnv.locus import FLANK
from varhone.training.layers import Standardise
from varhone.training.loop import Batch, Trainable, weights_in


def _pooled(features: Tensor, weights: Tensor) -> Tensor:
    return (features * weights).sum(1) / (weights.sum(1) + 1e-3)


class Contextual(Trainable):
    """Convolutions along the targets and their flanks, a pool over the reference samples, and a summary."""

    inputs = ("targets", "references", "summary")
    outputs = ("classes", "ratio")

    def __init__(self, seen: Mapping[str, np.ndarray]) -> None:
        super().__init__()
        self.along = nn.Sequential(
            nn.Conv1d(seen["targets"].shape[2], 32, 3, padding=1),
            nn.SiLU(),
            nn.Conv1d(32, 32, 3, padding=1),
            nn.SiLU(),
        )
        self.across = nn.Sequential(
            nn.Linear(seen["references"].shape[2], 32), nn.SiLU(), nn.Linear(32, 32), nn.SiLU()
        )
        self.standardise = Standardise(seen["summary"])
        self.head = nn.Sequential(
            nn.Linear(3 * 32 + seen["summary"].shape[1], 192), nn.SiLU(), nn.Dropout(0.1),
            nn.Linear(192, 96), nn.SiLU(),
            nn.Linear(96, 4),
        )  # fmt: skip

    def start_from(self, graph: bytes) -> None:
        weights = weights_in(graph)
        # The exporter transposes these two and drops their names.
        first, second = (matrix.T for name, matrix in weights.items() if name.startswith("onnx::MatMul"))
        weights |= {"across.0.weight": first, "across.2.weight": second}
        self.load_state_dict({name: weights[name] for name in self.state_dict()})

    def forward(self, targets: Tensor, references: Tensor, summary: Tensor) -> tuple[Tensor, Tensor]:
        along = self.along(targets.transpose(1, 2)).transpose(1, 2)
        inside, flanks = _pooled(along, targets[..., :1]), (along * targets[..., 1:2]).sum(1) / FLANK
        others = _pooled(self.across(references), references[..., :1])
        result = self.head(torch.cat([inside, flanks, others, self.standardise(summary)], 1))
        # A correction to the measured ratio that fades out for high gains, of which training has few.
        measured = summary[:, 0]
        return result[:, :3], measured + result[:, 3] * (2.8 - measured).clamp(0, 1)

    def loss(self, batch: Batch) -> Tensor:
        classes, ratio = self(*(batch[name] for name in self.inputs))
        ratio_error = (
            (ratio - batch["copy_number"] / batch["ploidy"]).abs()
            * batch["has_copy_number"]
            * (batch["class"] > 0)
        )
        return (
            functional.cross_entropy(classes, batch["class"], reduction="none") * batch["weight"]
            + ratio_error
        ).mean()


class _Tower(nn.Module):
    def __init__(self, appended: int, outputs: int) -> None:
        super().__init__()
        self.before, self.after = nn.BatchNorm1d(1), nn.BatchNorm1d(256)
        self.directions = nn.ModuleList(nn.LSTM(1, 128, batch_first=True) for _ in range(2))
        self.dense = nn.Sequential(nn.Linear(256 + appended, 100), nn.ReLU(), nn.Linear(100, outputs))
        for name, weights in self.named_parameters():
            if weights.dim() == 2:
                nn.init.xavier_uniform_(weights)
            elif "bias" in name:
                nn.init.zeros_(weights)

    def forward(self, depths: Tensor, call: Tensor) -> Tensor:
        shown = depths != windows.PADDING
        if self.training:  # padding stays out of the batch norm's statistics
            steps = torch.zeros_like(depths).masked_scatter(shown, self.before(depths[shown][:, None]))
        else:
            steps = self.before(depths[:, None])[:, 0]
        # Padding trails in both directions, and each state is read before it: packed sequences do not export.
        last = shown.sum(1, keepdim=True) - 1
        places = torch.arange(int(last.max()) + 1 if self.training else depths.shape[1], device=depths.device)
        states = [
            lstm(steps.gather(1, order)[..., None])[0].gather(1, last[..., None].expand(-1, 1, 128))[:, 0]
            for lstm, order in zip(
                self.directions, (places.minimum(last), (last - places).clamp(min=0)), strict=True
            )
        ]
        return self.dense(torch.cat([self.after(torch.cat(states, 1)), call], 1))


class Decont(Trainable):
    """The paper's two networks side by side: one takes the caller's type, the other its copy number."""

    inputs = ("windows", "call")
    outputs = ("classes", "copy_number")

    def __init__(self, seen: Mapping[str, np.ndarray]) -> None:
        super().__init__()
        self.classifier, self.counter = _Tower(2, 3), _Tower(1, 1)

    def forward(self, depths: Tensor, call: Tensor) -> tuple[Tensor, Tensor]:
        # Starting at two copies keeps the ReLU from dying before it has learnt anything.
        return self.classifier(depths, call[:, :2]), (2 + self.counter(depths, call[:, 2:])[:, 0]).relu()

    def loss(self, batch: Batch) -> Tensor:
        classes, copies = self(batch["windows"], batch["call"])
        copy_error = (copies - batch["copy_number"]).abs() * batch["has_copy_number"]
        return (
            functional.cross_entropy(classes, batch["class"], reduction="none") * batch["weight"] + copy_error
        ).mean()


ARCHITECTURES: dict[str, tuple[Callable[[Mapping[str, np.ndarray]], Trainable], str]] = {
    "contextual": (Contextual, evidence.LAYOUT),
    "decont": (Decont, windows.LAYOUT),
}
