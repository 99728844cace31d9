import random

import edlib
import numpy as np
import pytest

from tests.kernels.awkward import random_bases
from tests.kernels.bam_bytes import Record
from tests.kernels.scenes import candidates_of, scene_of
from varhone.genome.bases import encode
from varhone.somatic.respelling.consensus import consensus
from varhone.somatic.rules import ReadType
from varhone.somatic.weighing.evidence import EXACT, FRAGMENTS, gather_evidence
from varhone.somatic.weighing.realignment import ROOM, edit_distance

CONTIG = random_bases(random.Random(1), 1000) + "G" + "A" * 8 + "C" + random_bases(random.Random(2), 1000)


def misread(bases, rate, rng):
    return "".join(
        rng.choice(["", rng.choice("ACGT"), base + rng.choice("ACGT")]) if rng.random() < rate else base
        for base in bases
    )


def test_edit_distance_is_edlibs():
    rng, rows = random.Random(0), np.empty((2, 2 * ROOM), np.int64)
    for _ in range(300):
        first = "".join(rng.choices("AC", k=rng.randint(1, 30)))
        second, most = misread(first, rng.choice([0.05, 0.3, 1]), rng), rng.choice([3, 50])
        found = edit_distance(encode("T" + first), 1, len(first), encode(second), len(second), most, rows)
        assert found == min(edlib.align(first, second)["editDistance"], most)


@pytest.mark.parametrize(("rate", "reads"), [(0.02, 5), (0.1, 16)])
def test_noisy_reads_agree_on_what_none_of_them_shows(rate, reads):
    rng, right = random.Random(0), 0
    for _ in range(20):
        truth = random_bases(rng, 70)
        segments = [misread(truth, rate, rng) for _ in range(reads)]
        right += consensus(segments, segments[0], thorough=True) == truth
    assert right >= 18


def test_long_amplicon_reads_count_up_to_their_ends(tmp_path):
    reads = [Record(0, 500, [("M", 400)], CONTIG[500:502] + base + CONTIG[503:900]) for base in "ACGT" * 3]
    window = scene_of(tmp_path, CONTIG, reads).window._replace(read_type=ReadType.ACCURATE)
    evidence = gather_evidence(window, window.tumor, candidates_of(window), window.tumor.scan.pool)
    assert evidence[:, :, FRAGMENTS].tolist() == [[3, 3, 6]] * 3


def long_read(cigar, bases):
    return Record(0, 0, cigar, bases)


def test_a_long_read_counts_for_the_haplotype_that_its_bases_fit(tmp_path):
    shorter, rest = CONTIG[:1001] + CONTIG[1004:], len(CONTIG) - 1004
    reads = [
        *[long_read([("M", 1001), ("D", 3), ("M", rest)], shorter)] * 3,
        long_read([("M", 1001), ("D", 1), ("M", 2), ("D", 2), ("M", rest - 2)], shorter),
        long_read([("M", 1001), ("D", 2), ("M", rest + 1)], CONTIG[:1001] + CONTIG[1003:]),
        long_read([("M", 1001), ("D", 1), ("M", rest + 2)], CONTIG[:1001] + CONTIG[1002:]),
        long_read([("M", len(CONTIG))], CONTIG),
        long_read([("M", 980), ("D", 50), ("M", len(CONTIG) - 1030)], CONTIG[:980] + CONTIG[1030:]),
        long_read([("M", 1010)], CONTIG[:1010]),
    ]
    window = scene_of(tmp_path, CONTIG, reads).window._replace(read_type=ReadType.ACCURATE)
    candidates = candidates_of(window)
    [sums] = gather_evidence(
        window, window.tumor, candidates[candidates["length"] == 3], window.tumor.scan.pool
    )
    assert sums[:, FRAGMENTS].tolist() == [2, 5, 1]
    assert sums[:, EXACT].tolist()[:2] == [1, 4]
