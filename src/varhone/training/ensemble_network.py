"""The ensemble head's network."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from varhone.somatic.ensemble.dialects import DIALECTS, WEAK
from varhone.somatic.ensemble.head import VERDICTS
from varhone.training.loop import Trainable

LARGEST_GAIN = 4.0
"""In log odds, either way: the callers read the same reads as we do, so they decide only the close cases."""
_SHARPNESS = 4
_TERMS, _OWN_TERMS = 5, 3
"""Of `circumstances`; a caller's own weights take only those of the allele."""


class Gain(Trainable):
    """Linear in the votes, with weights that all callers share and a small part of each one's own.

    A call or a higher score can only add, and any other verdict only take away. Left free, the weights
    would gain by making everything looser where the planted variants happen to be many.
    """

    inputs = ("votes", "context")
    outputs = ("gain",)

    def __init__(self) -> None:
        super().__init__()
        self.signs = nn.Buffer(torch.tensor([1.0 if each >= WEAK else -1.0 for each in VERDICTS] + [1.0]))
        self.shared = nn.Parameter(torch.zeros(_TERMS, len(self.signs)))
        self.own = nn.Parameter(torch.zeros(_OWN_TERMS, len(DIALECTS) * len(self.signs)))

    def forward(self, votes: Tensor, context: Tensor) -> Tensor:
        """`votes` may have a further first axis, for several line-ups of callers."""
        terms = circumstances(context)
        own = (terms[:, :_OWN_TERMS] @ self.own).view(-1, len(DIALECTS), len(VERDICTS) + 1)
        weights = self.signs * functional.softplus((terms @ self.shared)[:, None] + own, beta=_SHARPNESS)
        total = (votes * weights).sum((-2, -1))
        # Callers repeat each other, so five of them weigh less than five times one.
        callers = votes[..., : len(VERDICTS)].sum((-2, -1)).clamp(min=1)
        gain = LARGEST_GAIN * torch.tanh(total / callers.sqrt() / LARGEST_GAIN)
        # Most take any read in the normal for germline. The network has weighed those reads already, and
        # knows that a normal may hold some tumour.
        return torch.where(context[:, 3] > 0, gain.relu(), gain)


def circumstances(context: Tensor) -> Tensor:
    """What a vote's worth depends on, each about -1 to 1, and held within what training can show."""
    size, log_odds, fragments, _ = context.unbind(1)
    of_allele = [torch.ones_like(size), size.clamp(max=1) - 0.5, size.clamp(1, 16).log() / 2]
    return torch.stack([*of_allele, log_odds.clamp(-12, 0) / 6 + 1, (fragments.clamp(3, 12) / 5).log()], 1)
