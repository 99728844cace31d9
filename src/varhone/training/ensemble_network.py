"""The ensemble head's network."""

import torch
from torch import Tensor, nn

from varhone.somatic.ensemble.dialects import DIALECTS
from varhone.somatic.ensemble.head import VERDICTS
from varhone.training.loop import Trainable

LARGEST_GAIN = 4.0
"""In log odds, either way: the callers read the same reads as we do, so they decide only the close cases."""


class Gain(Trainable):
    """Linear in the votes, with weights that all callers share and a small part of each one's own."""

    inputs = ("votes", "context")
    outputs = ("gain",)

    def __init__(self) -> None:
        super().__init__()
        self.shared = nn.Parameter(torch.zeros(len(VERDICTS) + 1, 4))
        self.own = nn.Parameter(torch.zeros(len(DIALECTS) * (len(VERDICTS) + 1), 2))

    def forward(self, votes: Tensor, context: Tensor) -> Tensor:
        terms = circumstances(context)
        total = (votes.sum(1) @ self.shared * terms).sum(1) + (
            votes.flatten(1) @ self.own * terms[:, :2]
        ).sum(1)
        # Callers repeat each other, so five of them weigh less than five times one.
        callers = votes[:, :, : len(VERDICTS)].sum((1, 2)).clamp(min=1)
        gain = LARGEST_GAIN * torch.tanh(total / callers.sqrt() / LARGEST_GAIN)
        # Most take any read in the normal for germline. The network has weighed those reads already, and
        # knows that a normal may hold some tumour.
        return torch.where(context[:, 3] > 0, gain.relu(), gain)


def circumstances(context: Tensor) -> Tensor:
    """What a vote's worth depends on, each about -1 to 1, and held within what training can show."""
    is_indel, log_odds, fragments, _ = context.unbind(1)
    faintness = (fragments.clamp(3, 12) / 5).log()
    return torch.stack(
        [torch.ones_like(is_indel), is_indel - 0.5, (log_odds.clamp(-12, 0) + 6) / 6, faintness], 1
    )
