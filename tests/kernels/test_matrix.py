import random

import numpy as np
import pytest

from tests.kernels.awkward import random_bases
from tests.kernels.bam_bytes import Record
from tests.kernels.scenes import allele_of, candidates_of, load_scene, scene_of, well_mapped, write_pair
from tests.kernels.twins import matrix as twin
from varhone.somatic.features.layout import matrix_input
from varhone.somatic.features.matrix import draw_matrices
from varhone.somatic.scanning.candidates import CANDIDATE, DEL, INS, SUBSTITUTION


def assert_agrees(scene, candidates):
    assert len(candidates)
    tumor, normal = well_mapped(scene.tumor), well_mapped(scene.normal)
    for candidate, *drawn in zip(candidates, *draw_matrices(scene.window, candidates), strict=True):
        allele = allele_of(candidate, scene.window.tumor.scan.pool)
        for found, expected in zip(drawn, twin.matrix(tumor, normal, scene.contig, allele), strict=True):
            np.testing.assert_array_equal(found, expected, str(allele))


def test_matrices_at_the_candidates(scene):
    candidates = candidates_of(scene.window)
    at_ends = np.concatenate([candidates[:3], candidates[-3:]])
    assert_agrees(scene, np.concatenate([at_ends, candidates_of(scene.window, at_most=40)]))


@pytest.mark.parametrize("seed", range(12))
def test_crowded_insertions_are_pruned(tmp_path, seed):
    rng = random.Random(seed)
    contig = random_bases(rng, 100)
    sizes = [[1, 2], [1, 2, 3, 6], [2, 9, 25]][seed % 3] if seed else [1, 2, 510]
    places = rng.sample(range(42, 58), {0: 3}.get(seed, 16 - 5 * (seed % 3)))
    slots = {at: (random_bases(rng, rng.choice(sizes)), rng.choice([0.03, 0.12, 0.18, 0.5])) for at in places}
    reads = []
    for _ in range(30 if seed else 6):
        cigar, bases = [], ""
        for at in range(30, 70):
            inserted, share = slots.get(at, ("", 0))
            inserted *= rng.random() < share
            cigar += [("M", 1), *[("I", len(inserted))] * bool(inserted)]
            bases += contig[at] + inserted
        reads.append(Record(0, 30, cigar, bases))
    scene = scene_of(tmp_path, contig, reads)
    assert_agrees(scene, candidates_of(scene.window, at_most=4))


@pytest.mark.parametrize("unknown", ["A", "N"])
@pytest.mark.parametrize("normal_start", [0, 33], ids=["uncovered", "half covered"])
def test_a_hole_in_the_normal(tmp_path, normal_start, unknown):
    contig = random_bases(random.Random(1), 37) + unknown + random_bases(random.Random(2), 40)
    tumor = [Record(0, 30, [("M", 11), ("I", 2), ("M", 20)], contig[30:41] + "GT" + contig[41:61])]
    normal = [Record(0, normal_start, [("M", 3)], contig[normal_start:][:3])]
    scene = load_scene(write_pair(tmp_path, {"only": contig}, tumor, normal), "only")
    assert_agrees(scene, candidates_of(scene.window))


def neusomatic_fixture(shared_data, name):
    """The window, the candidates and the tensors that NeuSomatic 0.2.1 made of them."""
    folder = shared_data / "specs/neusomatic-fixtures" / name
    rows = [line.split() for line in (folder / "candidates.tsv").read_text().splitlines()[1:]]
    candidates = np.zeros(len(rows), CANDIDATE)
    candidates["position"] = [int(row[1]) - 1 for row in rows]
    candidates["kind"] = [[SUBSTITUTION, INS, DEL][np.sign(len(row[3]) - len(row[2]))] for row in rows]
    paths = [folder / file for file in ("ref.fa", "tumor.bam", "normal.bam")]
    with np.load(folder / "tensors.npz") as tensors:
        return load_scene(paths, rows[0][0], ignored_flags=0x104).window, candidates, dict(tensors)


@pytest.mark.parametrize(("name", "comparable"), [("real", 90), ("edge", 116)])
def test_matrices_are_those_of_neusomatic(shared_data, name, comparable):
    window, candidates, theirs = neusomatic_fixture(shared_data, name)
    same = np.ones(len(candidates), bool)
    if name == "edge":
        # NeuSomatic resamples what is too wide, losing the depth, and sees nothing past the end of a region.
        same = (theirs["coverage"].max(1) <= 250) & ~np.isin(candidates["position"] + 1, [2498, 2563])
    assert same.sum() == comparable
    drawn = draw_matrices(window, candidates[same])
    for ours, key in zip(drawn, ("bytes", "centre", "coverage"), strict=True):
        np.testing.assert_array_equal(ours, theirs[key][same], key)
    np.testing.assert_array_equal(matrix_input(*drawn), theirs["x"][same])
