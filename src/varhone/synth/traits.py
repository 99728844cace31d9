"""What a sample's reads are like, so that edited ones can be made to match."""

from typing import NamedTuple

import numpy as np

from varhone.somatic.inputs import Inputs
from varhone.synth.bams.batches import TAGS, surroundings
from varhone.synth.bams.reading import ReadPool, spans_of
from varhone.synth.editing.short_reads import edits_and_scores

_SAMPLED_READS = 200


class Traits(NamedTuple):
    is_long: bool
    gap_rate: float
    """Gaps per aligned base."""
    tags: tuple[str, ...]
    """Those that edited reads can keep true: scores only if the aligner's are BWA-MEM's."""


def traits_of(inputs: Inputs) -> Traits:
    """What the tumour's first reads say of it."""
    lengths = inputs.tumor.lengths
    pool = ReadPool([inputs.tumor], inputs.reference, lengths)
    gaps = bases = agreed = count = 0
    for batch in (batch for span in spans_of(inputs.regions, lengths) for batch in pool.batches(span)):
        table = batch.table[: _SAMPLED_READS - count]
        scores = edits_and_scores(batch.data, table, surroundings(inputs.reference, batch))[:, 1]
        agreed += int(np.count_nonzero(table["tags"][:, TAGS.index("AS")] == scores))
        gaps, bases = gaps + int(table["gaps"].sum()), bases + int(table["unclipped"].sum())
        count += len(table)
        if count == _SAMPLED_READS:
            break
    is_long = inputs.read_type.is_long
    return Traits(is_long, gaps / max(bases, 1), () if is_long else TAGS if agreed > 0.6 * count else ("NM",))
