"""Deciding what to plant where, and in which fragments."""

import hashlib
import math
import random
from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import accumulate

from varhone.genome.regions import Regions
from varhone.genome.variants import Variant
from varhone.synth.drawing import NEARBY, Sequence, draw_snv, draw_variant, footprint
from varhone.synth.settings import Planting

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
    carriers: tuple[set[str], set[str]] = field(default_factory=lambda: (set(), set()))
    """The fragments that were edited, in the tumour and in the normal."""

    def is_in(self, fragment: str, role: int) -> bool:
        draw = chance(fragment, self.haplotype)
        return (1 - draw if self.rival else draw) < self.fractions[role]

    def is_unfair(self, min_fragments: int) -> bool:
        """Whether too few fragments were edited for a caller to be judged on it.

        Made-up noise that happens to miss the normal looks just like a somatic variant; how often that
        really happens is for real reads to say.
        """
        in_tumor, in_normal = map(len, self.carriers)
        if self.somatic:
            return 0 < in_tumor < min_fragments
        return in_tumor > 0 and self.fractions[1] < _HETEROZYGOUS and in_normal < 2


def chance(name: str, salt: object) -> float:
    """A number in [0, 1) that is the same for both reads of a fragment."""
    return int.from_bytes(hashlib.blake2b(f"{salt} {name}".encode(), digest_size=6).digest()) / (1 << 48)


class SiteIndex:
    def __init__(self, sites: list[Site]) -> None:
        self._sites = sites
        self._starts = [site.variant.position for site in sites]
        self._reach = list(accumulate((site.variant.stop for site in sites), max))

    def carried_by(self, fragment: str, start: int, stop: int, role: int) -> list[Site]:
        """The sites under a read that its fragment carries, in the tumour (role 0) or the normal (1)."""
        under = self._sites[bisect_left(self._reach, start + 1) : bisect_left(self._starts, stop)]
        return [site for site in under if site.variant.stop > start and site.is_in(fragment, role)]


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
        firsts, reaches = zip(*(footprint(sequence, member.variant) for member in group), strict=True)
        first, reach = min(firsts), max(reaches)
        before, after = edges.searchsorted([first, reach - 1], "right")
        crowded = first < max(free_from, taken_to + CLEAR_OF_INDELS * variant.is_indel)
        if crowded or before != after or before % 2 == 0 or reach > stop:
            continue
        sites += group
        position, taken_to = reach - 1, reach
        free_from = reach + (CLEAR_OF_INDELS if variant.is_indel else rng.choice([0, 3, CLEAR_OF_INDELS]))


def _neighbours(sequence: Sequence, indel: Site, planting: Planting, rng: random.Random) -> list[Site]:
    """Now and then, a germline SNV just beside a somatic indel, or a somatic one beside a germline indel."""
    if not indel.variant.is_indel or rng.random() >= 0.35:
        return []
    fractions, somatic = _draw_fractions(planting, rng)
    acquired, inherited = (fractions, indel.fractions) if somatic else (indel.fractions, fractions)
    in_trans = rng.random() < 0.5
    room = 1 - inherited[0] if in_trans else inherited[0]
    if somatic == indel.somatic or inherited[1] < _HETEROZYGOUS or acquired[0] > room:
        return []
    (first, reach), between = footprint(sequence, indel.variant), rng.randrange(NEARBY)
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
