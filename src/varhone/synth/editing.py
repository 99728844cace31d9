"""Writing variants into one aligned read, keeping its length, its errors and their qualities."""

import random
from array import array
from collections.abc import Sequence

import numpy as np
import pysam

from varhone.genome.bases import decode, encode
from varhone.genome.reference import Stretch
from varhone.genome.variants import Variant
from varhone.reads.aligner import GAP_EXTEND, GAP_OPEN, MISMATCH, align
from varhone.reads.records import ASSUMED_QUALITY, HARD_CLIP, INSERTION, SOFT_CLIP, is_aligned, uses_reference

MARGIN = 2000
"""How much reference must lie on each side of a read; no edit moves a read farther than this."""
_BAND = 8
_NEAR_END = 15


def edit_read(
    read: pysam.AlignedSegment, variants: Sequence[Variant], stretch: Stretch, rng: random.Random
) -> None:
    """Apply sorted, non-overlapping variants of any shape, then align the read again if need be."""
    places, bases, stored = base_places(read), encode(read.query_sequence or ""), read.query_qualities
    qualities = np.full_like(bases, ASSUMED_QUALITY) if stored is None else np.array(stored, np.uint8)
    has_indel = any(variant.is_indel for variant in variants)
    if has_indel:
        places, bases, qualities = _rebuilt(np.stack([places, bases, qualities]), variants, stretch, rng)
        bases, qualities = bases.astype(np.uint8), qualities.astype(np.uint8)
    else:
        for variant in variants:
            _substitute(places, bases, qualities, variant, rng)
    read.query_sequence = decode(bases)
    if stored is not None:
        read.query_qualities = array("B", qualities.tobytes())

    if has_indel or _may_be_clipped(read, variants, bases, places, stretch):
        band = _BAND + sum(len(variant.alt) for variant in variants)
        start, stop = max(int(places[0]) - band, 0), min(int(places[-1]) + band, stretch.contig_length)
        _realign(read, bases, start, stretch.codes[start - stretch.origin : stop - stretch.origin])


def _rebuilt(
    rows: np.ndarray, variants: Sequence[Variant], stretch: Stretch, rng: random.Random
) -> np.ndarray:
    """Rows of places, bases and qualities with the variants: as many as before, and keeping one end."""
    places, length = rows[0], rows.shape[1]
    left, right = int(places[0]), int(places[-1]) + 1
    # Reference on both sides makes up for deleted bases, which may include the read's own insertions.
    if pad := sum(max(len(variant.ref) - len(variant.alt), 0) for variant in variants):
        pad += int(np.count_nonzero(places[1:] == places[:-1]))
        places = np.concatenate([np.arange(left - pad, left), places, np.arange(right, right + pad)])
        bases = stretch.codes[places - stretch.origin]
        bases[pad : pad + length] = rows[1]
        rows = np.stack([places, bases, np.pad(rows[2], pad, "symmetric")])
    for variant in reversed(variants):
        _substitute(rows[0], rows[1], rows[2], variant, rng)
        if variant.is_indel:
            rows = _with_gap(rows, variant, rng)

    first, last = np.searchsorted(rows[0], [left, right]).tolist()
    lost_first = first == rows.shape[1] or rows[0, first] != left
    if lost_first or (rows[0, last - 1] == right - 1 and rng.random() < 0.5):
        first = last - length
    first = min(max(first, 0), rows.shape[1] - length)
    return rows[:, first : first + length]


def _may_be_clipped(
    read: pysam.AlignedSegment,
    variants: Sequence[Variant],
    bases: np.ndarray,
    places: np.ndarray,
    stretch: Stretch,
) -> bool:
    """Whether substitutions could change an alignment: one mismatch alone costs less than a clip or a gap."""
    inner_start, inner_stop = read.reference_start + _NEAR_END, (read.reference_end or 0) - _NEAR_END
    at_start, at_end = variants[0].position < inner_start, variants[-1].stop > inner_stop
    if not (at_start or at_end):
        return False
    if len(read.cigartuples or []) > 1:
        return True
    wrong = bases != stretch.codes[places - stretch.origin]
    return bool(max(wrong[: 2 * _NEAR_END].sum() * at_start, wrong[-2 * _NEAR_END :].sum() * at_end) > 1)


def base_places(read: pysam.AlignedSegment) -> np.ndarray:
    """Each base's reference position: clips run on from the alignment, insertions repeat their anchor."""
    pieces, at = [], read.reference_start - read.query_alignment_start
    for operation, length in read.cigartuples or []:
        if is_aligned(operation) or operation == SOFT_CLIP:
            pieces.append(np.arange(at, at + length))
        elif operation == INSERTION:
            pieces.append(np.full(length, at - 1))
        at += length * (uses_reference(operation) or operation == SOFT_CLIP)
    return np.concatenate(pieces)


def _substitute(
    places: np.ndarray, bases: np.ndarray, qualities: np.ndarray, variant: Variant, rng: random.Random
) -> None:
    """Over the length that the two alleles share."""
    pairs = zip(encode(variant.ref).tolist(), encode(variant.alt).tolist(), strict=False)
    for at, (old, new) in enumerate(pairs, variant.position):
        index = places.searchsorted(at)
        # A base that was misread stays misread.
        if old != new and index < len(places) and places[index] == at and bases[index] == old:
            bases[index] = _as_read(new, int(qualities[index]), rng)


def _with_gap(rows: np.ndarray, variant: Variant, rng: random.Random) -> np.ndarray:
    """Delete or insert what lies beyond the length that the two alleles share."""
    places, _, qualities = rows
    shared = min(len(variant.ref), len(variant.alt))
    anchor = variant.position + shared - 1
    cut, resume = np.searchsorted(places, [anchor + 1, variant.stop]).tolist()
    nearby = qualities[max(cut - 10, 0) : cut + 10].tolist()
    inserted = []
    for base in encode(variant.alt[shared:]):
        quality = rng.choice(nearby)
        inserted.append((anchor, _as_read(base, quality, rng), quality))
    return np.hstack([rows[:, :cut], np.array(inserted, np.int64).reshape(-1, 3).T, rows[:, resume:]])


def _as_read(base: int, quality: int, rng: random.Random) -> int:
    return 1 << rng.randrange(4) if rng.random() < 10 ** (-quality / 10) else base


def _realign(read: pysam.AlignedSegment, bases: np.ndarray, start: int, reference: np.ndarray) -> None:
    old = read.cigartuples or []
    offset, cigar = align(bases, reference)
    read.reference_start = start + offset
    read.cigartuples = old[: old[0][0] == HARD_CLIP] + cigar + old[len(old) - (old[-1][0] == HARD_CLIP) :]


def edits_and_score(read: pysam.AlignedSegment, stretch: Stretch) -> tuple[int, int]:
    """A read's NM, and its alignment score by BWA-MEM's rules."""
    bases = encode(read.query_sequence or "")
    offset, at = read.query_alignment_start, read.reference_start - stretch.origin
    edits = score = 0
    for operation, length in read.cigartuples or []:
        if is_aligned(operation):
            wrong = int(np.count_nonzero(bases[offset : offset + length] != stretch.codes[at : at + length]))
            edits, score = edits + wrong, score + length - wrong * (1 + MISMATCH)
        elif operation in (pysam.CINS, pysam.CDEL):
            edits, score = edits + length, score - GAP_OPEN - GAP_EXTEND * length
        offset += length * (is_aligned(operation) or operation == INSERTION)
        at += length * uses_reference(operation)
    return edits, score
