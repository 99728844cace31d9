"""The calls of one window: the cascade from candidates to scored, whole alleles."""

from typing import NamedTuple

import numpy as np

from varhone.genome.bases import encode
from varhone.genome.regions import Regions
from varhone.genome.variants import Variant
from varhone.somatic.candidates import CANDIDATE, SUBSTITUTION, as_variants
from varhone.somatic.evidence import Support, supports
from varhone.somatic.inputs import MAX_MNV
from varhone.somatic.known import KnownSites
from varhone.somatic.layout import counted_candidates, describe, pair_evidence
from varhone.somatic.rules import CandidateRules
from varhone.somatic.scoring import SomaticModel, qual
from varhone.somatic.windows import Window

_SAME_READS = 0.75
"""The share of each SNV's fragments that must show both for the two to be one event."""


class Call(NamedTuple):
    variant: Variant
    log_odds: float
    tumor: Support
    normal: Support


def call_window(
    window: Window,
    regions: Regions,
    known: KnownSites,
    rules: CandidateRules,
    model: SomaticModel,
    floor: float,
) -> list[Call]:
    """Sorted calls with a QUAL of at least `floor` that start in the window and belong to the regions."""
    # Candidates just outside decide where MNVs begin and end.
    margin = MAX_MNV + 1
    candidates, counts = counted_candidates(window, rules, window.start - margin, window.stop + margin)
    wanted = regions.near(window.contig, candidates["position"], 2 * margin)
    wanted[wanted] = model.sieve.log_odds(counts[wanted]) >= model.sieve_log_odds
    if not wanted.any():
        return []
    candidates, counts = candidates[wanted], counts[wanted]
    evidence = pair_evidence(window, candidates, window.tumor.scan.pool)
    log_odds = model.network.log_odds(describe(window, candidates, counts, evidence), candidates["kind"])

    rows = np.flatnonzero(qual(log_odds) >= floor)
    scored = zip(
        as_variants(candidates[rows], window), log_odds[rows].tolist(), supports(evidence[rows]), strict=True
    )
    calls = [
        Call(variant, score, *both) for variant, score, both in scored if both[0].alt and variant not in known
    ]
    return sorted(
        call
        for call in _join_adjacent(calls, window)
        if window.start <= call.variant.position < window.stop and _belongs(call.variant, regions)
    )


def _belongs(variant: Variant, regions: Regions) -> bool:
    stop = variant.position + 1 if variant.is_indel else variant.stop
    return any(regions.contains(variant.contig, position) for position in range(variant.position, stop))


def _join_adjacent(calls: list[Call], window: Window) -> list[Call]:
    """Replace each run of adjacent SNVs that the same fragments show by one MNV."""
    runs: list[list[Call]] = []
    ending_at: dict[int, list[list[Call]]] = {}
    for call in calls:
        if call.variant.is_indel:
            runs.append([call])
            continue
        before = ending_at.get(call.variant.position, [])
        run = next((run for run in before if _on_same_reads(run[-1], call, window)), [])
        (before.remove if run else runs.append)(run)
        run.append(call)
        ending_at.setdefault(call.variant.stop, []).append(run)
    return [call for run in runs for call in ([_joined(run, window)] if 1 < len(run) <= MAX_MNV else run)]


def _on_same_reads(first: Call, second: Call, window: Window) -> bool:
    return _joined([first, second], window).tumor.alt >= _SAME_READS * max(first.tumor.alt, second.tumor.alt)


def _joined(run: list[Call], window: Window) -> Call:
    position = run[0].variant.position
    ref, alt = "".join(call.variant.ref for call in run), "".join(call.variant.alt for call in run)
    candidate = np.zeros(1, CANDIDATE)
    candidate["position"], candidate["kind"], candidate["length"] = position, SUBSTITUTION, len(run)
    [(tumor, normal)] = supports(pair_evidence(window, candidate, encode(alt)))
    log_odds = sum(call.log_odds for call in run) / len(run)
    return Call(Variant(window.contig, position, ref, alt), log_odds, tumor, normal)
