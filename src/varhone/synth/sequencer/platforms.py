"""How each long-read platform errs, and so the odds of each error at each base of a sequence."""

import math
from typing import NamedTuple

import numpy as np

from varhone.genome.bases import A, C, G, T, decode
from varhone.synth.sites.drawing import Sequence, repeats

SUBSTITUTE, INSERT, DELETE, LENGTHEN, SHORTEN = range(5)
_TRACT_COPIES = (1, 2, 3, 4, 6, 8, 12, 20, 40)
_KMER = 5
_STRAND_CORRELATION = 0.5
_HOT_ODDS = (0.25, 1.0)


class Errors(NamedTuple):
    """What varies from place to place. Rates are odds in a typical read; spreads are of their logarithms."""

    substitution: float
    insertion: float
    deletion: float
    lengthening: tuple[float, ...]
    shortening: tuple[float, ...]
    """Of a homopolymer of each of _TRACT_COPIES bases."""
    repeat_slips: float
    """A tandem repeat's odds, as a share of those of a homopolymer with as many units."""
    transition_share: float
    purine_bias: float
    kmer_spread: float
    site_spread: float
    hot_spots: float
    """The share of bases that 20 to 50% of one strand's reads get wrong, as at methylated sites."""


class Reading(NamedTuple):
    """What varies from read to read, and along one."""

    length: float
    length_spread: float
    error_spread: float
    gap_growth: float
    """The chance that a gap outside a repeat goes on for another base."""
    slip_growth: float
    """The same for another unit, in the longest repeats."""
    bursts: float
    dropouts: float
    """Stretches that are poorly read, or missed, a base."""
    clip_share: float
    good_quality: float
    quality_noise: float
    poor_quality: float
    flagged_share: float
    """The share of errors that get a poor quality."""
    false_alarms: float
    """Right bases that get one, for each error."""


_PLATFORMS = {
    "hifi": (
        Errors(1e-4, 1.2e-4, 4e-5, (1e-4, 8e-4, 0.0025, 0.0045, 0.01, 0.03, 0.12, 0.25, 0.4),
               (5e-5, 0.0018, 0.007, 0.016, 0.04, 0.075, 0.17, 0.4, 0.7), 0.6, 0.4, 1.0, 0.5, 0.5, 5e-6),
        Reading(15_000, 0.3, 0.85, 0.06, 0.45, 2e-5, 1e-6, 0.03, 75, 22, 9, 0.6, 12),
    ),
    "ont-r10": (
        Errors(0.005, 0.002, 0.0025, (2e-4, 0.001, 0.003, 0.008, 0.035, 0.09, 0.22, 0.35, 0.4),
               (2e-4, 0.002, 0.007, 0.018, 0.08, 0.24, 0.7, 1.5, 2.5), 0.35, 0.6, 2.0, 0.9, 0.7, 4e-4),
        Reading(12_000, 0.8, 0.65, 0.3, 0.65, 2e-4, 6e-6, 0.6, 34, 7, 6, 0.75, 2),
    ),
    "ont-r9": (
        Errors(0.034, 0.0125, 0.0155, (0.001, 0.004, 0.009, 0.02, 0.05, 0.1, 0.25, 0.3, 0.3),
               (0.001, 0.01, 0.035, 0.11, 0.55, 1.0, 1.6, 2.2, 3.0), 0.4, 0.65, 2.0, 0.75, 0.6, 1e-3),
        Reading(9_000, 1.0, 0.6, 0.33, 0.75, 4e-4, 1e-5, 0.9, 23, 6, 4, 0.8, 1),
    ),
    "clr": (
        Errors(0.013, 0.058, 0.04, (0.035, 0.045, 0.045, 0.04, 0.03, 0.03, 0.03, 0.03, 0.03),
               (0.004, 0.075, 0.13, 0.18, 0.27, 0.33, 0.45, 0.55, 0.7), 0.15, 0.33, 1.0, 0.35, 0.35, 0.0),
        Reading(5_000, 0.7, 0.25, 0.15, 0.4, 3e-4, 1e-5, 0.7, 12, 2, 5, 0.5, 0.5),
    ),
}  # fmt: skip
PLATFORMS = tuple(_PLATFORMS)
_REVIO_BINS = np.repeat([3, 10, 17, 22, 27, 35, 40], [7, 7, 6, 5, 5, 10, 54])


class Run(NamedTuple):
    """One sequencing run: a platform's errors with quirks of its own."""

    errors: Errors
    reading: Reading
    kmer_factors: np.ndarray
    """For SUBSTITUTE, INSERT and DELETE, by the k-mer around a base as its strand reads it."""
    stored_qualities: np.ndarray
    """What is written for each quality from 0 to 93."""


class Hazards(NamedTuple):
    """By strand and position in a sequence."""

    odds: np.ndarray
    """Summed over the kinds of error up to each one, on the last axis."""
    favourites: np.ndarray
    """The base that a substitution most often gives."""
    repeats: np.ndarray
    """By position alone: the unit's length and the copies, where a repeat starts."""


def draw_run(platform: str, error_scale: float, rng: np.random.Generator) -> Run:
    errors, reading = _PLATFORMS[platform]

    def jitter(spread: float = 0.2) -> float:
        return rng.lognormal(0, spread)

    scale, slips = error_scale * jitter(0.15), jitter()
    steepness = np.power(_TRACT_COPIES, rng.normal(0, 0.1))
    errors = Errors(
        errors.substitution * scale * jitter(),
        errors.insertion * scale * jitter(),
        errors.deletion * scale * jitter(),
        tuple(steepness * errors.lengthening * scale * slips * jitter()),
        tuple(steepness * errors.shortening * scale * slips * jitter()),
        errors.repeat_slips * jitter(0.4),
        errors.transition_share * jitter(0.1),
        errors.purine_bias * jitter(),
        errors.kmer_spread * jitter(),
        errors.site_spread * jitter(),
        errors.hot_spots * min(error_scale, 1) * jitter(0.5),
    )
    reading = Reading(*(value * jitter(0.1) for value in reading))
    reading = reading._replace(
        slip_growth=min(reading.slip_growth, 0.85),
        bursts=reading.bursts * jitter(0.5),
        dropouts=reading.dropouts * error_scale * jitter(0.5),
    )
    is_revio = platform == "hifi" and rng.random() < 0.5
    stored = _REVIO_BINS if is_revio else np.arange(94).clip(1, 93 if platform == "hifi" else 50)
    kmer_factors = _factors(rng.standard_normal((3, 4**_KMER), np.float32), errors.kmer_spread)
    return Run(errors, reading, kmer_factors, stored.astype(np.uint8))


def draw_quirks(run: Run, length: int, rng: np.random.Generator) -> np.ndarray:
    """What a person's haplotypes share, by strand and reference position.

    On the last axis: a factor for each kind of error, then a number in [0, 1) that picks hot spots and bases.
    """
    own = rng.standard_normal((2, length, SHORTEN + 1), np.float32)
    own[1] = _STRAND_CORRELATION * own[0] + math.sqrt(1 - _STRAND_CORRELATION**2) * own[1]
    return np.dstack([_factors(own, run.errors.site_spread), rng.random((2, length), np.float32)])


def hazards_of(run: Run, codes: np.ndarray, quirks: np.ndarray) -> Hazards:
    """`codes` has no N, and `quirks` a place for each of its bases."""
    errors, odds = run.errors, quirks[..., : SHORTEN + 1].copy()
    ranks = np.searchsorted([A, C, G, T], codes).astype(np.int16)
    favourites = np.empty((2, len(codes)), np.uint8)
    tracts = _repeats_by_start(codes)
    copies = np.arange(tracts[:, 1].max() + 1)
    weight = np.where(tracts[:, 0] > 1, np.float32(errors.repeat_slips), np.float32(1))
    for kind, curve in ((LENGTHEN, errors.lengthening), (SHORTEN, errors.shortening)):
        odds[..., kind] *= np.interp(copies, _TRACT_COPIES, curve, left=0)[tracts[:, 1]] * weight
    for strand, kmers in enumerate([_kmers(ranks), _kmers(3 - ranks[::-1])[::-1]]):
        for kind, rate in enumerate((errors.substitution, errors.insertion, errors.deletion)):
            odds[strand, :, kind] *= (rate * run.kmer_factors[kind])[kmers]
        is_purine = ranks % 2 == strand
        bias = np.array([2, 2 * errors.purine_bias]) / (1 + errors.purine_bias)
        odds[strand, :, SUBSTITUTE] *= bias[is_purine.view(np.uint8)]
        draws = quirks[strand, :, -1]
        hot = np.flatnonzero(is_purine & (draws < 2 * errors.hot_spots))
        odds[strand, hot, SUBSTITUTE] = np.interp(draws[hot], [0, 2 * errors.hot_spots], _HOT_ODDS)
        # Only the favourite makes up for the transitions that errors to a random base lack.
        is_transition = draws < (errors.transition_share - 1 / 9) * 1.5
        favourites[strand] = 1 << (ranks ^ np.where(is_transition, 2, 1 + 2 * (kmers // 4 % 2)))
    return Hazards(np.cumsum(odds, axis=2, out=odds), favourites, tracts)


def _factors(normals: np.ndarray, spread: float) -> np.ndarray:
    """Log-normal, with a mean of 1."""
    return np.exp(spread * normals) / math.exp(spread**2 / 2)


def _kmers(ranks: np.ndarray) -> np.ndarray:
    padded = np.pad(ranks, _KMER // 2)
    return np.sum([padded[at : at + len(ranks)] << 2 * at for at in range(_KMER)], axis=0)


def _repeats_by_start(codes: np.ndarray) -> np.ndarray:
    tracts = np.zeros((len(codes), 2), np.int32)
    starts = np.flatnonzero(np.r_[True, codes[1:] != codes[:-1]])
    tracts[starts, 0], tracts[starts, 1] = 1, np.diff(starts, append=len(codes))
    for start, stop, unit in repeats(Sequence("", 0, decode(codes)), 0, len(codes)):
        if len(unit) > 1:
            tracts[start] = len(unit), (stop - start) // len(unit)
    return tracts
