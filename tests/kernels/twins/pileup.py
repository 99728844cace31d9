"""One sample's pile-up. A column is an array of rows (gap, A, C, G, T) by planes."""

import math
from collections import defaultdict

import numpy as np

from tests.kernels.twins.reads import integer_tag

ROWS = "-ACGT"
COUNT, BQ, MQ, STRAND, LEFT_CLIP, RIGHT_CLIP, NM, AS, XS, PROPER, CLIPPED = PLANES = range(11)


def _observation(read, letter, quality, position=None):
    segment, length = read.segment, len(read.bases)

    def percent(name, default):
        return min(max(round(100 * integer_tag(segment, name, default) / (length + 0.001)), 0), 100)

    return letter, [
        1, quality, read.mapq, segment.is_forward,
        read.left_clip and position == read.start, read.right_clip and position == read.end - 1,
        100 - percent("NM", 0), percent("AS", length), 100 - percent("XS", 0),
        100 * segment.is_proper_pair, 100 * (read.left_clip or read.right_clip),
    ]  # fmt: skip


def _column(observations):
    by_letter, column = defaultdict(list), np.zeros((len(ROWS), len(PLANES)))
    for letter, values in observations:
        by_letter[letter].append(values)
    for row, letter in enumerate(ROWS):
        if count := len(by_letter[letter]):
            sums = np.sum(by_letter[letter], axis=0)
            means = sums.astype(np.float32) / np.float32(count)
            column[row] = [math.floor(float(mean) + 0.5) for mean in means]
            column[row, STRAND] = math.floor(float(means[STRAND] * np.float32(100)) + 0.5) / 100 * count
            column[row, [COUNT, LEFT_CLIP, RIGHT_CLIP]] = sums[[COUNT, LEFT_CLIP, RIGHT_CLIP]]
    return column


def _base_column(reads, position):
    observations = []
    for read in reads:
        operation, offset = read.over.get(position, ("N", 0))
        if operation == "M":
            observations.append(_observation(read, read.bases[offset], read.qualities[offset], position))
        elif operation == "D":
            observations.append(_observation(read, "-", read.qualities[max(offset - 1, 0)], position))
    return _column(observations)


def _slot(reads, position):
    """The insertion columns between `position` and the next."""
    shown = []
    for read in reads:
        before, after = (read.over.get(at, ("N", 0)) for at in (position, position + 1))
        insertion = [e for e in read.elements if e.operation == "I" and e.position == position + 1]
        if insertion:
            offsets = range(insertion[0].offset, insertion[0].offset + insertion[0].length)
            last = read.qualities[offsets[-1]]
            own = [(read.bases[at], last if after[0] == "D" else read.qualities[at]) for at in offsets]
            shown.append((read, own[:500], last))
        elif before[0] != "N" and after[0] != "N":
            shown.append((read, [], read.qualities[max(after[1] - 1, 0)]))
    return [
        _column(
            _observation(read, *own[index] if index < len(own) else ("-", last)) for read, own, last in shown
        )
        for index in range(max((len(own) for _, own, _ in shown), default=0))
    ]


def pile_up(reads, contig, positions):
    """For each position, its base column and then the columns of its slot."""
    reads = [read for read in reads if read.start <= positions.stop and read.end >= positions.start]
    groups = []
    for position in positions:
        slot = _slot(reads, position)
        if contig[position + 1] == "N" and position + 1 < len(contig):
            slot.append(_base_column(reads, position + 1))
        base = _base_column(reads if contig[position] != "N" else [], position)
        groups.append([base, *(column for column in slot if column.any())])
    return groups
