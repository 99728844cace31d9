"""A few of each sample's reads around one site, laid out for drawing, with the caller's verdict on each."""

from typing import NamedTuple

import numpy as np

from varhone.compiled import kernel
from varhone.genome.bases import decode, encode
from varhone.genome.variants import Variant
from varhone.reads.flags import REVERSE
from varhone.reads.records import DELETION, base_at, is_aligned, quality_at
from varhone.somatic.scanning.alleles import RESPELLING_SLACK, as_candidates, growth_of, is_complex
from varhone.somatic.scanning.candidates import CANDIDATE, SUBSTITUTION
from varhone.somatic.scanning.gaps import CODE_BITS
from varhone.somatic.scanning.scan import GOOD_QUALITY
from varhone.somatic.scanning.windows import Sample, Window
from varhone.somatic.weighing.evidence import (
    BACKWARD,
    FORWARD,
    POORLY_MAPPED,
    Support,
    gather_fragments,
    supports,
)
from varhone.somatic.weighing.support import ALT, OTHER, REF, diagonal, locate

MOST_READS = 24
FLANK = 20
_LONGEST_SHOWN = 24
"""Of a longer allele only the two ends are shown, and of a longer repeat only the start."""
_MOST_OTHERS = 4
_LETTERS = np.frombuffer(decode(np.arange(16)).encode(), np.uint8)
_BLANK, _GAP, _LOWER_CASE = ord(" "), ord("-"), 32


class ShownRead(NamedTuple):
    """One fragment. Of two mates over the site, this is the one with the better base there."""

    verdict: int
    """REF, ALT or OTHER, as it counts in the record's AD."""
    is_reverse: bool
    bases: str
    """One character a column: a base, in lower case if of low quality; "-" if deleted; else a space."""
    aligned: range
    """The columns that it is aligned over. Its bases outside them are soft-clipped."""
    insertions: dict[int, str]
    """Inserted bases, by the column that they follow."""


class Pile(NamedTuple):
    """One sample. The counts are of all its fragments, shown or not."""

    support: Support
    alt_strands: tuple[int, int]
    """ALT fragments with a forward read here, and those with a reverse one."""
    poorly_mapped: int
    """Reads under the MAPQ limit, which are neither counted nor shown."""
    reads: list[ShownRead]
    """ALT first, then OTHER, then REF."""


class Excerpt(NamedTuple):
    positions: list[int]
    """Of each column, from 0. They are consecutive, except across the middle of a long deletion."""
    reference: str
    site: range
    """The columns that the variant changes or deletes; of an insertion, the one that it follows."""
    tumor: Pile
    normal: Pile


def excerpt(window: Window, variant: Variant, most_reads: int = MOST_READS) -> Excerpt | None:
    """The reads at a trimmed variant that starts in the window, at most `most_reads` of each sample.

    None for an indel that the caller cannot weigh: one too long, with an N, or under no read.
    """
    candidate, pool = _as_candidate(window, variant)
    if not len(candidate):
        return None
    is_deletion = growth_of(variant) < 0 and not is_complex(variant)
    changed = list(range(variant.position + is_deletion, variant.stop))
    if len(changed) > _LONGEST_SHOWN:
        del changed[_LONGEST_SHOWN // 2 : -_LONGEST_SHOWN // 2]
    stop = variant.stop + max(FLANK, min(int(candidate["tract"][0]), _LONGEST_SHOWN) + FLANK // 2)
    before = range(max(changed[0] - FLANK, 0), changed[0])
    positions = np.array([*before, *changed, *range(variant.stop, min(stop, window.stretch.contig_length))])
    reference = decode(window.stretch.codes[positions - window.stretch.origin])
    tumor, normal = (
        _pile(window, sample, candidate, pool, positions, most_reads)
        for sample in (window.tumor, window.normal)
    )
    site = range(len(before), len(before) + len(changed))
    return Excerpt(positions.tolist(), reference, site, tumor, normal)


def _as_candidate(window: Window, variant: Variant) -> tuple[np.ndarray, np.ndarray]:
    """A table of one candidate, or of none, and the pool that holds its bases."""
    if not variant.is_indel:
        candidate = np.zeros(1, CANDIDATE)
        candidate["position"], candidate["length"] = variant.position, len(variant.alt)
        candidate["kind"] = SUBSTITUTION
        return candidate, encode(variant.alt)
    window, candidate, _ = as_candidates(window, [variant], or_in_normal=True)
    if is_complex(variant):
        # The caller found it as a gap in the reads, and counts every read with that gap for it.
        gaps = window.tumor.scan.gaps
        span = np.array([variant.position - RESPELLING_SLACK, variant.stop + RESPELLING_SLACK])
        near = gaps[slice(*np.searchsorted(gaps["id"], span << CODE_BITS))]
        alike = near["id"][(near["inserted"] - near["deleted"]) * growth_of(variant) > 0]
        if len(alike):
            ids, reads = np.unique(alike, return_counts=True)
            candidate["id"] = ids[reads.argmax()]
    return candidate, window.tumor.scan.pool


def _pile(
    window: Window, sample: Sample, candidate: np.ndarray, pool: np.ndarray, positions: np.ndarray, most: int
) -> Pile:
    sums, fragments = gather_fragments(window, sample, candidate, pool)
    [(support,)] = supports(sums[None])
    data, table = sample.reads
    is_reverse = table["flag"][fragments["row"]] & REVERSE != 0
    chosen = _fair_choice(fragments["verdict"], is_reverse, most)
    rows = fragments["row"][chosen]
    letters = np.full((len(rows), len(positions)), _BLANK, np.uint8)
    inserted = np.zeros((*letters.shape, 2), np.int64)
    _lay(data, table, rows, positions, _LETTERS, letters, inserted)

    insertions: list[dict[int, str]] = [{} for _ in rows]
    for line, column in np.argwhere(inserted[..., 1]).tolist():
        offsets = inserted[line, column, 0] + np.arange(inserted[line, column, 1])
        packed = data[table["bases"][rows[line]] + (offsets >> 1)]
        insertions[line][column] = decode(packed >> 4 - 4 * (offsets & 1) & 15)
    firsts, lasts = np.searchsorted(positions, [table["start"][rows], table["end"][rows]]).tolist()
    reads = map(
        ShownRead, fragments["verdict"][chosen].tolist(), is_reverse[chosen].tolist(),
        (line.tobytes().decode() for line in letters), map(range, firsts, lasts), insertions,
    )  # fmt: skip
    forward, backward = sums[0, ALT, [FORWARD, BACKWARD]].tolist()
    return Pile(support, (forward, backward), int(sums[0, :, POORLY_MAPPED].sum()), list(reads))


def _fair_choice(verdicts: np.ndarray, is_reverse: np.ndarray, most: int) -> np.ndarray:
    """Which fragments to show: ALT and REF alike in number, as far as each has them, with a few others.

    They are taken at even steps, so the strands keep their proportions.
    """
    order = np.argsort(is_reverse, kind="stable")
    alt, other, ref = (order[verdicts[order] == verdict] for verdict in (ALT, OTHER, REF))
    others = min(len(other), _MOST_OTHERS, most // 3)
    alts = min(len(alt), max((most - others + 1) // 2, most - others - len(ref)))
    shares = alts, others, min(len(ref), most - others - alts)
    return np.concatenate(
        [
            group[(2 * np.arange(share) + 1) * len(group) // max(2 * share, 1)]
            for group, share in zip((alt, other, ref), shares, strict=True)
        ]
    )


@kernel
def _lay(
    data: np.ndarray,
    table: np.ndarray,
    rows: np.ndarray,
    positions: np.ndarray,
    alphabet: np.ndarray,
    letters: np.ndarray,
    inserted: np.ndarray,
) -> None:
    """Fill in each read's letter at each position, and the offset and length of any insertion after it."""
    for line in range(len(rows)):
        read = table[rows[line]]
        for column in range(len(positions)):
            position = positions[column]
            if read["start"] <= position < read["end"]:
                operation, offset = locate(data, read, position)
                if position + 1 < read["end"]:
                    after = offset + is_aligned(operation)
                    inserted[line, column, 0] = after
                    inserted[line, column, 1] = locate(data, read, position + 1)[1] - after
                if not is_aligned(operation):
                    letters[line, column] = _GAP if operation == DELETION else _BLANK
                    continue
            else:
                offset = position + diagonal(data, read, position)
            if 0 <= offset < read["length"]:
                is_poor = quality_at(data, read, offset) < GOOD_QUALITY
                letters[line, column] = alphabet[base_at(data, read, offset)] + _LOWER_CASE * is_poor
