"""CNVkit's segments have no type, and do not say what is normal on X and Y."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict

from varhone.cnv.callers.fields import kind_of, number
from varhone.cnv.calls import NO_CALL, CnvCall
from varhone.genome.contigs import contig_key

_THRESHOLDS = (-1.1, -0.25, 0.2, 0.7)
"""The defaults of `cnvkit.py call`."""


def copies_from_log2(contig: str, text: str) -> float | None:
    log2 = number("log2", text, -math.inf, 30)
    if log2 is None:
        return None
    if contig_key(contig) == "Y":  # CNVkit's reference always has one
        return float(round(2**log2))
    step = bisect_left(_THRESHOLDS, log2)
    return float(step if step < len(_THRESHOLDS) else math.ceil(2 * 2**log2))


def with_sex(segments: list[CnvCall]) -> list[CnvCall]:
    """Retype X and Y by the copy number that most of each has. In doubt a segment is a call."""
    bases: defaultdict[tuple[str, str], Counter[int]] = defaultdict(Counter)
    for each in segments:
        bases[each.sample, contig_key(each.contig)][round(each.copy_number or 0)] += each.end - each.start

    def usual(sample: str, contig: str, default: int) -> int:
        return next((copies for copies, _ in bases[sample, contig].most_common(1)), default)

    def kind(segment: CnvCall) -> str:
        x, y = usual(segment.sample, "X", 2), usual(segment.sample, "Y", 0)
        contig, copies = contig_key(segment.contig), round(segment.copy_number or 0)
        if contig == "Y":
            return kind_of(copies, 1 if y or x == 1 else 0)
        if contig == "X" and copies == 2:
            return kind_of(copies, x)
        return NO_CALL if contig == "X" and copies == x == 1 and y else segment.kind

    return [segment._replace(kind=kind(segment)) for segment in segments]
