"""Identity, swaps and contamination, on allele counts drawn from a population."""

import numpy as np
import pytest

from varhone.somatic.checks import snps
from varhone.somatic.checks.contamination import foreign_dna, tumor_in_normal
from varhone.somatic.checks.identity import right_way_round, same_person
from varhone.somatic.checks.snps import SnpPool

ERRORS = 5e-4


class Population:
    """Allele fractions by site. The last `somatic` sites are in nobody's germline."""

    def __init__(self, sites, somatic=0):
        self.rng = np.random.default_rng(sites)
        self.frequencies = np.append(np.exp(self.rng.uniform(np.log(0.005), 0, sites)), np.zeros(somatic))
        self.places = self.rng.choice(200 * sites, sites + somatic, replace=False)
        self.is_somatic = self.frequencies == 0

    def haplotype(self):
        return 1.0 * (self.rng.random(len(self.frequencies)) < self.frequencies)

    def person(self):
        return (self.haplotype() + self.haplotype()) / 2

    def sequenced(self, tumor, normal, depth=40):
        columns = [self.places]
        for fractions in (tumor, normal):
            depths = self.rng.poisson(depth, len(fractions)).clip(10)
            alt = self.rng.binomial(depths, ERRORS + fractions * (1 - 2 * ERRORS))
            columns += [depths - alt, alt]
        rows, pool = np.column_stack(columns), SnpPool(["c"])
        pool.add("c", rows[rows[:, [2, 4]].max(1) >= 3].ravel().tolist())
        return pool.genotypes


@pytest.mark.parametrize("depth", [15, 40, 1000])
@pytest.mark.parametrize("sites", [600, 20_000])
def test_strangers_and_relatives_are_told_apart(sites, depth):
    people = Population(sites)
    mother, father = ([people.haplotype() for _ in range(2)] for _ in range(2))
    child = (mother[0] + father[0]) / 2
    others = {"stranger": people.person(), "parent": sum(mother) / 2, "sibling": (mother[0] + father[1]) / 2}
    for kin, other in others.items():
        assert same_person(people.sequenced(other, child, depth)).status == "fail", kin
    assert same_person(people.sequenced(child, child, depth)).status == "pass"


@pytest.mark.parametrize("sites", [300, 20_000])
@pytest.mark.parametrize("purity", [1, 0.9, 0.6])
@pytest.mark.parametrize("share_lost", [0, 0.4, 1])
def test_a_hypermutated_tumour_with_loss_of_heterozygosity_is_its_person(sites, purity, share_lost):
    people = Population(sites, somatic=sites)
    first, second = people.haplotype(), people.haplotype()
    normal = (first + second) / 2
    is_lost = (people.places // (40 * sites) + 1) / 5 <= share_lost
    clone = np.where(is_lost, first, normal) + people.is_somatic * people.rng.choice([0.2, 0.5, 1], 2 * sites)
    pair = people.sequenced(purity * clone + (1 - purity) * normal, normal)
    assert (same_person(pair).status, right_way_round(pair).status) == ("pass", "pass")
    assert "warn" not in [foreign_dna(pair, side, ERRORS).status for side in (True, False)]


def test_loss_of_heterozygosity_alone_is_no_swap():
    people = Population(20_000)
    first, second = people.haplotype(), people.haplotype()
    normal = (first + second) / 2
    pair = people.sequenced(np.where(people.places // 100_000 % 2, first, normal), normal)
    assert (same_person(pair).status, right_way_round(pair).status) == ("pass", "unknown")


@pytest.mark.parametrize("somatic", [40, 2000])
def test_a_swap_is_named_and_not_taken_for_another_person(somatic):
    people = Population(3000, somatic)
    normal = people.person()
    pair = people.sequenced(normal, normal + 0.3 * people.is_somatic)
    assert (same_person(pair).status, right_way_round(pair).status) == ("pass", "fail")


def test_copy_number_changes_tell_the_tumour_when_mutations_do_not():
    people = Population(5000)
    first, second = people.haplotype(), people.haplotype()
    normal = (first + second) / 2
    tumor = np.where(people.places % 200_000 < 100_000, (2 * first + second) / 3, normal)
    assert right_way_round(people.sequenced(tumor, normal)).status == "pass"
    assert right_way_round(people.sequenced(normal, tumor)).status == "warn"


@pytest.mark.parametrize("share", [0, 0.04, 0.2, 0.5])
@pytest.mark.parametrize("in_tumor", [True, False])
def test_foreign_dna_is_measured_in_the_right_sample(share, in_tumor):
    people = Population(20_000)
    own = people.person()
    samples = (1 - share) * own + share * people.person(), own
    pair = people.sequenced(*samples[:: 1 if in_tumor else -1])
    check = foreign_dna(pair, in_tumor, ERRORS)
    assert check.value == pytest.approx(share, rel=0.2, abs=0.003)
    assert check.status == ("warn" if share else "pass")
    if in_tumor:
        assert same_person(pair).status == "pass"
    assert foreign_dna(pair, not in_tumor, ERRORS).status == "pass"


def test_too_few_sites_give_no_verdict():
    people = Population(20)
    person = people.person()
    pair = people.sequenced(person, person)
    checks = same_person(pair), right_way_round(pair), foreign_dna(pair, True, ERRORS)
    assert {check.status for check in (*checks, tumor_in_normal(1, 10, 30, ERRORS))} == {"unknown"}


def test_a_genome_keeps_the_same_sites_however_they_arrive(monkeypatch):
    monkeypatch.setattr(snps, "_MOST_KEPT", 300)
    rows = np.column_stack([np.arange(2000) * 50_000, np.full((2000, 4), 9)])
    kept = []
    for pieces in (1, 37):
        pool = SnpPool(["a", "b"])
        for contig in "ab":
            for piece in np.array_split(rows, pieces):
                pool.add(contig, piece.ravel().tolist())
        kept.append(pool.genotypes.places.tolist())
    assert kept[0] == kept[1] and 150 < len(kept[0]) <= 300


@pytest.mark.parametrize("sites", [1000, 20_000])
def test_a_swap_is_named_when_the_tumour_has_lost_heterozygosity(sites):
    people = Population(sites, somatic=20)
    first, second = people.haplotype(), people.haplotype()
    normal = (first + second) / 2
    tumor = np.where(people.places < 80 * sites, first, normal) + 0.4 * people.is_somatic
    assert right_way_round(people.sequenced(normal, tumor)).status == "fail"
    for share in (0.5, 1):
        mixed = people.sequenced((1 - share) * normal + share * people.person(), normal)
        assert "lost heterozygosity" not in right_way_round(mixed).message
