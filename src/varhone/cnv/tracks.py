"""Samples along a block of targets: how each departs from its expected depth, and its copy numbers.

Every sample is first read alone. It is then read again with its references' CNVs taken out of what is
expected of it, and with more noise wherever they stray. So it depends on its references and on no one else.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from varhone.cnv.chain import CHANGES, IS_LONG, SHIFTS, state_probabilities
from varhone.cnv.expectation import Expectation

_IS_WHOLE = CHANGES % 1 == 0
_IS_LOCAL = (CHANGES != 0) & ~IS_LONG
_PRIOR_REFERENCES = 8
"""A target's own noise is believed as this many references would be against the sample's usual noise."""


class Track(NamedTuple):
    """By target."""

    residuals: np.ndarray
    variances: np.ndarray
    """Infinite where there is nothing to judge by."""
    probabilities: np.ndarray
    """Of each of the chain's states."""
    carriers: np.ndarray
    """How many of the sample and its references have a CNV."""


def tracks_of(
    expectation: Expectation, samples: Sequence[int], rows: np.ndarray, links: np.ndarray
) -> Iterator[Track]:
    """`links` is by sex and by each of `rows`."""
    references = {sample: expectation.references_of(sample) for sample in samples}
    members = np.unique(np.concatenate([samples, *references.values()])).tolist()
    logged = np.ascontiguousarray(expectation.logged(rows, np.arange(len(expectation.sexes))[:, None]))
    copies = np.ascontiguousarray(expectation.copies[:, rows])
    shifts, strays, carries, known = np.zeros((4, *logged.shape), np.float32)
    alone = {}
    for sample in filter(expectation.works, members):
        sex = expectation.sexes[sample]
        residuals, variances = alone[sample] = expectation.along(sample, rows, logged)
        chances = state_probabilities(residuals, variances, copies[sex], links[sex])
        whole, faint = (_mean_shift(chances, copies[sex], states) for states in (_IS_WHOLE, ~_IS_WHOLE))
        known[sample] = variances < np.inf
        shifts[sample], carries[sample] = whole * known[sample], chances @ _IS_LOCAL
        strays[sample] = np.minimum((residuals - whole - faint) ** 2 / variances, 12)
    for sample, others in references.items():
        sex, (residuals, variances) = expectation.sexes[sample], alone[sample]
        residuals = residuals + expectation.weights[sample, : len(others)] @ shifts[others]
        unrest = (strays[others].sum(0) + _PRIOR_REFERENCES) / (known[others].sum(0) + _PRIOR_REFERENCES)
        variances = variances * unrest
        chances = state_probabilities(residuals, variances, copies[sex], links[sex])
        yield Track(residuals, variances, chances, carries[sample] + carries[others].sum(0, float))


def _mean_shift(chances: np.ndarray, copies: np.ndarray, states: np.ndarray) -> np.ndarray:
    return np.where(copies == 2, chances @ (SHIFTS[2] * states), chances @ (SHIFTS[1] * states))
