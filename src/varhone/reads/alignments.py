"""What a BAM or CRAM file says about itself, checked before any work starts."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from varhone.errors import InputError
from varhone.files import PathArg, input_file
from varhone.genome.contigs import contig_key
from varhone.genome.reference import Reference
from varhone.reads.bam import BamSource
from varhone.reads.cram import CramSource
from varhone.reads.header import read_header
from varhone.reads.htslib import CramReference
from varhone.reads.indexes import find_index, require_well_formed


@dataclass(frozen=True)
class Alignments:
    path: Path
    index: Path
    is_cram: bool
    lengths: dict[str, int]
    """Contig lengths, in the file's own order, under the reference's names where it has them."""
    sample: str | None
    spellings: tuple[str, ...]
    """What the file itself calls those contigs."""

    def source(self, reference: Path | None) -> BamSource | CramSource:
        if not self.is_cram:
            return BamSource(self.path, self.index)
        if reference is None:
            return CramSource(self.path, self.index, None)
        contigs = zip(self.spellings, self.lengths.items(), strict=True)
        return CramSource(self.path, self.index, CramReference(reference, dict(contigs)))


def inspect(path: PathArg, reference: Reference | None) -> Alignments:
    """Check that a file is whole, sorted, indexed, of one sample, and of no other contig lengths."""
    file = input_file(path)
    is_cram, lengths, samples, is_sorted_by_name = read_header(file)
    if not lengths:
        raise InputError(file, "is not aligned: its header names no contig", "align its reads first")
    if is_sorted_by_name:
        raise InputError(file, "is sorted by name", "sort it with `samtools sort` and index it")
    if len(samples) > 1:
        cause = f"holds {len(samples)} samples ({', '.join(samples[:3])})"
        raise InputError(file, cause, "split it with `samtools split`, or give its read groups one SM")
    names = reference.names_for(lengths, file) if reference else {}
    renamed = {names.get(contig, contig): length for contig, length in lengths.items()}
    index = find_index(file, ".crai") if is_cram else find_index(file, ".csi", ".bai")
    require_well_formed(index, file)
    alignments = Alignments(file, index, is_cram, renamed, samples[0] if samples else None, tuple(lengths))
    alignments.source(None).check_index()
    return alignments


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
