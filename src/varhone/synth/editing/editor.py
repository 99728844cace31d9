"""Editing a sample's reads, short or long, so that nothing but their bases tells which were edited."""

import numpy as np

from varhone.genome.reference import Stretch
from varhone.reads.flags import PAIRED
from varhone.somatic.learning.library import LONGEST_SHORT_READ
from varhone.synth.bams.batches import NO_TAG, Batch
from varhone.synth.editing.changes import Changes
from varhone.synth.editing.long_reads import edit_long_reads
from varhone.synth.editing.short_reads import edit_reads, edits_and_scores
from varhone.synth.hashing import salt_of
from varhone.synth.traits import Traits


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
