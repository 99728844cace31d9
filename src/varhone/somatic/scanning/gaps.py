"""Noting an insertion or deletion in its one left-aligned form, and finding those that soft clips hide."""

import numpy as np

from varhone.compiled import helper, load_u8
from varhone.genome.reference import Stretch
from varhone.reads.records import Read, base_at, is_base, quality_at

# An allele's id is its position, shifted, then a code: the base for an SNV, a hash for an indel.
CODE_BITS = 25
FIRST_GAP_CODE = 16
_PRIME = 33_554_393  # the largest that leaves room for the bases' codes within CODE_BITS

GAP = np.dtype([(field, np.int64) for field in ("id", "read", "deleted", "inserted", "pool_at", "in_cigar")])
"""One read's indel after the base at its position. Its inserted bases lie in a shared pool."""

LONGEST_GAP = 100_000
CLIP_REACH = 400
"""How far from a read's alignment an indel may be found from its clip."""
_SEED = 12
_MIN_SEED_QUALITY = 18
_TRUSTED_QUALITY = 13
_SHORTEST_COMPLEX, _JUNCTION, _MOST_BESIDE = 5, 8, 5


def is_gap(ids: np.ndarray) -> np.ndarray:
    return ids & (1 << CODE_BITS) - 1 >= FIRST_GAP_CODE


@helper
def note_gap(
    gap: Read, pool: np.ndarray, stretch: Stretch, anchor: int, deleted: int, inserted: int, leftmost: int
) -> bool:
    """Left-align an indel, whose inserted bases are at pool[gap.pool_at], and fill in `gap`.

    False if it is too long, holds an unknown base, or slides before `leftmost`: a read that starts inside a
    repeat cannot tell the repeat's length.
    """
    codes, at, first = stretch.codes, anchor - stretch.origin, gap["pool_at"]
    if anchor < leftmost or anchor + deleted >= stretch.contig_length or deleted + inserted > LONGEST_GAP:
        return False
    while anchor > 0 and codes[at] == (pool[first + inserted - 1] if inserted else codes[at + deleted]):
        if anchor == leftmost:
            return False
        for index in range(first + inserted - 1, first, -1):
            pool[index] = pool[index - 1]
        pool[first] = codes[at]
        anchor, at = anchor - 1, at - 1
    if not is_base(load_u8(codes, at)):
        return False
    digest = 2 * deleted + (inserted > 0)
    for index in range(first, first + inserted):
        if not is_base(load_u8(pool, index)):
            return False
        digest = (digest * 1_000_003 + load_u8(pool, index)) % _PRIME
    gap["id"] = anchor << CODE_BITS | FIRST_GAP_CODE + digest % _PRIME
    gap["deleted"], gap["inserted"] = deleted, inserted
    return True


def left_aligned_id(
    stretch: Stretch, anchor: int, growth: int, bases: np.ndarray, farthest: int
) -> int | None:
    """`note_gap` for an indel that no read gave. `bases` holds those inserted and one more, and is turned."""
    gap, leftmost = np.zeros(1, GAP)[0], max(anchor - farthest, 0)
    is_noted = note_gap(gap, bases, stretch, anchor, max(-growth, 0), max(growth, 0), leftmost)
    return int(gap["id"]) if is_noted else None


@helper
def _seed_shift(
    data: np.ndarray, read: Read, codes: np.ndarray, tip: int, tip_at: int, step: int, clipped: int
) -> int:
    """How much farther out than its unclipped place the read's tip matches the reference; 0 if nowhere."""
    seed = quality = 0
    for back in range(_SEED - 1, -1, -1):
        seed = seed << 4 | base_at(data, read, tip - step * back)
        quality += quality_at(data, read, tip - step * back)
    if quality < _MIN_SEED_QUALITY * _SEED:
        return 0
    nearest, rolling = CLIP_REACH, 0
    for shift in range(-CLIP_REACH // 2, CLIP_REACH - clipped):
        rolling = (rolling << 4 | load_u8(codes, tip_at + step * shift)) & ((1 << 4 * _SEED) - 1)
        if rolling == seed and abs(shift) < abs(nearest):
            nearest = shift
    return 0 if nearest == CLIP_REACH else nearest


@helper
def _differs(data: np.ndarray, read: Read, offset: int, code: int) -> int:
    return (
        1 if base_at(data, read, offset) != code and quality_at(data, read, offset) >= _TRUSTED_QUALITY else 0
    )


@helper
def note_clipped_gap(
    gap: Read,
    pool: np.ndarray,
    stretch: Stretch,
    data: np.ndarray,
    read: Read,
    step: int,
    clipped: int,
    aligned: int,
) -> bool:
    """Find the one indel that explains a soft clip: at the read's right end if `step` is 1, left if -1.

    `aligned` is the length of the ungapped block beside the clip. The tip of the read is looked up in the
    nearby reference; the read then follows two diagonals, and the indel is where it best changes over.
    """
    if not _SEED <= clipped <= CLIP_REACH // 2 or aligned < _SEED:
        return False
    codes = stretch.codes
    tip = read["length"] - 1 if step > 0 else 0
    tip_at = (read["end"] - 1 + clipped if step > 0 else read["start"] - clipped) - stretch.origin
    shift = _seed_shift(data, read, codes, tip, tip_at, step, clipped)
    if shift == 0:
        return False
    # Counted from the tip: `outer` bases follow the far diagonal, then come any inserted ones.
    inserted, examined = max(-shift, 0), clipped + min(aligned, 2 * _SEED)
    errors = 0
    for back in range(_SEED + inserted, examined):
        errors += _differs(data, read, tip - step * back, load_u8(codes, tip_at - step * back))
    outer, fewest = _SEED, errors
    for back in range(_SEED, examined - inserted - 1):
        errors += _differs(data, read, tip - step * back, load_u8(codes, tip_at + step * (shift - back)))
        inner = back + inserted
        errors -= _differs(data, read, tip - step * inner, load_u8(codes, tip_at - step * inner))
        if errors < fewest:
            outer, fewest = back + 1, errors
    inner = outer + inserted
    beside = 0  # a longer indel may come with other changed bases
    if abs(shift) >= _SHORTEST_COMPLEX:
        for back in range(max(outer - _JUNCTION, _SEED), outer):
            beside += _differs(data, read, tip - step * back, load_u8(codes, tip_at + step * (shift - back)))
        for back in range(inner, min(inner + _JUNCTION, examined)):
            beside += _differs(data, read, tip - step * back, load_u8(codes, tip_at - step * back))
    if fewest - min(beside, _MOST_BESIDE) > 1 + clipped // 40 or inner + _SEED > clipped + aligned:
        return False
    first_inserted = tip - inner + 1 if step > 0 else outer
    for index in range(inserted):
        pool[gap["pool_at"] + index] = base_at(data, read, first_inserted + index)
    anchor = stretch.origin + (tip_at - inner if step > 0 else tip_at - shift + outer - 1)
    leftmost = read["start"] if step > 0 else max(read["start"] - CLIP_REACH, 0)
    return note_gap(gap, pool, stretch, anchor, max(shift, 0), inserted, leftmost)
