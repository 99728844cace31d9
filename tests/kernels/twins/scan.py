"""Where a read differs from the reference."""

from collections import Counter
from functools import cache
from typing import NamedTuple

from tests.kernels.twins.reads import BASES

SEED = 12


class Allele(NamedTuple):
    """Bases that replace those at `position`, or an indel that follows the base there."""

    position: int
    substituted: str = ""
    inserted: str = ""
    deleted: int = 0


@cache
def mismatches(read):
    """Each SNV of a read, with its quality."""
    return [
        (Allele(position, read.bases[offset]), read.qualities[offset])
        for position, (operation, offset) in read.over.items()
        if operation == "M"
        and read.bases[offset] != read.contig[position]
        and {read.bases[offset], read.contig[position]} <= BASES
    ]


def left_aligned(contig, indel, leftmost):
    """The leftmost indel that spells the same haplotype; None if unknown or not anchored by `leftmost`."""
    anchor, _, inserted, deleted = indel
    if anchor < leftmost or anchor + deleted >= len(contig):
        return None
    while anchor > 0:
        haplotype = contig[anchor] + inserted
        moved = haplotype[:-1]
        if moved + contig[anchor + deleted] != haplotype:
            break
        anchor, inserted = anchor - 1, moved
        if anchor < leftmost:
            return None
    return Allele(anchor, "", inserted, deleted) if set(contig[anchor] + inserted) <= BASES else None


@cache
def written_gaps(read):
    """The indels of the CIGAR that have the read's span on both sides, with their qualities."""
    found, exon_start = [], read.start
    for operation, length, offset, position in read.elements:
        if operation == "N":
            exon_start = position + length
        elif operation in "ID":
            inserted, deleted = (
                (read.bases[offset : offset + length], 0) if operation == "I" else ("", length)
            )
            indel = left_aligned(read.contig, Allele(position - 1, "", inserted, deleted), exon_start)
            if indel and position + deleted < read.end:
                found.append((indel, read.qualities[min(offset, len(read.bases) - 1)]))
    return found


def _explain_clip(bases, qualities, reference, clipped, aligned):
    """The indel that best explains a clip, all seen from the read's tip: (bases before it, shift), or None.

    `reference` is laid so that the unclipped read would begin at index 400.
    """
    if not SEED <= clipped <= 200 or aligned < SEED or sum(qualities[:SEED]) < 18 * SEED:
        return None
    shifts = [s for s in range(SEED - 201, 400 - clipped) if reference.startswith(bases[:SEED], 400 - s)]
    shift = min(shifts, key=abs, default=0)
    if not shift:
        return None
    inserted, examined = max(-shift, 0), clipped + min(aligned, 2 * SEED)

    def errors(outer, first=0, last=examined):
        haplotype = reference[400 - shift :][:outer] + bases[outer : outer + inserted]
        haplotype += reference[400 + len(haplotype) :]
        laid = list(zip(bases[:examined], haplotype, qualities, strict=False))[first:last]
        return sum(base != expected and quality >= 13 for base, expected, quality in laid)

    outer = min(range(SEED, examined - inserted), key=errors, default=SEED)
    beside = min(errors(outer, outer - 8, outer + inserted + 8), 5) * (abs(shift) >= 5)
    fits = errors(outer) - beside <= 1 + clipped // 40 and outer + inserted + SEED <= clipped + aligned
    return (outer, shift) if fits else None


@cache
def clipped_gaps(read):
    """The indels that the read's soft clips hide, each with the quality of its clip's first base."""
    found, contig, bases = [], read.contig, read.bases
    elements = [element for element in read.elements if element.operation != "H"]
    kinds = "".join(element.operation for element in elements)
    if kinds.startswith("SM"):
        tip = read.start - elements[0].length
        lengths = elements[0].length, elements[1].length
        if fit := _explain_clip(bases, read.qualities, contig[tip - 400 : tip + 400], *lengths):
            outer, shift = fit
            indel = Allele(tip - shift + outer - 1, "", bases[outer:][: max(-shift, 0)], max(shift, 0))
            found.append((left_aligned(contig, indel, max(read.start - 400, 0)), read.qualities[0]))
    if kinds.endswith("MS"):
        end = read.end + elements[-1].length
        lengths = elements[-1].length, elements[-2].length
        if fit := _explain_clip(
            bases[::-1], read.qualities[::-1], contig[end - 400 : end + 400][::-1], *lengths
        ):
            outer, shift = fit
            inserted = bases[len(bases) - outer - max(-shift, 0) : -outer]
            indel = Allele(end - outer - len(inserted) - 1, "", inserted, max(shift, 0))
            found.append((left_aligned(contig, indel, read.start), read.qualities[elements[-1].offset]))
    return [(indel, quality) for indel, quality in found if indel]


def gaps(read):
    return written_gaps(read) + clipped_gaps(read)


def differences(read):
    """Mismatches, good mismatches and gaps in the CIGAR."""
    qualities = [quality for _, quality in mismatches(read)]
    gap_count = sum(element.operation in "ID" for element in read.elements)
    return [len(qualities), sum(quality >= 20 for quality in qualities), gap_count]


def qualities_by_allele(reads):
    shown = {}
    for read in reads:
        for allele, quality in mismatches(read) + gaps(read):
            shown.setdefault(allele, []).append(quality)
    return {allele: sorted(qualities) for allele, qualities in shown.items()}


def depths(reads):
    return Counter(at for read in reads for at, (operation, _) in read.over.items() if operation != "N")
