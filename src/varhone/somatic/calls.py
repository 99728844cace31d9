"""The calls of one window: the cascade from candidates to scored, whole alleles."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from varhone.genome.bases import encode
from varhone.genome.regions import Regions
from varhone.genome.variants import Variant
from varhone.somatic.ensemble.dialects import PASSED
from varhone.somatic.ensemble.files import OtherCalls
from varhone.somatic.ensemble.opinions import Opinions
from varhone.somatic.features.layout import Proposal, pair_evidence, propose
from varhone.somatic.imported.model import ImportedModel
from varhone.somatic.known import KnownSites
from varhone.somatic.learning.artefacts import Artefacts
from varhone.somatic.learning.library import Library
from varhone.somatic.respelling.haplotypes import REACH
from varhone.somatic.rules import MAX_MNV, CandidateRules
from varhone.somatic.scanning.candidates import (
    CANDIDATE,
    SUBSTITUTION,
    alt_length,
    as_variants,
    growth,
    ref_length,
)
from varhone.somatic.scanning.gaps import is_gap
from varhone.somatic.scanning.windows import Window
from varhone.somatic.scoring import Scored, SomaticModel
from varhone.somatic.weighing.evidence import Support, stands_alone, supports

EXCLUDED, IN_PANEL, GERMLINE, OVERLAP = "Excluded", "PanelOfNormals", "Germline", "Overlap"
_SAME_READS = 0.75
"""The share of each SNV's fragments that must show both for the two to be one event."""
_BLUR = 8
"""How far apart a long read's errors may put two views of one indel."""
_FAR_ABOVE = 4
"""Times the fraction in a panel's normals."""
_HOPELESS = 8.0
"""How far below passing, in log odds, a candidate is not worth an imported network's time."""


class Call(NamedTuple):
    variant: Variant
    log_odds: float
    tumor: Support
    normal: Support
    is_artefact: bool = False
    """Whether a fault of the tumour's library explains it better than any other error does."""
    callers: tuple[str, ...] = ()
    """The other callers that passed it."""
    marks: tuple[str, ...] = ()
    """Filters that it fails whatever its score."""
    is_forced: bool = False


@dataclass(frozen=True)
class Cascade:
    """Thread-safe."""

    regions: Regions
    known: KnownSites
    panel: KnownSites
    rules: CandidateRules
    library: Library
    artefacts: Artefacts
    model: SomaticModel | ImportedModel
    floor: float
    """The least log odds worth a record."""
    others: OtherCalls
    sifter: SomaticModel | None
    """The model whose sieve stands before the network."""

    def __call__(self, window: Window) -> list[Call]:
        """The sorted calls that start in the window and belong to the regions."""
        if not len(window.tumor.reads.table):
            return []
        said, whole = Opinions(self.others, window), self.model.takes_whole_alleles
        # Candidates just outside decide where MNVs and complex indels begin and end.
        proposal = propose(window, self.rules, self.library, REACH, self._sieved, said.proposed, whole)
        proposal = proposal.only(self._near_regions(proposal))
        if not len(proposal.candidates):
            return []
        scored = self.model.score(proposal, said)
        window, candidates, _, log_odds, opinions = scored

        rows = np.flatnonzero(log_odds >= self.floor)
        rows = rows[
            _best_views(candidates[rows], scored.evidence[rows, 0], log_odds[rows], window.read_type.is_long)
        ]
        likely = [call for call in self._reported(scored, rows, said) if call.tumor.alt or call.callers]
        # What another caller passed is always answered, but joins no MNV if it is that unlikely.
        overruled = np.flatnonzero((log_odds < self.floor) & (opinions["verdict"] == PASSED).any(1))
        return sorted(
            call
            for call in _join_adjacent(likely, window) + self._reported(scored, overruled, said)
            if window.start <= call.variant.position < window.stop and belongs(call.variant, self.regions)
        )

    def _reported(self, scored: Scored, rows: np.ndarray, said: Opinions) -> list[Call]:
        return [call for call in self.as_calls(scored, rows, said) if EXCLUDED not in call.marks]

    def as_calls(self, scored: Scored, rows: np.ndarray, said: Opinions) -> list[Call]:
        if not len(rows):
            return []
        window, (candidates, evidence, log_odds, opinions) = (
            scored.window,
            (each[rows] for each in scored[1:]),
        )
        # Being no sequencing error is not enough: the odds against the library's artefacts count too.
        against = self.artefacts.log_odds(candidates, window.tumor.scan.pool, window.stretch, evidence[:, 0])
        against += self.model.prior_excess
        combined = -np.logaddexp(-log_odds, -against)
        columns = as_variants(candidates, window), combined.tolist(), supports(evidence), against < log_odds
        calls = [
            Call(variant, score, tumor, normal, bool(is_artefact), said.agreeing(heard))
            for variant, score, (tumor, normal), is_artefact, heard in zip(*columns, opinions, strict=True)
        ]
        return (
            [call._replace(marks=self._marks(call)) for call in calls] if self.known or self.panel else calls
        )

    def _marks(self, call: Call) -> tuple[str, ...]:
        in_panel = _is_explained(call.tumor, self.panel.fraction(call.variant))
        return (EXCLUDED,) * (self.known.fraction(call.variant) is not None) + (IN_PANEL,) * in_panel

    def _near_regions(self, proposal: Proposal) -> np.ndarray:
        contig, candidates = proposal.window.contig, proposal.candidates
        near = [self.regions.near(contig, candidates["position"], far) for far in (2 * MAX_MNV + 2, REACH)]
        return np.where(candidates["kind"] == SUBSTITUTION, *near)

    def _sieved(self, proposal: Proposal) -> np.ndarray:
        wanted = self._near_regions(proposal)
        if self.sifter:
            wanted[wanted] = self.sifter.sifts(proposal.counts[wanted])
        if self.sifter and self.sifter is not self.model and wanted.any():
            # An imported network costs so much more than ours that ours is worth asking first.
            log_odds = self.sifter.weigh(proposal.only(wanted))[1]
            wanted[wanted] = log_odds >= self.sifter.pass_log_odds - _HOPELESS
        return wanted


def _is_explained(tumor: Support, panel_fraction: float | None) -> bool:
    """A faint artefact cannot explain a strong call: slippage would else hide every indel in a repeat."""
    if panel_fraction is None:
        return False
    fewest = max(math.sqrt(tumor.alt) - 1, 0) ** 2  # two standard deviations down
    return fewest <= _FAR_ABOVE * panel_fraction * tumor.depth


def _best_views(
    candidates: np.ndarray, evidence: np.ndarray, log_odds: np.ndarray, long_reads: bool
) -> np.ndarray:
    """False for an indel that the same reads support as a likelier one.

    That is so of overlapping ones if either is complex, and in long reads also of any two of one kind.
    """
    best = np.ones(len(candidates), bool)
    rows = np.flatnonzero(is_gap(candidates["id"]))
    indels = candidates[rows]
    starts, sizes = indels["position"], growth(indels)
    is_complex = np.minimum(ref_length(indels), alt_length(indels)) > 0
    is_apart = ~is_complex & stands_alone(evidence[rows], long_reads)
    spans = np.minimum(ref_length(indels) + indels["tract"], REACH // 2)
    stops = starts + 1 + spans + long_reads * np.minimum(abs(sizes), _BLUR)
    for one, last in enumerate(np.searchsorted(starts, stops).tolist()):
        for other in range(one + 1, last):
            both = [one, other]
            if (is_complex[both].any() and not is_apart[both].any()) or (
                long_reads and sizes[both].prod() > 0
            ):
                best[min(rows[other], rows[one], key=log_odds.__getitem__)] = False
    return best


def belongs(variant: Variant, regions: Regions) -> bool:
    stop = variant.position + 1 if variant.is_indel else variant.stop
    return regions.overlaps(variant.contig, variant.position, stop)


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
    return [
        call
        for run in runs
        for call in (
            [_joined(run, window)]
            if len(run) > 1 and run[-1].variant.stop - run[0].variant.position <= MAX_MNV
            else run
        )
    ]


def _on_same_reads(first: Call, second: Call, window: Window) -> bool:
    return _joined([first, second], window).tumor.alt >= _SAME_READS * max(first.tumor.alt, second.tumor.alt)


def _joined(run: list[Call], window: Window) -> Call:
    position = run[0].variant.position
    ref, alt = "".join(call.variant.ref for call in run), "".join(call.variant.alt for call in run)
    candidate = np.zeros(1, CANDIDATE)
    candidate["position"], candidate["kind"], candidate["length"] = position, SUBSTITUTION, len(alt)
    [(tumor, normal)] = supports(pair_evidence(window, candidate, encode(alt)))
    log_odds = sum(call.log_odds for call in run) / len(run)
    return Call(
        Variant(window.contig, position, ref, alt),
        log_odds,
        tumor,
        normal,
        all(call.is_artefact for call in run),
        tuple(name for name in run[0].callers if all(name in call.callers for call in run)),
        tuple(mark for mark in run[0].marks if all(mark in call.marks for call in run)),
    )
