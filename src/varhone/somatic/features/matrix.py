"""The NeuSomatic paper's matrix: tumour and normal pile-ups on common columns, as 23 planes of 5 x 32 bytes.

The arithmetic is that of NeuSomatic 0.2.1, whose checkpoints expect it to the byte, with two exceptions. A
matrix that is still too wide after pruning is cut around the candidate, as the paper says, not resampled; and
a candidate on the last two bases of a contig is kept in view.
"""

import numpy as np

from varhone.compiled import helper, kernel, load_u8, scratch
from varhone.genome.reference import Stretch
from varhone.somatic.features.pileup import (
    BQ,
    COUNT,
    GAP_ROW,
    LEFT_CLIP,
    MAX_SLOT,
    MQ,
    NM,
    PLANES,
    RIGHT_CLIP,
    ROWS,
    STRAND,
    measure_slots,
    pile_up,
    row_of,
)
from varhone.somatic.features.pruning import prune
from varhone.somatic.scanning.candidates import DEL, INS
from varhone.somatic.scanning.windows import Window

WIDTH = 32
STORED_CHANNELS = 1 + 2 * PLANES
"""The reference, then each plane for the tumour and for the normal."""
_PAD = 7
_SPAN = 2 * _PAD + 1
_MOST_COLUMNS = _SPAN * (MAX_SLOT + 2)


def draw_matrices(window: Window, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each candidate: its bytes, its column, and the coverage of the tumour and of the normal."""
    count, tumor, normal = len(candidates), window.tumor.reads, window.normal.reads
    matrices = np.zeros((count, STORED_CHANNELS, ROWS, WIDTH), np.uint8)
    centres, coverages = np.zeros(count, np.int64), np.zeros((count, 2))
    _draw(
        (tumor.data, normal.data), (tumor.table, normal.table), window.min_mapq, window.stretch, candidates,
        scratch("cells", (2, _MOST_COLUMNS, ROWS, PLANES), float), np.empty((5, _MOST_COLUMNS), np.int64),
        np.empty(_MOST_COLUMNS), matrices, centres, coverages,
    )  # fmt: skip
    return matrices, centres, coverages


@kernel
def _draw(
    data: tuple[np.ndarray, np.ndarray],
    tables: tuple[np.ndarray, np.ndarray],
    min_mapq: int,
    stretch: Stretch,
    candidates: np.ndarray,
    cells: np.ndarray,
    integers: np.ndarray,
    reals: np.ndarray,
    matrices: np.ndarray,
    centres: np.ndarray,
    coverages: np.ndarray,
) -> None:
    columns, reference_rows, kept = integers[2], integers[3], integers[4]
    for number in range(len(candidates)):
        position, kind = candidates[number]["position"], candidates[number]["kind"]
        start = max(position - _PAD, 0)
        stop = max(min(position + _PAD + 1, stretch.contig_length - 2), position + 1 + (kind == DEL))
        span = stop - start
        for sample in range(2):
            measure_slots(data[sample], tables[sample], min_mapq, stretch, start, integers[sample][:span])
        width = 0
        for index in range(span):
            columns[index] = width
            width += 1 + max(integers[0, index], integers[1, index])
            for column in range(columns[index], width):
                reference_rows[column] = GAP_ROW
            reference_rows[columns[index]] = row_of(load_u8(stretch.codes, start + index - stretch.origin))
        columns[span] = width

        for sample in range(2):
            own, widths = cells[sample][:width], integers[sample][:span]
            _clear(own)
            pile_up(data[sample], tables[sample], min_mapq, stretch, start, widths, columns, reals, own)
        width = _omit_unobserved(cells, integers, columns[: span + 1], reference_rows)
        tumor = cells[0][:width]
        for sample in range(2):
            _fill_empty_columns(cells[sample][:width], tumor, integers[sample][:span], columns, reals)

        prune(tumor, reference_rows, _depth(tumor), kind == INS, WIDTH, reals, kept)
        site = columns[position - start + (kind == DEL)]
        remaining = centre = 0
        for column in range(width):
            if kept[column]:
                centre += column < site
                kept[remaining] = column
                remaining += 1
        centre += kind == INS
        skipped = min(max(centre - WIDTH // 2, 0), max(remaining - WIDTH, 0))
        shown = kept[skipped : skipped + min(remaining, WIDTH)]
        centres[number] = min(centre - skipped + (WIDTH - len(shown)) // 2, WIDTH - 1)
        _to_bytes(cells, reference_rows, shown, matrices[number], coverages[number])


@helper
def _clear(cells: np.ndarray) -> None:
    for column in range(len(cells)):
        for row in range(ROWS):
            for plane in range(PLANES):
                cells[column, row, plane] = 0


@helper
def _total(cells: np.ndarray, column: int) -> float:
    total = 0.0
    for row in range(ROWS):
        total += cells[column, row, COUNT]
    return total


@helper
def _omit_unobserved(
    cells: np.ndarray, widths: np.ndarray, columns: np.ndarray, reference_rows: np.ndarray
) -> int:
    """Close up each sample's insertion columns in which no read shows anything. Returns the new width."""
    width = 0
    for index in range(len(columns) - 1):
        first = columns[index]
        columns[index], reference_rows[width] = width, reference_rows[first]
        for sample in range(2):
            own, target = cells[sample], width
            for column in range(first, first + 1 + widths[sample, index]):
                if column == first or _total(own, column) > 0:
                    for row in range(ROWS if target < column else 0):
                        for plane in range(PLANES):
                            own[target, row, plane], own[column, row, plane] = own[column, row, plane], 0
                    target += 1
            widths[sample, index] = target - width - 1
        width += 1 + max(widths[0, index], widths[1, index])
        for column in range(columns[index] + 1, width):
            reference_rows[column] = GAP_ROW
    columns[len(columns) - 1] = width
    return width


@helper
def _depth(cells: np.ndarray) -> float:
    depth = 0.0
    for column in range(len(cells)):
        depth = max(depth, _total(cells, column))
    return depth


@helper
def _maxima(cells: np.ndarray, rows: int, out: np.ndarray) -> None:
    """Each plane's largest value in the first `rows` rows, but the depth for the counts."""
    for plane in range(PLANES):
        out[plane] = 0
    for column in range(len(cells)):
        for row in range(rows):
            for plane in range(PLANES):
                out[plane] = max(out[plane], cells[column, row, plane])
    out[COUNT] = _depth(cells)


@helper
def _fill_empty_columns(
    cells: np.ndarray, tumor: np.ndarray, widths: np.ndarray, columns: np.ndarray, filler: np.ndarray
) -> None:
    """Show as gaps the positions that a sample does not cover, then the columns only the other one needs."""
    covered = _depth(cells) > 0
    _maxima(cells if covered else tumor, ROWS, filler)
    for index in range(len(widths)):
        if _total(cells, columns[index]) == 0:
            for plane in range(PLANES if covered else NM):
                cells[columns[index], GAP_ROW, plane] = filler[plane]
    _maxima(cells, GAP_ROW + 1, filler)
    filler[LEFT_CLIP] = filler[RIGHT_CLIP] = 0
    for index in range(len(widths)):
        for column in range(columns[index] + 1 + widths[index], columns[index + 1]):
            for plane in range(PLANES):
                cells[column, GAP_ROW, plane] = filler[plane]


@helper
def _to_bytes(
    cells: np.ndarray, reference_rows: np.ndarray, shown: np.ndarray, matrix: np.ndarray, coverage: np.ndarray
) -> None:
    margin = (WIDTH - len(shown)) // 2
    for sample in range(2):
        for column in shown:
            coverage[sample] = max(coverage[sample], _total(cells[sample], column))
        largest_count = 0.0
        for plane in range(PLANES):
            largest = 0.0
            for column in shown:
                for row in range(ROWS):
                    largest = max(largest, cells[sample, column, row, plane])
            if plane == COUNT:
                largest_count = largest
            if plane == COUNT or STRAND <= plane <= RIGHT_CLIP:
                divisor = largest_count + 1e-5
            else:
                divisor = max(largest, 41.0 if plane == BQ else 70.0 if plane == MQ else 100.0)
            for index in range(len(shown)):
                for row in range(ROWS):
                    value = cells[sample, shown[index], row, plane]
                    if value > 0:
                        matrix[1 + 2 * plane + sample, row, margin + index] = int(
                            min(value / divisor, 1.0) * 255
                        )
    for index in range(len(shown)):
        share = _total(cells[0], shown[index]) / (coverage[0] + 1e-5)
        matrix[0, reference_rows[shown[index]], margin + index] = int(share * 255)
