"""Grouping spans of the genome into parts that hold about as many bytes of reads each."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise

from varhone.execution.plan import Span

Weigh = Callable[[str, int, int], int]
"""The bytes that the indexes show for a contig, from a start to a stop."""

_TILE = 1 << 14
"""An index tells nothing finer, and a seek into a tile reads it from its beginning."""
_PIECES_A_PART = 4
_SPAN_BYTES, _SEEK_BYTES = 1 << 10, 1 << 17
"""What a span costs beyond its bytes: any span, and one with reads."""
_PARTS_WANTED, _SMALLEST_PART, _LARGEST_PART = 64, 4 << 20, 32 << 20
_BATCH_JOB_BYTES = 4 << 30


def parts_for_a_pool(total_bytes: int) -> int:
    """Not by the number of workers, so that a run can be resumed on others."""
    return math.ceil(total_bytes / min(max(total_bytes / _PARTS_WANTED, _SMALLEST_PART), _LARGEST_PART))


def parts_for_batch_jobs(total_bytes: int) -> int:
    return math.ceil(total_bytes / _BATCH_JOB_BYTES)


def balance(
    spans: list[Span], weigh: Weigh, count: int | Callable[[int], int], halo: int
) -> list[list[Span]]:
    """Exactly `count` parts, some maybe empty, that hold the spans' bases in order.

    `count` may be a function of the bytes in all. Reading a span begins `halo` bases before it.
    """
    sizes = [weigh(contig, max(start - halo, 0), stop) for contig, start, stop in spans]
    count = count if isinstance(count, int) else max(count(sum(sizes)), 1)
    grain = max(sum(map(_cost, sizes)) // (count * _PIECES_A_PART), 1)

    def cut(contig: str, start: int, stop: int, size: int) -> Iterator[tuple[int, int]]:
        """Each piece's stop and bytes."""
        middle = (start // _TILE + (stop - 1) // _TILE + 1) // 2 * _TILE
        if size <= grain or middle <= start:
            yield stop, size
        else:
            for first, last in pairwise((start, middle, stop)):
                yield from cut(contig, first, last, weigh(contig, first, last))

    pieces = []
    for span, size in zip(spans, sizes, strict=True):
        found = list(cut(span.contig, max(span.start - halo, 0), span.stop, size))
        # Cut a halo after a tile begins, the next piece reads nothing of the tile before.
        pieces += [(span, min(stop + halo, span.stop), bytes_) for stop, bytes_ in found]
        pieces[-1] = span, span.stop, found[-1][1] + _cost(size) - size

    parts: list[list[Span]] = [[] for _ in range(count)]
    passed, total, previous, start = 0, sum(cost for *_, cost in pieces), None, 0
    for span, stop, cost in pieces:
        part = parts[(2 * passed + cost) * count // (2 * total + 1)]
        if span is not previous:
            start = span.start
        elif part and start < stop:
            start = part.pop().start
        if start < stop:
            part.append(Span(span.contig, start, stop))
        passed, previous, start = passed + cost, span, stop
    return parts


def _cost(size: int) -> int:
    return size + (_SEEK_BYTES if size else _SPAN_BYTES)
