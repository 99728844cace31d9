"""Another person's DNA in either sample, and tumour in the normal."""

from functools import partial

import numpy as np

from varhone.somatic.checks.identity import HOMOZYGOUS
from varhone.somatic.checks.snps import Alleles, Genotypes
from varhone.somatic.summary import Check
from varhone.somatic.weighing.fractions import distinct

_SHARES = np.r_[0:0.05:0.002, 0.05:0.2:0.01, 0.2:1.001:0.02]
_STRANGER = np.array([1 / 2, 1 / 3, 1 / 6])
"""A stranger's chances of 0, 1 and 2 REF copies where one person has none, if frequencies go as 1/p."""
_ODD_SITES, _LOH_SHARES = 0.02, (0.01, 0.1, 0.3, 0.6)
_MOST_DEPTH = 200
"""Deeper sites are scaled down to it: their fractions scatter more than sampling says."""
_FEWEST_SITES, _SURE = 10, 4.0
_WORRYING_FOREIGN, _WORRYING_TUMOR = 0.02, 0.03
_FEWEST_EXPECTED, _FEWEST_SHOWN = 50, 5


def foreign_dna(sites: Genotypes, in_tumor: bool, error_rate: float) -> Check:
    """From the REF fragments where the other sample is homozygous for ALT."""
    _, sample, other = sites if in_tumor else (None, sites.normal, sites.tumor)
    name, noun = ("tumor", "tumour") if in_tumor else ("normal", "normal")
    check = partial(Check, f"foreign_dna_in_{name}", f"Foreign DNA in the {noun}")
    chosen = other.fraction >= HOMOZYGOUS
    if not in_tumor:
        chosen &= sample.alt > 0.25 * sample.depth  # else it is somatic
    if chosen.sum() < _FEWEST_SITES:
        return check("unknown", None, f"Only {chosen.sum()} homozygous SNPs are deep enough in both samples.")
    refs = Alleles(*(column[chosen] for column in sample.flipped))
    fits = _fits(refs, error_rate, _LOH_SHARES[:1] if in_tumor else _LOH_SHARES)
    share, most = round(float(_SHARES[fits.argmax()]), 3), _SHARES[fits >= fits.max() - _SURE][-1]
    worrying = max(_WORRYING_FOREIGN, 6 * error_rate)
    basis = f"from {chosen.sum():,} homozygous SNPs"
    if share >= worrying and fits.max() - fits[worrying / 2 >= _SHARES].max() >= _SURE:
        harm = "that person's variants may be called" if in_tumor else "true calls may be lost"
        swap = ", or the samples are swapped" * (in_tumor and share >= 0.4)
        return check("warn", share, f"About {share:.1%} is another person's DNA{swap} ({basis}); {harm}.")
    if most >= 5 * _WORRYING_FOREIGN:
        return check("unknown", None, f"The reads are too few or too noisy to rule out {most:.0%}, {basis}.")
    return check("pass", share, f"{share:.1%}, and at most {most:.1%}, {basis}.")


def _fits(refs: Alleles, error_rate: float, het_shares: tuple[float, ...]) -> np.ndarray:
    """The log likelihood of each of _SHARES. Some sites may be heterozygous, and a few anything at all."""
    scale = np.minimum(_MOST_DEPTH / refs.depth, 1)
    (shown, depths), repeats = distinct(np.rint(refs.alt * scale), np.rint(refs.depth * scale))
    log_factorials = np.append(0, np.cumsum(np.log(np.arange(1, _MOST_DEPTH + 1))))
    ways = log_factorials[depths] - log_factorials[shown] - log_factorials[depths - shown]

    def binomial(fraction: np.ndarray | float) -> np.ndarray:
        fraction = error_rate + (1 - 2 * error_rate) * np.expand_dims(fraction, -1)
        return np.exp(ways + shown * np.log(fraction) + (depths - shown) * np.log1p(-fraction))

    mixed = sum(chance * binomial(_SHARES * copies / 2) for copies, chance in enumerate(_STRANGER))
    odd, het = _ODD_SITES / (depths + 1), binomial(0.5)
    return np.max([(np.log((1 - h) * mixed + h * het + odd) * repeats).sum(1) for h in het_shares], axis=0)


def tumor_in_normal(shown: int, expected: float, depth: int, error_rate: float) -> Check:
    """At passing SNVs, the normal's ALT fragments over those that it would have if it were the tumour."""
    check = partial(Check, "tumor_in_normal", "Tumour in the normal")
    if expected < _FEWEST_EXPECTED:
        return check("unknown", None, "Too few SNVs pass to tell.")
    share = round(max(shown - error_rate * depth, 0) / expected, 4)
    if share >= _WORRYING_TUMOR and shown >= _FEWEST_SHOWN:
        finding = f"The normal shows the passing SNVs at {share:.1%} of the tumour's fraction"
        return check("warn", share, f"{finding}; those that it shows most may be missed.")
    return check("pass", share, f"{share:.1%}, from {depth:,} normal fragments at the passing SNVs.")
