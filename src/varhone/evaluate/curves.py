"""How the counts of calls grow as the limit on their score is lowered."""

from collections.abc import Collection, Hashable, Iterable
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple


class Cut(NamedTuple):
    """The calls that score at least `limit`."""

    limit: float
    calls: int
    true: int
    found: int
    """The distinct true events that they find."""

    @property
    def precision(self) -> float:
        return self.true / self.calls


def cuts_of(scored: Iterable[tuple[float, Collection[Hashable]]]) -> list[Cut]:
    """One for each score, best first; from each call's score and the true events that it finds."""
    cuts, calls, true, found = [], 0, 0, set[Hashable]()
    for limit, tied in groupby(sorted(scored, key=itemgetter(0), reverse=True), key=itemgetter(0)):
        for _, events in tied:
            calls, true = calls + 1, true + bool(events)
            found.update(events)
        cuts.append(Cut(limit, calls, true, len(found)))
    return cuts
