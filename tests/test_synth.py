"""Spiked and mixed pairs, checked with pysam alone."""

import collections
import itertools
import random
import re

import numpy as np
import pysam
import pytest

import varhone
from tests.editing import edited_read
from tests.helpers import align, rewrite_bam
from varhone.genome.bases import encode
from varhone.genome.reference import Reference
from varhone.genome.regions import Regions, load_regions
from varhone.genome.variants import Variant, normalise
from varhone.reads import stream
from varhone.reads.alignments import inspect
from varhone.synth.artefacts import Ffpe, Motif, Oxidation, RandomErrors, Slippage, add_artefacts
from varhone.synth.bams import reading, writing
from varhone.synth.bams.batches import MARGIN, new_batch
from varhone.synth.editing.short_reads import edit_reads
from varhone.synth.simulate import simulate_reference, simulate_sample
from varhone.synth.sites.drawing import Sequence
from varhone.synth.sites.planting import plan_sites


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


def test_no_two_true_changes_could_be_taken_for_one_event(planned):
    beside = collections.Counter()
    for plan in planned:
        for (left, first), (right, second) in itertools.pairwise(plan):
            if (first.is_indel or second.is_indel) and second.position - first.stop < 12:
                if left.somatic and right.somatic and left.rival == right.rival:
                    assert second.position - first.stop > 5
                if first.is_indel != second.is_indel:
                    indel, snv = (left, right) if first.is_indel else (right, left)
                    beside[indel.somatic, snv.somatic, snv.rival] += 1
    assert set(beside) == {(*somatic, trans) for somatic in ((0, 1), (1, 0), (1, 1)) for trans in (0, 1)}


@pytest.mark.parametrize(
    ("deleted", "alt"), [(30, "G"), (25, "TTGCA"), (1, "CCGTAGGCTA"), (7, "GATTACA" * 4)]
)
def test_an_edited_read_is_a_piece_of_the_new_haplotype(reference, deleted, alt):
    genome = Reference(reference)
    text, stretch = genome.sequence("one", 0, 1000), genome.stretch("one", -MARGIN, 1000 + MARGIN)
    variant = Variant("one", 500, text[500 : 500 + deleted], alt)
    for start in range(401, 500 + deleted):
        read = pysam.AlignedSegment()
        read.reference_start, read.cigarstring, read.query_sequence = start, "100M", text[start : start + 100]
        read.query_qualities = [90] * 100
        read = edited_read(edit_reads, read, [variant], stretch, seed=start)
        assert read.query_sequence in text[:500] + alt + text[500 + deleted :]
        assert read.query_length == read.infer_query_length() == 100


def test_an_edited_read_is_aligned_as_it_would_be_without_a_band(reference, person, planned):
    stretch, checked = Reference(reference).stretch("one", -MARGIN, 30_000 + MARGIN), set()
    indels = [site.variant for site, _ in planned[0] if site.variant.is_indel and site.variant.position > 400]
    with pysam.AlignmentFile(person) as opened:
        for variant in indels[:100]:
            for old in itertools.islice(opened.fetch("one", variant.position, variant.stop), 0, None, 10):
                read = edited_read(edit_reads, old, [variant], stretch, seed=old.reference_start)
                first = read.reference_start - 8
                under = stretch.codes[first + MARGIN : read.reference_end + 8 + MARGIN]
                assert align(encode(read.query_sequence), under) == (8, read.cigartuples)
                checked |= {operation for operation, _ in read.cigartuples}
    assert checked == {pysam.CMATCH, pysam.CINS, pysam.CDEL, pysam.CSOFT_CLIP}


@pytest.mark.parametrize(
    ("cigar", "expected"),
    [("3H100M4H", "3H50M2D50M4H"), ("40=60=", "50M2D50M"), ("100M9H", "50M2D50M9H")],
)
def test_an_edit_keeps_hard_clips_and_missing_qualities(reference, cigar, expected):
    genome = Reference(reference)
    text, stretch = genome.sequence("one", 0, 1000), genome.stretch("one", -MARGIN, 1000 + MARGIN)
    at = next(at for at in range(500, 900) if text[at] != text[at + 2])
    read = pysam.AlignedSegment()
    read.reference_start, read.cigarstring, read.query_sequence = at - 49, cigar, text[at - 49 : at + 51]
    variant = Variant("one", at, text[at : at + 3], text[at])
    results = [edited_read(edit_reads, read, [variant], stretch, seed) for seed in range(20)]
    # Either end may be the one that stays.
    other = expected.replace("50M2D50M", "52M2D48M")
    assert {result.cigarstring for result in results} == {expected, other}
    assert {result.query_qualities for result in results} == {None}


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
    assert first.normal.read_bytes() == second.normal.read_bytes()
    truth = truth_of(first)
    assert sum(fraction(first.normal, variant) for variant in truth) / len(truth) == pytest.approx(
        0.1, abs=0.02
    )


def test_spike_plants_whole_variants_across_the_seams_of_long_contigs(
    reference, person, tmp_path, monkeypatch
):
    monkeypatch.setattr(reading, "LONGEST_SPAN", 10_000)
    planting = varhone.Planting(min_fraction=1, max_fraction=1, indel_share=0, decoy_share=0)
    pair = varhone.spike(person, reference, tmp_path / "pair", planting=planting)
    assert len(reads_of(pair.tumor)) + len(reads_of(pair.normal)) == len(reads_of(person))
    assert min(fraction(pair.tumor, variant) for variant in truth_of(pair)) > 0.8


def lines_of(bam):
    return [read.to_string() for read in reads_of(bam)]


def test_a_cram_gives_the_pair_that_its_bam_does(reference, person, tmp_path):
    cram = tmp_path / "person.cram"
    pysam.view("-C", "-T", str(reference), "-o", str(cram), str(person), catch_stdout=False)
    pysam.index(str(cram))
    regions = Regions([("two", 0, 8000)])  # less than a batch, whose edges could differ
    from_bam, from_cram = (
        varhone.spike(sample, reference, tmp_path / sample.suffix[1:], regions=regions)
        for sample in (person, cram)
    )
    assert lines_of(from_bam.tumor) == lines_of(from_cram.tumor) != []


def test_small_batches_lose_no_read_and_tell_every_mate(reference, person, donor, tmp_path, monkeypatch):
    for module in (reading, writing):
        monkeypatch.setattr(module, "BATCH_BYTES", 50_000)
    monkeypatch.setattr(stream, "_ROOM", 1 << 17)
    pair = varhone.spike(person, reference, tmp_path / "pair", pooled_with=donor, threads=2)
    fragments = collections.defaultdict(list)
    for read in reads_of(pair.tumor) + reads_of(pair.normal):
        fragments[read.query_name].append(read)
    assert 2 * len(fragments) == len(reads_of(person)) + len(reads_of(donor))
    for left, right in fragments.values():
        assert (left.next_reference_start, right.next_reference_start) == (
            right.reference_start,
            left.reference_start,
        )
        size = max(left.reference_end, right.reference_end) - left.reference_start
        assert (abs(left.template_length), left.template_length + right.template_length) == (size, 0)


@pytest.mark.parametrize("has_qualities", [True, False])
def test_an_unedited_read_is_written_as_it_came(reference, person, tmp_path, has_qualities):
    def change(read):
        read.query_qualities = read.query_qualities if has_qualities else None

    source = rewrite_bam(person, tmp_path / "source.bam", change)
    copy = add_artefacts(source, reference, tmp_path / "copy.bam", [])
    assert lines_of(copy) == lines_of(source)
    assert [read.bin for read in reads_of(copy)] == [
        int(pysam.AlignedSegment.fromstring(read.to_string(), read.header).bin) for read in reads_of(copy)
    ]


@pytest.mark.parametrize(("length", "suffix"), [(1 << 20, ".bai"), (1 << 30, ".csi")])
def test_the_index_finds_every_read(tmp_path, length, suffix):
    starts, path = np.arange(length - 400_000, length - 100, 97), tmp_path / "reads.bam"
    with writing.sorted_bam(path, {"empty": 10, "c": length, "last": 10}, "sample", 2) as writer:
        for part in np.array_split(starts, 2):
            bases = np.ones((len(part), 100), np.uint8)
            writer.add_batch(new_batch("c", list(map(str, part)), part, np.array([(0, 100)]), bases, bases))
        writer.flush()
    assert {file.suffix for file in tmp_path.iterdir()} == {".bam", suffix}
    assert inspect(path, None).sample == "sample"
    with pysam.AlignmentFile(path) as opened:
        assert [each.mapped for each in opened.get_index_statistics()] == [0, len(starts), 0]
        for at in range(length - 400_000, length, 3_333):
            found = [int(read.query_name) for read in opened.fetch("c", at, at + 500)]
            assert found == starts[(starts > at - 100) & (starts < at + 500)].tolist()


def test_a_bam_without_reads_is_whole(reference, tmp_path):
    empty = simulate_sample(reference, tmp_path / "empty.bam", depth=0)
    assert (inspect(empty, None).sample, reads_of(empty)) == ("person0", [])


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


def test_a_pooled_sample_lands_in_both_halves_and_its_alleles_are_avoided(reference, person, donor, tmp_path):
    regions, planting = Regions([("two", 0, 99_000)]), varhone.Planting(spacing=20, indel_share=0)
    pair = varhone.spike(
        person, reference, tmp_path / "pair", regions=regions, pooled_with=donor, planting=planting
    )
    for bam in (pair.tumor, pair.normal):
        whose = collections.Counter(read.query_name[-1] for read in reads_of(bam))
        assert (whose["0"], whose["1"]) == pytest.approx((80 * 40, 40 * 40), rel=0.08)
    assert set(collections.Counter(read.query_name for read in reads_of(pair.tumor)).values()) == {2}
    with pysam.AlignmentFile(donor) as opened:
        counts = np.array(opened.count_coverage("two", quality_threshold=0))
    mixed = np.flatnonzero(counts.max(0) < 0.7 * counts.sum(0))
    assert len(mixed) > 3
    assert not any(variant.start <= at < variant.stop for variant in truth_of(pair) for at in mixed)


def test_loaded_regions_must_fit_the_reference(reference, person, tmp_path):
    for interval, message in (("three", 0, 9), "is not in"), (("two", 20_000, 30_000), "hold no base"):
        with pytest.raises(varhone.InputError, match=message):
            varhone.spike(person, reference, tmp_path / "pair", regions=Regions([interval]))


def slipped_reads(bam, start, stop):
    with pysam.AlignmentFile(bam) as opened:
        reads = [read for read in opened.fetch("one", start, stop) if len(read.get_blocks()) > 1]
    return sum(start <= read.get_blocks()[0][1] <= stop for read in reads)


def test_hidden_noise_is_tumour_only_and_judged_and_its_context_still_gets_variants(
    reference, person, tmp_path
):
    noisy = add_artefacts(person, reference, tmp_path / "noisy.bam", [Motif("GTA", "C", 0.15)])
    text = Reference(reference).sequence("one", 0, 30_000)
    sites = [match.end() - 1 for match in re.finditer("GTA", text)]
    shown, pairs = {}, {}
    for share in (0, 0.2):
        pair = pairs[share] = varhone.spike(
            noisy, reference, tmp_path / str(share), hide_noise=share, planting=varhone.Planting(spacing=60)
        )
        with pysam.AlignmentFile(pair.tumor) as tumor, pysam.AlignmentFile(pair.normal) as normal:
            in_tumor, in_normal = (np.array(bam.count_coverage("one")[1])[sites] for bam in (tumor, normal))
        shown[share] = [
            at for at, here, there in zip(sites, in_tumor, in_normal, strict=True) if here > 2 and not there
        ]
    assert len(shown[0.2]) > 3 * len(shown[0]) + 10
    judged = load_regions(pairs[0.2].regions, Reference(reference))
    assert sum(judged.contains("one", at) for at in shown[0.2]) > 0.95 * len(shown[0.2])
    assert any(variant.contig == "one" and variant.start in sites for variant in truth_of(pairs[0.2]))
    assert set(collections.Counter(read.query_name for read in reads_of(pairs[0.2].normal)).values()) == {2}


def test_hidden_slips_leave_the_normal(reference, person, tmp_path):
    noisy = add_artefacts(person, reference, tmp_path / "noisy.bam", [Slippage(5)])
    pair = varhone.spike(
        noisy, reference, tmp_path / "pair", hide_noise=1, planting=varhone.Planting(spacing=1 << 40)
    )
    runs = [
        match.span() for match in re.finditer(r"(.)\1{10,}", Reference(reference).sequence("one", 0, 30_000))
    ]
    before, after, tumor, normal = (
        np.array([slipped_reads(bam, *run) for run in runs])
        for bam in (person, noisy, pair.tumor, pair.normal)
    )
    assert after.sum() > 2 * before.sum()
    recurrent = (after >= 5) & (after <= 15)
    assert normal[recurrent].sum() < 0.25 * tumor[recurrent].sum()


def changes(original, rewritten, reference):
    """For each base that differs in a plainly aligned read: the read, the position, and the bases around."""
    text = Reference(reference).sequence("two", 0, 12_001)
    before = {
        (read.query_name, read.flag): read for read in reads_of(original) if read.reference_name == "two"
    }
    for read in reads_of(rewritten):
        old = before.get((read.query_name, read.flag))
        if old and read.cigarstring == old.cigarstring == "150M":
            assert read.query_qualities == old.query_qualities
            pairs = zip(old.query_sequence, read.query_sequence, strict=True)
            for at, (was, now) in enumerate(pairs, read.reference_start):
                if was != now:
                    yield read, at, text[at], now, text[at - 1 : at + 2]


@pytest.mark.parametrize(
    ("artefact", "top", "bottom"), [(Ffpe(0.01), "CT", "GA"), (Oxidation(0.01), "GT", "CA")]
)
def test_damage_follows_the_original_strand(reference, person, tmp_path, artefact, top, bottom):
    found = list(changes(person, add_artefacts(person, reference, tmp_path / "a.bam", [artefact]), reference))
    expected = sum(
        ref + alt == (top if read.is_reverse == read.is_read2 else bottom) for read, _, ref, alt, _ in found
    )
    assert expected > 0.98 * len(found)
    in_cpg = sum("CG" in around for *_, around in found) / len(found)
    assert in_cpg == pytest.approx(0.47 if top == "CT" else 0.18, abs=0.06)
    assert len(found) * (1 - in_cpg) == pytest.approx(0.01 * 80 * 12_000 * 0.19 * 0.82, rel=0.15)


def test_concentrated_damage_recurs_and_mates_agree(reference, person, tmp_path):
    damaged = add_artefacts(person, reference, tmp_path / "a.bam", [Oxidation(0.004, 0.02)])
    found = list(changes(person, damaged, reference))
    by_site = collections.Counter(at for _, at, *_ in found)
    assert len(by_site) == pytest.approx(0.02 * 0.38 * 12_000, rel=0.25)
    assert len(found) / len(by_site) == pytest.approx(0.2 * 40, rel=0.2)
    shown = collections.Counter((read.query_name, at) for read, at, *_ in found)
    in_overlaps = {
        (read.query_name, at) for read, at, *_ in found if 0 <= at - read.next_reference_start < 150
    }
    assert sum(shown[key] == 2 for key in in_overlaps) > 0.8 * len(in_overlaps) > 0


@pytest.mark.parametrize(("both_strands", "count"), [(True, 4), (False, 2)])
def test_a_motif_is_misread_on_one_strand_or_both(reference, person, tmp_path, both_strands, count):
    motif = Motif("GTA", "C", 0.1, offset=1, both_strands=both_strands)
    found = changes(person, add_artefacts(person, reference, tmp_path / "a.bam", [motif]), reference)
    kinds = collections.Counter((around, alt, read.is_reverse) for read, _, _, alt, around in found)
    expected = [("GTA", "C", False), ("TAC", "G", True), ("GTA", "C", True), ("TAC", "G", False)]
    assert {kind for kind, seen in kinds.items() if seen > 20} == set(expected[:count])


def test_random_errors_are_of_every_kind(reference, person, tmp_path):
    found = list(
        changes(
            person, add_artefacts(person, reference, tmp_path / "a.bam", [RandomErrors(0.002)]), reference
        )
    )
    plain = sum(read.reference_name == "two" and read.cigarstring == "150M" for read in reads_of(person))
    assert len(found) == pytest.approx(0.002 * 150 * plain, rel=0.1)
    assert len({(ref, alt) for _, _, ref, alt, _ in found}) == 12


@pytest.mark.parametrize(
    "make", [lambda: Ffpe(0.1, 0.01), lambda: Motif("GGTA", "A", 0.1), lambda: Motif("", "A", 0.1)]
)
def test_impossible_artefacts_are_refused(make):
    with pytest.raises(varhone.InputError):
        make()


@pytest.fixture(scope="module")
def long_sample(tmp_path_factory):
    """Reads of 240 kb with = in their CIGARs, 3% of bases deleted, and 40% of homopolymers short by one."""
    folder, length = tmp_path_factory.mktemp("long"), 240_000
    reference = simulate_reference(folder / "ref.fa", {"c": length}, seed=2)
    text, generator = Reference(reference).sequence("c", 0, length), np.random.default_rng(3)
    codes, runs = (
        np.frombuffer(text.encode(), np.uint8),
        [run.start() for run in re.finditer(r"(.)\1{6,}", text)],
    )
    with writing.sorted_bam(folder / "long.bam", {"c": length}, "long", 1) as writer:
        for number in range(14):
            # The first has more CIGAR operations than a BAM record has room for.
            deleted = generator.random(length) < (0.03 if number else 0.2)
            deleted[runs], deleted[:20], deleted[-20:] = generator.random(len(runs)) < 0.4, False, False
            operations = np.where(deleted, pysam.CDEL, pysam.CEQUAL)
            edges = np.flatnonzero(np.diff(operations, prepend=-1))
            read = pysam.AlignedSegment(writer.header)
            read.query_name, read.reference_id, read.reference_start, read.mapping_quality = (
                f"r{number}",
                0,
                0,
                60,
            )
            read.cigartuples = list(
                zip(operations[edges].tolist(), np.diff(edges, append=length).tolist(), strict=True)
            )
            read.query_sequence = codes[~deleted].tobytes().decode()
            read.set_tag("NM", int(deleted.sum()))
            writer.add(read, ["NM"])
        writer.flush()
    return folder / "long.bam", reference, runs


def test_long_reads_carry_the_sites_of_every_span_and_all_look_alike(long_sample, tmp_path, monkeypatch):
    bam, reference, runs = long_sample
    monkeypatch.setattr(reading, "LONGEST_SPAN", 50_000)
    planting = varhone.Planting(spacing=80, min_fraction=1, max_fraction=1, contamination=1, decoy_share=0)
    pair = varhone.spike(bam, reference, tmp_path / "pair", planting=planting, tumor_share=0.8)
    tumor, normal = reads_of(pair.tumor), reads_of(pair.normal)
    assert len(tumor) + len(normal) == 14
    assert {read.get_tags()[0][0] for read in tumor + normal} == {"RG"}
    assert max(len(read.cigartuples) for read in tumor + normal) > 65_535
    assert not any("=" in read.cigarstring for read in tumor + normal)
    truth = truth_of(pair)
    with pysam.AlignmentFile(pair.tumor) as opened:
        counts = np.array(opened.count_coverage("c", quality_threshold=0))
    snvs = [variant for variant in truth if len(variant.ref) == len(variant.alts[0])]
    assert {variant.start // 50_000 for variant in snvs} == set(range(5))
    assert np.mean([counts["ACGT".index(v.alts[0][0]), v.start] for v in snvs]) > 0.9 * len(tumor)
    assert sum(variant.start + 1 in runs for variant in truth) > 5
