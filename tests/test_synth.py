"""Spiked and mixed pairs, checked with pysam alone."""

import collections
import itertools
import random

import pysam
import pytest

import varhone
from tests.helpers import rewrite_bam
from varhone.genome.reference import Reference
from varhone.genome.regions import Regions
from varhone.genome.variants import Variant, normalise
from varhone.synth import bams
from varhone.synth.drawing import Sequence
from varhone.synth.editing import MARGIN, edit_read
from varhone.synth.planting import plan_sites
from varhone.synth.simulate import simulate_sample


def reads_of(bam):
    with pysam.AlignmentFile(bam) as opened:
        return list(opened)


def truth_of(pair):
    with pysam.VariantFile(pair.truth) as vcf:
        return list(vcf)


def fraction(bam, variant):
    with pysam.AlignmentFile(bam) as opened:
        counts = opened.count_coverage(variant.contig, variant.start, variant.start + 1, quality_threshold=0)
    return counts["ACGT".index(variant.alts[0][0])][0] / sum(count[0] for count in counts)


def mean_depth(bam):
    return sum(read.query_length for read in reads_of(bam)) / 42_000


def test_spike_splits_whole_fragments_and_keeps_read_lengths(pair, person):
    tumor, normal = reads_of(pair.tumor), reads_of(pair.normal)
    assert {read.query_name for read in tumor}.isdisjoint(read.query_name for read in normal)
    assert len(tumor) + len(normal) == len(reads_of(person))
    assert len(tumor) == pytest.approx(len(normal), rel=0.05)
    assert {(read.query_length, read.infer_query_length()) for read in tumor} == {(150, 150)}


def test_spike_plants_every_kind_at_the_stated_fractions(pair):
    truth = truth_of(pair)
    shapes = {(len(variant.ref) > 1, len(variant.alts[0]) > 1) for variant in truth}
    assert len(shapes) == 4
    snvs = [variant for variant in truth if len(variant.ref) == len(variant.alts[0])]
    expected = sum(variant.info["AF"][0] for variant in snvs)
    assert sum(fraction(pair.tumor, variant) for variant in snvs) == pytest.approx(expected, rel=0.1)
    assert sum(fraction(pair.normal, variant) for variant in snvs) < 0.01 * expected


@pytest.fixture(scope="module")
def planned(reference):
    """Many plans for one contig, each as its sites with their truth alleles."""
    genome = Reference(reference)
    sequence = Sequence("one", -MARGIN, genome.sequence("one", -MARGIN, 30_000 + MARGIN))
    everywhere, planting = Regions([("one", 0, 30_000)]), varhone.Planting(spacing=40)
    plans = (plan_sites(sequence, 0, 30_000, everywhere, planting, random.Random(seed)) for seed in range(6))
    return [
        [
            (site, normalise(site.variant, genome)[0] if site.variant.is_indel else site.variant)
            for site in plan
        ]
        for plan in plans
    ]


def test_about_half_of_long_indels_are_complex(planned):
    alleles = [
        allele for plan in planned for _, allele in plan if abs(len(allele.ref) - len(allele.alt)) >= 10
    ]
    is_complex = [min(len(ref), len(alt)) > 1 or ref[0] != alt[0] for _, _, ref, alt in alleles]
    assert sum(is_complex) / len(alleles) == pytest.approx(0.45, abs=0.1)


def test_only_germline_changes_lie_beside_a_true_indel_and_the_reverse(planned):
    beside = collections.Counter()
    for plan in planned:
        for (left, first), (right, second) in itertools.pairwise(plan):
            if (first.is_indel or second.is_indel) and second.position - first.stop < 12:
                assert not (left.somatic and right.somatic)
                if first.is_indel != second.is_indel:
                    indel, snv = (left, right) if first.is_indel else (right, left)
                    beside[indel.somatic, snv.somatic, snv.rival] += 1
    assert set(beside) == {(somatic, not somatic, trans) for somatic in (0, 1) for trans in (0, 1)}


@pytest.mark.parametrize(
    ("deleted", "alt"), [(30, "G"), (25, "TTGCA"), (1, "CCGTAGGCTA"), (7, "GATTACA" * 4)]
)
def test_an_edited_read_is_a_piece_of_the_new_haplotype(reference, deleted, alt):
    genome, rng = Reference(reference), random.Random(1)
    text, stretch = genome.sequence("one", 0, 1000), genome.stretch("one", -MARGIN, 1000 + MARGIN)
    variant = Variant("one", 500, text[500 : 500 + deleted], alt)
    for start in range(401, 500 + deleted):
        read = pysam.AlignedSegment()
        read.reference_start, read.cigarstring, read.query_sequence = start, "100M", text[start : start + 100]
        read.query_qualities = [90] * 100
        edit_read(read, [variant], stretch, rng)
        assert read.query_sequence in text[:500] + alt + text[500 + deleted :]
        assert read.query_length == read.infer_query_length() == 100


def test_indels_near_a_read_end_are_clipped_not_gapped(pair):
    cigars = [read.cigartuples for read in reads_of(pair.tumor)]
    assert sum(any(operation == pysam.CSOFT_CLIP for operation, _ in cigar) for cigar in cigars) > 50
    assert (
        min(min(cigar[0][1], cigar[-1][1]) for cigar in cigars if len(cigar) == 3 and cigar[1][0] in (1, 2))
        > 1
    )


def test_no_tag_or_mate_field_gives_an_edit_away(reference, person, tmp_path):
    def add_tags(read):
        read.set_tags([*read.get_tags(), ("OQ", "x"), ("MC", "150M")])

    pair = varhone.spike(rewrite_bam(person, tmp_path / "tagged.bam", add_tags), reference, tmp_path / "pair")
    reads = reads_of(pair.tumor)
    assert {tuple(tag for tag, _ in read.get_tags()) for read in reads} == {("NM", "AS", "RG")}
    (tmp_path / "calmd.bam").write_bytes(pysam.calmd("-b", str(pair.tumor), str(reference)))
    assert [read.get_tag("NM") for read in reads] == [
        read.get_tag("NM") for read in reads_of(tmp_path / "calmd.bam")
    ]
    fragments = collections.defaultdict(list)
    for read in reads:
        fragments[read.query_name].append(read)
    assert all(first.next_reference_start == second.reference_start for first, second in fragments.values())


def test_spike_is_seeded_and_puts_tumour_in_the_normal(reference, person, tmp_path):
    planting = varhone.Planting(min_fraction=0.5, max_fraction=0.5, contamination=0.2, indel_share=0)
    first, second = (
        varhone.spike(person, reference, tmp_path / str(threads), planting=planting, seed=3, threads=threads)
        for threads in (1, 2)
    )
    assert [read.to_string() for read in reads_of(first.normal)] == [
        read.to_string() for read in reads_of(second.normal)
    ]
    truth = truth_of(first)
    assert sum(fraction(first.normal, variant) for variant in truth) / len(truth) == pytest.approx(
        0.1, abs=0.02
    )


def test_spike_plants_whole_variants_across_the_seams_of_long_contigs(
    reference, person, tmp_path, monkeypatch
):
    monkeypatch.setattr(bams, "LONGEST_SPAN", 10_000)
    planting = varhone.Planting(min_fraction=1, max_fraction=1, indel_share=0, decoy_share=0)
    pair = varhone.spike(person, reference, tmp_path / "pair", planting=planting)
    assert len(reads_of(pair.tumor)) + len(reads_of(pair.normal)) == len(reads_of(person))
    assert min(fraction(pair.tumor, variant) for variant in truth_of(pair)) > 0.8


def test_spike_never_overwrites_a_folder(reference, person, pair):
    with pytest.raises(varhone.InputError, match="already exists"):
        varhone.spike(person, reference, pair.path)


@pytest.fixture(scope="module")
def donor(reference, tmp_path_factory):
    return simulate_sample(reference, tmp_path_factory.mktemp("donor") / "donor.bam", depth=40, seed=102)


def test_mix_gives_the_purity_and_depth_asked_for(reference, person, donor, tmp_path):
    pair = varhone.mix(person, donor, reference, tmp_path / "pair", purity=0.6, depth=40, normal_depth=25)
    assert (mean_depth(pair.tumor), mean_depth(pair.normal)) == pytest.approx((40, 25), rel=0.05)
    snvs = [variant for variant in truth_of(pair) if len(variant.ref) == len(variant.alts[0])]
    assert len(snvs) > 20
    assert all(fraction(donor, variant) > 0.25 and fraction(person, variant) < 0.05 for variant in snvs)
    in_donor, in_tumor = (sum(fraction(bam, variant) for variant in snvs) for bam in (donor, pair.tumor))
    assert in_tumor / in_donor == pytest.approx(0.6, abs=0.06)


def test_mix_takes_people_whose_contigs_are_in_another_order(reference, person, donor, tmp_path):
    with pysam.AlignmentFile(donor) as source:
        header = pysam.AlignmentHeader.from_references(source.references[::-1], source.lengths[::-1])
        with pysam.AlignmentFile(tmp_path / "swapped.bam", "wb", header=header) as out:
            for contig in header.references:
                for read in source.fetch(contig):
                    out.write(pysam.AlignedSegment.fromstring(read.to_string(), header))
    pysam.index(str(tmp_path / "swapped.bam"))
    plain, swapped = (
        varhone.mix(person, bam, reference, tmp_path / bam.stem) for bam in (donor, tmp_path / "swapped.bam")
    )
    assert [read.to_string() for read in reads_of(plain.tumor)] == [
        read.to_string() for read in reads_of(swapped.tumor)
    ]


def test_mix_refuses_more_depth_than_there_is(reference, person, donor, tmp_path):
    with pytest.raises(varhone.InputError, match=r"donor.bam: has \d+\.\dx, and this mixture needs 54.0x"):
        varhone.mix(person, donor, reference, tmp_path / "pair", purity=0.9, depth=60)
    assert not list(tmp_path.iterdir())
