"""Damage to one strand of the original molecules, such as formalin's C>T and oxidation's G>T."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from varhone.somatic.learning.orientations import CONTEXT_BASES, CONTEXTS, Orientations, Sites, context_of
from varhone.somatic.weighing.evidence import FRAGMENTS, GOOD, TOP_STRAND
from varhone.somatic.weighing.fractions import (
    FRACTIONS,
    MUTATIONS_PER_BASE,
    SOMATIC,
    distinct,
    likelihoods,
    log_normal,
    log_uniform,
    marginal,
    normalised,
)
from varhone.somatic.weighing.support import ALT

_SIGNIFICANT, _SIGNIFICANT_IF_COMMON = 11.0, 7.5
"""Log likelihood ratios that chance gives some class in about 1 sample in 1,000."""
_IN_CPG = {CONTEXTS.index(base): CONTEXTS.index(f"CpG {base}") for base in "CG"}
_LEAST_EXCESS = 7e-5
_LOWEST_ERROR_RATE, _ERROR_SPREAD = 2e-5, 0.8
_LOPSIDED_ODDS, _MOST_FROM_A_SITE = 30, 7.0
_LOPSIDED_SHARES = np.geomspace(0.003, 0.95, 12)[:, None]
_REAL_SHAPES = np.array([log_uniform(*ends) for ends in ((0.02, 0.08), (0.08, 0.3), (0.3, 0.7), (0.7, 1))])
_ROUNDS = 60
_RATIOS = FRACTIONS / FRACTIONS[:, None]
_TAILS = normalised(np.minimum(_RATIOS, 1 / _RATIOS) ** 6 * (FRACTIONS < 0.7))
"""Spreads each fitted rate by a power law: the genome has worse sites than any sampling does."""


@dataclass(frozen=True, eq=False)
class Damage:
    """One substitution, named as it reads on the damaged strand."""

    context: int
    allele: int
    rates: np.ndarray
    """The share of sites at which each of FRACTIONS of that strand's fragments show it."""
    error_rate: float
    poor_error_rate: float
    """How often the other strand shows it, in good bases and in poor ones."""

    @property
    def mean_rate(self) -> float:
        return float(marginal(FRACTIONS, self.rates))

    def __str__(self) -> str:
        return f"{CONTEXTS[self.context]}>{'ACGT'[self.allele]} in {100 * self.mean_rate:.2g}% of bases"

    def log_odds(self, classes: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """Of somatic against this damage, for SNVs of these classes; infinite for other substitutions."""
        contexts, alleles = context_of(classes >> 2), classes & 3
        on_top = (contexts == self.context) & (alleles == self.allele)
        on_bottom = (contexts == len(CONTEXTS) - 1 - self.context) & (alleles == 3 - self.allele)
        rows = np.flatnonzero(on_top | on_bottom)
        fragments, top = evidence[rows, :, FRAGMENTS], evidence[rows, :, TOP_STRAND]
        own = np.where(on_top[rows, None], top, fragments - top)
        own_fit, other_fit = (likelihoods(side[:, ALT], side.sum(1)) for side in (own, fragments - own))
        has_poor = evidence[rows, ALT, GOOD] < fragments[:, ALT]
        errors = _error_weights(self.error_rate + has_poor * self.poor_error_rate)
        somatic = np.log(MUTATIONS_PER_BASE / 3 * marginal(own_fit * other_fit, SOMATIC))
        log_odds = np.full(len(classes), np.inf)
        log_odds[rows] = somatic - np.log(marginal(own_fit, self.rates)) - np.log(marginal(other_fit, errors))
        return log_odds


def find_damage(orientations: Orientations) -> tuple[Damage, ...]:
    """The substitutions that one strand shows significantly more than the other: a real variant does not."""
    found = {
        (context, allele): damage
        for context, allele in product(range(len(CONTEXTS)), range(4))
        if allele != CONTEXT_BASES[context] and (damage := _fit(orientations, context, allele))
    }
    # CpGs are too few to show damage in a small file, and no kind of damage spares them.
    for (context, allele), damage in list(found.items()):
        if (in_cpg := _IN_CPG.get(context)) is not None:
            found.setdefault((in_cpg, allele), replace(damage, context=in_cpg))
    return tuple(found[key] for key in sorted(found))


def _fit(orientations: Orientations, context: int, allele: int) -> Damage | None:
    sites = orientations.showing(context, allele)
    alt = sites.own_alt + sites.other_alt
    clustered = (alt > 2) & (alt >= 0.01 * (sites.own_depth + sites.other_depth))
    many, few = (Sites(*(column[rows] for column in sites)) for rows in (clustered, ~clustered))
    is_common = allele == 3 and CONTEXT_BASES[context] > 0  # C>T and G>T
    needed = _SIGNIFICANT_IF_COMMON if is_common else _SIGNIFICANT
    is_clustered = _lopsidedness(many) > needed + 3 * _lopsidedness(Sites(*many[2:], *many[:2]))
    if not (excess := _scattered_excess(few, needed)) and not is_clustered:
        return None
    depths = orientations.own_depths(context)
    if not is_clustered and excess < _LEAST_EXCESS * depths.sum():
        return None
    mirror_bases = orientations.own_depths(len(CONTEXTS) - 1 - context).sum()
    errors = sites.other_alt[~clustered | (_lean(sites) > 0)].sum()
    error_rate = max(errors / max(mirror_bases, 1), _LOWEST_ERROR_RATE)
    rates = _fit_rates(sites, depths, error_rate)
    return Damage(context, allele, rates, error_rate, orientations.poor_error_rate())


def _error_weights(mean: np.ndarray | float) -> np.ndarray:
    return log_normal(mean * np.exp(-(_ERROR_SPREAD**2) / 2), _ERROR_SPREAD)


def _scattered_excess(sites: Sites, needed: float) -> float:
    """The own strand's surplus of mismatches, or 0 unless it has significantly more, and twice as many."""
    share = sites.own_depth / (sites.own_depth + sites.other_depth)
    own, other = (sites.own_alt * (1 - share)).sum(), (sites.other_alt * share).sum()
    variance = ((sites.own_alt + sites.other_alt) * share * (1 - share)).sum()
    return 2 * (own - other) if own > 2 * other and (own - other) ** 2 > 2 * needed * variance else 0


def _lean(sites: Sites) -> np.ndarray:
    """Each site's log likelihood ratio that its allele favours the own strand, given the strands' depths."""
    share = sites.own_depth / (sites.own_depth + sites.other_depth)
    alt = sites.own_alt + sites.other_alt
    return sites.own_alt * np.log(_LOPSIDED_ODDS) - alt * np.log1p((_LOPSIDED_ODDS - 1) * share)


def _lopsidedness(sites: Sites) -> float:
    """The log likelihood ratio that some share of the sites lean so. No one site can decide it."""
    ratios = np.exp(np.minimum(_lean(sites), _MOST_FROM_A_SITE))
    return max(np.log1p(_LOPSIDED_SHARES * (ratios - 1)).sum(1).max(), 0)


def _fit_rates(sites: Sites, depths: np.ndarray, error_rate: float) -> np.ndarray:
    """By EM, against real variants, which both strands show alike."""
    quiet = np.bincount(depths)
    quiet -= np.bincount(sites.own_depth, minlength=len(quiet))
    quiet_depths = np.flatnonzero(quiet)
    columns, counts = distinct(*sites)
    own_alt, own_depth, other_alt, other_depth = np.hstack([columns, np.outer([0, 1, 0, 1], quiet_depths)])
    counts = np.append(counts, quiet[quiet_depths])
    own, other = likelihoods(own_alt, own_depth), likelihoods(other_alt, other_depth)
    damaged = own * marginal(other, _error_weights(error_rate))[:, None]
    fits = np.column_stack([damaged, *(marginal(own * other, shape) for shape in _REAL_SHAPES)])

    # Shallow sites say little of the spread, and EM keeps what it starts from where they say nothing.
    typical = max(sites.own_alt[_lean(sites) > 0].sum() / depths.sum(), error_rate)
    start = log_normal(typical, 0.5) + 1e-3 * log_normal(error_rate, 1) + 1e-7 * log_uniform(typical, 0.7)
    weights = np.append(start, np.full(len(_REAL_SHAPES), 1e-3))
    for _ in range(_ROUNDS):
        by_site = counts / np.einsum("ij,j->i", fits, weights)
        weights = normalised(weights * np.einsum("i,ij->j", by_site, fits))
    return normalised(marginal(_TAILS.T, weights[: len(FRACTIONS)]))
