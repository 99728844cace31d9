"""The somatic architectures, and the sieve that stands before them."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from varhone.somatic.features.hypotheses import RIVALS
from varhone.somatic.features.layout import CENTRE_CHANNEL, CHANNELS
from varhone.somatic.features.motifs import VIEW
from varhone.somatic.features.pileup import AS, NM, PROPER, XS
from varhone.training.layers import Standardise
from varhone.training.loop import Batch, Trainable, weights_in


class _Binary(Trainable):
    outputs = ("somatic",)

    def loss(self, batch: Batch) -> Tensor:
        log_odds = self(*(batch[name] for name in self.inputs))
        return functional.binary_cross_entropy_with_logits(log_odds, batch["somatic"], batch["weight"])


class Sieve(_Binary):
    inputs = ("counts",)

    def __init__(self, counts: np.ndarray) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            Standardise(counts),
            nn.Linear(counts.shape[1], 48),
            nn.ReLU(),
            nn.Linear(48, 24),
            nn.ReLU(),
            nn.Linear(24, 1),
        )

    def forward(self, counts: Tensor) -> Tensor:
        return self.layers(counts)[:, 0]


class Compact(_Binary):
    """A small CNN over the matrix, joined with the statistics.

    Its filters are shared by all five rows, so it cannot tell one base from another, and cannot learn
    which substitutions or sequences happened to be planted. It skips the planes that come from optional
    tags and flags, which differ between aligners.

    It gives the prior odds against each rival of `hypotheses`, whose likelihood ratios are the last
    statistics, and the whole odds against any other fault.
    """

    inputs: tuple[str, ...] = ("matrix", "statistics")
    _FILTERS = 12

    def __init__(self, statistics: np.ndarray) -> None:
        super().__init__()
        skipped = {1 + 2 * plane + sample for plane in (NM, AS, XS, PROPER) for sample in range(2)}
        self.planes = nn.Buffer(torch.tensor([c for c in range(3, CENTRE_CHANNEL + 1) if c not in skipped]))
        filters = self._FILTERS
        self.within_rows = nn.Conv2d(3 + len(self.planes), filters, (1, 3), padding=(0, 1))
        self.across_rows = nn.Conv1d(filters, 2 * filters, 5, padding=2)
        self.from_matrix = nn.Sequential(nn.Dropout(0.2), nn.Linear(4 * filters, 16), nn.ReLU())
        self.standardise = Standardise(_tamed(torch.from_numpy(statistics)).numpy())
        self.head = nn.Sequential(
            nn.Linear(statistics.shape[1] + 16, 128), nn.SiLU(), nn.Dropout(0.3),
            nn.Linear(128, 64), nn.SiLU(),
            nn.Linear(64, 1 + RIVALS),
        )  # fmt: skip

    def forward(self, matrix: Tensor, statistics: Tensor) -> Tensor:
        # The root makes a few reads among many visible.
        shares = ((matrix[:, :3] + 1) / 2).sqrt()
        cells = self.within_rows(torch.cat([shares, matrix.index_select(1, self.planes)], 1)).relu()
        columns = self.across_rows(cells.sum(2)).relu()
        at_centre = (columns * matrix[:, CENTRE_CHANNEL, :1]).sum(2)
        seen = self.from_matrix(torch.cat([at_centre, columns.mean(2)], 1))
        numbers = self.standardise(_tamed(statistics))
        if self.training:  # jitter keeps the network from recognising sites that it has seen
            numbers = numbers + 0.2 * torch.randn_like(numbers)
        learned = self.head(torch.cat([seen, numbers], 1))
        ratios = statistics[:, -RIVALS:]
        # Other faults too grow unlikely with the evidence, though slowly; few are strong enough to teach it.
        against_rest = 4 + 2 * learned[:, :1] + 0.5 * ratios.amin(1, keepdim=True).clamp(0, 30)
        doubt = (
            0 if self.training else statistics[:, -RIVALS - 1, None]
        )  # see `statistics.placement_features`
        against_each = torch.cat([against_rest - 0.3 * doubt, learned[:, 1:] + ratios - doubt], 1)
        return -torch.logsumexp(-against_each, 1)


def _tamed(statistics: Tensor) -> Tensor:
    ratios = statistics[:, -RIVALS:]
    return torch.cat([statistics[:, :-RIVALS], ratios.sign() * (1 + ratios.abs()).log()], 1)


class Tuned(Compact):
    """A trained compact network, and a new branch that learns a lab's artefacts.

    The branch sees the bases and strands that the rest is blind to. Its odds against an artefact cap those
    of being somatic, however many reads show the allele: so they hold at depths that tuning never saw.
    The old weights stay fixed: even slow learning lost 2% of the true calls, and gained half as many.
    """

    inputs = ("matrix", "statistics", "motif")
    _UNSUSPECTED = 9.0
    _HARM, _MIGHT_PASS = 4.0, 3.0

    def __init__(self, statistics: np.ndarray) -> None:
        super().__init__(statistics)
        self.requires_grad_(False)
        self.branch = nn.ModuleDict(
            {"motif": nn.Conv1d(VIEW, 32, 1), "numbers": nn.Linear(statistics.shape[1], 32)}
        )
        self.branch["suspicion"] = nn.Linear(32, 1)

    @classmethod
    def from_graph(cls, graph: bytes, statistics: np.ndarray) -> "Tuned":
        network, weights = cls(statistics), weights_in(graph)
        missing = network.load_state_dict(weights, strict=False).missing_keys
        if any(not name.startswith("branch.") for name in missing):
            raise ValueError(f"no weights for {missing}")
        return network

    def train(self, mode: bool = True) -> "Tuned":
        """The old network always scores as it does in calling, and the branch has no training mode."""
        return super().train(False)

    def forward(self, matrix: Tensor, statistics: Tensor, motif: Tensor) -> Tensor:  # type: ignore[override]
        log_odds = super().forward(matrix, statistics)
        return log_odds - functional.softplus(log_odds - self._cap(statistics, motif))

    def loss(self, batch: Batch) -> Tensor:
        """What the cap takes from true variants, and how high it stays over false ones that might pass.

        Cross-entropy would hardly mind a true variant's falling from 6 to 4, past the threshold, and has no
        gradient once the cap is well above a false one.
        """
        log_odds = super().forward(batch["matrix"], batch["statistics"])
        cap = self._cap(batch["statistics"], batch["motif"])
        if_false = (log_odds - self._MIGHT_PASS).sigmoid() * functional.softplus(cap - 1)
        return torch.where(
            batch["somatic"] > 0, self._HARM * functional.softplus(log_odds - cap), if_false
        ).mean()

    def _cap(self, statistics: Tensor, motif: Tensor) -> Tensor:
        numbers = self.branch["numbers"](0.1 * self.standardise(_tamed(statistics)))
        on_each_strand = (self.branch["motif"](motif.transpose(1, 2)) + numbers[:, :, None]).relu()
        return self._UNSUSPECTED - self.branch["suspicion"](on_each_strand.amax(2))[:, 0]


class _Residual(nn.Module):
    def __init__(self, small_dilation: int, large_dilation: int, stride: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(64, 64, 3, padding=small_dilation, dilation=small_dilation),
            nn.BatchNorm2d(64),
            nn.ReLU(),
            nn.Conv2d(64, 64, 5, padding=2 * large_dilation, dilation=large_dilation),
            nn.BatchNorm2d(64),
        )
        self.pool = nn.MaxPool2d((1, 3), (1, stride), (0, 1))

    def forward(self, cells: Tensor) -> Tensor:
        return self.pool(cells + self.layers(cells))


class NeuSomatic(Trainable):
    """The paper's residual network, with the dilations that its published implementation has."""

    inputs = ("matrix",)
    outputs = ("type", "position", "length")

    def __init__(self, channels: int = CHANNELS) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(channels, 64, (1, 3), padding=(0, 1)), nn.BatchNorm2d(64), nn.ReLU(),
            nn.MaxPool2d((1, 3), 1, (0, 1)),
            _Residual(1, 1, 1), _Residual(1, 1, 2), _Residual(2, 1, 2), _Residual(4, 2, 2),
            nn.Flatten(), nn.Linear(64 * 5 * 4, 240), nn.ReLU(),
        )  # fmt: skip
        self.heads = nn.ModuleList(nn.Linear(240, width) for width in (4, 1, 4))

    def forward(self, matrix: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features = self.body(matrix)
        kind, position, length = (head(features) for head in self.heads)
        return kind, position[:, 0], length

    def loss(self, batch: Batch) -> Tensor:
        kind, position, length = self(batch["matrix"])
        of_kind = functional.cross_entropy(kind, batch["type"], reduction="none") * batch["weight"]
        of_length = (
            functional.cross_entropy(length, batch["length"], reduction="none") * batch["length_weight"]
        )
        return (of_kind + of_length).mean() + functional.smooth_l1_loss(position, batch["centre"])


ARCHITECTURES: dict[str, Callable[[np.ndarray], Trainable]] = {
    "compact": Compact,
    "neusomatic": lambda statistics: NeuSomatic(),
}
