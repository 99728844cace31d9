"""Verdicts that overlap, reduced to the best supported of each event."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from varhone.cnv.calls import NO_CALL, CnvCall, Verdict
from varhone.genome.contigs import contig_key

_CONFIDENT = 0.9


def leaders(verdicts: Sequence[Verdict]) -> list[int]:
    """For each of one sample's verdicts, the one that stands for it. Those do not overlap each other."""
    by_contig, chosen = defaultdict(list), list(range(len(verdicts)))
    for row, verdict in enumerate(verdicts):
        by_contig[contig_key(verdict.original.contig)].append(row)
    for rows in by_contig.values():
        for row, leader in zip(rows, _leaders_on_contig([verdicts[row] for row in rows]), strict=True):
            chosen[row] = rows[leader]
    return chosen


def _leaders_on_contig(verdicts: Sequence[Verdict]) -> list[int]:
    starts, ends, sizes, strengths, probabilities = np.array([
        (v.original.start, v.original.end, v.evidence.usable_targets, abs(v.evidence.z_score or 0),
         v.probability or 0)
        for v in verdicts
    ]).T  # fmt: skip

    def touching(row: int) -> np.ndarray:
        return (starts < ends[row]) & (ends > starts[row])

    # A kept call holds an event in half of its targets, so one of under half its size is only a part.
    is_part = [
        (touching(row) & (sizes > 2 * size) & (probabilities > _CONFIDENT)).any()
        for row, size in enumerate(sizes)
    ]
    chosen = np.full(len(verdicts), -1)
    # Of calls with the same evidence the tightest leads, and of those with none the widest.
    for row in np.lexsort((starts, np.where(sizes, ends - starts, starts - ends), -strengths, is_part)):
        if chosen[row] < 0:
            chosen[touching(row) & (chosen < 0)] = chosen[row] = row
    return chosen.tolist()


def merged(verdicts: Sequence[Verdict]) -> list[Verdict]:
    """One verdict for each event, whose `caller` names all that called it.

    Rejected calls merge apart, and so do those that could not be assessed.
    """
    groups = defaultdict(list)
    for row, verdict in enumerate(verdicts):
        rejected_kind = verdict.original.kind if verdict.call == NO_CALL else None
        groups[verdict.original.sample, verdict.call, rejected_kind, verdict.probability is None].append(row)
    sources = defaultdict(set)
    for rows in groups.values():
        for row, leader in zip(rows, leaders([verdicts[row] for row in rows]), strict=True):
            sources[rows[leader]].update(_source(verdicts[row].original).split(","))
    return [
        verdicts[row]._replace(original=verdicts[row].original._replace(caller=",".join(sorted(names))))
        for row, names in sorted(sources.items())
    ]


def _source(call: CnvCall) -> str:
    """The tool, or else the file's name."""
    return call.caller or Path(call.source.rpartition(",")[0]).name
