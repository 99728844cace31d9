"""An indel with other changed bases beside it is one record, however the aligner spelt it."""

import pytest

from tests.helpers import Scene

AT = 1500
BEFORE, GONE, AFTER = "TTGACG", "ACTTACATCATTCAACTATC", "GGTCGATG"
"""Twenty bases without a G between two Gs: a deletion of them has one spelling."""


@pytest.fixture
def scene(tmp_path):
    scene = Scene(tmp_path)
    scene.sequence = scene.sequence[: AT - 5] + BEFORE + GONE + AFTER + scene.sequence[AT:]
    return scene


@pytest.mark.parametrize("clip", [False, True])
@pytest.mark.parametrize(
    ("snvs", "record"),
    [
        ([(AT + 21, "C"), (AT + 22, "A")], (AT + 2, GONE + "GG", "CA")),
        ([(AT + 24, "A")], (AT + 2, GONE + "GGTC", "GGTA")),
        ([(AT - 3, "C"), (AT + 22, "A")], (AT - 2, "GACG" + GONE + "GG", "CACGGA")),
    ],
)
def test_a_deletion_and_the_changes_beside_it(scene, snvs, record, clip):
    scene.background(AT).cover("tumor", AT, 20, snvs, deleted=20, clip=clip)
    [found] = [found for found in scene.call() if found.filter == "PASS"]
    assert (found.pos, found.ref, found.alt) == record
    assert found.tumor.startswith("0/1:25,20:")


def test_an_insertion_and_the_changes_beside_it(scene):
    scene.background(AT).cover("tumor", AT, 20, [(AT - 2, "T")], inserted="CCTTCCTTTCTCCT")
    assert scene.passing() == [(AT - 1, "ACG", "TCGCCTTCCTTTCTCCT")]


def test_a_change_farther_off_is_its_own_record(scene):
    scene.background(AT).cover("tumor", AT, 20, [(AT - 11, scene.other(AT - 11))], deleted=20)
    snv = AT - 10, scene.sequence[AT - 11], scene.other(AT - 11)
    assert scene.passing() == [snv, (AT + 1, "G" + GONE, "G")]


def test_a_change_on_other_reads_is_its_own_record(scene):
    scene.background(AT).cover("tumor", AT, 20, deleted=20).cover("tumor", AT, 20, [(AT - 2, "T")])
    assert scene.passing() == [(AT - 1, "A", "T"), (AT + 1, "G" + GONE, "G")]


def test_a_germline_snv_is_no_part_of_a_somatic_deletion(scene):
    inherited = [(AT + 23, "A")]
    scene.background(AT, normal=20).cover("normal", AT, 20, inherited).cover(
        "tumor", AT, 20, inherited, deleted=20
    )
    assert scene.passing() == [(AT + 1, "G" + GONE, "G")]


def test_a_germline_deletion_is_no_part_of_a_somatic_snv(scene):
    scene.background(AT, normal=20).cover("normal", AT, 20, deleted=20)
    assert scene.cover("tumor", AT, 20, [(AT - 2, "T")], deleted=20).passing() == [(AT - 1, "A", "T")]


def test_the_record_does_not_depend_on_the_regions(scene, tmp_path):
    whole = scene.background(AT).cover("tumor", AT, 20, [(AT + 24, "A")], deleted=20).call()
    for start, stop, expected in ((AT + 1, AT + 2, whole), (AT + 24, AT + 25, [])):
        (tmp_path / "part.bed").write_text(f"c\t{start}\t{stop}\n")
        assert scene.call(regions=tmp_path / "part.bed") == expected


def test_an_snv_on_other_reads_is_no_part_of_a_complex_deletion(scene):
    scene.background(AT).cover("tumor", AT, 15, [(AT + 22, "A")], deleted=20)
    scene.cover("tumor", AT + 10, 25, [(AT + 10, "G")])
    assert (AT + 11, "G") in {(record.pos, record.alt) for record in scene.call()}


def test_reads_with_a_germline_gap_nearby_count_against_a_somatic_one(scene):
    """The normal's reads all lack AT + 1, eight bases before the tumour's own deletion."""
    scene.cover("tumor", AT, 45, deleted=1).cover("normal", AT, 40, deleted=1)
    for number, (start, name, flag, _, bases) in enumerate(scene.reads["tumor"][:20]):
        left = AT + 1 - start
        cigar, lacking = f"{left}M1D7M3D{113 - left}M", bases[: left + 7] + bases[left + 10 :]
        scene.reads["tumor"][number] = start, name, flag, cigar, lacking + scene.sequence[start + 121 :][:3]
    [record] = [record for record in scene.call() if record.filter == "PASS"]
    assert (len(record.ref), record.tumor, record.normal) == (4, "0/1:25,20:45:0.4444", "0/0:40,0:40:0")
