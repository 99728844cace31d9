"""Small variants: their normal form, and reading them from a VCF."""

import re
from collections.abc import Iterable, Iterator
from itertools import compress, count
from operator import ne
from typing import NamedTuple

from varhone.errors import InputError
from varhone.files import PathArg, numbered_lines
from varhone.genome.reference import Reference
from varhone.genome.regions import is_position

_LEAST_FLANK = 8
_PLAIN_ALLELE = re.compile("[ACGTN]+")
_CONTIG_LINE = re.compile(r"##contig=<(?=(?:[^>]*,)?ID=([^,>]+))(?=(?:[^>]*,)?length=([0-9]{1,18})[,>])")


class Variant(NamedTuple):
    contig: str
    position: int
    """0-based position of the first base of `ref`."""
    ref: str
    alt: str

    @property
    def is_indel(self) -> bool:
        return len(self.ref) != len(self.alt)

    @property
    def stop(self) -> int:
        return self.position + len(self.ref)


def split_substitution(variant: Variant) -> list[Variant]:
    pairs = enumerate(zip(variant.ref, variant.alt, strict=True), variant.position)
    return [Variant(variant.contig, at, old, new) for at, (old, new) in pairs if old != new]


def normalise(variant: Variant, reference: Reference) -> list[Variant]:
    """A substitution as its SNVs; anything else as one trimmed, left-aligned allele."""
    contig, position, ref, alt = variant
    if len(ref) == len(alt):
        return split_substitution(variant)
    # The flank doubles, so that a long allele in a long repeat costs no more than their lengths.
    while (shared := _shared_start(ref[::-1], alt[::-1])) == min(len(ref), len(alt)):
        if position == 0 or ref[0] == "N":  # a gap in the assembly may run for megabases
            break
        flank = reference.sequence(contig, max(position - len(ref) - _LEAST_FLANK, 0), position)
        position, ref, alt = position - len(flank), flank + ref, flank + alt
    shared = min(shared, len(ref) - 1, len(alt) - 1)
    ref, alt = ref[: len(ref) - shared], alt[: len(alt) - shared]
    shared = min(_shared_start(ref, alt), len(ref) - 1, len(alt) - 1)
    return [Variant(contig, position + shared, ref[shared:], alt[shared:])]


def _shared_start(one: str, other: str) -> int:
    return next(compress(count(), map(ne, one, other)), min(len(one), len(other)))


def read_variants(vcf: PathArg, reference: Reference) -> Iterator[tuple[Variant, list[str]]]:
    """Each normalised small variant of a VCF, with the fields of the line that it came from."""
    for fields, where, contig_length in vcf_records(vcf):
        for variant in line_variants(fields, where, reference, contig_length):
            yield variant, fields


def vcf_records(vcf: PathArg) -> Iterator[tuple[list[str], str, int | None]]:
    """Each record's fields, its place for a message, and the length that the header gives its contig.

    Lines are split here because htslib refuses files that truth sets and older callers really write
    (undeclared contigs and keys, no header), and cannot seek a plain gzip file.
    """
    is_empty, lengths = True, dict[str, int]()
    for number, line in numbered_lines(vcf):
        is_empty = False
        if line.startswith("#"):
            lengths |= declared_lengths([line])
        else:
            fields = line.split("\t")
            yield fields, f"{vcf}, line {number}", lengths.get(fields[0])
    if is_empty:
        raise InputError(vcf, "is empty", "give a VCF; one without records still has its header")


def declared_lengths(header: Iterable[str]) -> dict[str, int]:
    """The contig lengths that a VCF's header lines give."""
    return {found[1]: int(found[2]) for found in map(_CONTIG_LINE.match, header) if found}


def line_variants(
    fields: list[str], where: PathArg, reference: Reference, contig_length: int | None = None
) -> list[Variant]:
    """The normalised variants of one VCF line, under the reference's names. Symbolic alleles give none.

    Nor does POS 0, which stands for a telomere.
    """
    if len(fields) < 8 or not is_position(fields[1]):
        cause = f"{' '.join(fields)[:40]!r} is not a VCF record"
        raise InputError(where, cause, "give a VCF with its eight tab-separated columns")
    contig = reference.require(fields[0], where, contig_length)
    # A spreadsheet quotes a cell that holds a comma.
    position, ref, alts = int(fields[1]) - 1, fields[3].upper(), fields[4].upper().strip('"').split(",")
    if {ref, *alts} & {"", "-"}:
        cause = f"{ref[:20]}>{fields[4][:20]} at {contig}:{position + 1} has an empty allele, as a MAF would"
        raise InputError(where, cause, "begin both alleles with the base before the indel")
    alts = [alt for alt in alts if _PLAIN_ALLELE.fullmatch(alt)]
    if position < 0 or not alts or not _PLAIN_ALLELE.fullmatch(ref):
        return []
    actual = reference.sequence(contig, position, position + len(ref))
    outside = position + len(ref) > reference.lengths[contig]
    if outside or (actual != ref and "N" not in actual + ref):
        cause = f"REF {ref[:20]} at {contig}:{position + 1} is not what {reference.path} has there"
        raise InputError(where, cause, "use files made for the same reference")
    return [variant for alt in alts for variant in normalise(Variant(contig, position, ref, alt), reference)]
