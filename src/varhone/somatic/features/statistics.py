"""Evidence and sequence context as the numbers that the default network reads beside the matrix."""

import numpy as np

from varhone.genome.reference import Stretch
from varhone.somatic.features.hypotheses import independent_fragments
from varhone.somatic.weighing import evidence as measure
from varhone.somatic.weighing.support import ALT, OTHER, REF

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
_SPREADS = {measure.CYCLE: 29, measure.END_DISTANCE: 15, measure.CLIPPED: 0.3, measure.MAPQ: 10}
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


def against_rate(alt: np.ndarray, depth: np.ndarray, rate: np.ndarray) -> np.ndarray:
    """The log likelihood ratio of the fraction seen to an expected one; negative where it is lower."""
    fraction = alt / np.maximum(depth, 1)
    return np.sign(fraction - rate) * abs(_binomial(alt, depth, fraction) - _binomial(alt, depth, rate))


def against_shared(
    alt: np.ndarray, depth: np.ndarray, normal_alt: np.ndarray, normal_depth: np.ndarray
) -> np.ndarray:
    """As `against_rate`, for the two samples' own fractions against one fraction in both."""
    pooled = (alt + normal_alt) / np.maximum(depth + normal_depth, 1)
    return against_rate(alt, depth, pooled) - against_rate(normal_alt, normal_depth, pooled)


def long_evidence_features(tumor: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """More columns for long reads: how well reads fit, and the excess over the normal on each strand."""
    columns = []
    for sums in (tumor[:, REF], tumor[:, ALT], normal[:, REF], normal[:, ALT]):
        fragments = np.maximum(sums[:, measure.FRAGMENTS], 1)
        columns += [np.log1p(sums[:, measure.EXACT])]
        columns += [sums[:, column] / fragments for column in (measure.MISFIT, measure.LEAD)]

    def counted(column: int, among: int) -> list[np.ndarray]:
        return [part for sums in (tumor, normal) for part in (sums[:, ALT, column], sums[:, :, among].sum(1))]

    for column in (measure.FRAGMENTS, measure.GOOD, measure.EXACT, measure.SHOWS_GAP):
        columns += [np.arcsinh(against_shared(*counted(column, measure.FRAGMENTS)))]
    strands = [counted(strand, strand) for strand in (measure.FORWARD, measure.BACKWARD)]
    columns += [*np.sort([np.arcsinh(against_shared(*strand)) for strand in strands], axis=0)]
    columns += [*np.sort([(alt + 0.1) / (depth + 1) for alt, depth, _, _ in strands], axis=0)]
    columns += [*np.sort([(alt + 0.1) / (depth + 1) for _, _, alt, depth in strands], axis=0)]
    columns += [np.log1p(np.minimum(strands[0][1], strands[1][1]))]
    return np.array(columns, np.float32).T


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


def placement_features(
    tumor: np.ndarray, noisy: np.ndarray, is_snv: np.ndarray, long_reads: bool
) -> np.ndarray:
    """As `_biases`, for the allele's place in its reads and their mapping; last, the doubt they cast.

    The doubt, in log odds, is what every caller knows of mis-mapped and chimeric reads. Our training reads
    hold too few such sites to teach it, so it is taken from the network's score only after training.
    """
    alt, ref = tumor[:, ALT], tumor[:, REF]
    ours, theirs = (np.maximum(sums[:, measure.FRAGMENTS], 1) for sums in (alt, ref))
    leans = {
        column: (alt[:, column] / ours - ref[:, column] / theirs) / spread / np.sqrt(1 / ours + 1 / theirs)
        for column, spread in _SPREADS.items()
    }
    doubt = 3 * ((40 - alt[:, measure.MAPQ] / ours) / 15).clip(0, 1)
    if not long_reads:
        doubt += is_snv * (leans[measure.CLIPPED] - 2).clip(0, 3) + (abs(leans[measure.CYCLE]) - 1.5).clip(
            0, 2
        )
        doubt += np.log1p(noisy.sum(1)) / 2
    return np.column_stack(
        [*np.arcsinh([*leans.values(), independent_fragments(tumor)]), np.log1p(noisy), doubt]
    )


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
