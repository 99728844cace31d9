"""Keeping a sample's own recurrent noise out of the normal, as when only the tumour's library has it."""

import math
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import numpy as np

from varhone.genome.bases import decode
from varhone.genome.reference import Stretch
from varhone.somatic.weighing.evidence import Support
from varhone.synth.bams.batches import Batch, unpack
from varhone.synth.sites.drawing import Sequence
from varhone.synth.sites.index import Overlaps
from varhone.synth.survey import Allele

MIN_FRAGMENTS = 3
_MOST_FRACTION = 0.3
_DEVIATIONS = 3.1
"""A heterozygous allele falls this far short of half once in 1,000 times."""
_FLANK = 3


def is_noise(support: Support) -> bool:
    """Whether an allele recurs, and yet is clearly too rare to be heterozygous."""
    _, alt, depth = support
    return MIN_FRAGMENTS <= alt < _MOST_FRACTION * depth and depth - 2 * alt > _DEVIATIONS * math.sqrt(depth)


class Hidden:
    """An allele whose fragments are left out of the normal."""

    def __init__(self, allele: Allele, sequence: Sequence) -> None:
        self.variant = variant = allele.variant
        flank = _FLANK * variant.is_indel
        self._ends = variant.position - flank, allele.interval[2] + flank
        around = sequence.between(*self._ends)
        self._haplotype = around[:flank] + variant.alt + around[flank + len(variant.ref) :]

    def is_in(self, text: str, places: np.ndarray) -> bool:
        first, last = places.searchsorted(self._ends).tolist()
        if first == last:
            return False
        # An indel that was clipped away still shows in the bases, read from the side that is aligned.
        if text.startswith(self._haplotype, first) or text.endswith(self._haplotype, 0, last):
            return True
        return (
            self.variant.is_indel and first > 0 and last < len(text) and last - first == len(self._haplotype)
        )


def showing(batch: Batch, under: Overlaps[Hidden], stretch: Stretch) -> Iterator[int]:
    """The fragment of each read that shows an allele under it."""
    pairs = zip(under.rows.tolist(), under.numbers.tolist(), strict=True)
    for row, its_pairs in groupby(pairs, itemgetter(0)):
        read = unpack(batch.data, batch.table[row], stretch)
        text = decode(read.bases)
        if any(under.sites[number].is_in(text, read.places) for _, number in its_pairs):
            yield int(batch.table["fragment"][row])
