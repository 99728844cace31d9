"""Whether a tumour and its normal are of one person, and the right way round.

A tumour may gain any number of alleles, so identity rests on the normal's alleles that it lacks. Loss of
heterozygosity (LOH) removes those too, but in long runs, and never brings REF back where the normal has none.
"""

from functools import partial

import numpy as np

from varhone.somatic.checks.snps import Alleles, Genotypes
from varhone.somatic.summary import Check

HOMOZYGOUS, _HETEROZYGOUS = 0.9, 0.3
_CARRIED, _SUBCLONAL, _ABSENT = 0.25, 0.1, 0.03
_SIGNIFICANT = 8.0
"""The G statistic of two samples' fractions; p is about 0.005."""
_NEIGHBOURS = 10_000
_FEWEST_SITES, _FEWEST_CONFLICTS, _MOST_CONFLICTS = 20, 5, 0.1
_FEWEST_FIRM, _FIRM_DEPTH, _MOST_REGAINED = 3, 30, 0.05
_SURE_HOMOZYGOUS_SITES = 50
_FEWEST_PRIVATE, _LOPSIDED = 10, 4
_RUN, _KEPT_IN_LOH = 10, 0.1
_FEWEST_FOR_BALANCE, _MORE_VARIANCE = 100, 0.005


def same_person(sites: Genotypes) -> Check:
    check = partial(Check, "identity", "Same person")
    normal = sites.normal
    is_germline = (normal.minor_fraction >= _HETEROZYGOUS) | (normal.fraction >= HOMOZYGOUS)
    lost, judged = is_germline & _either_allele_lacking(normal, sites.tumor), int(is_germline.sum())
    share = round(float(lost.sum()) / max(judged, 1), 4)
    finding = f"The tumour lacks an allele of the normal at {lost.sum():,} of {judged:,} germline SNPs"
    if _are_another_persons(lost, judged, sites):
        finding += ", which loss of heterozygosity cannot explain"
        if judged < _FEWEST_SITES:  # they may all lie in one badly mapped stretch
            return check("warn", share, f"{finding}: these may be two people.")
        return check("fail", share, f"{finding}.")
    if judged < _FEWEST_SITES:
        return check("unknown", None, f"Only {judged} germline SNPs are deep enough in both samples.")
    reason = ", which loss of heterozygosity or a swap can explain" * (share > _MOST_CONFLICTS)
    return check("pass", share, f"{finding}{reason}.")


def _are_another_persons(lost: np.ndarray, judged: int, sites: Genotypes) -> bool:
    """Whether it takes another person to explain the `lost` alleles."""
    places, tumor, normal = sites
    is_het, is_hom = normal.minor_fraction >= _HETEROZYGOUS, normal.fraction >= HOMOZYGOUS
    too_many = max(_FEWEST_CONFLICTS, _MOST_CONFLICTS * judged)
    if _regained(sites).sum() >= max(_FEWEST_FIRM, _MOST_REGAINED * is_hom.sum()):
        # There is foreign DNA, and a mere admixture loses alleles only by chance, at shallow sites.
        firm = (lost & (np.minimum(tumor.depth, normal.depth) >= _FIRM_DEPTH)).sum()
        return bool(lost.sum() >= too_many or firm >= max(_FEWEST_FIRM, _MOST_REGAINED * judged))
    conflicts = (lost & is_hom).sum()
    # Worn libraries drop alleles at random, and paralogues mimic heterozygosity within LOH.
    if is_hom.sum() < _SURE_HOMOZYGOUS_SITES:
        conflicts += _switches(places[is_het], lost[is_het], tumor.minor_fraction[is_het] >= _CARRIED)
    # Two people each have alleles that the other lacks; in a swap only the normal has.
    return bool(
        conflicts >= too_many and _LOPSIDED * _either_allele_lacking(tumor, normal).sum() > lost.sum()
    )


def right_way_round(sites: Genotypes, is_normal_mixed: bool = False) -> Check:
    check = partial(Check, "swap", "Sample order")
    _, tumor, normal = sites
    if _has_loh_in_normal(sites):
        return check("fail", None, "The normal has lost heterozygosity, not the tumour: they look swapped.")
    if is_normal_mixed:
        return check("unknown", None, "The foreign DNA in the normal would hide a swap, or mimic one.")
    only_normal = int(
        (_lacking(normal, tumor, _SUBCLONAL) & (_kept_nearby(normal, tumor).min(0) >= 0.5)).sum()
    )
    only_tumor = int(_lacking(tumor, normal, _SUBCLONAL).sum())
    share = round(only_normal / (only_normal + only_tumor), 4) if only_normal + only_tumor else None
    finding = f"{only_tumor:,} SNVs are in the tumour only, and {only_normal:,} in the normal only"
    if only_normal >= max(_FEWEST_PRIVATE, _LOPSIDED * only_tumor):
        return check("fail", share, f"{finding}: the two samples look swapped.")
    if _is_less_balanced(normal, tumor):
        finding = "The normal's heterozygous SNPs are further from one half than the tumour's"
        return check("warn", share, f"{finding}: the two samples may be swapped.")
    if only_tumor >= max(_FEWEST_PRIVATE, 2 * only_normal) or _is_less_balanced(tumor, normal):
        return check("pass", share, f"{finding}.")
    return check("unknown", share, f"{finding}: nothing tells which sample is the tumour.")


def _lacking(carrier: Alleles, other: Alleles, least: float = _CARRIED) -> np.ndarray:
    both = Alleles(carrier.alt + other.alt, carrier.depth + other.depth)
    differ = 2 * (_best_fit(carrier) + _best_fit(other) - _best_fit(both)) >= _SIGNIFICANT
    return (carrier.fraction >= least) & (other.fraction <= _ABSENT) & differ


def _either_allele_lacking(carrier: Alleles, other: Alleles) -> np.ndarray:
    return _lacking(carrier, other) | _lacking(carrier.flipped, other.flipped)


def _best_fit(alleles: Alleles) -> np.ndarray:
    return np.sum([each.alt * np.log(each.fraction + 1e-12) for each in (alleles, alleles.flipped)], axis=0)


def _switches(places: np.ndarray, lost: np.ndarray, kept: np.ndarray) -> int:
    """How often a lost site and a kept one are close neighbours: LOH does that only at its ends."""
    places, lost = places[lost | kept], lost[lost | kept]
    return int(min(((lost[1:] != lost[:-1]) & (np.diff(places) <= _NEIGHBOURS)).sum(), lost.sum()))


def _regained(sites: Genotypes) -> np.ndarray:
    """Where the tumour has REF and the normal has none."""
    return (sites.normal.fraction >= HOMOZYGOUS) & _lacking(sites.tumor.flipped, sites.normal.flipped)


def _kept_nearby(one: Alleles, other: Alleles) -> np.ndarray:
    """Before and after each site, the share of one sample's next heterozygous sites that the other keeps."""
    is_het = one.minor_fraction >= _HETEROZYGOUS
    kept = np.append(0, np.cumsum(other.minor_fraction[is_het] >= _CARRIED))
    after = np.cumsum(is_het)
    before = np.append(0, after)[:-1]
    sides = (np.maximum(before - _RUN, 0), before), (after, np.minimum(after + _RUN, len(kept) - 1))
    return np.array([(kept[last] - kept[first] + 1e-9) / (last - first + 1e-9) for first, last in sides])


def _has_loh_in_normal(sites: Genotypes) -> bool:
    """Foreign DNA gives the tumour REF too, but among sites that are heterozygous in both."""
    regained = _regained(sites) & (sites.tumor.minor_fraction >= _HETEROZYGOUS)
    in_runs = regained & (_kept_nearby(sites.tumor, sites.normal).min(0) <= _KEPT_IN_LOH)
    homs = (sites.normal.fraction >= HOMOZYGOUS).sum()
    return bool(in_runs.sum() >= max(_FEWEST_PRIVATE, 0.8 * _regained(sites).sum(), 0.01 * homs))


def _is_less_balanced(one: Alleles, other: Alleles) -> bool:
    """Copy-number changes move heterozygous sites away from one half, beyond what sampling does."""
    shared = np.minimum(one.minor_fraction, other.minor_fraction) >= _SUBCLONAL
    first, second = ((each.fraction - 0.5) ** 2 - 0.25 / each.depth for each in (one, other))
    excess = (first - second)[shared]
    if len(excess) < _FEWEST_FOR_BALANCE:
        return False
    return bool(excess.mean() > max(_MORE_VARIANCE, 4 * excess.std() / np.sqrt(len(excess))))
