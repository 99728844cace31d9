"""What is learned of a library from a fixed sampling of its reads."""

import pickle

import numpy as np
import pysam
import pytest

from varhone.genome.bases import encode
from varhone.genome.reference import Reference
from varhone.genome.regions import Regions
from varhone.reads.alignments import inspect
from varhone.reads.flags import UNTRUSTED
from varhone.somatic.candidates import CANDIDATE, DEL, INS, SUBSTITUTION, measure_tracts
from varhone.somatic.library import learn_library
from varhone.somatic.sampling import sample_pieces, sample_regions
from varhone.synth.bams import Read, sorted_bam
from varhone.synth.simulate import simulate_reference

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
                assert piece.scan.depth(position) == file.count(piece.contig, position, position + 1)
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
