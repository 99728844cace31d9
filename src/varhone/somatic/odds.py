"""Log odds of being somatic, and the QUAL that shows them."""

import math
from typing import NamedTuple

import numpy as np

MUTATIONS_PER_MB = 1.0
"""The rate that calibrated log odds assume, and QUAL too unless the user states another."""
_PHRED = 10 / math.log(10)


def qual(log_odds: float) -> float:
    """The Phred-scaled probability of not being somatic."""
    return _PHRED * (max(log_odds, 0) + math.log1p(math.exp(-abs(log_odds))))


def log_odds_at(quality: float) -> float:
    nats = quality / _PHRED
    return nats + math.log(-math.expm1(-nats)) if nats else -math.inf


class Calibration(NamedTuple):
    """From a network's own log odds, which assume its training set's density of variants, to a genome's."""

    slope: float = 1.0
    shift: float = 0.0

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        return self.slope * raw + self.shift
