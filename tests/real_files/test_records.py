"""Every way that SAM allows to store one alignment gives the calls and depth of the plainest."""

from itertools import groupby

import pytest

from tests.kernels.bam_bytes import Record, tag
from tests.real_files.lab import bases_at, to_cram
from varhone.reads.records import ASSUMED_QUALITY


def columns(read):
    """The operation, the stored base and the reference's, for each column."""
    offset, at = 0, read.start
    for operation in "".join(letter * length for letter, length in read.cigar):
        yield operation, read.bases[offset] * (operation != "D"), bases_at(read.contig, at)
        offset, at = offset + (operation != "D"), at + (operation != "I")


def with_tags(read):
    edits = sum(operation != "M" or base != ref for operation, base, ref in columns(read))
    return read._replace(tags=tag("NM", "C", edits) + tag("MD", "Z", "100") + tag("ML", "BC", [9] * 99))


def equal_and_different(read):
    letters = ("X="[base == ref] if operation == "M" else operation for operation, base, ref in columns(read))
    return read._replace(cigar=[(letter, len(list(run))) for letter, run in groupby(letters)])


def equals_signs_for_bases(read):
    bases = ("=" if (operation, base) == ("M", ref) else base for operation, base, ref in columns(read))
    return read._replace(bases="".join(bases))


def padded(read):
    pieces = [[(letter, 1), ("P", 2), (letter, length - 1)] for letter, length in read.cigar]
    return read._replace(cigar=[step for piece in pieces for step in piece])


def cigar_in_tag(read):
    return read._replace(cigar_in_tag=True)


@pytest.mark.parametrize(
    "spelling", [with_tags, equal_and_different, equals_signs_for_bases, padded, cigar_in_tag]
)
def test_other_spellings(lab, plain, spelling):
    assert lab.changed(spelling).results() == plain


@pytest.mark.parametrize("spelling", [equal_and_different, padded])
def test_other_spellings_in_cram(lab, plain, spelling):
    assert lab.results(tumor=to_cram(lab.changed(spelling).bam("tumor"), lab.fasta())) == plain


@pytest.mark.parametrize("block_bytes", [7, 193])
def test_records_that_span_blocks(lab, plain, block_bytes):
    assert lab.results(tumor=lab.bam("tumor", block_bytes=block_bytes)) == plain


def counts(lines):
    """All but QUAL."""
    return [line.split("\t")[:5] + line.split("\t")[6:] for line in lines]


def test_hard_clips_on_every_read_as_after_trimming_primers(lab, plain):
    calls, depth = lab.changed(lambda read: read._replace(cigar=[("H", 20), *read.cigar, ("H", 9)])).results()
    assert (counts(calls), depth) == (counts(plain[0]), plain[1])


def test_no_stored_qualities(lab, plain):
    calls, depth = lab.changed(lambda read: read._replace(qualities=None)).results()
    assumed = lab.changed(lambda read: read._replace(qualities=bytes([ASSUMED_QUALITY]) * len(read.bases)))
    assert (calls, depth) == (assumed.call(), plain[1])
    assert counts(calls) == counts(plain[0])


def test_reads_without_stored_bases_are_depth_but_no_evidence(lab, plain):
    lab.tumor += [read._replace(bases="", qualities=None) for read in lab.tumor]
    calls, (tumor, _) = lab.results()
    assert (calls, tumor) == (plain[0], [2 * depth for depth in plain[1][0]])


def test_a_skip_is_neither_depth_nor_a_deletion(lab, plain):
    def spliced(contig, start, number):
        bases = bases_at(contig, start - 50, 50) + bases_at(contig, start + 320, 50)
        return Record(
            contig, start - 50, [("M", 50), ("N", 320), ("M", 50)], bases, b"\x23" * 100, f"s{number}"
        )

    lab.tumor += [
        spliced(*place, number) for place in [(0, 390), (0, 1090), (1, 690)] for number in range(30)
    ]
    calls, depth = lab.results()
    assert (counts(calls), depth) == (counts(plain[0]), plain[1])
    assert lab.depth(measure="reads") == [[50] * 3, [40] * 3]


def test_unplaced_reads_and_flagged_ones_change_nothing(lab, plain):
    flags = [0x4, 0x100, 0x200, 0x400, 0x800]
    lab.normal += [read._replace(flag=read.flag | flag) for read in lab.tumor for flag in flags]
    lab.tumor += [Record(-1, -1, [], "ACGT", flag=0x4)] * 5
    assert lab.results() == plain
