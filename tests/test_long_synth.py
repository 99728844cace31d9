import random
import re
from array import array
from collections import Counter

import numpy as np
import pysam
import pytest

from tests.editing import edited_read
from tests.kernels.awkward import random_bases
from varhone.errors import InputError
from varhone.genome.bases import encode
from varhone.genome.reference import Reference, Stretch
from varhone.genome.variants import Variant
from varhone.synth.editing.long_reads import edit_long_reads
from varhone.synth.long_simulate import simulate_long_sample

START = 2000
LEFT, RIGHT = (random_bases(random.Random(seed), 2100) for seed in (1, 2))
TEXT = f"{LEFT[:-1]}G{'A' * 12}G{RIGHT}"
TRACT = len(LEFT)


def read_of(bases, cigar, qualities=None):
    read = pysam.AlignedSegment()
    read.query_sequence, read.cigarstring, read.reference_start = bases, cigar, START
    if qualities is not None:
        read.query_qualities = array("B", qualities)
    return read


def edited(read, variants, text=TEXT, seed=0):
    read = edited_read(edit_long_reads, read, variants, Stretch(encode(text), 0, len(text)), seed)
    assert read.infer_query_length() == read.query_length
    return read


def variant_at(position, size, new, text=TEXT):
    """`size` bases replaced by `new`, after an anchor if the lengths differ."""
    anchor = text[position - 1] * (size != len(new))
    return Variant("one", position - len(anchor), anchor + text[position : position + size], anchor + new)


def noisy_read(text, length, rate, rng):
    bases, cigar = [text[START]], ["1="]
    for base in text[START + 1 : START + length - 1]:
        kind = rng.choice("XID") if rng.random() < rate else "="
        bases.append({"=": base, "X": rng.choice("ACGT".replace(base, "")), "I": "C" + base, "D": ""}[kind])
        cigar.append("1I1=" if kind == "I" else f"1{kind}")
    return read_of("".join(bases) + text[START + length - 1], "".join(cigar) + "1=")


def many_variants(text, length, rng):
    shapes = [(1, 1), (3, 3), (0, 1), (1, 0), (0, 100), (100, 0), (20, 3), (3, 20)]
    variants, position = [], START + 20
    while position < START + length - 150:
        size, new = rng.choice(shapes)
        variants.append(variant_at(position, size, random_bases(rng, new), text))
        position += size + rng.choice([1, 5, 60, 300])
    return variants


def mutated(text, variants):
    for variant in reversed(variants):
        text = text[: variant.position] + variant.alt + text[variant.stop :]
    return text


@pytest.mark.parametrize("quality", [None, 0, 30])
def test_a_flawless_read_becomes_the_mutated_molecule(quality):
    rng = random.Random(3)
    text = random_bases(rng, 34_000)
    variants, bases = many_variants(text, 30_000, rng), f"TTT{text[START:-START]}GG"
    read = read_of(bases, "7H3S30000=2S", None if quality is None else [quality] * len(bases))
    read = edited(read, variants, text)
    assert read.query_sequence == f"TTT{mutated(text, variants)[START:-START]}GG"
    assert (read.reference_start, read.reference_length) == (START, 30_000)
    assert read.cigarstring.startswith("7H3S")
    assert read.cigarstring.endswith("M2S")
    assert {operation for operation, _ in read.cigartuples[2:-1]} == {pysam.CMATCH, pysam.CINS, pysam.CDEL}
    assert set(read.query_qualities or [None]) == {quality}


def test_a_noisy_read_keeps_its_ends_and_its_alignment_away_from_the_edits():
    rng = random.Random(4)
    text = random_bases(rng, 24_000)
    read = noisy_read(text, 20_000, 0.15, rng)

    def far_pairs():
        pairs = read.get_aligned_pairs(matches_only=True)
        return [(at, bases[offset]) for bases in [read.query_sequence] for offset, at in pairs if at > 12_200]

    before = far_pairs()
    read = edited(read, many_variants(text, 10_000, rng), text)
    assert (read.reference_start, read.reference_length) == (START, 20_000)
    assert far_pairs() == before


@pytest.mark.parametrize(
    ("own", "planted", "gap"), [(0, -1, "1D"), (-1, -1, "2D"), (1, -1, ""), (-2, 3, "1I"), (1, 2, "3I")]
)
@pytest.mark.parametrize("within", [0, 9])
def test_a_reads_own_slip_adds_to_a_planted_one(own, planted, gap, within):
    bases = TEXT[START:TRACT] + "A" * (12 + own) + TEXT[TRACT + 12 : START + 300]
    cigar = f"100M{own}I200M" if own > 0 else f"100M{-own}D{200 + own}M" if own else "300M"
    variant = variant_at(TRACT + within, max(-planted, 0), "A" * planted)
    read = edited(read_of(bases, cigar), [variant])
    assert read.cigarstring == (f"100M{gap}{200 + min(own + planted, 0)}M" if gap else "300M")


def test_a_misread_base_stays_misread():
    bases = f"{TEXT[START:TRACT]}CT{TEXT[TRACT + 2 : START + 300]}"
    read = edited(read_of(bases, "300M"), [variant_at(TRACT, 3, "GTG")])
    assert read.query_sequence[100:103] == "CAG"


def test_inserted_bases_are_misread_as_often_as_the_rest():
    rng = random.Random(5)
    inserted = random_bases(rng, 10)
    variant = variant_at(START + 500, 0, inserted)
    intact = [
        inserted in edited(noisy_read(TEXT, 1000, 0.06, rng), [variant], seed=seed).query_sequence
        for seed in range(200)
    ]
    assert np.mean(intact) == pytest.approx(0.94**10, abs=0.1)


@pytest.mark.parametrize(("position", "size"), [(-50, 1), (2, 1), (-10, 30), (120, 0), (90, 20), (290, 30)])
@pytest.mark.parametrize("hole", "DN")
def test_a_variant_that_the_read_does_not_cover_is_skipped(position, size, hole):
    bases, cigar = TEXT[START : START + 100] + TEXT[START + 150 : START + 300], f"100M50{hole}150M"
    read = edited(read_of(bases, cigar), [variant_at(START + position, size, "N")])
    assert (read.query_sequence, read.cigarstring) == (bases, cigar)


def simulated(reference, folder, **options):
    path = simulate_long_sample(reference, folder / "long.bam", **{"depth": 8, "seed": 1, **options})
    with pysam.AlignmentFile(path) as file:
        return list(file.fetch())


def differences(read, text):
    """The reference position of each mismatch and gap, and each mismatch's offset in the read."""
    bases, places, offsets, offset, at = read.query_sequence, [], [], 0, read.reference_start
    for operation, length in read.cigartuples:
        if operation == pysam.CMATCH:
            wrong = np.flatnonzero(encode(bases[offset : offset + length]) != encode(text[at : at + length]))
            places, offsets = places + (at + wrong).tolist(), offsets + (offset + wrong).tolist()
        elif operation != pysam.CSOFT_CLIP:
            places.append(at)
        offset += length * (operation != pysam.CDEL)
        at += length * (operation in (pysam.CMATCH, pysam.CDEL))
    return places, offsets


def on_first_contig(reference, reads):
    genome = Reference(reference)
    return genome.sequence("one", 0, genome.lengths["one"]), [r for r in reads if r.reference_name == "one"]


@pytest.mark.parametrize(
    ("platform", "low", "high"),
    [("hifi", 0.001, 0.008), ("ont-r10", 0.007, 0.025), ("ont-r9", 0.035, 0.1), ("clr", 0.09, 0.18)],
)
def test_each_platform_has_its_error_rate_and_the_depth_asked_for(reference, tmp_path, platform, low, high):
    text, reads = on_first_contig(reference, simulated(reference, tmp_path, platform=platform, depth=20))
    covered = sum(read.reference_length for read in reads)
    assert covered / len(text) == pytest.approx(20, rel=0.4)
    assert low < sum(len(differences(read, text)[0]) for read in reads) / covered < high
    assert {read.is_reverse for read in reads} == {True, False}


def test_simulated_gaps_are_leftmost(reference, tmp_path):
    text, reads = on_first_contig(reference, simulated(reference, tmp_path, platform="clr", depth=2))
    movable = []
    for read in reads:
        bases, offset, at = read.query_sequence, 0, read.reference_start
        for operation, length in read.cigartuples:
            if operation in (pysam.CINS, pysam.CDEL):
                gapped, start = (bases, offset) if operation == pysam.CINS else (text, at)
                movable.append(gapped[start - 1] == gapped[start + length - 1])
            offset += length * (operation != pysam.CDEL)
            at += length * (operation in (pysam.CMATCH, pysam.CDEL))
    assert np.mean(movable) < 0.01


def test_long_homopolymers_slip_more_and_misread_bases_have_lower_qualities(reference, tmp_path):
    text, reads = on_first_contig(reference, simulated(reference, tmp_path, platform="ont-r10", depth=20))
    found = [differences(read, text) for read in reads]
    counts = np.bincount([place for places, _ in found for place in places], minlength=len(text))
    short, long = (
        counts[[match.start() + 1 for match in re.finditer(f"[^A]A{{{sizes}}}(?!A)", text)]].mean()
        for sizes in ("2,3", "10,")
    )
    assert long > 10 * short
    qualities = [np.array(read.query_qualities) for read in reads]
    at_errors = np.concatenate([own[offsets] for own, (_, offsets) in zip(qualities, found, strict=True)])
    assert np.median(at_errors) < np.median(np.concatenate(qualities)) - 10


def test_flawless_reads_show_only_germline_variants_on_two_haplotypes(reference, tmp_path):
    reads = simulated(reference, tmp_path, platform="hifi", depth=60, error_scale=0)
    text, reads = on_first_contig(reference, reads)
    carriers = Counter(place for read in reads for place in set(differences(read, text)[0]))
    shares = np.array(
        [n / sum(r.reference_start <= at < r.reference_end for r in reads) for at, n in carriers.items()]
    )
    assert 0.5 < len(shares) / len(text) * 1000 < 4
    assert np.mean(shares > 0.25) > 0.9
    assert 0.1 < np.mean(shares > 0.9) < 0.7


def test_reads_keep_to_the_regions_and_off_unknown_bases(tmp_path):
    (tmp_path / "ref.fa").write_text(f">one\n{LEFT}NNN{RIGHT}\n>two\n{'N' * 500}\n>three\n{LEFT}\n")
    (tmp_path / "some.bed").write_text("two\t0\t500\none\t500\t4000\n")
    pysam.faidx(str(tmp_path / "ref.fa"))
    reads = simulated(tmp_path / "ref.fa", tmp_path, platform="ont-r9", regions=tmp_path / "some.bed")
    assert {read.reference_name for read in reads} == {"one"}
    covered = {at for read in reads for at in range(read.reference_start, read.reference_end)}
    assert covered <= {*range(500, 2100), *range(2103, 4000)}
    assert len(covered) > 3400


def test_the_seed_decides_the_reads_whatever_becomes_of_their_qualities(reference, tmp_path):
    real, absent, zero, other = (
        simulated(reference, tmp_path, platform="hifi", depth=3, qualities=qualities, seed=seed)
        for qualities, seed in [("real", 1), ("absent", 1), ("zero", 1), ("real", 2)]
    )
    sequences = [[read.query_sequence for read in reads] for reads in (real, absent, zero, other)]
    assert sequences[0] == sequences[1] == sequences[2] != sequences[3]
    assert {read.query_qualities for read in absent} == {None}
    assert {max(read.query_qualities) for read in zero} == {0}


def test_an_unknown_platform_is_refused(reference, tmp_path):
    with pytest.raises(InputError, match="choose from hifi"):
        simulated(reference, tmp_path, platform="sanger")
