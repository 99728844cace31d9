import math
import random

import pytest

from tests.helpers import align
from tests.kernels.awkward import random_bases
from tests.kernels.bam_bytes import OPERATIONS
from varhone.genome.bases import encode
from varhone.reads.aligner import BWA_MEM, MINIMAP2, align_whole


def pair_score(first, second):
    return -1 if "N" in first + second else 1 if first == second else -4


def best_score(read, reference):
    """BWA-MEM's scores: a gap costs 6 and 1 a base, and each clipped end costs 5."""
    best, ending = -math.inf, {}
    for row in range(len(read)):
        for column in range(len(reference)):
            before = max(ending.get((row - 1, column - 1), -math.inf), -5 if row else 0)
            matched = before + pair_score(read[row], reference[column])
            deleted = [ending[row, at] - 6 - (column - at) for at in range(column)]
            inserted = [ending[at, column] - 6 - (row - at) for at in range(row)]
            ending[row, column] = max([matched, *deleted, *inserted])
            best = max(best, matched - 5 * (row < len(read) - 1))
    return best


def aligned(read, reference):
    start, cigar = align(encode(read), encode(reference))
    return start, [(OPERATIONS[code], length) for code, length in cigar]


def score_of(read, reference, at, cigar):
    score = offset = 0
    for operation, length in cigar:
        if operation == "M":
            pairs = zip(read[offset : offset + length], reference[at : at + length], strict=True)
            score += sum(pair_score(*pair) for pair in pairs)
        else:
            score -= 5 if operation == "S" else 6 + length
        offset, at = offset + length * (operation != "D"), at + length * (operation in "MD")
    assert offset == len(read)
    return score


def test_the_alignment_has_the_best_score_there_is():
    rng, seen = random.Random(1), set()
    for _ in range(150):
        reference = "".join(
            rng.choices(rng.choice(["ACGT", "AC", "ACGT" * 5 + "N"]), k=rng.choice([1, 8, 60, 60]))
        )
        read = reference[rng.randrange(6) :]
        for _ in range(rng.randrange(4)):
            at = rng.randint(0, len(read))
            read = read[:at] + random_bases(rng, rng.choice([0, 1, 4])) + read[at + rng.choice([0, 1, 4]) :]
        read = read or "A"
        start, cigar = aligned(read, reference)
        assert start >= 0
        assert score_of(read, reference, start, cigar) == best_score(read, reference)
        seen |= {operation for operation, _ in cigar}
    assert seen == set("MIDS")


@pytest.mark.parametrize("unit", ["A", "CA", "CTA"])
@pytest.mark.parametrize("change", [-2, -1, 1, 2])
def test_a_gap_in_a_repeat_is_leftmost(unit, change):
    rng = random.Random(2)
    left, right = random_bases(rng, 39) + "G", "G" + random_bases(rng, 39)
    start, cigar = aligned(left[5:] + unit * (6 + change) + right, left + unit * 6 + right)
    assert (start, cigar[:2]) == (5, [("M", 35), ("I" if change > 0 else "D", abs(change) * len(unit))])
    assert len(cigar) == 3


@pytest.mark.parametrize(("tail", "cigar"), [("T", [("M", 21)]), ("TT", [("M", 20), ("S", 2)])])
def test_an_end_is_clipped_only_when_that_scores_better(tail, cigar):
    core = random_bases(random.Random(3), 20)
    assert aligned(core + tail, f"GG{core}GG")[1] == cigar
    assert aligned(tail + core, f"GG{core}GG")[1] == cigar[::-1]


def whole_pair_score(first, second, scores):
    return -1 if "N" in first + second else scores.match if first == second else -scores.mismatch


def best_whole_score(read, reference, scores):
    ending = {}
    for row in range(len(read) + 1):
        for column in range(len(reference) + 1):
            gaps = [(ending[row, at], column - at) for at in range(column)]
            gaps += [(ending[at, column], row - at) for at in range(row)]
            options = [before - scores.gap_open - scores.gap_extend * size for before, size in gaps]
            if row and column:
                pair = whole_pair_score(read[row - 1], reference[column - 1], scores)
                options.append(ending[row - 1, column - 1] + pair)
            ending[row, column] = max(options, default=0)
    return ending[len(read), len(reference)]


def wholly_aligned(read, reference, scores=MINIMAP2):
    cigar = align_whole(encode(read), encode(reference), scores)
    return [(OPERATIONS[code], length) for code, length in cigar]


@pytest.mark.parametrize("scores", [BWA_MEM, MINIMAP2])
def test_the_whole_alignment_uses_every_base_and_has_the_best_score(scores):
    rng = random.Random(4)
    for _ in range(200):
        letters = rng.choice(["ACGT", "AC", "ACGTN"])
        read, reference = ("".join(rng.choices(letters, k=rng.choice([0, 1, 5, 12, 20]))) for _ in range(2))
        score = offset = at = 0
        for operation, length in wholly_aligned(read, reference, scores):
            if operation == "M":
                pairs = zip(read[offset : offset + length], reference[at : at + length], strict=True)
                score += sum(whole_pair_score(*pair, scores) for pair in pairs)
            else:
                score -= scores.gap_open + scores.gap_extend * length
            offset, at = offset + length * (operation != "D"), at + length * (operation != "I")
        assert (offset, at, score) == (len(read), len(reference), best_whole_score(read, reference, scores))


@pytest.mark.parametrize(
    ("read", "reference", "cigar"),
    [
        ("GTCACAG", "GTCACACAG", [("M", 2), ("D", 2), ("M", 5)]),
        ("GTAAAAG", "GTAAAG", [("M", 2), ("I", 1), ("M", 4)]),
        ("AAG", "AAAAG", [("D", 2), ("M", 3)]),
        ("", "", []),
    ],
)
def test_a_whole_alignment_has_leftmost_gaps(read, reference, cigar):
    assert wholly_aligned(read, reference) == cigar
