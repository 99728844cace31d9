"""One sparse pass over a sample's reads that notes only where they differ from the reference."""

from typing import NamedTuple

import numpy as np

from varhone.compiled import helper, kernel, load_i64, load_u8, lowest_bit, prefetch, scratch
from varhone.genome.bases import SAME_AS_REFERENCE
from varhone.genome.reference import Stretch
from varhone.reads.records import (
    DELETION,
    INSERTION,
    SKIP,
    SOFT_CLIP,
    Read,
    Reads,
    base_at,
    cigar_step,
    is_aligned,
    is_base,
    quality_at,
    uses_query,
    uses_reference,
)
from varhone.somatic.scanning.gaps import CODE_BITS, GAP, note_clipped_gap, note_gap
from varhone.somatic.scanning.ranks import ranks

GOOD_QUALITY = 20
QUALITY_BITS = 7
"""An event is an allele id, shifted, then the quality of the base that shows it."""
MISMATCHES, GOOD_MISMATCHES, GAPS = range(3)
_CODES = 16
_LOW_NIBBLES = 0x0F0F0F0F0F0F0F0F


class Scan(NamedTuple):
    events: np.ndarray
    """Sorted."""
    gaps: np.ndarray
    """GAP rows, sorted by id."""
    pool: np.ndarray
    """Inserted bases. It opens with each base code at its own index, so that SNVs can point into it too."""
    differences: np.ndarray
    """For each read, its MISMATCHES, GOOD_MISMATCHES and GAPS."""
    block_starts: np.ndarray
    block_stops: np.ndarray
    """Each sorted. A block is a read's span, or a piece of it between reference skips."""
    bases: int
    """Of all the reads."""

    def depth(self, positions: np.ndarray) -> np.ndarray:
        return ranks(self.block_starts, positions + 1) - ranks(self.block_stops, positions + 1)


def pack(stretch: Stretch) -> np.ndarray:
    """The reference two bases to a byte, as reads are: row 0 from even offsets, row 1 from odd ones."""
    pairs = stretch.codes[:-1] << 4 | stretch.codes[1:]
    return np.ascontiguousarray(pairs[: len(pairs) // 2 * 2].reshape(-1, 2).T)


def scan(reads: Reads, stretch: Stretch, packed: np.ndarray, min_mapq: int) -> Scan:
    """Reads below `min_mapq` give no events and no depth. A base stored as "=" is spelt out in place."""
    # Upper bounds: pages that are never written cost nothing.
    bases, operations = _totals(reads.table)
    events, gaps = scratch("events", (bases + operations,), np.int64), scratch("gaps", (operations + 1,), GAP)
    pool, blocks = np.empty(2 * bases + _CODES + 1, np.uint8), scratch("blocks", (2, operations), np.int64)
    pool[:_CODES] = range(_CODES)
    differences = np.zeros((len(reads.table), 3), np.int32)
    event_count, gap_count, block_count, pool_used = _scan(
        reads.data, reads.table, stretch, packed, min_mapq, events, gaps, pool, blocks, differences
    )
    gaps = gaps[:gap_count]
    starts, stops = np.sort(blocks[:, :block_count])
    gaps = gaps[np.argsort(gaps["id"], kind="stable")]
    return Scan(np.sort(events[:event_count]), gaps, pool[: pool_used + 1], differences, starts, stops, bases)


@kernel
def _totals(table: np.ndarray) -> tuple[int, int]:
    """The reads' bases and CIGAR elements."""
    bases = operations = 0
    for row in range(len(table)):
        bases, operations = bases + int(table[row]["length"]), operations + int(table[row]["operations"])
    return bases, operations


@helper
def _note_mismatches(
    data: np.ndarray,
    read: Read,
    offset: int,
    position: int,
    length: int,
    stretch: Stretch,
    packed: np.ndarray,
    events: np.ndarray,
    count: int,
) -> int:
    """Compare one aligned block with the reference, sixteen bases at a time."""
    odd = offset & 1
    offset, at, length = offset - odd, position - stretch.origin - odd, length + odd
    phase = packed[at & 1]
    for done in range(0, length, 16):
        word = load_i64(data, read["bases"] + (offset + done >> 1)) ^ load_i64(phase, at + done >> 1)
        if word == 0:
            continue
        word = (word & _LOW_NIBBLES) << 4 | (word >> 4) & _LOW_NIBBLES  # base i to nibble i
        while word:
            nibble = lowest_bit(word) >> 2
            index = done + nibble
            if index >= length:
                break
            word &= ~(15 << 4 * nibble)
            if index < odd:
                continue
            code, expected = base_at(data, read, offset + index), load_u8(stretch.codes, at + index)
            if code == SAME_AS_REFERENCE:
                data[read["bases"] + (offset + index >> 1)] |= expected << 4 - 4 * (index & 1)
            elif is_base(code) and is_base(expected):
                allele = (at + index + stretch.origin) << CODE_BITS | code
                events[count] = allele << QUALITY_BITS | quality_at(data, read, offset + index)
                count += 1
    return count


@kernel
def _scan(
    data: np.ndarray,
    table: np.ndarray,
    stretch: Stretch,
    packed: np.ndarray,
    min_mapq: int,
    events: np.ndarray,
    gaps: np.ndarray,
    pool: np.ndarray,
    blocks: np.ndarray,
    differences: np.ndarray,
) -> tuple[int, int, int, int]:
    event_count = gap_count = block_count = 0
    pool_used = _CODES
    for row in range(len(table)):
        read, later = table[row], table[min(row + 8, len(table) - 1)]
        for line in range(3):
            prefetch(data, later["cigar"] + 64 * line)
        first_event, first_gap, first_block = event_count, gap_count, block_count
        offset, position, block_start = 0, read["start"], read["start"]
        for index in range(read["operations"]):
            operation, length = cigar_step(data, read, index)
            gap = gaps[gap_count]
            found = False
            if is_aligned(operation):
                before = event_count
                event_count = _note_mismatches(
                    data, read, offset, position, length, stretch, packed, events, event_count
                )
                differences[row, MISMATCHES] += event_count - before
                for event in range(before, event_count):
                    good = events[event] & (1 << QUALITY_BITS) - 1 >= GOOD_QUALITY
                    differences[row, GOOD_MISMATCHES] += good
            elif operation == SKIP:
                blocks[0, block_count], blocks[1, block_count] = block_start, position
                block_count, block_start = block_count + 1, position + length
            elif operation == SOFT_CLIP:
                step = 1 if offset else -1
                aligned = _aligned_beside(data, read, index, -step)
                if offset == 0:  # only to spell out "=" beside the clip: these events are written over
                    _note_mismatches(
                        data, read, length, position, aligned, stretch, packed, events, event_count
                    )
                at_end = offset == 0 or offset + length == read["length"]
                gap["pool_at"] = pool_used
                found = at_end and note_clipped_gap(gap, pool, stretch, data, read, step, length, aligned)
            elif operation == INSERTION:
                for base in range(length):
                    pool[pool_used + base] = base_at(data, read, offset + base)
                gap["pool_at"] = pool_used
                found = position < read["end"] and note_gap(
                    gap, pool, stretch, position - 1, 0, length, block_start
                )
                differences[row, GAPS] += 1
            elif operation == DELETION:
                gap["pool_at"] = pool_used
                found = position + length < read["end"] and note_gap(
                    gap, pool, stretch, position - 1, length, 0, block_start
                )
                differences[row, GAPS] += 1
            if found:
                gap["read"], gap["in_cigar"] = row, operation != SOFT_CLIP
                quality = quality_at(data, read, min(offset, read["length"] - 1))
                events[event_count] = gap["id"] << QUALITY_BITS | quality
                event_count, gap_count, pool_used = (
                    event_count + 1,
                    gap_count + 1,
                    pool_used + gap["inserted"],
                )
            offset += length * uses_query(operation)
            position += length * uses_reference(operation)
        blocks[0, block_count], blocks[1, block_count] = block_start, position
        block_count += 1
        if read["mapq"] < min_mapq:
            event_count, gap_count, block_count = first_event, first_gap, first_block
    return event_count, gap_count, block_count, pool_used


@helper
def _aligned_beside(data: np.ndarray, read: Read, index: int, step: int) -> int:
    """The length of the run of M, = and X elements next to element `index`."""
    aligned = 0
    index += step
    while 0 <= index < read["operations"] and is_aligned(cigar_step(data, read, index)[0]):
        aligned += cigar_step(data, read, index)[1]
        index += step
    return aligned
