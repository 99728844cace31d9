"""A record for each allele that the user asks about, whatever the reads show."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from varhone.genome.regions import Regions
from varhone.genome.variants import Variant, split_substitution
from varhone.somatic.calls import OVERLAP, Call, Cascade, belongs
from varhone.somatic.ensemble.opinions import Opinions
from varhone.somatic.features.layout import Proposal, pair_evidence, propose, propose_exactly
from varhone.somatic.respelling.haplotypes import REACH
from varhone.somatic.scanning.alleles import RESPELLING_SLACK, as_candidates, growth_of, is_complex
from varhone.somatic.scanning.candidates import SUBSTITUTION, as_variants
from varhone.somatic.scanning.tally import READS, Tally
from varhone.somatic.scanning.windows import Window
from varhone.somatic.weighing.evidence import SHOWS_GAP, Support, supports
from varhone.somatic.weighing.support import ALT

_AT_ONCE = 4096
_FEWEST_OF_A_RIVAL = 3
_NO_READS = Support(0, 0, 0)


def with_answers(
    cascade: Cascade, window: Window, alleles: list[Variant], passes: Callable[[Call], bool]
) -> list[Call]:
    """The window's calls, and one for each allele that a read covers. One found anyway keeps that record."""
    # A change that overlaps an allele may start in the next window, or outside the regions.
    wider, near = window._replace(start=window.start - REACH, stop=window.stop + REACH), _around(alleles)
    spans = cascade.regions.on(window.contig)
    own = spans[(spans[:, 1] > wider.start) & (spans[:, 0] < wider.stop + REACH)].tolist()
    found = replace(cascade, regions=Regions([*near, *((window.contig, a, b) for a, b in own)]))(wider)
    asked, passing = set(alleles), [call.variant for call in found if passes(call)]
    calls = [
        call._replace(is_forced=call.variant in asked)
        for call in found
        if call.variant in asked or belongs(call.variant, cascade.regions)
    ]
    for call in _scored(cascade, window, sorted(asked - {call.variant for call in found})):
        is_twice = passes(call) and any(overlap(call.variant, other) for other in passing)
        calls.append(call._replace(is_forced=True, marks=call.marks + (OVERLAP,) * is_twice))
    return [call for call in calls if window.start <= call.variant.position < window.stop]


def uncovered(alleles: list[Variant], calls: list[Call]) -> list[Call]:
    """Records for those that no read of either sample covers."""
    answered = {call.variant for call in calls} if alleles else set()
    lacking = (allele for allele in alleles if allele not in answered)
    return [Call(allele, -math.inf, _NO_READS, _NO_READS, is_forced=True) for allele in lacking]


def overlap(one: Variant, other: Variant) -> bool:
    """Whether they may spell one change. A complex indel has no anchor, so it only touches its own gap."""
    if one.is_indel or other.is_indel:
        return one.position <= other.stop and other.position <= one.stop
    return not set(split_substitution(one)).isdisjoint(split_substitution(other))


def _around(alleles: list[Variant]) -> Regions:
    return Regions((each.contig, each.position - REACH, each.stop + RESPELLING_SLACK) for each in alleles)


def _scored(cascade: Cascade, window: Window, alleles: list[Variant]) -> list[Call]:
    """Each allele that some read covers, just as it is spelt."""
    rivals, said = _Rivals(cascade, window, alleles), Opinions(cascade.others, window)
    window, candidates, rows = as_candidates(window, alleles, or_in_normal=True)
    is_unread = window.tumor.scan.depth(candidates["position"]) == 0
    counts = supports(pair_evidence(window, candidates[is_unread], window.tumor.scan.pool))
    calls = [
        Call(alleles[row], -math.inf, tumor, normal)
        for row, (tumor, normal) in zip(rows[is_unread], counts, strict=True)
    ]
    candidates = candidates[~is_unread]
    for first in range(0, len(candidates), _AT_ONCE):
        proposal = propose_exactly(window, cascade.library, candidates[first : first + _AT_ONCE])
        scored = cascade.model.score(proposal, said)
        answers = cascade.as_calls(scored, np.arange(len(proposal.counts)), said)
        calls += map(rivals.discounted, answers, scored.evidence[:, :, ALT, SHOWS_GAP].tolist())
    return calls


class _Rivals:
    """The indels that the tumour plainly shows near the alleles.

    A read counts for any indel that it fits far better than the reference, and so for each of a family of
    hotspots. That is right only for the one that the reads agree on.
    """

    def __init__(self, cascade: Cascade, window: Window, alleles: list[Variant]) -> None:
        self._shown: dict[Variant, tuple[int, int]] = {}
        """Each one's reads, and the length of its repeat."""
        if not (indels := [allele for allele in alleles if allele.is_indel]):
            return
        tally, near = Tally(window.tumor.scan), _around(indels)

        def is_plain(proposal: Proposal) -> np.ndarray:
            found = proposal.candidates
            is_near = (found["kind"] != SUBSTITUTION) & near.near(window.contig, found["position"])
            return is_near & (tally.lookup(found["id"])[READS] >= _FEWEST_OF_A_RIVAL)

        window, found, *_ = propose(window, cascade.rules, cascade.library, REACH, is_plain)
        facts = zip(tally.lookup(found["id"])[READS].tolist(), found["tract"].tolist(), strict=True)
        self._shown = dict(zip(as_variants(found, window), facts, strict=True))

    def discounted(self, call: Call, exact: list[int]) -> Call:
        """Beside a rival, only the `exact` fragments of each sample are ALT; the rest show a third allele."""
        allele = call.variant
        if not allele.is_indel or call.tumor.alt == exact[0] or allele in self._shown:
            return call
        for rival, (reads, tract) in self._shown.items():
            apart = max(rival.position - allele.stop, allele.position - rival.stop - tract)
            # Germline changes are never joined, so a complex one is seen only as its gap.
            is_its_gap = (
                is_complex(allele) and not is_complex(rival) and growth_of(allele) == growth_of(rival)
            )
            if apart <= RESPELLING_SLACK and reads > 2 * exact[0] and not is_its_gap:
                return call._replace(
                    log_odds=call.log_odds if exact[0] else -math.inf,
                    tumor=call.tumor._replace(alt=exact[0]),
                    normal=call.normal._replace(alt=exact[1]),
                )
        return call
