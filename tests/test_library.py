"""What is learned of a library from a fixed sampling of its reads."""

import pickle
import re
from types import SimpleNamespace

import numpy as np
import pysam
import pytest

import varhone
from varhone.genome.bases import encode
from varhone.genome.reference import Reference
from varhone.genome.regions import Regions
from varhone.reads.alignments import inspect
from varhone.reads.flags import UNTRUSTED
from varhone.somatic.learning.artefacts import learn_artefacts
from varhone.somatic.learning.census import ALLELE
from varhone.somatic.learning.contexts import SNV_CLASSES, TRACT
from varhone.somatic.learning.library import NORMAL_BASES, learn_library, take_census
from varhone.somatic.learning.orientations import CONTEXTS, Orientations
from varhone.somatic.learning.sampling import sample_pieces, sample_regions
from varhone.somatic.learning.slippage import find_slippage
from varhone.somatic.scanning.candidates import CANDIDATE, DEL, INS, SUBSTITUTION, measure_tracts
from varhone.somatic.weighing.evidence import FRAGMENTS, GOOD, MEASURES, TOP_STRAND
from varhone.somatic.weighing.support import ALT, REF
from varhone.synth.artefacts import Ffpe, Oxidation, Slippage, add_artefacts
from varhone.synth.bams.writing import Read, sorted_bam
from varhone.synth.simulate import simulate_reference, simulate_sample

MATCH, INSERTION, DELETION = pysam.CMATCH, pysam.CINS, pysam.CDEL


def opened(path, fasta):
    genome = Reference(fasta)
    return inspect(path, genome), genome, 10, UNTRUSTED


def sampled_reads(path, fasta, quota):
    """The contig, start and end of each read that its piece speaks for the start of."""
    return [
        (piece.contig, start, end)
        for piece in sample_pieces(*opened(path, fasta), quota)
        for start, end in piece.reads.table[["start", "end"]].tolist()
        if start >= piece.start
    ]


def write_reads(path, fasta, places, rates=(0, 0, 0), always=None):
    """Unpaired reads at (contig, start, length), with rates of mismatches, insertions and deletions.

    Every read lacks the base at position `always`.
    """
    genome, rng = Reference(fasta), np.random.default_rng(3)
    with sorted_bam(path, genome.lengths, "sample", 1) as writer:
        for number, (contig, start, length) in enumerate(places):
            edits = rng.choice(4, length, p=[*rates, 1 - sum(rates)])
            edits[:5] = edits[-5:] = 3
            if always:
                edits[always - start] = 2
            bases, cigar = "", []
            for base, edit in zip(genome.sequence(contig, start, start + length), edits, strict=True):
                other = "ACGT".replace(base, "")[rng.integers(3)] if edit < 2 else ""
                bases += [other, base + other, "", base][edit]
                cigar += [(DELETION if edit == 2 else MATCH, 1)] + [(INSERTION, 1)] * int(edit == 1)
            read = Read(writer.header)
            read.query_name, read.flag, read.mapping_quality = str(number), 0, 60
            read.reference_name, read.reference_start = contig, start
            read.query_sequence, read.cigartuples = bases, cigar
            if number and contig != places[number - 1][0]:
                writer.flush()
            writer.add(read, ())
        writer.flush()
    return path


def candidate(kind, position, length, pool, stretch):
    row = np.zeros(1, CANDIDATE)
    row["kind"], row["position"], row["length"] = kind, position, length
    measure_tracts(row, pool, stretch)
    return row


@pytest.fixture(scope="module")
def cram(person, reference, tmp_path_factory):
    path = tmp_path_factory.mktemp("cram") / "person.cram"
    pysam.view("-C", "-T", str(reference), "-o", str(path), str(person), catch_stdout=False)
    pysam.index(str(path))
    return path


def test_a_small_file_is_read_whole_and_once(person, reference):
    with pysam.AlignmentFile(person) as file:
        reads = [(read.reference_name, read.reference_start, read.reference_end) for read in file]
    # The quota just suffices, so the deeper probes must come round again.
    assert sorted(sampled_reads(person, reference, 152 * len(reads) + 60_000)) == sorted(reads)


@pytest.mark.parametrize("quota", [100_000, 2_500_000])
def test_a_bam_and_its_cram_give_the_same_quota_of_reads(person, cram, reference, quota):
    reads = sampled_reads(person, reference, quota)
    assert reads == sampled_reads(cram, reference, quota)
    assert 0.8 * quota < 150 * len(reads) < 1.05 * quota
    assert {(contig, start >> 14) for contig, start, _ in reads} == {("one", 0), ("one", 1), ("two", 0)}


def test_complete_positions_have_all_their_reads(person, reference):
    checked = 0
    with pysam.AlignmentFile(person) as file:
        for piece in sample_pieces(*opened(person, reference), 3_000_000):
            for position in (piece.complete[0], piece.complete[-1]):
                assert piece.scan.depth(np.array([position])) == file.count(
                    piece.contig, position, position + 1
                )
                checked += 1
    assert checked >= 6


def test_a_deep_amplicon_is_cut_at_the_quota(reference, tmp_path):
    path = write_reads(tmp_path / "deep.bam", reference, [("one", 500, 100)] * 2000)
    assert 500 <= len(sampled_reads(path, reference, 50_000)) <= 510


def test_stray_reads_do_not_hide_a_panel(tmp_path):
    fasta = simulate_reference(tmp_path / "ref.fa", {"one": 1_000_000}, seed=2)
    strays = [("one", start, 100) for start in range(0, 980_000, 2500)]
    path = write_reads(tmp_path / "panel.bam", fasta, [*strays, *[("one", 990_000, 100)] * 50])
    pieces = sample_pieces(*opened(path, fasta), 30_000, probes=1)
    starts = np.concatenate([piece.reads.table["start"] for piece in pieces])
    assert (starts == 990_000).sum() == 50
    assert len(starts) < 100


def test_sampled_regions_are_deep_and_within_those_given(person, reference):
    within = Regions([("one", 2000, 9000), ("one", 20_000, 20_500), ("two", 3000, 9000)])
    regions = sample_regions(*opened(person, reference), 400_000, within=within, min_depth=40)
    assert not regions.without(within).size
    assert regions.contigs == ["one", "two"]
    assert 4000 < regions.size < 6000


@pytest.mark.parametrize(
    ("length", "rates", "platform"),
    [
        (150, (0.004, 0, 0), "short"),
        (600, (0.005, 0.003, 0.004), "ONT"),
        (3000, (0.005, 0.003, 0.004), "ONT"),
        (3000, (0.0003, 0.001, 0.001), "HiFi"),
        (3000, (0.02, 0.07, 0.04), "CLR"),
    ],
)
def test_platforms_are_recognised(reference, tmp_path, length, rates, platform):
    places = [("one", 1000 + number, length) for number in range(45_000 // length)]
    path = write_reads(tmp_path / "reads.bam", reference, places, rates)
    library = learn_library(*opened(path, reference))
    assert library.platform == platform
    assert library.error_rate == pytest.approx(sum(rates), rel=0.25)


def test_a_real_indel_does_not_make_an_amplicon_long_reads(reference, tmp_path):
    path = write_reads(tmp_path / "reads.bam", reference, [("one", 1000, 120)] * 100, always=1060)
    assert learn_library(*opened(path, reference)).platform == "short"


def test_a_file_without_reads_has_no_platform(reference, tmp_path):
    library = learn_library(*opened(write_reads(tmp_path / "empty.bam", reference, []), reference))
    assert library.platform is None
    assert np.all((library.class_rates > 0) & (library.class_rates < 1))


def test_error_rates_follow_the_library_and_not_its_variants(pair, reference):
    genome = Reference(reference)
    stretch, text = genome.stretch("one", -1000, 31_000), genome.sequence("one", 0, 30_000)
    plain, tract = text.index("CGATC", 100), text.index("C" + "A" * 10, 100)
    tumor = pickle.loads(pickle.dumps(learn_library(*opened(pair.tumor, reference))))
    normal = learn_library(*opened(pair.normal, reference))
    pool = encode("T")
    alleles = [(SUBSTITUTION, plain), (DEL, plain + 1), (INS, plain), (DEL, tract)]
    rows = np.concatenate([candidate(kind, position, 1, pool, stretch) for kind, position in alleles])
    rates = tumor.error_rates(rows, pool, stretch)
    assert np.all((rates > [4e-4, 0, 0, 1e-3]) & (rates < [3e-3, 3e-5, 3e-5, 4e-2]))
    assert tumor.class_rates[:256].mean() == pytest.approx(normal.class_rates[:256].mean(), rel=0.1)


def artefacts_of(tumor, normal, fasta):
    artefacts = learn_artefacts(
        opened(tumor, fasta)[0], take_census(*opened(normal, fasta), NORMAL_BASES), *opened(normal, fasta)[1:]
    )
    return pickle.loads(pickle.dumps(artefacts))


def log_odds_at(artefacts, fasta, text, kind, allele, top, bottom):
    """Of an allele at the start of `text`, given the (ALT, REF) fragments of each strand."""
    genome = Reference(fasta)
    stretch, pool = genome.stretch("one", -1000, 31_000), encode(allele)
    row = candidate(kind, genome.sequence("one", 0, 30_000).index(text, 100), 1, pool, stretch)
    evidence = np.zeros((1, 3, MEASURES), np.int64)
    evidence[0, [ALT, REF], TOP_STRAND] = top
    evidence[0, [ALT, REF], FRAGMENTS] = evidence[0, [ALT, REF], GOOD] = np.add(top, bottom)
    return artefacts.log_odds(row, pool, stretch, evidence)[0]


@pytest.mark.parametrize("indel_share", [0, 1])
def test_real_variants_are_not_taken_for_artefacts(person, reference, tmp_path, indel_share):
    planting = varhone.Planting(spacing=100, min_fraction=0.05, indel_share=indel_share, decoy_share=0)
    pair = varhone.spike(person, reference, tmp_path / "pair", planting=planting, seed=2, threads=1)
    artefacts = artefacts_of(pair.tumor, pair.normal, reference)
    assert artefacts.summary == "none found"
    assert log_odds_at(artefacts, reference, "CAT", SUBSTITUTION, "T", (3, 17), (0, 20)) == np.inf


def test_even_damage_explains_only_its_own_substitution_and_strand(pair, reference, tmp_path):
    tumor = add_artefacts(pair.tumor, reference, tmp_path / "ffpe.bam", [Ffpe(0.01)])
    artefacts = artefacts_of(tumor, pair.normal, reference)
    assert re.fullmatch(r"one-strand damage: C>T in (0\.9|1).*, CpG C>T in [34][^,;]*", artefacts.summary)

    def log_odds(text, allele, top, bottom):
        return log_odds_at(artefacts, reference, text, SUBSTITUTION, allele, top, bottom)

    assert log_odds("CAT", "T", (3, 17), (0, 20)) < -5
    assert log_odds("GAT", "A", (0, 20), (3, 17)) < -5
    assert log_odds("CAT", "T", (40, 2460), (2, 2500)) < -5
    assert log_odds("CAT", "T", (0, 20), (4, 16)) > -3
    assert log_odds("CAT", "T", (6, 14), (6, 14)) > 3
    assert log_odds("CAT", "T", (60, 140), (0, 0)) > -3
    assert log_odds("CAT", "A", (3, 17), (0, 20)) == np.inf


def test_damage_at_a_few_sites_is_found(pair, reference, tmp_path):
    tumor = add_artefacts(pair.tumor, reference, tmp_path / "oxidised.bam", [Oxidation(0.0006, 0.002)])
    artefacts = artefacts_of(tumor, pair.normal, reference)
    assert "G>T" in artefacts.summary
    assert log_odds_at(artefacts, reference, "GAT", SUBSTITUTION, "T", (7, 13), (0, 20)) < -5
    assert log_odds_at(artefacts, reference, "GAT", SUBSTITUTION, "T", (5, 15), (5, 15)) > 3


def test_reading_one_strand_only_is_not_damage(pair, reference, tmp_path):
    tumor = tmp_path / "top.bam"
    pysam.view(
        "-b", "-e", "!flag.reverse == !flag.read2", "-o", str(tumor), str(pair.tumor), catch_stdout=False
    )
    pysam.index(str(tumor))
    assert int(pysam.view("-c", str(tumor))) > 4000
    assert not artefacts_of(tumor, pair.normal, reference)


def test_overlapping_mates_count_once(tmp_path):
    fasta = simulate_reference(tmp_path / "ref.fa", {"one": 3000}, seed=4)
    sample = simulate_sample(fasta, tmp_path / "short.bam", depth=20, fragment_length=170)
    orientations = Orientations(10)
    for piece in sample_pieces(*opened(sample, fasta), 10**6):
        orientations.add(piece)
    with pysam.AlignmentFile(sample) as file:
        covered = {(read.query_name, at) for read in file for at in read.get_reference_positions()}
    counted = sum(orientations.own_depths(context).sum() for context in range(len(CONTEXTS)))
    assert counted == pytest.approx(len(covered), rel=0.001)


def test_slippage_counts_only_if_the_normal_lacks_it(reference, tmp_path):
    normal = simulate_sample(reference, tmp_path / "free.bam", depth=40, slippage=0, seed=3)
    amplified = add_artefacts(normal, reference, tmp_path / "pcr.bam", [Slippage(6)])
    artefacts = artefacts_of(amplified, normal, reference)
    assert "A/T repeats" in artefacts.summary
    tract = "C" + "A" * 12
    assert log_odds_at(artefacts, reference, tract, DEL, "A", (2, 18), (1, 19)) < -5
    assert log_odds_at(artefacts, reference, tract, DEL, "A", (30, 20), (30, 20)) > -3
    assert log_odds_at(artefacts, reference, "GATC", DEL, "A", (2, 18), (1, 19)) == np.inf
    assert not artefacts_of(normal, amplified, reference)
    assert not artefacts_of(amplified, amplified, reference)


def test_unstable_microsatellites_are_not_slippage():
    rng, samples = np.random.default_rng(1), []
    for share_mutated in (0.9, 0):
        tracts, alleles = np.zeros(2000, TRACT), np.zeros(2000, ALLELE)
        tracts["copies"], tracts["depth"] = 4 + rng.geometric(0.3, 2000).clip(max=20), 30
        mutated = (tracts["copies"] >= 8) & (rng.random(2000) < share_mutated)
        alleles["reads"] = rng.binomial(30, np.where(mutated, rng.uniform(0.15, 0.4, 2000), 1e-4))
        alleles["class"], alleles["tract"] = SNV_CLASSES + tracts["copies"], np.arange(2000)
        samples.append(SimpleNamespace(tracts=tracts, alleles=alleles))
    assert find_slippage(*samples) is None
