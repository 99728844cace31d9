"""Polymerase slippage in repeats that the tumour's library has and the normal's lacks."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from varhone.somatic.learning.census import Census
from varhone.somatic.learning.contexts import INDEL_SHAPE, MOST_COPIES, MOTIFS, NEARBY_COPIES, SNV_CLASSES
from varhone.somatic.weighing.evidence import FRAGMENTS
from varhone.somatic.weighing.fractions import (
    FRACTIONS,
    MUTATIONS_PER_BASE,
    SOMATIC,
    distinct,
    likelihoods,
    log_normal,
    log_uniform,
    marginal,
)
from varhone.somatic.weighing.support import ALT

_COPIES = np.arange(MOST_COPIES + 1)
_MOST_BY_PCR = np.minimum(0.02 * (np.maximum(_COPIES, 1) / 8) ** 3.42, 0.2)
"""2% at 8 copies and 8% at 12."""
_CURVE = _MOST_BY_PCR * np.minimum(np.maximum(_COPIES, 1) / 8, 1) ** 3
_CURVES = np.minimum(np.outer(_CURVE, 2.0 ** np.arange(-9, 3.1, 0.5)), _MOST_BY_PCR[:, None]).clip(1e-6)
"""The rates tried, by copies and scale. Short repeats slip less than their limit suggests."""
_SPREAD = 0.5
_BY_SCALE = log_normal(_CURVES, _SPREAD)
_POSSIBLE = FRACTIONS <= 0.35
"""Even the worst repeat keeps its length in most copies."""
_TELLING_COPIES = 11
"""In longer repeats PCR and instability give like fractions, so those cannot show slippage by themselves."""
_REAL_SHAPES = np.array(
    [0.9 * log_uniform(*ends) + 0.1 * log_uniform(0.3, 1) for ends in ((0.03, 0.5), (0.13, 0.4), (0.3, 1))]
)
"""Subclonal variants, unstable microsatellites and germline variants."""
_REAL_SHARES = np.array([0.002, 0.03, 0.12, 0.3, 0.5, 0.75, 0.97])
_SIGNIFICANT, _SIGNIFICANT_AGAIN = 5.5, 3.0
"""Log likelihood ratios against both libraries' slipping alike."""
_INSTABILITY_PENALTIES = 1.5, 4.0
"""The cost of taking all repeats of a length as mutated: for that test, and for the best guess."""
_MOST_MUTATED = 0.3
"""Where more of the repeats hold real variants, what looks like slippage is the weakest of those."""
_LOWEST_RATE, _FEWEST_READS, _MOST_UNITS = 5e-4, 6, 2
_MUTATIONS_PER_TRACT = MUTATIONS_PER_BASE * (np.maximum(_COPIES, 2) / 2) ** 3


@dataclass(frozen=True, eq=False)
class Slippage:
    rates: np.ndarray
    """By INDEL_SHAPE, the median share of fragments that slip; 0 where the normal slips about as much."""
    priors: np.ndarray
    """The share of such repeats that are really mutated."""

    def __str__(self) -> str:
        findings = []
        for motif, name in enumerate(MOTIFS):
            if len(copies := np.flatnonzero(self.rates[:, :, motif].any((0, 1)))):
                highest = 100 * self.rates[:, :, motif].max()
                findings.append(f"{name} repeats of {copies[0]}+ copies (up to {highest:.2g}%)")
        return ", ".join(findings)

    def log_odds(self, classes: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """Of somatic against slippage, for indels of these classes; infinite where there is none."""
        rates, priors = self.rates.ravel()[classes - SNV_CLASSES], self.priors.ravel()[classes - SNV_CLASSES]
        rows = np.flatnonzero(rates)
        fit = likelihoods(evidence[rows, ALT, FRAGMENTS], evidence[rows, :, FRAGMENTS].sum(1))
        slipped = (1 - priors[rows]) * marginal(fit, log_normal(rates[rows], _SPREAD) * _POSSIBLE)
        log_odds = np.full(len(classes), np.inf)
        log_odds[rows] = np.log(priors[rows] * marginal(fit, SOMATIC)) - np.log(slipped)
        return log_odds


class _Estimate(NamedTuple):
    """Each by copies."""

    best: np.ndarray
    support: np.ndarray
    """The log likelihood of each scale, less the highest."""
    real_share: np.ndarray


def find_slippage(tumor: Census, normal: Census) -> Slippage | None:
    rates, priors = np.zeros(INDEL_SHAPE), np.zeros(INDEL_SHAPE)
    samples = [(census.tracts, census.alleles) for census in (tumor, normal)]
    samples = [(tracts, alleles[alleles["tract"] >= 0]) for tracts, alleles in samples]
    for units, motif in product(range(_MOST_UNITS), range(len(MOTIFS))):
        (copies, reads, depths), normal_sites = (_sites(*sample, units, motif) for sample in samples)
        if reads.sum() < _FEWEST_READS:
            continue
        ours = _estimate(copies, reads, depths)
        if not (ours.best >= _LOWEST_RATE).any():
            continue
        theirs = _estimate(*normal_sites)
        # Once the commonest repeats have shown that the library slips, rarer ones need less proof.
        needed = _SIGNIFICANT_AGAIN if rates.any() else _SIGNIFICANT
        higher = ours.best >= np.maximum(2 * theirs.best, _LOWEST_RATE)
        significant = higher & ((ours.support + theirs.support).max(1) < -needed)
        significant &= (_COPIES <= _TELLING_COPIES) & (ours.real_share <= _MOST_MUTATED)
        # Slippage does not fall with length.
        best = np.maximum.accumulate(ours.best * np.logical_or.accumulate(significant))
        # Gains and losses are fitted together, since a repeat may favour either; the rarer is scaled down.
        slips = reads[:, reads.sum(0) <= 3 * _MOST_BY_PCR[copies] * depths + 1].sum(1) + 1
        rates[:, units, motif] = np.outer(slips / slips.max(), best * (best >= 2 * theirs.best))
        unstable = ours.real_share - theirs.real_share >= 0.45
        priors[:, units, motif] = np.where(unstable, ours.real_share, _MUTATIONS_PER_TRACT / (units + 1) ** 2)
    return Slippage(rates, priors) if rates.any() else None


def _sites(tracts: np.ndarray, alleles: np.ndarray, units: int, motif: int) -> tuple[np.ndarray, ...]:
    """Each repeat's copies, its reads that lose and that gain `units` + 1 units, and its depth."""
    kinds, sizes, motifs, _ = np.unravel_index(alleles["class"] - SNV_CLASSES, INDEL_SHAPE)
    reads, chosen = np.zeros((2, len(tracts)), np.int64), (sizes == units) & (motifs == motif)
    np.maximum.at(reads, (kinds[chosen], alleles["tract"][chosen]), alleles["reads"][chosen])
    rows = (tracts["motif"] == motif) & (tracts["depth"] > 0)
    return tracts["copies"][rows], reads[:, rows], np.maximum(tracts["depth"], reads.sum(0))[rows]


def _estimate(copies: np.ndarray, reads: np.ndarray, depths: np.ndarray) -> _Estimate:
    """The rates that fit repeats of about each length, when any share of them may hold real variants.

    Unmutated repeats, however few, then pin the rate to the lowest mode.
    """
    (copies, reads, depths), counts = distinct(copies, reads.sum(0), depths)
    fit = likelihoods(reads, depths)
    real = np.einsum("if,sf->is", fit, _REAL_SHAPES)[:, None, None, :] + 1e-300
    logs = np.zeros((*_CURVES.shape, len(_REAL_SHARES), len(_REAL_SHAPES)))
    for number in np.unique(copies):
        rows, shares = copies == number, _REAL_SHARES[:, None]
        slipped = np.einsum("if,sf->is", fit[rows], _BY_SCALE[number])[:, :, None, None]
        mixed = np.log((1 - shares) * slipped + shares * real[rows])
        logs[number] = np.einsum("i,i...->...", counts[rows].astype(float), mixed)
    # Lengths share a scale of rate with their neighbours, but each has its own real variants.
    free, by_share = (logs.max(3) - penalty * _REAL_SHARES for penalty in _INSTABILITY_PENALTIES)
    support, guesses = (np.einsum("cd,ds->cs", NEARBY_COPIES, fits.max(2)) for fits in (free, by_share))
    best = guesses.argmax(1)
    shares = np.einsum("cd,dcs->cs", NEARBY_COPIES, by_share[:, best]).argmax(1)
    return _Estimate(_CURVES[_COPIES, best], support - support.max(1, keepdims=True), _REAL_SHARES[shares])
