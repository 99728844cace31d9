"""Which allele a read supports."""

from typing import NamedTuple

from tests.kernels.twins.reads import BASES

FLANK = 12


class Opinion(NamedTuple):
    verdict: str
    quality: int
    offset: int


def on_substitution(read, allele):
    """None from a read that says nothing."""
    positions = range(allele.position, allele.position + len(allele.substituted))
    if not all(position in read.over for position in positions):
        return None
    offsets = []
    for position in positions:
        operation, offset = read.over[position]
        if operation == "D":
            return Opinion("other", 0, min(offset, len(read.bases) - 1))
        if operation == "N" or read.bases[offset] not in BASES:
            return None
        offsets.append(offset)
    shown = "".join(read.bases[offset] for offset in offsets)
    verdicts = {read.contig[positions.start : positions.stop]: "ref", allele.substituted: "alt"}
    return Opinion(verdicts.get(shown, "other"), min(read.qualities[at] for at in offsets), offsets[-1])


def _offset_of(read, position):
    """Where a position falls in the read, running on without gaps beyond the ends of the alignment."""
    nearest = min(max(position, read.start), read.end - 1)
    return read.over[nearest][1] + position - nearest


def _cost(read, first_offset, haplotype):
    return sum(
        min(read.qualities[offset], 30)
        for offset, expected in enumerate(haplotype, first_offset)
        if 0 <= offset < len(read.bases) and read.bases[offset] in BASES - {expected}
    )


def on_indel(read, allele, tract, shows_gap):
    contig, anchor = read.contig, allele.position
    past_repeat = anchor + 1 + allele.deleted + tract
    first, last = anchor + 1 - FLANK, past_repeat + FLANK - 1
    from_left, from_right = read.start <= anchor, read.end > past_repeat
    first_offset, last_offset = _offset_of(read, first), _offset_of(read, last)
    offset = first_offset + FLANK - 1 if from_left else last_offset - FLANK
    offset = min(max(offset, 0), len(read.bases) - 1)
    ref, alt = (Opinion(verdict, read.qualities[offset], offset) for verdict in ("ref", "alt"))
    other = Opinion("other", 0, offset)

    under_anchor = read.over.get(anchor, [None])[0]
    ungapped = last_offset - first_offset == last - first
    if shows_gap:
        return alt
    if under_anchor == "D":
        return other
    if under_anchor == "N" or not (from_left or from_right):
        return None
    if len(allele.inserted) > 300:
        return ref if under_anchor and from_right and ungapped else None

    haplotype = contig[first : anchor + 1] + allele.inserted + contig[anchor + 1 + allele.deleted : last + 1]
    size, layings = len(haplotype), []
    if from_left:
        layings.append((first_offset, contig[first : first + size]))
    if from_right:
        layings.append((last_offset + 1 - size, contig[last + 1 - size : last + 1]))
    ref_cost = min(_cost(read, at, plain) for at, plain in layings)
    alt_cost = min(_cost(read, at, haplotype) for at, _ in layings)
    allowed = (35 if ungapped else 15) + 30 * (len(allele.inserted) // 10)
    if alt_cost <= min(allowed, ref_cost - 40):
        return alt
    if under_anchor and ref_cost <= min(allowed, alt_cost - 40):
        return ref
    if anchor - 2 in read.over and past_repeat + 2 in read.over:
        in_step = _offset_of(read, past_repeat + 2) - _offset_of(read, anchor - 2) == past_repeat - anchor + 4
        return ref if (ref_cost < alt_cost if ungapped else in_step) else other
    return None
