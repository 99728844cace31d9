"""The test files of the SAM, CRAM and VCF specifications, read by us and through htslib."""

import gzip
import re
import shutil
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
import pysam
import pytest

from tests.kernels.bam_bytes import LETTERS
from tests.kernels.test_stream import alignment, from_pysam, from_table, take_all
from tests.kernels.twins.reads import elements_of
from varhone.errors import InputError
from varhone.genome.contigs import Contigs
from varhone.genome.variants import Variant, normalise, read_variants
from varhone.reads.alignments import inspect
from varhone.reads.flags import UNMAPPED
from varhone.reads.records import ASSUMED_QUALITY
from varhone.reads.stream import ReadStream

FROM_HEX = str.maketrans("0123456789abcdef", LETTERS)
HTSLIB_ERRORS = (OSError, ValueError, pysam.SamtoolsError)


@pytest.fixture
def specs(shared_data, monkeypatch, tmp_path):
    monkeypatch.setenv("REF_PATH", str(tmp_path))  # so that the oracle seeks no reference elsewhere
    return shared_data / "data/formats/hts-specs"


def indexed(source, folder):
    """A copy of a CRAM or BAM, or a SAM as a sorted BAM, with the index that it came with or a new one."""
    copy = folder / source.name.replace(".sam", ".bam")
    if source.suffix == ".sam":
        pysam.sort("--no-PG", "-o", str(copy), str(source))
    else:
        shutil.copyfile(source, copy)
    if Path(f"{source}.crai").exists():
        shutil.copyfile(f"{source}.crai", f"{copy}.crai")
    else:
        pysam.index(*["-c"] * (source.name == "pos.pass.sam"), str(copy))  # a .bai ends at 512 Mb
    return copy


def packed_fields(data, read):
    name, cigar, bases, qualities, length = read[["name", "cigar", "bases", "qualities", "length"]].tolist()
    words = data[cigar : cigar + 4 * read["operations"]].view("<u4").tolist()
    return (
        data[name : name + 256].tobytes().partition(b"\0")[0].decode(),
        read[["start", "end", "flag", "mapq"]].tolist(),
        alignment((word & 15, word >> 4) for word in words),
        data[bases:qualities].tobytes().hex()[:length].translate(FROM_HEX),
        data[qualities : qualities + length].tobytes(),
    )


def pysam_fields(read):
    return (
        read.query_name,
        (read.reference_start, read.reference_end, read.flag, read.mapq),
        alignment(read.cigartuples),
        read.query_sequence,
        bytes(read.query_qualities or [ASSUMED_QUALITY] * read.query_length),
    )


def compare_reads(path, fasta):
    """The number of reads compared: all that have bases and a place."""
    alignments, expected = inspect(path, None), defaultdict(list)
    with pysam.AlignmentFile(str(path), reference_filename=str(fasta), check_sq=False) as file:
        for read in file:
            spans = any(element.operation in "MDN" for element in elements_of(read))
            if not read.is_unmapped and read.query_sequence and spans and read.reference_start >= 0:
                expected[read.reference_name].append(read)
    stream = ReadStream(alignments, fasta, UNMAPPED)
    for contig in alignments.lengths:
        data, table = take_all(stream, contig, 0, 1 << 31)
        assert [packed_fields(data, read) for read in table] == list(map(pysam_fields, expected[contig])), (
            path
        )
        some = slice(None, None, len(table) // 500 + 1)  # uncompiled, the kernels' accessors are slow
        assert [from_table(data, read) for read in table[some]] == list(
            map(from_pysam, expected[contig][some])
        )
    return sum(map(len, expected.values()))


def bam_records(content):
    """Each record's bytes, less the index bin that we leave out."""
    records, at = [], 0
    while at < len(content):
        end = at + 4 + int.from_bytes(content[at : at + 4], "little")
        records.append(content[at : at + 14] + content[at + 16 : end])
        at = end
    return records


def compare_bytes(cram, fasta, folder):
    """The number of placed records, each of which we lay out as htslib writes it to a BAM."""
    source, ours, room = inspect(cram, None).source(fasta), b"", np.empty(1 << 20, np.uint8)
    with pysam.AlignmentFile(str(cram), reference_filename=str(fasta)) as file:
        with pysam.AlignmentFile(str(folder / "twin.bam"), "wbu", template=file) as twin:
            count = len([twin.write(read) for contig in file.references for read in file.fetch(contig)])
        for contig, length in enumerate(file.lengths):
            source.seek(contig, 0, length)
            while made := source.read_into(room):
                ours += room[:made].tobytes()
    theirs = gzip.decompress((folder / "twin.bam").read_bytes())
    assert bam_records(ours) == bam_records(theirs[len(theirs) - len(ours) :]), cram
    assert len(bam_records(ours)) == count
    return count


def is_sorted(path, fasta):
    with pysam.AlignmentFile(str(path), reference_filename=str(fasta)) as file:
        places = [(read.reference_id, read.reference_start) for read in file if read.reference_id >= 0]
    return places == sorted(places)


def is_aligned(path):
    with pysam.AlignmentFile(str(path), check_sq=False) as file:
        return file.nreferences > 0


def test_valid_alignments_read_as_through_htslib(specs, tmp_path):
    """The specifications give few BAM files, so their SAM files are made into more."""
    fasta, done = specs / "cram/ce.fa", Counter()
    sources = [*specs.glob("cram/*/passed/*.cram"), *specs.glob("bam/passed/*"), *specs.glob("sam/passed/*")]
    for source in sorted(sources):
        path = indexed(source, tmp_path)
        if not is_aligned(path):
            with pytest.raises(InputError, match="is not aligned"):
                inspect(path, None)
            continue
        done["files"] += 1
        if path.suffix == ".cram":
            done["records"] += compare_bytes(path, fasta, tmp_path)
        if not is_sorted(path, fasta):
            with pytest.raises(InputError, match="out of order"):
                compare_reads(path, fasta)
        elif path.suffix == ".bam" or "level" not in path.name:  # those hold the BAM's reads again
            done["reads"] += compare_reads(path, fasta)
    assert done["files"] > 100 and done["records"] > 100_000 and done["reads"] > 20_000


def test_invalid_alignments_are_read_safely_or_refused(specs, tmp_path):
    done = Counter()
    for source in sorted([*specs.glob("cram/*/failed/*.cram"), *specs.glob("sam/failed/*")]):
        path = source  # as it is, if htslib will make no BAM of it
        with suppress(*HTSLIB_ERRORS):
            path = indexed(source, tmp_path)
        try:
            compare_reads(path, specs / "cram/ce.fa")
            done["read"] += 1
        except InputError as error:
            assert path.name in str(error)
            done["refused"] += 1
    assert min(done["read"], done["refused"]) > 10


class AnyGenome(Contigs):
    """Has every contig, all of unknown bases, which any REF fits."""

    def __init__(self):
        super().__init__(Path("any.fa"), defaultdict(lambda: 1 << 31))

    def require(self, contig, source, length=None):
        return contig

    def sequence(self, contig, start, stop):
        return "N" * (stop - start)


def test_valid_vcfs_read_as_through_htslib(specs):
    genome, done = AnyGenome(), Counter()
    for vcf in sorted(specs.glob("vcf/*/passed/*.vcf")):
        ours = [(variant, fields[2]) for variant, fields in read_variants(vcf, genome)]
        with pysam.VariantFile(str(vcf), drop_samples=True) as file:
            expected = [
                (variant, record.id or ".")
                for record in file
                for alt in map(str.upper, record.alts or ())
                if record.pos > 0 and re.fullmatch("[ACGTN]+", record.ref.upper() + alt)
                for variant in normalise(Variant(record.chrom, record.start, record.ref.upper(), alt), genome)
            ]
        assert ours == expected, vcf
        done.update(files=1, variants=len(ours))
    assert done["files"] > 45 and done["variants"] > 250


def test_invalid_vcfs_are_read_safely_or_refused(specs):
    done = Counter()
    for vcf in sorted(specs.glob("vcf/*/failed/*.vcf")):
        try:
            variants = [variant for variant, _ in read_variants(vcf, AnyGenome())]
            assert all(
                at >= 0 and re.fullmatch("[ACGTN]+,[ACGTN]+", f"{ref},{alt}") for _, at, ref, alt in variants
            )
            done["read"] += 1
        except InputError as error:
            assert vcf.name in str(error)
            done["refused"] += 1
    assert done["read"] > 300 and done["refused"] > 3
