import random

import numpy as np
import pytest

from tests.kernels.awkward import random_bases
from tests.kernels.bam_bytes import Record
from tests.kernels.scenes import MIN_MAPQ, allele_of, candidates_of, scene_of
from tests.kernels.twins import evidence as twin
from varhone.genome.bases import encode
from varhone.somatic.scanning.candidates import CANDIDATE, SUBSTITUTION
from varhone.somatic.weighing import evidence as kernel
from varhone.somatic.weighing.support import ALT, OTHER, REF

VERDICTS = {"ref": REF, "alt": ALT, "other": OTHER}
CONTIG = random_bases(random.Random(1), 300) + "G" + "CA" * 10 + "T" + random_bases(random.Random(2), 300)


def assert_agrees(scene, candidates, pool):
    for sample, reads in scene.samples:
        found = kernel.gather_evidence(scene.window, sample, candidates, pool)
        for candidate, sums in zip(candidates, found, strict=True):
            allele, expected = allele_of(candidate, pool), np.zeros_like(sums)
            for (verdict, name), value in twin.evidence(reads, scene.contig, allele, MIN_MAPQ).items():
                expected[VERDICTS[verdict], getattr(kernel, name)] = value
            np.testing.assert_array_equal(sums, expected, str(allele))


def test_every_measure_at_the_candidates(scene):
    assert_agrees(scene, candidates_of(scene.window, at_most=250), scene.window.tumor.scan.pool)


def test_every_measure_at_substitutions_of_two_bases(scene):
    window, pool = scene.window, scene.window.tumor.scan.pool
    snvs = [allele_of(one, pool) for one in candidates_of(window, at_most=60) if one["kind"] == SUBSTITUTION]
    pairs = "".join(snv.substituted + scene.contig[snv.position + 1] for snv in snvs)
    candidates = np.zeros(len(snvs), CANDIDATE)
    candidates["position"], candidates["pool_at"] = [snv.position for snv in snvs], range(0, len(pairs), 2)
    candidates["kind"], candidates["length"] = SUBSTITUTION, 2
    assert_agrees(scene, candidates, encode(pairs))


def evidence_at(scene, position):
    candidates, sample = candidates_of(scene.window), scene.window.tumor
    candidates = candidates[candidates["position"] == position]
    assert_agrees(scene, candidates, sample.scan.pool)
    (sums,) = kernel.gather_evidence(scene.window, sample, candidates, sample.scan.pool)
    return sums


@pytest.mark.parametrize(
    ("second_base", "second_quality", "flags", "fragments"),
    [
        ("T", 30, (0x41, 0x91), [0, 1, 0]),
        ("T", 30, (0, 0), [0, 2, 0]),
        ("G", 20, (0x41, 0x91), [0, 1, 0]),
        ("G", 21, (0x41, 0x91), [0, 0, 1]),
        ("G", 40, (0x41, 0x91), [1, 0, 0]),
    ],
)
def test_mates_count_once_and_a_clearly_better_base_wins(
    tmp_path, second_base, second_quality, flags, fragments
):
    reads = [
        Record(
            0, 280, [("M", 41)], CONTIG[280:300] + base + CONTIG[301:321], bytes([quality] * 41), flag=flag
        )
        for base, quality, flag in zip(("T", second_base), (30, second_quality), flags, strict=True)
    ]
    assert evidence_at(scene_of(tmp_path, CONTIG, reads), 300)[:, kernel.FRAGMENTS].tolist() == fragments


def test_reads_count_at_a_repeat_only_if_their_bases_tell_its_length(tmp_path):
    shorter = CONTIG[:301] + CONTIG[303:]
    reads = [
        Record(0, 260, [("M", 51), ("D", 2), ("M", 49)], shorter[260:360]),
        Record(0, 260, [("M", 59), ("S", 8)], shorter[260:327]),
        Record(0, 260, [("M", 100)], CONTIG[260:360]),
        Record(0, 260, [("M", 55)], shorter[260:315]),
        Record(0, 305, [("M", 55)], CONTIG[305:360]),
    ]
    assert evidence_at(scene_of(tmp_path, CONTIG, reads), 300)[:, kernel.FRAGMENTS].tolist() == [1, 2, 0]


def test_an_insertion_too_long_to_lay_out_is_judged_by_the_cigar(tmp_path):
    inserted = random_bases(random.Random(3), 600) + "T"
    reads = [
        Record(0, 260, [("M", 41), ("I", 601), ("M", 59)], CONTIG[260:301] + inserted + CONTIG[301:360]),
        Record(0, 260, [("M", 100)], CONTIG[260:360]),
        Record(0, 260, [("M", 41), ("S", 50)], CONTIG[260:301] + inserted[:50]),
    ]
    assert evidence_at(scene_of(tmp_path, CONTIG, reads), 300)[:, kernel.FRAGMENTS].tolist() == [1, 1, 0]


def test_a_gap_found_in_a_clip_does_not_hide_the_reads_other_gap(tmp_path):
    bases = CONTIG[200:230] + CONTIG[231:301] + CONTIG[321:350]
    read = Record(0, 200, [("M", 30), ("D", 1), ("M", 70), ("S", 29)], bases)
    sums = evidence_at(scene_of(tmp_path, CONTIG, [read]), 300)
    assert sums[ALT, [kernel.SHOWS_GAP, kernel.OTHER_GAPS]].tolist() == [1, 1]
