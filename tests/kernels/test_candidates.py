import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.kernels.bam_bytes import Record
from tests.kernels.scenes import allele_of, candidates_of, scene_of, well_mapped
from tests.kernels.twins import candidates as twin
from varhone.somatic.rules import DEFAULT_RULES, CandidateRules
from varhone.somatic.scanning.candidates import as_variants
from varhone.somatic.scanning.ranks import ranks

STRICT = CandidateRules(
    snv_min_fraction=0.25,
    snv_min_reads=6,
    snv_min_quality=37,
    short_indel_min_fraction=0.2,
    short_indel_min_reads=4,
    long_indel_min_fraction=0.1,
    long_indel_min_reads=5,
)


@pytest.mark.parametrize("rules", [DEFAULT_RULES, STRICT], ids=["default", "strict"])
def test_candidates_are_the_alleles_that_pass_the_rules(scene, rules):
    window = scene.window
    found = [allele_of(candidate, window.tumor.scan.pool) for candidate in candidates_of(window, rules)]
    expected = twin.candidates(well_mapped(scene.tumor), rules.cutoffs(window.read_type))
    assert sorted(found) == sorted(one for one in expected if window.start <= one.position < window.stop)
    assert [one.position for one in found] == sorted(one.position for one in found)


def test_tracts_and_vcf_alleles(scene):
    window, contig, candidates = scene.window, scene.contig, candidates_of(scene.window)
    assert len(candidates)
    for candidate, variant in zip(candidates, as_variants(candidates, window), strict=True):
        at, substituted, inserted, deleted = allele = allele_of(candidate, window.tumor.scan.pool)
        assert candidate["tract"] == twin.tract(contig, allele)
        assert variant[1:] == (at, contig[at : at + 1 + deleted], substituted or contig[at] + inserted)


@pytest.mark.parametrize(
    ("copies", "following", "tract"), [(10, "GGTT", 18), (10, "CNNN", 19), (200, "GGTT", 250)]
)
def test_a_deletion_slides_to_the_start_of_its_repeat(tmp_path, copies, following, tract):
    before, after = "GATTG" + "CA" * (copies - 1), following + "GCGT"
    read = Record(0, 0, [("M", len(before)), ("D", 2), ("M", len(after))], before + after)
    window = scene_of(tmp_path, before + "CA" + after, [read]).window
    assert candidates_of(window)[["position", "length", "tract"]].tolist() == [(4, 2, tract)]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.integers(0, 60), max_size=300), st.lists(st.integers(-2, 62), max_size=30))
def test_ranks_are_those_of_searchsorted(values, points):
    values = np.sort(np.array(values, np.int64))
    assert ranks(values, np.array(points)).tolist() == np.searchsorted(values, points).tolist()
