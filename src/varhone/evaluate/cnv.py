"""Precision, recall and copy-number error of CNV calls, before and after polishing."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from varhone.cnv.callers import read_truth
from varhone.cnv.callers.fields import is_sex_contig
from varhone.cnv.calls import DEL, DUP, NO_CALL, CnvCall
from varhone.cnv.cohort import Targets
from varhone.cnv.ploidy import choose_build
from varhone.cnv.targets import read_targets
from varhone.errors import InputError
from varhone.evaluate.cnv_results import Result, read_results
from varhone.evaluate.cnv_strata import ALL, Strata, Stratum
from varhone.evaluate.cnv_truth import Truth, read_unknown
from varhone.evaluate.curves import Cut, cuts_of
from varhone.files import PathArg
from varhone.frames import data_frame
from varhone.genome.contigs import contig_key
from varhone.tables import cell, escaped

if TYPE_CHECKING:
    from pandas import DataFrame

_log = logging.getLogger(__name__)
_KINDS = (DEL, DUP, NO_CALL)


class CnvScore(NamedTuple):
    """A measure is None where it has nothing to count. docs/cnv-formats.md defines each."""

    by: str
    stratum: str
    stage: str
    """"before" or "after" polishing."""
    calls: int
    true: int
    precision: float | None
    del_precision: float | None
    dup_precision: float | None
    events: int
    recall: float | None
    copy_number_error: float | None
    spearman: float | None
    true_kept: float | None = None
    false_dropped: float | None = None
    copies_improved: float | None = None
    copies_worsened: float | None = None
    brier: float | None = None


class CnvEvaluation(NamedTuple):
    scores: list[CnvScore]
    """Those of all calls come first."""
    confusion: dict[str, Counter[tuple[str, str]]]
    """For each stage, calls by their true and their called kind."""
    not_judged: int
    curve: list[Cut]
    """The counts of the final calls at each least probability. A call without one is kept at them all."""

    def to_pandas(self) -> "DataFrame":
        """A row for each score, with the columns that the command prints."""
        return data_frame(self.scores, CnvScore._fields)


class _Judged(NamedTuple):
    """One call at one stage."""

    kind: str
    true_kind: str
    found: list[CnvCall]
    """The events that confirm it; none for a false or a rejected call."""
    copies: float | None
    true_copies: float | None
    squared_error: float | None
    claim: tuple[float, list[CnvCall]]
    """Its probability, and the events that would confirm it if it were kept."""


def evaluate_cnv(
    results: Sequence[PathArg],
    truth: Sequence[PathArg],
    *,
    targets: PathArg | Targets,
    unknown: PathArg | None = None,
    complete: bool | None = None,
    build: str | None = None,
) -> CnvEvaluation:
    """Score our own tables and VCFs, or any caller's files, pooled.

    A `complete` truth set lists every CNV outside the BED file `unknown`; otherwise only calls that touch
    its rows are judged. By default it is complete unless it lists normal places and `unknown` is not given.
    """
    kit = targets if isinstance(targets, Targets) else read_targets(targets)
    calls = read_results(results)
    rows = _distinct(read_truth(truth, sorted({result.before.sample for result in calls})))
    _check_fit([result.before for result in calls], rows, kit)
    judge = Truth(rows, kit, read_unknown(unknown) if unknown else None, complete)
    strata = Strata(kit, choose_build(build, kit))

    events = defaultdict[Stratum, set[CnvCall]](set)
    for row in rows:
        if row.kind != NO_CALL and kit.under(row.contig, row.start, row.end):
            for stratum in strata.of(row):
                events[stratum].add(row)
    members: dict[Stratum, list[tuple[_Judged, _Judged]]] = {stratum: [] for stratum in [ALL, *events]}
    for result in calls:
        # In discovery the bounds are the caller's own work, so a call that overreaches is false.
        if judge.label(result.before) if result.polished else judge.covers(result.before):
            pair = _judged(result, result.before, judge), _judged(result, result.after, judge)
            for stratum in [*strata.of(result.before, result.gc), ("caller", result.before.caller or "NA")]:
                members.setdefault(stratum, []).append(pair)

    stages = ("before", "after") if any(result.polished for result in calls) else ("before",)
    found = [_found(pair[i] for pair in members[ALL]) for i in range(len(stages))]
    scores = []
    for stratum in strata.ordered(members):
        pairs, by_caller = members[stratum], stratum[0] == "caller"
        for i, stage in enumerate(stages):
            judged = [pair[i] for pair in pairs]
            # An event's stratum is its own, which need not be that of the call that finds it.
            sought, seen = (events[ALL], _found(judged)) if by_caller else (events[stratum], found[i])
            score = _score(stratum, stage, judged, [event in seen for event in sought])
            scores.append(_with_changes(score, pairs) if i else score)
    confusion = {
        stage: Counter((pair[i].true_kind, pair[i].kind) for pair in members[ALL])
        for i, stage in enumerate(stages)
    }
    curve = cuts_of(after.claim for _, after in members[ALL])
    return CnvEvaluation(scores, confusion, len(calls) - len(members[ALL]), curve)


def cnv_report(evaluation: CnvEvaluation) -> str:
    """Two tab-separated tables, a blank line apart: the scores, and the confusion matrices."""
    rows: list[Iterable[object]] = [CnvScore._fields]
    rows += [score._replace(stratum=escaped(score.stratum)) for score in evaluation.scores]
    rows += [(), ("stage", "truth", *(f"called_{kind}" for kind in _KINDS))]
    for stage, counts in evaluation.confusion.items():
        rows += [(stage, true, *(counts[true, called] for called in _KINDS)) for true in _KINDS]
    rows += [(), (f"# calls not judged: {evaluation.not_judged}",)]
    return "\n".join("\t".join(map(cell, row)) for row in rows)


def _distinct(truth: list[CnvCall]) -> list[CnvCall]:
    """An event that is listed twice counts once, by the row that gives a copy number if one does."""
    ranked = sorted(truth, key=lambda row: -1 if row.copy_number is None else row.copy_number)
    events = {(row.sample, contig_key(row.contig), row.start, row.end, row.kind): row for row in ranked}
    return [events[key] for key in sorted(events)]


def _check_fit(calls: list[CnvCall], truth: list[CnvCall], kit: Targets) -> None:
    """Files that do not belong together would score as all false."""
    if not truth:
        raise InputError("truth", "has no rows", "give the true CNVs of these samples")
    for name, rows in (("call", calls), ("truth row", truth)):
        if rows and not any(kit.under(row.contig, row.start, row.end) for row in rows):
            raise InputError("targets", f"no {name} lies on a target", "use files made for the same build")
    called, known = {call.sample for call in calls}, {row.sample for row in truth}
    if called and not called & known:
        cause = f"shares no sample with the calls (it has {min(known)!r}, they have {min(called)!r})"
        raise InputError("truth", cause, "name the samples alike")
    if absent := called - known:
        _log.warning("%d samples, such as %s, have calls but no row in the truth", len(absent), min(absent))
    if absent := known - called:
        _log.warning(
            "%d samples, such as %s, have no calls; their CNVs count as missed", len(absent), min(absent)
        )


def _judged(result: Result, call: CnvCall, truth: Truth) -> _Judged:
    claim = result.before.kind if call.kind == NO_CALL else call.kind
    confirming = {kind: truth.confirming(call, kind) for kind in (claim, DUP if claim == DEL else DEL)}
    true_kind = next((kind for kind, events in confirming.items() if events), NO_CALL)
    normal = 2 if result.ploidy is None and not is_sex_contig(call.contig) else result.ploidy
    event = next(iter(confirming.get(true_kind) or truth.under(call)), None)
    true_copies = (
        normal if event is None or (event.kind, event.copy_number) == (NO_CALL, None) else event.copy_number
    )
    probability = result.probability
    error = None if probability is None or not result.polished else (probability - (true_kind == claim)) ** 2
    if probability is None:
        probability = -math.inf if call.kind == NO_CALL else math.inf
    found, claimed = confirming.get(call.kind, []), (probability, confirming[claim])
    return _Judged(call.kind, true_kind, found, call.copy_number, true_copies, error, claimed)


def _found(judged: Iterable[_Judged]) -> set[CnvCall]:
    return {event for each in judged for event in each.found}


def _score(stratum: Stratum, stage: str, judged: list[_Judged], recalled: list[bool]) -> CnvScore:
    right = {kind: [bool(each.found) for each in judged if each.kind == kind] for kind in (DEL, DUP)}
    kept = right[DEL] + right[DUP]
    copies = np.array([(each.copies, each.true_copies) for each in judged], float).reshape(-1, 2)
    called, true = copies[np.isfinite(copies).all(axis=1)].T
    return CnvScore(
        *stratum,
        stage,
        calls=len(kept),
        true=sum(kept),
        precision=_mean(kept),
        del_precision=_mean(right[DEL]),
        dup_precision=_mean(right[DUP]),
        events=len(recalled),
        recall=_mean(recalled),
        copy_number_error=_mean(abs(called - true)),
        spearman=_spearman(called, true),
    )


def _with_changes(score: CnvScore, pairs: list[tuple[_Judged, _Judged]]) -> CnvScore:
    gains = [
        abs(old.copies - old.true_copies) - abs(new.copies - old.true_copies)
        for old, new in pairs
        if old.copies is not None and new.copies is not None and old.true_copies is not None
    ]
    return score._replace(
        true_kept=_mean(new.kind == old.kind for old, new in pairs if old.found),
        false_dropped=_mean(new.kind == NO_CALL or bool(new.found) for old, new in pairs if not old.found),
        copies_improved=_mean(gain > 0 for gain in gains),
        copies_worsened=_mean(gain < 0 for gain in gains),
        brier=_mean(new.squared_error for _, new in pairs if new.squared_error is not None),
    )


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return float(np.mean(listed)) if listed else None


def _spearman(first: np.ndarray, second: np.ndarray) -> float | None:
    ranks = []
    for values in (first, second):
        _, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
        if len(sizes) < 2:
            return None
        ranks.append((np.cumsum(sizes) - sizes / 2)[groups])  # ties share their mean rank
    return float(np.corrcoef(ranks[0], ranks[1])[0, 1])
