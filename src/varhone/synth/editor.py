"""Editing a sample's reads, short or long, so that nothing but their bases tells which were edited."""

from typing import NamedTuple

import numpy as np

from varhone.genome.reference import Reference, Stretch
from varhone.reads.flags import PAIRED
from varhone.somatic.inputs import Inputs
from varhone.somatic.library import LONGEST_SHORT_READ
from varhone.synth.bams import ReadPool, spans_of
from varhone.synth.batches import NO_TAG, TAGS, Batch
from varhone.synth.changes import Changes
from varhone.synth.editing import MARGIN, edit_reads, edits_and_scores
from varhone.synth.hashing import salt_of
from varhone.synth.long_editing import edit_long_reads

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


def surroundings(reference: Reference, batch: Batch) -> Stretch:
    """All the reference that editing a batch can need."""
    pad = MARGIN + int(batch.table["length"].max())
    start, stop = int(batch.table["start"].min()), int(batch.table["end"].max())
    return reference.stretch(batch.contig, start - pad, stop + pad)


def _are_long(table: np.ndarray) -> np.ndarray:
    """A noisy read counts as long at any length: short reads' scores would clip most of it."""
    is_noisy = table["gaps"] > 3 + table["unclipped"] / 100
    return (table["flag"] & PAIRED == 0) & ((table["length"] > LONGEST_SHORT_READ) | is_noisy)


class Editor:
    """Every read that is to be written must pass through `edit`, with or without changes."""

    def __init__(self, samples: list[Traits], seed: int) -> None:
        self._tags = min((traits.tags for traits in samples), key=len)
        self._all_long = all(traits.is_long for traits in samples)
        self._generator = np.random.default_rng(salt_of("edits", seed))

    def edit(self, batch: Batch, changes: Changes, stretch: Stretch) -> Batch:
        """The batch that is given is used up. `stretch` holds its `surroundings`."""
        batch.keep_tags(self._tags)
        in_long = (self._all_long | _are_long(batch.table))[changes.table["row"]]
        for edit, chosen in ((edit_reads, ~in_long), (edit_long_reads, in_long)):
            if chosen.any():
                batch = edit(batch, changes._replace(table=changes.table[chosen]), stretch, self._generator)
        rows = np.unique(changes.table["row"])
        batch.table["edited"][rows] = True
        if self._tags:
            tags = batch.table["tags"][:, :2]  # NM and AS
            fresh = edits_and_scores(batch.data, batch.table.take(rows), stretch)
            tags[rows] = np.where(tags[rows] == NO_TAG, NO_TAG, fresh)
        return batch
