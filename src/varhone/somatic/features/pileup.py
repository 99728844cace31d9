"""The gap-augmented pile-up of one sample around a candidate, from which any matrix layout is drawn.

Each reference position has a base column, followed by a slot of insertion columns. A cell is a column,
a row (gap, A, C, G, T) and a plane.
"""

import numpy as np

from varhone.compiled import helper, load_u8
from varhone.genome.reference import Stretch
from varhone.reads.flags import PROPER_PAIR, REVERSE
from varhone.reads.records import (
    DELETION,
    INSERTION,
    SKIP,
    Read,
    base_at,
    cigar_step,
    clipped_ends,
    integer_tag,
    is_aligned,
    is_base,
    move_to,
    quality_at,
    reads_overlapping,
    tag_name,
    uses_query,
    uses_reference,
)

GAP_ROW, ROWS = 0, 5
COUNT, BQ, MQ, STRAND, LEFT_CLIP, RIGHT_CLIP, NM, AS, XS, PROPER, CLIPPED = range(11)
PLANES = CLIPPED + 1
MAX_SLOT = 500
"""Longer insertions are cut off here; a matrix shows only their first few columns anyway."""
_NM, _AS, _XS = tag_name("NM"), tag_name("AS"), tag_name("XS")


@helper
def row_of(code: int) -> int:
    """The row of a base code; the gap row for anything but A, C, G and T."""
    return (0x400030210 >> 4 * code) & 15


@helper
def measure_slots(
    data: np.ndarray, table: np.ndarray, min_mapq: int, stretch: Stretch, start: int, widths: np.ndarray
) -> None:
    """Set widths[i] to the columns that this sample needs after position start + i."""
    for index in range(len(widths)):
        widths[index] = 0
    first, last = reads_overlapping(table, start, start + len(widths) + 1)
    for row in range(first, last):
        read = table[row]
        if read["operations"] == 1 or read["mapq"] < min_mapq:
            continue
        begin, at, _ = move_to(data, read, start - 1)
        slot = at - 1 - start
        for index in range(begin, read["operations"]):
            operation, length = cigar_step(data, read, index)
            if slot >= len(widths):
                break
            if uses_reference(operation):
                slot += length
            elif operation == INSERTION and 0 <= slot < len(widths):
                widths[slot] = max(widths[slot], min(length, MAX_SLOT))
    for index in range(len(widths)):
        widths[index] += _is_displaced(stretch, start + index + 1)


@helper
def _is_displaced(stretch: Stretch, position: int) -> bool:
    """What reads show at a reference N goes into one more column of the slot before it."""
    return position < stretch.contig_length and not is_base(load_u8(stretch.codes, position - stretch.origin))


@helper
def _percent(data: np.ndarray, read: Read, tag: int, default: int) -> int:
    return min(max(int(100 * integer_tag(data, read, tag, default) / (read["length"] + 0.001) + 0.5), 0), 100)


@helper
def _observe(cells: np.ndarray, column: int, row: int, quality: int, traits: np.ndarray) -> None:
    for plane in range(PLANES):
        cells[column, row, plane] += traits[plane]
    cells[column, row, BQ] += quality


@helper
def pile_up(
    data: np.ndarray,
    table: np.ndarray,
    min_mapq: int,
    stretch: Stretch,
    start: int,
    widths: np.ndarray,
    columns: np.ndarray,
    traits: np.ndarray,
    cells: np.ndarray,
) -> None:
    """Fill zeroed `cells`, where position start + i has column columns[i]. `traits` is scratch."""
    first, last = reads_overlapping(table, start, start + len(widths) + 1)
    for row in range(first, last):
        read = table[row]
        if read["end"] <= start or read["mapq"] < min_mapq:
            continue
        left_clip, right_clip = clipped_ends(data, read)
        traits[COUNT], traits[BQ], traits[MQ] = 1, 0, read["mapq"]
        traits[STRAND], traits[LEFT_CLIP], traits[RIGHT_CLIP] = read["flag"] & REVERSE == 0, 0, 0
        if not read["memo"]:  # looked up once: a long read's tags can run to many kB
            edits, second_best = _percent(data, read, _NM, 0), _percent(data, read, _XS, 0)
            read["memo"] = (
                1 << 24 | edits << 16 | second_best << 8 | _percent(data, read, _AS, read["length"])
            )
        traits[NM], traits[XS] = 100 - (read["memo"] >> 16 & 255), 100 - (read["memo"] >> 8 & 255)
        traits[AS] = read["memo"] & 255
        traits[PROPER], traits[CLIPPED] = (
            100 * (read["flag"] & PROPER_PAIR != 0),
            100 * (left_clip | right_clip),
        )
        _pile_read(data, read, left_clip, right_clip, stretch, start, widths, columns, traits, cells)
    _to_means(cells)


@helper
def _pile_read(
    data: np.ndarray,
    read: Read,
    left_clip: bool,
    right_clip: bool,
    stretch: Stretch,
    start: int,
    widths: np.ndarray,
    columns: np.ndarray,
    traits: np.ndarray,
    cells: np.ndarray,
) -> None:
    span = len(widths)
    begin, at, offset = move_to(data, read, start - 1)
    at -= start
    inside = False  # whether the read has reached the slot before `at`
    inserted = inserted_from = 0
    # One step past the last element closes a slot that a final insertion opened.
    for index in range(begin, read["operations"] + 1):
        if at > span:
            break
        operation, length = cigar_step(data, read, index) if index < read["operations"] else (SKIP, 1)
        if operation == INSERTION:
            inserted, inserted_from = length, offset
        elif uses_reference(operation):
            steps = length if operation != SKIP else min(inserted, 1)
            for step in range(max(0, -at), min(steps, span + 1 - at)):
                here = at + step
                next_offset = offset + step * is_aligned(operation)
                last_offset = inserted_from + inserted - 1 if inserted and step == 0 else next_offset - 1
                quality = quality_at(data, read, max(last_offset, 0))
                displaced = _is_displaced(stretch, start + here)
                filled = inserted if step == 0 else 0
                if here > 0 and (inside or step > 0 or filled > 0):
                    for column in range(widths[here - 1] - displaced):
                        row, own = GAP_ROW, quality
                        if column < filled:
                            source = inserted_from + column
                            row = row_of(base_at(data, read, source))
                            if row == GAP_ROW:
                                continue
                            own = quality if operation == DELETION else quality_at(data, read, source)
                        _observe(cells, columns[here - 1] + 1 + column, row, own, traits)
                if operation == SKIP or (here == 0 if displaced else here == span):
                    continue
                column = columns[here - 1] + widths[here - 1] if displaced else columns[here]
                row = GAP_ROW
                if operation != DELETION:
                    row, quality = (
                        row_of(base_at(data, read, next_offset)),
                        quality_at(data, read, next_offset),
                    )
                    if row == GAP_ROW:
                        continue
                _observe(cells, column, row, quality, traits)
                cells[column, row, LEFT_CLIP] += left_clip and start + here == read["start"]
                cells[column, row, RIGHT_CLIP] += right_clip and start + here == read["end"] - 1
            at, inserted, inside = at + length, 0, operation != SKIP
        offset += length * uses_query(operation)


@helper
def _to_means(cells: np.ndarray) -> None:
    for column in range(len(cells)):
        for row in range(ROWS):
            count = np.float32(cells[column, row, COUNT])
            if count == 0:
                continue
            for plane in range(BQ, PLANES):
                mean = np.float32(cells[column, row, plane]) / count
                if plane == STRAND:
                    cells[column, row, plane] = (
                        int(mean * np.float32(100) + 0.5) / 100 * cells[column, row, COUNT]
                    )
                elif plane != LEFT_CLIP and plane != RIGHT_CLIP:
                    cells[column, row, plane] = int(mean + 0.5)
