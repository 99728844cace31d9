import random
import re

import pysam
import pytest

from tests.kernels.awkward import QUIRKS, make_pair, random_bases
from tests.kernels.bam_bytes import OPERATIONS, Record, bam_bytes, record_bytes, tag, write_bam, write_fasta
from tests.kernels.scenes import letters
from tests.kernels.twins import reads as twin
from varhone.errors import InputError
from varhone.genome.reference import Reference
from varhone.reads import records, stream
from varhone.reads.alignments import inspect
from varhone.reads.flags import UNMAPPED, UNTRUSTED

PLENTY = 1 << 30
TAGS = ("NM", "AS", "XS", "ZA", "ZF", "ZB", "ZE", "no")


def alignment(cigar):
    """One letter a column, so that other spellings of a CIGAR compare equal."""
    return re.sub("[=X]", "M", "".join(OPERATIONS[code] * length for code, length in cigar)).replace("P", "")


def from_table(data, read):
    offsets = range(read["length"])
    name = data[read["name"] : read["name"] + records.name_length(data, read)].tobytes().decode()
    return (
        (name, read["start"], read["end"], read["flag"], read["mapq"]),
        alignment(records.cigar_step(data, read, index) for index in range(read["operations"])),
        letters(records.base_at(data, read, offset) for offset in offsets),
        [records.quality_at(data, read, offset) for offset in offsets],
        [records.integer_tag(data, read, records.tag_name(name), None) for name in TAGS],
    )


def from_pysam(segment):
    return (
        (segment.query_name, segment.reference_start, segment.reference_end, segment.flag, segment.mapq),
        alignment(segment.cigartuples),
        segment.query_sequence,
        [min(quality, 93) for quality in segment.query_qualities or [25] * segment.query_length],
        [twin.integer_tag(segment, name, None) for name in TAGS],
    )


def open_stream(path, fasta, ignored_flags=UNTRUSTED):
    return stream.ReadStream(inspect(path, Reference(fasta)), fasta, ignored_flags)


def take_all(reader, contig, start, stop):
    reader.seek(contig, start, stop)
    reads, reached = reader.take(start, stop, stop, PLENTY)
    assert reached == stop
    return reads


def places(reads, stop):
    return [row for row in reads.table[["start", "end", "flag", "length"]].tolist() if row[0] < stop]


def expected_places(path, fasta, *region):
    segments = twin.usable_segments(path, fasta, *region, UNTRUSTED)
    return [(one.reference_start, one.reference_end, one.flag, one.query_length) for one in segments]


def suits_cram(read, contigs):
    """htslib itself fails on no CIGAR, on an NM that is not a number, and on gaps beyond a contig's end."""
    end = read.start + sum(length for operation, length in read.cigar if operation in "MDN=X")
    inside = end <= len(list(contigs.values())[read.contig])
    return inside and (read.cigar or read.flag & UNMAPPED) and not re.search(b"NM[AZ]", read.tags)


@pytest.fixture(scope="module", params=["bai", "csi", "cram"])
def files(request, tmp_path_factory):
    """A file that spans several tiles of its index, and its reference."""
    folder, is_cram = tmp_path_factory.mktemp(request.param), request.param == "cram"
    contigs, reads = make_pair(7, () if is_cram else QUIRKS, 40_000, fragments_per_kb=[15])
    fasta = write_fasta(folder / "reference.fa", contigs)
    reads = [read for read in reads if not is_cram or suits_cram(read, contigs)]
    path = write_bam(folder / "reads.bam", contigs, reads, index_options=["-c"] * (request.param == "csi"))
    if is_cram:
        options = ["-C", "-T", str(fasta), "--output-fmt-option", "seqs_per_slice=100"]
        pysam.view(*options, "-o", str(folder / "reads.cram"), str(path), catch_stdout=False)
        path = folder / "reads.cram"
        pysam.index(str(path))
    return path, fasta


@pytest.mark.parametrize("ignored_flags", [UNTRUSTED, UNMAPPED])
def test_every_field_and_tag_is_as_pysam_reads_it(files, ignored_flags):
    reader = open_stream(*files, ignored_flags)
    for region in [("last", 0, 200), ("short", 0, 60), ("main", 12_000, 22_000)]:
        data, table = take_all(reader, *region)
        expected = twin.usable_segments(*files, *region, ignored_flags)
        assert [from_table(data, read) for read in table] == [from_pysam(segment) for segment in expected]
    assert len(table) > 100


def test_real_reads_are_as_pysam_reads_them(shared_data):
    folder = shared_data / "data/somatic/train/strelka_demo"
    files, region = (folder / "NA12891.bam", folder / "reference.fa.gz"), ("demo20", 1500, 2500)
    data, table = take_all(open_stream(*files), *region)
    expected = twin.usable_segments(*files, *region, UNTRUSTED)
    assert expected
    assert [from_table(data, read) for read in table] == [from_pysam(segment) for segment in expected]


def test_regions_in_any_order_hold_the_reads_that_pysam_fetches(files):
    rng, reader = random.Random(1), open_stream(*files)
    starts = [-1000, 16_383, 16_384, 39_999, *rng.sample(range(40_000), 30)]
    regions = [("main", start, max(start, 0) + rng.choice([1, 50, 3000])) for start in starts]
    for region in [*regions, ("bare", 0, 100), ("short", 59, 1060), ("last", -5, 1)]:
        assert places(take_all(reader, *region), PLENTY) == expected_places(*files, *region)
    assert not len(take_all(reader, "not in the file", 0, 100).table)


@pytest.mark.parametrize("budget", [1, 20_000])
def test_a_sliding_window_holds_every_read_that_overlaps_it(files, budget, monkeypatch):
    monkeypatch.setattr(stream, "_ROOM", 4096)
    reader, start, windows = open_stream(*files), 0, 0
    reader.seek("main", 0, 40_000)
    while start < 40_000:
        reads, stop = reader.take(start - 300, start + 200, 40_000, budget)
        assert min(start + 200, 40_000) <= stop <= 40_000
        assert places(reads, stop) == expected_places(*files, "main", start - 300, stop)
        start, windows = stop, windows + 1
    assert windows > 5


def test_bisection_finds_every_overlapping_read(files):
    table = take_all(open_stream(*files), "main", 0, 40_000).table
    for start in range(-50, 40_200, 97):
        first, last = records.reads_overlapping(table, start, start + 15)
        overlapping = (table["start"] < start + 15) & (table["end"] > start)
        assert overlapping[first:last].sum() == overlapping.sum()
        assert first == last or (overlapping[first] and table["start"][last - 1] < start + 15)


def test_a_deep_pile_and_a_cigar_of_over_65535_elements(tmp_path):
    contigs = {"only": random_bases(random.Random(1), 80_000)}
    long = Record(
        0, 3, [("M", 1), ("D", 1)] * 35_000, "A" * 35_000, tags=tag("NM", "C", 4), cigar_in_tag=True
    )
    pile = [long, *[Record(0, 5, [("M", 4)], "ACGT", tags=tag("ZZ", "Z", "x" * 200))] * 20_000]
    files = write_bam(tmp_path / "a.bam", contigs, pile, 60_000), write_fasta(tmp_path / "a.fa", contigs)
    data, table = reads = take_all(open_stream(*files), "only", 0, 10)
    expected = twin.usable_segments(*files, "only", 0, 10, UNTRUSTED)
    assert places(reads, 10) == expected_places(*files, "only", 0, 10)
    assert [from_table(data, table[row]) for row in (0, -1)] == [from_pysam(expected[row]) for row in (0, -1)]


@pytest.mark.parametrize(
    ("at", "value", "complaint"),
    [
        (0, 31, "malformed"),
        (3, 0x7F, "over 128 MB.*corrupt"),
        (1, 1, "ends inside a record"),
        (8, 0, "out of order"),
        (12, 0, "malformed"),
        (16, 200, "malformed"),
        (23, 0xFF, "malformed"),
        (41, 4 << 4 | 9, "malformed"),
        (41, 5 << 4, "malformed"),
        (48, 0xFF, "malformed"),
    ],
    ids=["small", "huge", "cut", "unsorted", "no name", "elements", "length", "operation", "cigar", "span"],
)
def test_a_corrupt_record_is_refused(tmp_path, at, value, complaint):
    contigs, read = {"only": "ACGT" * 20}, Record(0, 5, [("M", 4), ("D", 1)], "ACGT")
    path, changed = write_bam(tmp_path / "a.bam", contigs, [read, read]), bytearray(record_bytes(read))
    changed[at] = value
    path.write_bytes(bam_bytes(contigs, record_bytes(read) + changed, 997))
    with pytest.raises(InputError, match=complaint):
        take_all(open_stream(path, write_fasta(tmp_path / "a.fa", contigs)), "only", 0, 80)


def test_a_cram_read_of_megabases_and_many_operations_is_as_in_bam(tmp_path):
    contig = "".join(random.Random(1).choices("ACGT", k=1_600_000))
    fasta = write_fasta(tmp_path / "reference.fa", {"c": contig})
    header = pysam.AlignmentHeader.from_references(["c"], [len(contig)])
    bases = "".join(contig[at : at + 39] for at in range(0, len(contig), 40))
    lines = [
        f"long\t0\tc\t1\t60\t{'39M1D' * 39_999}39M\t*\t0\t0\t{bases}\t{'5' * len(bases)}",
        f"short\t0\tc\t11\t60\t50M\t*\t0\t0\t{contig[10:60]}\t*",
    ]
    found = []
    for name, mode in (("reads.bam", "wb"), ("reads.cram", "wc")):
        with pysam.AlignmentFile(tmp_path / name, mode, header=header, reference_filename=str(fasta)) as out:
            for line in lines:
                out.write(pysam.AlignedSegment.fromstring(line, header))
        pysam.index(str(tmp_path / name))
        data, table = take_all(open_stream(tmp_path / name, fasta), "c", 0, 100)
        assert table["operations"].tolist() == [79_999, 1]
        cigar, packed = (int(table[0][field]) for field in ("cigar", "bases"))
        found.append((data[cigar:][: 4 * 79_999].tobytes(), data[packed:][: len(bases) * 3 // 2].tobytes()))
    assert found[0] == found[1]
