"""Which of the changes on a haplotype arose together, and which are older."""

import numpy as np

from varhone.genome.bases import decode, encode
from varhone.somatic.respelling.edits import Edit, edits_between
from varhone.somatic.rules import MAX_MNV
from varhone.somatic.scanning.gaps import CODE_BITS, is_gap
from varhone.somatic.scanning.tally import READS, Tally
from varhone.somatic.scanning.windows import Window
from varhone.somatic.weighing.support import FLANK

BESIDE = 5
"""The most unchanged bases between two changes of one event; for an SNV, the gap's length at most."""
_GERMLINE_SHARE = 0.2


def most_reads_of_a_part(gap_reads: int) -> int:
    """Clipped reads show the changes beside a gap without it; one in far more reads than this is older."""
    return 4 * gap_reads + 4


class History:
    """What both samples of a window say of the age of a change."""

    def __init__(self, window: Window, tumor: Tally, normal: Tally) -> None:
        self._window, self._tumor, self._normal = window, tumor, normal

    def is_germline(self, ids: np.ndarray) -> np.ndarray:
        depth = self._window.normal.scan.depth(ids >> CODE_BITS)
        return self._normal.lookup(ids)[READS] >= np.maximum(_GERMLINE_SHARE * depth, 2)

    def less_inherited(self, haplotype: str, reference: str, start: int) -> tuple[str, list[Edit]]:
        """The reference with the germline SNVs that help explain the haplotype, and the edits left over."""
        edits, normal = edits_between(haplotype, reference, start), self._normal
        near = normal.ids[slice(*np.searchsorted(normal.positions, [start, start + len(reference)]))]
        for snv in near[~is_gap(near) & self.is_germline(near)].tolist():
            at = (snv >> CODE_BITS) - start
            changed = reference[:at] + decode(np.array([snv & 15])) + reference[at + 1 :]
            if len(fewer := edits_between(haplotype, changed, start)) < len(edits):
                reference, edits = changed, fewer
        return reference, edits

    def event(self, edits: list[Edit], given: Edit, gap_id: int) -> Edit | None:
        """The gap most like the given one, joined with the changes beside it that arose with it."""
        alike = [index for index, edit in enumerate(edits) if edit.growth * given.growth > 0]
        # With no such gap left, it was the aligner's way to spell a few substituted bases.
        alike = alike or [
            index for index, edit in enumerate(edits) if abs(edit.start - given.start) <= BESIDE
        ]
        if not alike:
            return None
        low = high = min(
            alike, key=lambda n: (abs(edits[n].growth - given.growth), abs(edits[n].start - given.start))
        )
        beside = min(BESIDE, abs(edits[low].growth) or 1)
        reads = int(self._tumor.lookup(np.array([gap_id]))[READS, 0])

        def joins(edit: Edit, unchanged: int) -> bool:
            return unchanged <= (BESIDE if edit.growth else beside) and not self._is_older(edit, reads)

        slide = self._slide(edits[low]) if edits[low].growth else 0
        while low > 0 and joins(edits[low - 1], edits[low].start - edits[low - 1].stop):
            low -= 1
        while high + 1 < len(edits) and joins(
            edits[high + 1], edits[high + 1].start - edits[high].stop - slide
        ):
            high, slide = high + 1, 0
        start, stop, bases = edits[low]
        for edit in edits[low + 1 : high + 1]:
            bases, stop = bases + self._window.stretch.sequence(stop, edit.start) + edit.bases, edit.stop
        ref = self._window.stretch.sequence(start, stop)
        while ref and bases and ref[-1] == bases[-1]:
            ref, bases = ref[:-1], bases[:-1]
        while ref and bases and ref[0] == bases[0]:
            start, ref, bases = start + 1, ref[1:], bases[1:]
        return (
            Edit(start, start + len(ref), bases)
            if start > 0 and (len(ref) != len(bases) or 1 < len(ref) <= MAX_MNV)
            else None
        )

    def _slide(self, gap: Edit) -> int:
        """How far right a gap could lie as well, up to a few bases: a longer repeat parts two events."""
        after = self._window.stretch.sequence(gap.stop, gap.stop + BESIDE - 1)
        shifted = (gap.bases or self._window.stretch.sequence(gap.start, gap.stop)) + after
        return next((n for n, (a, b) in enumerate(zip(after, shifted, strict=False)) if a != b), len(after))

    def _is_older(self, edit: Edit, reads: int) -> bool:
        """Whether a change is germline, or is in far more reads than the gap beside it."""
        if edit.growth:
            gaps = self._window.normal.scan.gaps
            low, high = np.searchsorted(
                gaps["id"], np.array([edit.start - FLANK, edit.stop + 2]) << CODE_BITS
            )
            near = gaps[low:high]
            return bool(self.is_germline(near["id"][near["inserted"] - near["deleted"] == edit.growth]).any())
        ids = edit.start << CODE_BITS | encode(edit.bases).astype(np.int64)
        is_common = not self._window.read_type.is_long and self._tumor.lookup(ids)[
            READS, 0
        ] > most_reads_of_a_part(reads)
        return bool(is_common or self.is_germline(ids)[0])
