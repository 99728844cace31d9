"""Judging CNV calls against a truth set, by the targets that they share."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

from varhone.cnv.calls import DEL, DUP, NO_CALL, CnvCall
from varhone.cnv.cohort import Targets
from varhone.cnv.targets import LONGEST_CONTIG
from varhone.files import PathArg
from varhone.genome.contigs import contig_key
from varhone.genome.regions import Regions, bed_lines


def read_unknown(bed: PathArg) -> Regions:
    """The file may be empty, as when the truth is known everywhere."""
    return Regions(
        (contig, min(start, LONGEST_CONTIG), min(end, LONGEST_CONTIG))
        for _, contig, start, end in bed_lines(bed)
    )


class _Track:
    """One sample's events on one contig. They may overlap."""

    def __init__(self, events: list[CnvCall]) -> None:
        self._events = sorted(events, key=lambda event: (event.start, event.end, event.kind))
        self._starts = [event.start for event in self._events]
        self._reach = list(accumulate((event.end for event in self._events), max))

    def under(self, start: int, end: int) -> list[CnvCall]:
        near = self._events[bisect_right(self._reach, start) : bisect_left(self._starts, end)]
        return [event for event in near if event.end > start]


class Truth:
    """If `complete`, a place with no event is normal unless it touches `unknown`; else it is not judged."""

    def __init__(
        self,
        events: Sequence[CnvCall],
        targets: Targets,
        unknown: Regions | None = None,
        complete: bool | None = None,
    ) -> None:
        if complete is None:  # a table that lists normal places is a set of genotyped loci
            complete = unknown is not None or all(event.kind != NO_CALL for event in events)
        self._targets, self._complete = targets, complete
        self._unknown = Regions((contig_key(contig), start, end) for contig, start, end in unknown or ())
        grouped = defaultdict(list)
        for event in events:
            grouped[event.sample, contig_key(event.contig)].append(event)
        self._tracks = {place: _Track(members) for place, members in grouped.items()}

    def label(self, call: CnvCall) -> tuple[str, float | None] | None:
        """The true kind at a call and the copy number that the truth states there; None if not judged.

        A call with under half of its targets in events of its own kind, but some, is not judged: the caller
        set its bounds, and neither keeping it nor rejecting it is right.
        """
        events = self.under(call)
        if not events:
            return (NO_CALL, None) if self.covers(call) else None
        own = any(event.kind == call.kind for event in events)
        for kind in (call.kind,) if own else (DEL, DUP):
            if confirming := self.confirming(call, kind):
                return kind, confirming[0].copy_number
        return None if own else (NO_CALL, next((e.copy_number for e in events if e.kind == NO_CALL), None))

    def under(self, call: CnvCall) -> list[CnvCall]:
        """The sample's events that the call touches, from left to right."""
        track = self._tracks.get((call.sample, contig_key(call.contig)))
        return track.under(call.start, call.end) if track else []

    def covers(self, call: CnvCall) -> bool:
        """Whether the truth says anything about the call's place."""
        return bool(self.under(call)) or (self._complete and not self.is_unknown(call))

    def is_unknown(self, call: CnvCall) -> bool:
        return self._unknown.overlaps(contig_key(call.contig), call.start, call.end)

    def confirming(self, call: CnvCall, kind: str) -> list[CnvCall]:
        """The events of `kind` under the call, largest share first, if they hold half of its targets."""
        events = [event for event in self.under(call) if event.kind == kind]
        if not events:
            return []
        covered = self._targets.under(call.contig, call.start, call.end)
        shares = {}
        for event in events:
            rows = self._targets.under(event.contig, event.start, event.end)
            shares[event] = range(max(rows.start, covered.start), min(rows.stop, covered.stop))
        inside = len(shares[events[0]] if len(events) == 1 else set().union(*shares.values()))
        return sorted(events, key=lambda e: -len(shares[e])) if inside and 2 * inside >= len(covered) else []
