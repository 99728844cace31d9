import random

import numpy as np
import pytest

from tests.kernels.awkward import make_pair, random_bases
from tests.kernels.bam_bytes import LETTERS, Record
from tests.kernels.scenes import MIN_MAPQ, inputs_of, letters, scene_of, walker, well_mapped, write_pair
from tests.kernels.twins import scan as twin
from tests.kernels.twins.reads import Contig
from tests.kernels.twins.scan import Allele
from varhone.execution.plan import Span
from varhone.reads import stream
from varhone.somatic.rules import ReadType
from varhone.somatic.scanning import windows
from varhone.somatic.scanning.gaps import CODE_BITS
from varhone.somatic.scanning.scan import QUALITY_BITS
from varhone.somatic.scanning.tally import Tally


def gap_alleles(scan):
    """The id, row and allele of each gap."""
    fields = scan.gaps[["id", "read", "deleted", "inserted", "pool_at"]].tolist()
    return [
        (key, row, Allele(key >> CODE_BITS, "", letters(scan.pool[at : at + inserted]), deleted))
        for key, row, deleted, inserted, at in fields
    ]


def alleles_by_id(scan):
    indels = {key: allele for key, _, allele in gap_alleles(scan)}
    ids = set((scan.events >> QUALITY_BITS).tolist())
    return {key: indels.get(key) or Allele(key >> CODE_BITS, LETTERS[key % (1 << CODE_BITS)]) for key in ids}


def test_events_are_the_alleles_of_well_mapped_reads(scene):
    for sample, reads in scene.samples:
        alleles, found = alleles_by_id(sample.scan), {}
        for event in sample.scan.events.tolist():
            found.setdefault(alleles[event >> QUALITY_BITS], []).append(event % (1 << QUALITY_BITS))
        assert found == twin.qualities_by_allele(well_mapped(reads))
    assert len(scene.window.tumor.scan.events)


def test_each_read_has_its_own_gaps_left_aligned(scene):
    for sample, reads in scene.samples:
        rows = [row for row, read in enumerate(reads) if read.mapq >= MIN_MAPQ]
        expected = [(row, allele) for row in rows for allele, _ in twin.gaps(reads[row])]
        assert sorted(gap[1:] for gap in gap_alleles(sample.scan)) == sorted(expected)


def test_depth_counts_deletions_but_not_skips(scene):
    positions = range(scene.window.start - 10, scene.window.stop + 200)
    for sample, reads in scene.samples:
        depths = twin.depths(well_mapped(reads))
        assert sample.scan.depth(np.array(positions)).tolist() == [depths[at] for at in positions]


def test_differences_are_counted_for_every_read(scene):
    for sample, reads in scene.samples:
        assert sample.scan.differences.tolist() == [twin.differences(read) for read in reads]


def test_a_tally_sums_each_allele_and_gives_zeros_for_those_it_lacks(scene):
    alleles = alleles_by_id(scene.window.tumor.scan)
    for sample, reads in scene.samples:
        shown = twin.qualities_by_allele(well_mapped(reads))
        qualities = [shown.get(allele, []) for allele in alleles.values()]
        expected = [[len(q), sum(one >= 20 for one in q), sum(q), max(q, default=0)] for q in qualities]
        assert Tally(sample.scan).lookup(np.array(list(alleles))).T.tolist() == expected


def clipped_read(contig, indel, side, tip):
    """A read of the indel that ends `tip` bases past it, aligned only on the other side."""
    after = indel.position + 1 + indel.deleted
    left, right = (tip, 80) if side == "left" else (80, tip)
    start = indel.position + 1 - left
    bases = contig[start : indel.position + 1] + indel.inserted + contig[after : after + right]
    cigar = [("M", 80), ("S", len(bases) - 80)]
    return Record(0, after, cigar[::-1], bases) if side == "left" else Record(0, start, cigar, bases)


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_clip_gives_up_the_indel_that_was_planted_in_it(tmp_path, side):
    rng = random.Random(1)
    contig = random_bases(rng, 14_000)
    planted = [Allele(0, deleted=size) for size in (1, 2, 5, 20, 100, 300)]
    planted += [Allele(0, inserted=random_bases(rng, size)) for size in (1, 2, 5, 20, 60, 120)]
    planted = [indel._replace(position=1000 * number) for number, indel in enumerate(planted, 1)]
    reads = [clipped_read(contig, indel, side, tip) for indel in planted for tip in (16, 25, 60)]
    found = [allele for _, _, allele in gap_alleles(scene_of(tmp_path, contig, reads).window.tumor.scan)]
    assert found == [twin.left_aligned(Contig(contig), indel, 0) for indel in planted for _ in range(3)]


@pytest.mark.parametrize("side", ["left", "right"])
def test_clips_that_are_short_poor_foreign_or_plain_reference_give_no_indel(tmp_path, side):
    rng = random.Random(2)
    contig, deletion = random_bases(rng, 2000), Allele(1000, deleted=9)
    reads = [
        clipped_read(contig, deletion, side, 11),
        clipped_read(contig, deletion, side, 30)._replace(qualities=bytes([17] * 110)),
        clipped_read(contig, Allele(1000, inserted=random_bases(rng, 30)), side, 0),
        clipped_read(contig, Allele(1000), side, 30),
    ]
    assert not len(scene_of(tmp_path, contig, reads).window.tumor.scan.gaps)


@pytest.mark.parametrize("quirks", [(), ("equals_signs",), ("empty_elements", "split_elements")], ids=str)
@pytest.mark.parametrize("read_type", [ReadType.SHORT, ReadType.ACCURATE])
def test_inputs_do_not_depend_on_where_windows_are_cut(tmp_path, monkeypatch, quirks, read_type):
    paths = write_pair(tmp_path, *make_pair(8, quirks, 9000, (60, 30)))

    def inputs():
        for window in walker(*paths).windows(Span("main", 0, 9000)):
            ids, evidence, described = inputs_of(window, paths, read_type)
            yield ids, evidence, *described

    (whole,) = inputs()
    monkeypatch.setattr(windows, "WINDOW_BYTES", 1)
    monkeypatch.setattr(stream, "_ROOM", 4096)
    pieces = list(inputs())
    assert len(pieces) > 3
    for expected, *parts in zip(whole, *pieces, strict=True):
        np.testing.assert_array_equal(np.concatenate(parts), expected)
