"""The inputs of the sieve and the network. Training and calling both build them here."""

import copy
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from varhone.genome.variants import Variant
from varhone.somatic.features.counts import count_features, long_count_features
from varhone.somatic.features.hypotheses import rival_ratios
from varhone.somatic.features.matrix import STORED_CHANNELS, WIDTH, draw_matrices
from varhone.somatic.features.motifs import motif_codes, motif_views
from varhone.somatic.features.statistics import (
    context_features,
    evidence_features,
    long_evidence_features,
    placement_features,
)
from varhone.somatic.features.surroundings import noisy_sites
from varhone.somatic.learning.library import Library
from varhone.somatic.respelling.haplotypes import refine
from varhone.somatic.rules import CandidateRules, ReadType
from varhone.somatic.scanning.alleles import with_alleles
from varhone.somatic.scanning.candidates import SUBSTITUTION, find_candidates
from varhone.somatic.scanning.gaps import CODE_BITS
from varhone.somatic.scanning.tally import Tally
from varhone.somatic.scanning.windows import Window
from varhone.somatic.weighing.evidence import gather_evidence

CHANNELS = STORED_CHANNELS + 3
CENTRE_CHANNEL = STORED_CHANNELS
COVERAGE_CAP = 300


class Layout(NamedTuple):
    name: str
    """Stored in models and training sets. Any change to what an input means needs a new name."""
    long_reads: bool
    counts: int
    statistics: int
    """They begin with the sieve's counts. New ones go last, so an older layout takes the first so many."""


SHORT_LAYOUT = Layout("somatic-2", False, 29, 162)
LONG_LAYOUT = Layout("somatic-long-1", True, 36, 192)
LAYOUTS = {each.name: each for each in (Layout("somatic-1", False, 29, 149), SHORT_LAYOUT, LONG_LAYOUT)}


def layout_for(read_type: ReadType) -> Layout:
    return LONG_LAYOUT if read_type.is_long else SHORT_LAYOUT


class Proposal(NamedTuple):
    window: Window
    """Its tumour's pool holds the candidates' bases."""
    candidates: np.ndarray
    counts: np.ndarray
    """The sieve's input for each."""
    library: Library
    """Whose error rates they are judged by."""

    def only(self, rows: np.ndarray) -> "Proposal":
        return self._replace(candidates=self.candidates[rows], counts=self.counts[rows])


class Described(NamedTuple):
    """Candidates in the compact form that training sets store, one row each."""

    matrix: np.ndarray
    centre: np.ndarray
    coverage: np.ndarray
    statistics: np.ndarray
    motif: np.ndarray


def propose(
    window: Window,
    rules: CandidateRules,
    library: Library,
    margin: int,
    keep: Callable[[Proposal], np.ndarray],
    given: Sequence[Variant] = (),
    whole: bool = True,
) -> Proposal:
    """The candidates within `margin` of the window that `keep` marks, and the `given` alleles.

    With `whole`, each is made its whole allele.
    """
    tumor, normal = Tally(window.tumor.scan), Tally(window.normal.scan)
    candidates = find_candidates(window, tumor, rules, window.start - margin, window.stop + margin)
    proposal = _counted(window, tumor, normal, candidates, library)
    proposal = proposal.only(keep(proposal))
    if given:
        proposal = _with_given(proposal, given, tumor, normal)
    if not whole:
        return proposal
    window, candidates, rows = refine(proposal.window, tumor, normal, proposal.candidates)
    return Proposal(window, candidates, proposal.counts[rows], library)


def propose_exactly(window: Window, library: Library, candidates: np.ndarray) -> Proposal:
    """These candidates, whose bases are in the tumour's pool, with no rule or respelling in the way."""
    tumor = _listing(Tally(window.tumor.scan), candidates)
    return _counted(window, tumor, Tally(window.normal.scan), candidates, library)


def _with_given(proposal: Proposal, given: Sequence[Variant], tumor: Tally, normal: Tally) -> Proposal:
    window, added = with_alleles(proposal.window, given, proposal.candidates["id"])
    candidates = np.concatenate([proposal.candidates, added])
    theirs = _counted(window, _listing(tumor, added), normal, added, proposal.library)
    both = theirs._replace(candidates=candidates, counts=np.vstack([proposal.counts, theirs.counts]))
    return both.only(np.argsort(candidates["id"], kind="stable"))


def _counted(
    window: Window, tumor: Tally, normal: Tally, candidates: np.ndarray, library: Library
) -> Proposal:
    counts = count_features(window, tumor, normal, candidates)
    if window.read_type.is_long:
        counts = np.hstack([counts, long_count_features(window, tumor, normal, candidates, library)])
    return Proposal(window, candidates, counts, library)


def _listing(tally: Tally, candidates: np.ndarray) -> Tally:
    """Counting expects the tumour's tally to list every candidate, so those that no read shows enter as 0."""
    unseen, listing = np.setdiff1d(candidates["id"], tally.ids), copy.copy(tally)
    at = np.searchsorted(tally.ids, unseen)
    listing.ids, listing.sums = np.insert(tally.ids, at, unseen), np.insert(tally.sums, at, 0, axis=1)
    listing.positions = listing.ids >> CODE_BITS
    return listing


def pair_evidence(window: Window, candidates: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """Evidence indexed by candidate, sample (tumour, normal), verdict and measure."""
    samples = (window.tumor, window.normal)
    return np.stack([gather_evidence(window, sample, candidates, pool) for sample in samples], axis=1)


def describe(proposal: Proposal, evidence: np.ndarray) -> Described:
    window, candidates, counts, library = proposal
    tumor, normal = evidence[:, 0], evidence[:, 1]
    columns = [counts, evidence_features(tumor, normal), context_features(window.stretch, candidates)]
    columns += [np.log1p(candidates["replaced"])[:, None]]
    if window.read_type.is_long:
        columns += [long_evidence_features(tumor, normal)]
    rates = library.error_rates(candidates, window.tumor.scan.pool, window.stretch)
    noisy, long_reads = noisy_sites(window, candidates["position"]), window.read_type.is_long
    placement = placement_features(tumor, noisy, candidates["kind"] == SUBSTITUTION, long_reads)
    columns += [np.log(rates + 1e-4)[:, None], placement, rival_ratios(tumor, normal, rates, long_reads)]
    statistics = np.hstack(columns, dtype=np.float32)
    return Described(*draw_matrices(window, candidates), statistics, motif_codes(window, candidates, tumor))


def network_inputs(described: Described, layout: Layout) -> dict[str, np.ndarray]:
    """The 26-channel matrix, the statistics and the motif, by the names that a network's graph takes them."""
    matrix = matrix_input(described.matrix, described.centre, described.coverage)
    statistics = np.ascontiguousarray(described.statistics[:, : layout.statistics])
    return {"matrix": matrix, "statistics": statistics, "motif": motif_views(described.motif)}


def matrix_input(
    stored: np.ndarray,
    centres: np.ndarray,
    coverages: np.ndarray,
    coverage_cap: float = COVERAGE_CAP,
    by_counts: bool = False,
) -> np.ndarray:
    """The paper's 26 channels. `by_counts` weighs each sample's other planes by its counts."""
    matrix = np.empty((len(stored), CHANNELS, *stored.shape[2:]), np.float32)
    np.divide(stored, np.float32(255), out=matrix[:, :STORED_CHANNELS])
    for counts in (1, 2) if by_counts else ():
        matrix[:, counts + 2 : STORED_CHANNELS : 2] *= matrix[:, [counts]]
    is_centre = np.arange(WIDTH) == centres[:, None]
    matrix[:, CENTRE_CHANNEL] = (is_centre * matrix[:, 0].max((1, 2))[:, None])[:, None]
    coverage = (np.minimum(coverages / coverage_cap, 1) * 255).astype(np.float32)
    matrix[:, CENTRE_CHANNEL + 1 :] = (coverage / 255)[:, :, None, None]
    matrix[:, :3] *= 2
    matrix[:, :3] -= 1
    return matrix
