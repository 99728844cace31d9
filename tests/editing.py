"""Editing one pysam read with the code that edits batches."""

import numpy as np
import pysam

from varhone.genome.bases import decode
from varhone.synth.bams.batches import NO_QUALITY, unpack
from varhone.synth.bams.writing import batch_of
from varhone.synth.editing.changes import changes_of


def edited_read(edit, read, variants, stretch, seed):
    changes = changes_of(variants, np.zeros(len(variants), int), np.arange(len(variants)))
    _, data, (row,) = edit(batch_of(read, ()), changes, stretch, np.random.default_rng(seed))
    cigar, _, bases, qualities = unpack(data, row, stretch)
    result = pysam.AlignedSegment()
    result.reference_start, result.query_sequence = row["start"], decode(bases)
    result.cigartuples = list(map(tuple, cigar.tolist()))
    result.query_qualities = None if set(qualities) == {NO_QUALITY} else qualities.tolist()
    return result
