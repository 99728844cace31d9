"""Evidence and sequence context as the numbers that the default network reads beside the matrix."""

import numpy as np

from varhone.genome.reference import Stretch
from varhone.somatic import evidence as measure
from varhone.somatic.support import ALT, OTHER, REF

_COUNTED = slice(measure.FRAGMENTS, measure.CLEAN + 1)
_AVERAGED = [
    measure.QUALITY,
    measure.NEARBY_QUALITY,
    measure.MAPQ,
    measure.END_DISTANCE,
    measure.CYCLE,
    measure.OTHER_MISMATCHES,
    measure.OTHER_GOOD_MISMATCHES,
    measure.OTHER_GAPS,
]
_ERROR_RATE = 0.002
_CONTEXT = 16


def evidence_features(tumor: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """One float32 row a candidate. Changing the columns changes the input layout: see `layout.py`."""
    columns = []
    for sums in (tumor, normal):
        columns += [_describe(sums[:, REF]), _describe(sums[:, ALT])]
        columns += [np.log1p(sums[:, OTHER, [measure.FRAGMENTS, measure.GOOD, measure.DISPUTED]])]
    columns += [np.arcsinh(np.column_stack([*_likelihood_ratios(tumor, normal), *_biases(tumor)]))]
    return np.hstack(columns, dtype=np.float32)


def _describe(sums: np.ndarray) -> np.ndarray:
    means = sums / np.maximum(sums[:, [measure.FRAGMENTS]], 1)
    variance = means[:, measure.LEFT_OFFSET_SQUARED] - means[:, measure.LEFT_OFFSET] ** 2
    maxima = sums[:, measure.BEST_MAPQ :]
    return np.column_stack([np.log1p(sums[:, _COUNTED]), means[:, _AVERAGED], np.sqrt(abs(variance)), maxima])


def _binomial(alt: np.ndarray, total: np.ndarray, fraction: np.ndarray | float) -> np.ndarray:
    fraction = np.clip(fraction, _ERROR_RATE, 1 - _ERROR_RATE)
    return alt * np.log(fraction) + (total - alt) * np.log1p(-fraction)


def _likelihood_ratios(tumor: np.ndarray, normal: np.ndarray) -> list[np.ndarray]:
    """Somatic, with and without tumour in the normal, against error, germline and noise shared by both."""
    alt, depth = tumor[:, ALT, measure.FRAGMENTS], tumor[:, :, measure.FRAGMENTS].sum(1)
    normal_alt, normal_depth = normal[:, ALT, measure.GOOD], normal[:, :, measure.GOOD].sum(1)
    fraction = alt / np.maximum(depth, 1)
    pooled = (alt + normal_alt) / np.maximum(depth + normal_depth, 1)
    real = _binomial(alt, depth, fraction)
    error = -(tumor[:, ALT, measure.QUALITY] * np.log(10) / 10 + alt * np.log(3))
    shared = _binomial(alt, depth, pooled) + _binomial(normal_alt, normal_depth, pooled)
    germline = _binomial(normal_alt, normal_depth, 0.5)
    ratios = [10 * fraction, 10 * normal_alt / np.maximum(normal_depth, 1), real - error]
    ratios += [real - _binomial(alt, depth, 0.5)]
    for contamination in (0.0, 0.12):
        somatic = _binomial(normal_alt, normal_depth, contamination * fraction)
        ratios += [somatic - germline, real + somatic - shared]
    return ratios


def _biases(tumor: np.ndarray) -> list[np.ndarray]:
    """How far the allele's fragments lean, in standard errors, from the reference's."""
    alt, ref = tumor[:, ALT], tumor[:, REF]
    biases = []
    for column in (measure.FORWARD, measure.BACKWARD, measure.TOP_STRAND, measure.CLEAN, measure.GOOD):
        share = (ref[:, column] + 1) / (ref[:, measure.FRAGMENTS] + 2)
        expected = alt[:, measure.FRAGMENTS] * share
        lean = (alt[:, column] - expected) / np.sqrt(expected * (1 - share) + 0.25)
        biases.append(lean if column in (measure.CLEAN, measure.GOOD) else abs(lean))
    return biases


def context_features(stretch: Stretch, candidates: np.ndarray) -> np.ndarray:
    """How repetitive the reference is on each side, for periods 1 to 4, and its GC share."""
    codes = stretch.codes[
        candidates["position"][:, None] - stretch.origin + np.arange(-_CONTEXT, _CONTEXT + 1)
    ]
    columns = [((codes & 6 != 0) & (codes & 9 == 0)).sum(1)]
    for period in range(1, 5):
        repeats = codes[:, period:] == codes[:, :-period]
        before, after = repeats[:, : _CONTEXT - period][:, ::-1], repeats[:, _CONTEXT + 1 :]
        runs = [np.logical_and.accumulate(side, axis=1).sum(1) for side in (before, after)]
        columns += [repeats.sum(1), np.maximum(*runs), np.minimum(*runs)]
    return np.array(columns, np.float32).T
