"""The reads drawn at a site are those that its record counts."""

from collections import Counter

import pysam
import pytest

import varhone
from tests.helpers import Record, Scene, records, rewrite_bam
from varhone.execution.plan import Span
from varhone.genome.variants import Variant
from varhone.somatic.inputs import open_pair
from varhone.somatic.rules import DEFAULT_RULES
from varhone.somatic.sites.excerpts import FLANK, MOST_READS, excerpt
from varhone.somatic.weighing.support import ALT, REF
from varhone.synth.long_simulate import simulate_long_sample

AT = 1500


def excerpts_of(files, calls, **options):
    walker = open_pair(*files, None).walker(DEFAULT_RULES)
    for record in calls:
        [window] = walker.windows(Span(record.contig, record.pos - 1, record.pos))
        variant = Variant(record.contig, record.pos - 1, record.ref, record.alt)
        yield record, excerpt(window, variant, **options)


def files_of(scene):
    return [scene.folder / name for name in ("tumor.bam", "normal.bam", "ref.fa")]


def excerpt_of(scene, ref_length, alt):
    scene.call()
    record = Record("c", AT + 1, scene.sequence[AT : AT + ref_length], alt, 0, "", "", "")
    [(_, found)] = excerpts_of(files_of(scene), [record])
    return found


def assert_verdicts_are_the_records(files, calls):
    assert len(calls) > 20
    for record, found in excerpts_of(files, calls, most_reads=1000):
        for pile, column in ((found.tumor, record.tumor), (found.normal, record.normal)):
            shown = Counter(read.verdict for read in pile.reads)
            assert column.split(":")[1:3] == [f"{shown[REF]},{shown[ALT]}", str(pile.support.depth)], record


def test_short_reads_verdicts_are_the_records(pair, calls):
    assert_verdicts_are_the_records(pair.files[:3], records(calls))


def test_long_reads_verdicts_are_the_records_and_their_bases_are_pysams(reference, tmp_path):
    sample = simulate_long_sample(reference, tmp_path / "long.bam", platform="hifi", depth=30, seed=7)
    planting = varhone.Planting(min_fraction=0.3, spacing=1000)
    files = varhone.spike(sample, reference, tmp_path / "pair", planting=planting, seed=3).files[:3]
    calls = records(varhone.call_somatic(*files, tmp_path / "calls.vcf", threads=1).output)
    assert_verdicts_are_the_records(files, calls)
    for record, found in excerpts_of(files, calls[::8]):
        spelt = set()
        for read in pysam.AlignmentFile(files[0]).fetch(record.contig, record.pos - 1, record.pos):
            bases = read.query_sequence
            letters = {at: "-" if i is None else bases[i] for i, at in read.get_aligned_pairs()}
            spelt.add("".join(letters.get(at, "") for at in found.positions))
        assert {
            read.bases[read.aligned.start : read.aligned.stop].upper() for read in found.tumor.reads
        } <= spelt


def test_a_faint_allele_at_great_depth_gets_half_the_rows_and_both_strands(tmp_path):
    scene = Scene(tmp_path)
    alt = scene.other(AT)
    found = excerpt_of(scene.background(AT, tumor=9800).cover("tumor", AT, 400, [(AT, alt)]), 1, alt)
    half, reads = MOST_READS // 2, found.tumor.reads
    assert (found.tumor.support, found.tumor.alt_strands) == ((9800, 400, 10200), (200, 200))
    assert (found.site, found.positions[FLANK]) == (range(FLANK, FLANK + 1), AT)
    assert [(read.verdict, read.bases[FLANK]) for read in reads] == (
        [(ALT, alt)] * half + [(REF, scene.sequence[AT])] * half
    )
    assert sum(read.is_reverse for read in reads[:half]) == half // 2
    assert [read.verdict for read in found.normal.reads] == [REF] * MOST_READS


@pytest.fixture
def scene(tmp_path):
    """Gaps after AT have one spelling."""
    scene = Scene(tmp_path)
    scene.sequence = (
        scene.sequence[:AT] + "GA" + scene.sequence[AT + 2 : AT + 60] + "CT" + scene.sequence[AT:]
    )
    return scene.background(AT)


def test_an_insertion_follows_its_column(scene):
    found = excerpt_of(scene.cover("tumor", AT, 10, inserted="TTCAT"), 1, "GTTCAT")
    assert [read.insertions for read in found.tumor.reads[:11]] == [{found.site[0]: "TTCAT"}] * 10 + [{}]


def test_the_middle_of_a_long_deletion_is_left_out(scene):
    found = excerpt_of(scene.cover("tumor", AT, 10, deleted=60), 61, "G")
    site = slice(found.site.start, found.site.stop)
    assert found.positions[site] == [*range(AT + 1, AT + 13), *range(AT + 49, AT + 61)]
    assert {read.bases[site] for read in found.tumor.reads[:10]} == {"-" * 24}


def test_clipped_bases_are_shown_apart(scene):
    found = excerpt_of(scene.cover("tumor", AT, 10, deleted=60, clip=True), 61, "G")
    right_clipped = [read for read in found.tumor.reads[:10] if read.aligned.stop == found.site.start]
    assert {read.bases[found.site.start :][:12] for read in right_clipped} == {scene.sequence[AT + 61 :][:12]}


def test_poor_bases_are_in_lower_case(scene):
    def spoil(read):
        read.query_qualities = [5 if at == AT + 1 else 30 for at in read.get_reference_positions()]

    calls = scene.cover("tumor", AT, 10, [(AT, "C")]).call()
    tumor, *others = files_of(scene)
    [(_, found)] = excerpts_of([rewrite_bam(tumor, tumor.with_name("poor.bam"), spoil), *others], calls)
    assert {read.bases[FLANK : FLANK + 2] for read in found.tumor.reads} == {"Ca", "Ga"}
