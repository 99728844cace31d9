"""Spiked and mixed pairs, checked with pysam alone."""

import collections

import pysam
import pytest

import varhone
from tests.helpers import rewrite_bam
from varhone.synth import bams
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
