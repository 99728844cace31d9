"""Deciding what to plant where, and at what fractions."""

import math
import random
from dataclasses import dataclass, field

from varhone.genome.regions import Regions
from varhone.genome.variants import Variant
from varhone.synth.settings import Planting
from varhone.synth.sites.drawing import (
    NEARBY,
    Sequence,
    draw_snv,
    draw_variant,
    footprint,
    slip,
    slippery_repeats,
)

CLEAR_OF_INDELS = 12
"""A gap and a change closer to it than this have several equally good alignments, and so no one truth."""
_HETEROZYGOUS = 0.5


@dataclass
class Site:
    variant: Variant
    fractions: tuple[float, float]
    """In the tumour and in the normal."""
    somatic: bool
    haplotype: int
    """Sites with the same number are carried by the same fragments..."""
    rival: bool = False
    """...unless one is a rival: a second allele at a place, in fragments that lack the first."""
    footprint: tuple[int, int] = (0, 0)
    carriers: tuple[set[int], set[int]] = field(default_factory=lambda: (set(), set()))
    """The fragments that were edited, in the tumour and in the normal."""

    def is_unfair(self, min_fragments: int) -> bool:
        """Whether too few fragments were edited for a caller to be judged on it.

        Made-up noise that happens to miss the normal looks just like a somatic variant; how often that
        really happens is for real reads to say.
        """
        in_tumor, in_normal = map(len, self.carriers)
        if self.somatic:
            return 0 < in_tumor < min_fragments
        return in_tumor > 0 and self.fractions[1] < _HETEROZYGOUS and in_normal < 2


def plan_slips(sequence: Sequence, start: int, stop: int, scale: float, rng: random.Random) -> list[Site]:
    """For each long repeat in [start, stop), a unit that PCR adds or drops: the more units, the oftener."""
    sites = []
    for first, last, unit in slippery_repeats(sequence, start, stop):
        rate = min(scale * rng.lognormvariate(0, 0.6) * 1e-5 * ((last - first) / len(unit)) ** 2.8, 0.3)
        variant = slip(sequence, first, unit, rng.choice([-1, -1, 1]))
        if "N" not in variant.ref:
            sites.append(Site(variant, (rate, rate), False, rng.getrandbits(48)))
    return sites


def plan_sites(
    sequence: Sequence, start: int, stop: int, allowed: Regions, planting: Planting, rng: random.Random
) -> list[Site]:
    """Sorted sites in [start, stop) that overlap nothing but `allowed`."""
    sites: list[Site] = []
    position = taken_to = start
    free_from = start + CLEAR_OF_INDELS
    edges = allowed.on(sequence.contig).ravel()
    while True:
        # Real variants come in clusters too, on one haplotype or beside a germline variant.
        clustered = bool(sites) and rng.random() < 0.12
        gap = rng.expovariate(1 / 25) if clustered else planting.spacing * rng.uniform(0.35, 1.65)
        position = max(position + max(int(gap), 1), free_from)
        if position >= stop:
            return sites
        variant = draw_variant(sequence, position, planting.indel_share * (0.3 if clustered else 1), rng)
        if variant is None:
            continue
        if clustered and rng.random() < 0.5:
            previous = sites[-1]
            group = [Site(variant, previous.fractions, previous.somatic, previous.haplotype, previous.rival)]
        else:
            site = Site(variant, *_draw_fractions(planting, rng), rng.getrandbits(48))
            company = (
                _rivals(site, planting, rng)
                if rng.random() < 0.05
                else _neighbours(sequence, site, planting, rng)
            )
            group = sorted([site, *company], key=lambda member: member.variant.position)
        for member in group:
            member.footprint = footprint(sequence, member.variant)
        first, reach = (
            min(member.footprint[0] for member in group),
            max(member.footprint[1] for member in group),
        )
        before, after = edges.searchsorted([first, reach - 1], "right")
        crowded = first < max(free_from, taken_to + CLEAR_OF_INDELS * variant.is_indel)
        if crowded or before != after or before % 2 == 0 or reach > stop:
            continue
        sites += group
        position, taken_to = reach - 1, reach
        free_from = reach + (CLEAR_OF_INDELS if variant.is_indel else rng.choice([0, 3, CLEAR_OF_INDELS]))


def _neighbours(sequence: Sequence, indel: Site, planting: Planting, rng: random.Random) -> list[Site]:
    """Now and then an SNV beside an indel, somatic or germline, but never as part of one event with it."""
    if not indel.variant.is_indel or rng.random() >= 0.35:
        return []
    (fractions, somatic), between = _draw_fractions(planting, rng), rng.randrange(NEARBY)
    acquired, inherited = (fractions, indel.fractions) if somatic else (indel.fractions, fractions)
    in_trans = rng.random() < 0.5
    if somatic and indel.somatic:
        if rng.random() < 0.7 or acquired[0] + inherited[0] > 1:
            return []
        if not in_trans:
            fractions, between = indel.fractions, between + NEARBY + 2
    elif (
        inherited[1] < _HETEROZYGOUS or somatic == indel.somatic or acquired[0] > abs(in_trans - inherited[0])
    ):
        return []
    first, reach = footprint(sequence, indel.variant)
    snv = draw_snv(sequence, rng.choice([first - 1 - between, reach + between]), rng)
    return [Site(snv, fractions, somatic, indel.haplotype, rival=in_trans)] if snv else []


def _rivals(site: Site, planting: Planting, rng: random.Random) -> list[Site]:
    """Another allele at the same place, if there are fragments left to carry it."""
    fractions, somatic = _draw_fractions(planting, rng)
    contig, position, ref, alt = site.variant
    if max(map(sum, zip(fractions, site.fractions, strict=True))) > 1:
        return []
    if site.variant.is_indel:
        if somatic and site.somatic:
            return []
        ref, alt = ref[0], ref[0] + ref[1:] + 2 * alt[1:]
    else:
        ref, alt = ref[0], rng.choice([base for base in "ACGT" if base not in (ref[0], alt[0])])
    return [Site(Variant(contig, position, ref, alt), fractions, somatic, site.haplotype, rival=True)]


def _draw_fractions(planting: Planting, rng: random.Random) -> tuple[tuple[float, float], bool]:
    if rng.random() >= planting.decoy_share:
        fraction = math.exp(rng.uniform(math.log(planting.min_fraction), math.log(planting.max_fraction)))
        if rng.random() < 0.03:
            fraction = rng.uniform(fraction, min(2 * planting.max_fraction, 1))  # with the other copy lost
        return (fraction, fraction * planting.contamination), True
    noise, unbalanced = math.exp(rng.uniform(math.log(0.01), math.log(0.25))), rng.uniform(0.03, 1)
    kinds = [(_HETEROZYGOUS, _HETEROZYGOUS), (unbalanced, _HETEROZYGOUS), (1.0, 1.0), (noise, noise)]
    return rng.choices(kinds, [62, 25, 3, 10])[0], False
