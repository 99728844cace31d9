"""What is called, and how it is counted, on reads laid down by hand."""

import pysam
import pytest

from tests.helpers import Scene
from varhone import CandidateRules

AT = 1500


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path)


def snv(scene, position=AT, step=1):
    return position + 1, scene.sequence[position], scene.other(position, step)


def plant(scene, sample, count, *positions, step=1, **options):
    return scene.cover(
        sample, positions[0], count, [(at, scene.other(at, step)) for at in positions], **options
    )


def test_overlapping_mates_count_once(scene):
    [record] = plant(scene.background(AT, tumor=30), "tumor", 10, AT, both_mates=True).call()
    assert (record.pos, record.ref, record.alt, record.filter) == (*snv(scene), "PASS")
    assert (record.tumor, record.normal) == ("0/1:30,10:40:0.25", "0/0:40,0:40:0")


def test_counts_are_not_capped(scene):
    [record] = plant(scene.background(AT, tumor=18_000, normal=9_000), "tumor", 2_000, AT).call()
    assert (record.filter, record.tumor, record.normal) == (
        "PASS",
        "0/1:18000,2000:20000:0.1",
        "0/0:9000,0:9000:0",
    )


@pytest.mark.parametrize("depth", [20, 200, 5000])
@pytest.mark.parametrize("tumor_fraction", [0.1, 0.5, 1.0])
def test_germline_is_not_somatic_at_any_depth_or_balance(scene, depth, tumor_fraction):
    alt = int(depth * tumor_fraction)
    scene.background(AT, tumor=depth - alt, normal=depth // 2)
    assert plant(plant(scene, "tumor", alt, AT), "normal", depth // 2, AT).passing() == []


@pytest.mark.parametrize("depth", [100, 5000])
def test_an_allele_as_common_in_the_normal_is_not_somatic(scene, depth):
    scene.background(AT, tumor=depth, normal=depth)
    assert plant(plant(scene, "tumor", depth // 20, AT), "normal", depth // 20, AT).passing() == []


@pytest.mark.parametrize("normal", [0, 7])
def test_nothing_passes_against_a_thin_normal(scene, normal):
    [record] = plant(scene.background(AT, normal=normal), "tumor", 15, AT).call(min_qual=0)
    assert record.filter == "LowQual;ThinNormal"
    assert record.normal == ("0/0:7,0:7:0" if normal else "./.:0,0:0:.")
    assert scene.passing(min_qual=0, min_normal_depth=normal) == [snv(scene)]


def test_one_fragment_never_passes(scene):
    [record] = plant(scene.background(AT, tumor=6), "tumor", 1, AT, both_mates=True).call(min_qual=0)
    assert record.filter == "LowQual;FewReads"


def test_adjacent_snvs_on_the_same_reads_are_one_mnv(scene):
    [record] = plant(scene.background(AT), "tumor", 15, AT, AT + 1, AT + 2).call()
    assert (record.pos, record.ref) == (AT + 1, scene.sequence[AT : AT + 3])
    assert record.alt == "".join(map(scene.other, range(AT, AT + 3)))
    assert (record.filter, record.tumor) == ("PASS", "0/1:25,15:40:0.375")


def test_an_mnv_is_whole_when_the_regions_hold_only_its_end(scene, tmp_path):
    plant(scene.background(AT), "tumor", 15, AT, AT + 1)
    (tmp_path / "end.bed").write_text(f"c\t{AT + 1}\t{AT + 2}\n")
    [record] = scene.call(regions=tmp_path / "end.bed")
    assert [record] == scene.call()


def test_adjacent_snvs_on_different_reads_stay_apart(scene):
    plant(plant(scene.background(AT), "tumor", 15, AT), "tumor", 15, AT + 1)
    assert scene.passing() == [snv(scene), snv(scene, AT + 1)]


def test_only_the_somatic_change_beside_a_germline_one(scene):
    plant(plant(scene.background(AT, normal=20), "normal", 20, AT), "tumor", 20, AT, AT + 1)
    assert scene.passing() == [snv(scene, AT + 1)]


def test_two_alleles_at_one_site(scene):
    plant(plant(scene.background(AT), "tumor", 20, AT), "tumor", 20, AT, step=2)
    assert scene.passing() == sorted([snv(scene), snv(scene, step=2)])


@pytest.mark.parametrize("position", [0, 2999])
def test_the_first_and_last_base_of_a_contig(scene, position):
    [record] = plant(scene.background(position), "tumor", 20, position).call(min_qual=0)
    assert (record.pos, record.ref, record.alt) == snv(scene, position)
    assert record.tumor.startswith("0/1:25,20:")


@pytest.mark.parametrize("clip", [False, True])
@pytest.mark.parametrize(("deleted", "inserted"), [(30, 0), (150, 0), (0, 35)])
def test_long_indels_come_out_whole(tmp_path, deleted, inserted, clip):
    """The anchor is a G and the changed bases hold none, so there is one way to write each."""
    scene = Scene(tmp_path)
    changed = "".join(scene.rng.choices("ACT", k=deleted + inserted))
    scene.sequence = scene.sequence[:AT] + "G" + changed * bool(deleted) + "G" + scene.sequence[AT:]
    scene.background(AT).cover("tumor", AT, 20, deleted=deleted, inserted=changed * bool(inserted), clip=clip)
    [record] = [record for record in scene.call() if record.filter == "PASS"]
    assert (record.pos, record.ref, record.alt) == (
        AT + 1,
        "G" + changed * bool(deleted),
        "G" + changed * bool(inserted),
    )
    assert record.tumor.startswith("0/1:25,20:")


def test_indels_placed_anywhere_in_a_repeat_are_one_left_aligned_allele(tmp_path):
    scene = Scene(tmp_path)
    scene.sequence = scene.sequence[:AT] + "G" + "CA" * 4 + "T" + scene.sequence[AT:]
    scene.background(AT).cover("tumor", AT + 3, 10, deleted=2).cover("tumor", AT + 6, 10, deleted=2)
    [record] = scene.call()
    assert (record.pos, record.ref, record.alt, record.filter) == (AT + 1, "GCA", "G", "PASS")
    assert record.tumor.startswith("0/1:25,20:")


def test_candidate_rules_can_be_changed(scene):
    plant(scene.background(AT), "tumor", 15, AT)
    assert scene.passing() == [snv(scene)]
    for rules in (
        CandidateRules(snv_min_fraction=0.5, snv_min_reads=16),
        CandidateRules(snv_min_quality=38),
        CandidateRules(min_mapq=61),
    ):
        assert scene.call(rules=rules) == []


def test_duplicates_count_only_when_asked(scene):
    plant(scene.background(AT), "tumor", 15, AT)
    reads = scene.reads["tumor"]
    reads[25:] = [(start, name, flag | 0x400, *rest) for start, name, flag, *rest in reads[25:]]
    assert scene.call() == []
    assert scene.passing(rules=CandidateRules(keep_duplicates=True)) == [snv(scene)]


@pytest.mark.parametrize("indexed", [False, True])
def test_known_alleles_are_left_out_however_they_are_written(tmp_path, indexed):
    scene = Scene(tmp_path)
    scene.sequence = scene.sequence[:AT] + "G" + "CA" * 4 + "T" + scene.sequence[AT:]
    scene.background(AT).cover("tumor", AT, 20, deleted=2)
    for position in (500, 900):
        plant(scene.background(position), "tumor", 15, position)
    rows = [
        ("c", *snv(scene, 500, 2)),
        ("c", *snv(scene, 900)),
        ("c", AT + 7, "ACA", "A"),
        ("patch", 5, "A", "C"),
    ]
    known = tmp_path / "known.vcf"
    known.write_text(
        "##fileformat=VCFv4.2\n" + "".join("{}\t{}\t.\t{}\t{}\t.\t.\t.\n".format(*row) for row in rows)
    )
    assert len(scene.passing()) == 3
    assert scene.passing(exclude=pysam.tabix_index(str(known), preset="vcf") if indexed else known) == [
        snv(scene, 500)
    ]
