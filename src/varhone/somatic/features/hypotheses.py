"""Being somatic against its three rivals, as likelihood ratios of the fragment counts.

The network learns how likely each rival is at a site. Left to learn these too, it would flatten them just
where the threshold lies, since so few false candidates have much evidence.
"""

import numpy as np

from varhone.somatic.weighing.evidence import FRAGMENTS, GOOD, SAME_ORIGIN
from varhone.somatic.weighing.fractions import FRACTIONS, likelihoods, log_normal, log_uniform, marginal
from varhone.somatic.weighing.support import ALT, REF

RIVALS = 3
"""Noise at any rate that both samples share, a germline variant, and the library's usual errors."""
_CLIP = 40
_ANY_RATE = log_uniform(0.01, 1)
_GERMLINE = log_normal(0.47, 0.2)
_SITE_SPREAD = 1.2
"""Of the log error rates of sites of one class."""
_CLEAN_NORMAL = 0.7
_STEPS_DOWN = np.rint(np.log([25, 12, 8]) / np.log(FRACTIONS[1] / FRACTIONS[0])).astype(int).tolist()
"""Along the grid of fractions, from the tumour's to that of a normal with 4, 8 or 12% tumour in it."""


def independent_fragments(tumor: np.ndarray) -> np.ndarray:
    """ALT fragments, less for starting at one place more often than REF ones do: unmarked duplicates."""
    fragments = tumor[:, :, FRAGMENTS]
    alike = tumor[:, :, SAME_ORIGIN] / np.maximum(fragments * (fragments - 1) / 2, 1)
    excess = np.maximum(alike[:, ALT] - 2 * alike[:, REF], 0)
    return fragments[:, ALT] / (1 + np.maximum(fragments[:, ALT] - 1, 0) * excess)


def rival_ratios(
    tumor: np.ndarray, normal: np.ndarray, error_rates: np.ndarray, long_reads: bool
) -> np.ndarray:
    """ln P(counts | somatic) / P(counts | rival), one row a candidate."""
    alt, counted = independent_fragments(tumor), FRAGMENTS if long_reads else GOOD
    in_tumor = likelihoods(alt, tumor[:, :, FRAGMENTS].sum(1) - tumor[:, ALT, FRAGMENTS] + alt)
    in_normal = likelihoods(normal[:, ALT, counted], normal[:, :, counted].sum(1))
    errors, in_both, real = (
        log_normal(error_rates, _SITE_SPREAD),
        in_tumor * in_normal,
        marginal(in_tumor, _ANY_RATE),
    )

    leaked = [
        marginal(in_tumor[:, steps:] * in_normal[:, :-steps], _ANY_RATE[steps:]) for steps in _STEPS_DOWN
    ]
    somatic = _CLEAN_NORMAL * real * marginal(in_normal, errors) + (1 - _CLEAN_NORMAL) * np.mean(
        leaked, axis=0
    )
    rivals = marginal(in_both, _ANY_RATE), real * marginal(in_normal, _GERMLINE), marginal(in_both, errors)
    return (np.log(somatic) - np.log(np.maximum(rivals, 1e-300))).T.clip(-_CLIP, _CLIP)
