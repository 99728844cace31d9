"""What a BAM or CRAM file says about itself, checked before any work starts."""

import gzip
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pysam

from varhone.errors import InputError
from varhone.files import PathArg, input_file, truncated
from varhone.genome.contigs import contig_key, require_few_contigs
from varhone.genome.reference import Reference
from varhone.reads.bam import BamSource
from varhone.reads.cram import CramSource
from varhone.reads.htslib import CramReference

LARGEST_HEADER = 1 << 28


@dataclass(frozen=True)
class Alignments:
    path: Path
    is_cram: bool
    lengths: dict[str, int]
    """Contig lengths, in the file's own order, under the reference's names where it has them."""
    sample: str | None
    spellings: tuple[str, ...]
    """What the file itself calls those contigs."""

    def source(self, reference: Path | None) -> BamSource | CramSource:
        if not self.is_cram:
            return BamSource(self.path)
        if reference is None:
            return CramSource(self.path, None)
        contigs = zip(self.spellings, self.lengths.items(), strict=True)
        return CramSource(self.path, CramReference(reference, dict(contigs)))


def inspect(path: PathArg, reference: Reference | None) -> Alignments:
    """Check that a file is whole, sorted, indexed, of one sample, and of no other contig lengths."""
    file = input_file(path)
    pysam.set_verbosity(0)  # htslib's own messages would repeat ours
    _require_small_header(file)
    try:
        with pysam.AlignmentFile(str(file.absolute()), check_sq=False) as opened:
            is_bam, is_cram, indexed = opened.is_bam, opened.is_cram, opened.has_index()
            require_few_contigs(opened.nreferences, file)
            lengths = dict(zip(opened.references, opened.lengths, strict=True))
            header, end_of_header = str(opened.header), opened.tell() if is_bam else 0
    except UnicodeDecodeError:
        raise InputError(file, "has a header that is not UTF-8", "mend it with `samtools reheader`") from None
    except (OSError, ValueError, NotImplementedError) as error:
        if "truncated" in str(error):
            raise truncated(file) from None
        raise InputError(file, "is not a readable BAM or CRAM file", "check the file") from None
    if not (is_bam or is_cram):
        raise InputError(file, "is not BAM or CRAM", "convert it with `samtools sort` and index it")
    if not lengths:
        raise InputError(file, "is not aligned: its header names no contig", "align its reads first")
    if "queryname" in _header_values(header, "@HD", "SO"):
        raise InputError(file, "is sorted by name", "sort it with `samtools sort` and index it")
    if not indexed:
        raise InputError(file, "has no readable index", "make one with `samtools index`")
    samples = sorted(_header_values(header, "@RG", "SM"))
    if len(samples) > 1:
        cause = f"holds {len(samples)} samples ({', '.join(samples[:3])})"
        raise InputError(file, cause, "split it with `samtools split`, or give its read groups one SM")
    names = reference.names_for(lengths, file) if reference else {}
    renamed = {names.get(contig, contig): length for contig, length in lengths.items()}
    alignments = Alignments(file, is_cram, renamed, samples[0] if samples else None, tuple(lengths))
    if is_cram:
        CramSource(file, None).check_index()
    else:
        BamSource(file).check_index(end_of_header)
    return alignments


def _require_small_header(file: Path) -> None:
    """htslib would inflate a BAM's header whole, however long."""
    with suppress(OSError, EOFError, zlib.error), gzip.open(file) as stream:
        if stream.read(4) == b"BAM\1" and int.from_bytes(stream.read(4), "little") > LARGEST_HEADER:
            cause = f"has a header of over {LARGEST_HEADER >> 20} MB"
            raise InputError(file, cause, "shorten it with `samtools reheader`")


def stored_bytes(alignments: Alignments) -> Callable[[str, int, int], int]:
    """A function of contig, start and stop: the bytes that the index shows there."""
    source = alignments.source(None)
    numbers = {contig: number for number, contig in enumerate(alignments.lengths)}
    return lambda contig, *ends: source.stored_bytes(numbers[contig], *ends) if contig in numbers else 0


def require_contigs(alignments: Alignments, reference: Reference, asked: list[str] | None) -> None:
    """The file must have every contig asked for or, when all are, none that the reference lacks."""
    if asked is None:
        for contig, length in alignments.lengths.items():
            if contig not in reference.lengths:
                raise reference.unknown_contig(alignments.path, contig, length)
    for contig in asked or []:
        if contig not in alignments.lengths:
            alike = [name for name in alignments.spellings if contig_key(name) == contig_key(contig)]
            theirs = ", ".join((alike or alignments.spellings)[:3])
            cause = f"has no contig {contig!r} of {reference.lengths[contig]} bases (it has {theirs}, ...)"
            raise InputError(
                alignments.path, cause, "use reads, regions and a reference that belong together"
            )


def _header_values(header: str, record: str, key: str) -> set[str]:
    lines = (line.split("\t") for line in header.splitlines() if line.startswith(record))
    return {field[3:] for fields in lines for field in fields if field.startswith(f"{key}:")}
