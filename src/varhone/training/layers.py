"""Layers that both jobs' networks use."""

import numpy as np
import torch
from torch import Tensor, nn


class Standardise(nn.Module):
    """Also holds inputs within the range seen in training, so that extreme depth is not extrapolated."""

    def __init__(self, seen: np.ndarray) -> None:
        super().__init__()
        summary = [seen.min(0), seen.max(0), seen.mean(0, float), seen.std(0, float) + 0.05]
        self.summary = nn.Buffer(torch.tensor(np.array(summary), dtype=torch.float32))

    def forward(self, values: Tensor) -> Tensor:
        low, high, mean, spread = self.summary.unbind()
        return (torch.minimum(torch.maximum(values, low), high) - mean) / spread
