"""What a library's reads say of it: its platform, and how often it shows each class of allele by error."""

from dataclasses import dataclass

import numpy as np

from varhone.genome.reference import Reference, Stretch
from varhone.reads.alignments import Alignments
from varhone.somatic.learning.census import Census
from varhone.somatic.learning.contexts import (
    INDEL_SHAPE,
    MOST_COPIES,
    NEARBY_COPIES,
    SNV_CLASSES,
    SNV_SHAPE,
    classify,
)
from varhone.somatic.learning.sampling import sample_pieces
from varhone.somatic.scanning.candidates import DEL, INS
from varhone.somatic.weighing.fractions import LOWEST_REAL, distinct

SHORT, HIFI, ONT, CLR = "short", "HiFi", "ONT", "CLR"
TUMOR_BASES, NORMAL_BASES = 16_000_000, 6_000_000
LONGEST_SHORT_READ = 1000
_A_PROBE = 250_000
"""A seek inflates more bases than this, so a small quota gets fewer probes."""
LOWEST_RATE, HIGHEST_RATE = 1e-6, 0.6

_MOST_SHORT_READ_GAPS, _MOST_HIFI_SUBSTITUTIONS, _FEWEST_CLR_GAPS = 0.0015, 0.0012, 0.03
_PRIOR_ERRORS = 2.0
"""A class's neighbours weigh as much as this many errors seen in it."""
_ROUNDS = 6
_KIND, _UNITS, _MOTIF, _COPIES = np.indices(INDEL_SHAPE)
_UNITS, _UNIT = _UNITS + 1, np.maximum(_MOTIF, 1)
_REAL_SHARE = np.append(
    np.full(SNV_CLASSES, 1e-3), np.minimum(1e-4 * np.maximum(_COPIES, 0.2) ** 3 / 4, 0.2) / _UNITS**2
)
"""Of each class's sites, the share that may hold a real variant: generous, so none is taken for noise."""


@dataclass(frozen=True, eq=False)
class Library:
    platform: str | None
    """SHORT, HIFI, ONT or CLR; None without reads."""
    error_rate: float
    """Mismatches and gaps per aligned base, real variants included."""
    class_rates: np.ndarray
    """By the classes of `contexts.classify`."""

    def error_rates(self, candidates: np.ndarray, pool: np.ndarray, stretch: Stretch) -> np.ndarray:
        """For each CANDIDATE, the share of reads expected to show that very allele by error."""
        classes, beyond = classify(candidates, pool, stretch)
        return np.maximum(self.class_rates[classes] / (1 + beyond) ** 2, LOWEST_RATE)


def learn_library(
    alignments: Alignments, reference: Reference, min_mapq: int, ignored_flags: int, quota: int = TUMOR_BASES
) -> Library:
    return fit_library(take_census(alignments, reference, min_mapq, ignored_flags, quota))


def take_census(
    alignments: Alignments, reference: Reference, min_mapq: int, ignored_flags: int, quota: int
) -> Census:
    census = Census(min_mapq)
    for piece in sample_pieces(
        alignments, reference, min_mapq, ignored_flags, quota, min(quota // _A_PROBE + 1, 16)
    ):
        census.add(piece)
    return census


def fit_library(census: Census) -> Library:
    error_rate = (census.mismatches + census.gaps) / max(census.bases, 1)
    errors, rates = _fit_classes(census, error_rate)
    return Library(_platform(census, errors), error_rate, rates)


def _platform(census: Census, errors: np.ndarray) -> str | None:
    """From errors rather than edits: one real indel in an amplicon is as many gaps as a long read has."""
    lengths = census.read_lengths
    if not len(lengths):
        return None
    per_base = errors / max(census.trinucleotides.sum(), 1)
    substitutions, (deletions, insertions) = (
        per_base[:SNV_CLASSES].sum(),
        per_base[SNV_CLASSES:].reshape(2, -1).sum(1),
    )
    gaps, unpaired = deletions + insertions, 2 * census.paired_reads < len(lengths)
    if np.median(lengths) <= LONGEST_SHORT_READ and not (unpaired and gaps > _MOST_SHORT_READ_GAPS):
        return SHORT
    if gaps > _FEWEST_CLR_GAPS and insertions > deletions:
        return CLR
    return HIFI if substitutions < _MOST_HIFI_SUBSTITUTIONS else ONT


def _fit_classes(census: Census, error_rate: float) -> tuple[np.ndarray, np.ndarray]:
    """Each class's errors and rate, leaving out an allele by the probability that it is a real variant."""
    alleles = census.alleles
    (classes, reads, depths), repeats = distinct(alleles["class"], alleles["reads"], alleles["depth"])
    chances, fractions = _chances(census), reads / depths
    as_real = _REAL_SHARE[classes] / -np.log(LOWEST_REAL) / reads * (fractions >= LOWEST_REAL)
    # Starting from the rarer alleles alone finds the lowest mode, however many sites hold variants.
    is_error = ((reads == 1) | (fractions < LOWEST_REAL + 5 * error_rate)).astype(float)
    for _ in range(_ROUNDS):
        errors = np.bincount(classes, repeats * is_error * reads, len(chances))
        taken = np.bincount(classes, repeats * (1 - is_error) * depths, len(chances))
        rates = _smoothed(errors, np.maximum(chances - taken, errors), max(error_rate, 1e-3))
        expected = rates[classes] * depths
        # Sites of one class differ, so their counts are geometric rather than Poisson.
        as_error = np.exp(-reads * np.log1p(1 / expected)) / (1 + expected) + 1e-300
        is_error = as_error / (as_error + as_real)
    return errors, rates


def _chances(census: Census) -> np.ndarray:
    """For each class, the depth summed over all the alleles that belong to it."""
    indels = census.repeats[_MOTIF, _COPIES] * ((_KIND == INS) | (_COPIES >= _UNITS))
    # An insertion that copies nothing may be of any unit, as long as it slides neither way.
    novel = census.trinucleotides.sum() * np.where(_UNIT == 1, 1.1, 0.7 * 4.0**_UNIT)
    indels = np.where(_COPIES > 0, indels, novel * (_KIND != DEL))
    return np.append(np.repeat(census.trinucleotides, 4), indels)


def _smoothed(errors: np.ndarray, chances: np.ndarray, error_rate: float) -> np.ndarray:
    both = np.array([errors, chances])
    snvs = both[:, :SNV_CLASSES].reshape(2, *SNV_SHAPE)
    snvs = snvs + snvs[:, ::-1, ::-1, ::-1, ::-1].swapaxes(1, 3)  # the reverse complement errs alike
    by_substitution = _shrunk(snvs.sum((1, 3), keepdims=True), error_rate / 4)
    snv_rates = _shrunk(snvs, by_substitution, 2 * _PRIOR_ERRORS)

    # Each repeat's rate is expected to be that of one copy fewer, and rise until it levels off.
    indels, indel_rates = both[:, SNV_CLASSES:].reshape(2, *INDEL_SHAPE), np.empty(INDEL_SHAPE)
    expected, level = (error_rate / 100 / (_UNITS * _UNIT) ** 2)[..., 0], 0.1 / _UNITS[..., 0] ** 2
    for copies in range(MOST_COPIES + 1):
        rates = indel_rates[..., copies] = _shrunk(indels[..., copies], expected)
        expected = np.maximum(rates, np.minimum(rates * (1 + 1 / (copies + 2)) ** 4, level))
    # That lags where data are thin, so it is then scaled to the errors at nearby copies on both sides.
    nearby = np.einsum("...i,ij->...j", [indels[0], indels[1] * indel_rates], NEARBY_COPIES)
    indel_rates = _shrunk(indels, indel_rates * _shrunk(nearby, 1.0))
    return np.append(snv_rates, indel_rates).clip(LOWEST_RATE, HIGHEST_RATE)


def _shrunk(counts: np.ndarray, expected: np.ndarray | float, weight: float = _PRIOR_ERRORS) -> np.ndarray:
    errors, chances = counts
    return (errors + weight) / (chances + weight / expected)
