"""Cutting regions into spans that can run on their own."""

from typing import NamedTuple

from varhone.genome.regions import Regions, merge

SPAN_BASES = 1_000_000
_SPANS_WANTED = 16
_SMALLEST_SPAN = 100_000
# Indexes point to 16 kb tiles, so jumping a smaller gap would inflate the same blocks twice.
_GAP_WORTH_A_SEEK = 30_000


class Span(NamedTuple):
    contig: str
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start


def plan_spans(regions: Regions, contigs: list[str], margin: int) -> list[Span]:
    """Disjoint spans, in the order of `contigs`, that cover the regions and `margin` bases before them."""
    spans = [
        Span(contig, max(start - margin, 0), stop)
        for contig in contigs
        for start, stop in merge(regions.on(contig), _GAP_WORTH_A_SEEK).tolist()
    ]
    longest = min(max(sum(span.size for span in spans) // _SPANS_WANTED, _SMALLEST_SPAN), SPAN_BASES)
    cut = []
    for contig, start, stop in spans:
        pieces = -(-(stop - start) // longest)
        cuts = [start + (stop - start) * piece // pieces for piece in range(pieces + 1)]
        cut += [Span(contig, cuts[piece], cuts[piece + 1]) for piece in range(pieces)]
    return cut
