"""The inputs of the sieve and the network. Training and calling both build them here."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from varhone.somatic.candidates import SUBSTITUTION, find_candidates
from varhone.somatic.counts import count_features, long_count_features
from varhone.somatic.evidence import gather_evidence
from varhone.somatic.haplotypes import refine
from varhone.somatic.hypotheses import rival_ratios
from varhone.somatic.library import Library
from varhone.somatic.matrix import STORED_CHANNELS, WIDTH, draw_matrices
from varhone.somatic.motifs import motif_codes, motif_views
from varhone.somatic.rules import CandidateRules, ReadType
from varhone.somatic.statistics import (
    context_features,
    evidence_features,
    long_evidence_features,
    placement_features,
)
from varhone.somatic.surroundings import noisy_sites
from varhone.somatic.tally import Tally
from varhone.somatic.windows import Window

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

    def only(self, rows: np.ndarray) -> "Proposal":
        return Proposal(self.window, self.candidates[rows], self.counts[rows])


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
) -> Proposal:
    """The candidates within `margin` of the window that `keep` marks, each made its whole allele."""
    window = window._replace(library=library)
    tumor, normal = Tally(window.tumor.scan), Tally(window.normal.scan)
    candidates = find_candidates(window, tumor, rules, window.start - margin, window.stop + margin)
    counts = count_features(window, tumor, normal, candidates)
    if window.read_type.is_long:
        counts = np.hstack([counts, long_count_features(window, tumor, normal, candidates, library)])
    kept = keep(Proposal(window, candidates, counts))
    window, candidates, rows = refine(window, tumor, normal, candidates[kept])
    return Proposal(window, candidates, counts[kept][rows])


def pair_evidence(window: Window, candidates: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """Evidence indexed by candidate, sample (tumour, normal), verdict and measure."""
    samples = (window.tumor, window.normal)
    return np.stack([gather_evidence(window, sample, candidates, pool) for sample in samples], axis=1)


def describe(proposal: Proposal, evidence: np.ndarray) -> Described:
    window, candidates, counts = proposal
    tumor, normal = evidence[:, 0], evidence[:, 1]
    columns = [counts, evidence_features(tumor, normal), context_features(window.stretch, candidates)]
    columns += [np.log1p(candidates["replaced"])[:, None]]
    if window.read_type.is_long:
        columns += [long_evidence_features(tumor, normal)]
    rates = window.library.error_rates(candidates, window.tumor.scan.pool, window.stretch)
    noisy, long_reads = noisy_sites(window, candidates["position"]), window.read_type.is_long
    placement = placement_features(tumor, noisy, candidates["kind"] == SUBSTITUTION, long_reads)
    columns += [np.log(rates + 1e-4)[:, None], placement, rival_ratios(tumor, normal, rates, long_reads)]
    statistics = np.hstack(columns, dtype=np.float32)
    return Described(*draw_matrices(window, candidates), statistics, motif_codes(window, candidates, tumor))


def network_inputs(described: Described, layout: Layout) -> dict[str, np.ndarray]:
    """The 26-channel matrix, the statistics and the motif, by the names that a network's graph takes them."""
    matrix = np.empty((len(described.matrix), CHANNELS, *described.matrix.shape[2:]), np.float32)
    np.divide(described.matrix, np.float32(255), out=matrix[:, :STORED_CHANNELS])
    is_centre = np.arange(WIDTH) == described.centre[:, None]
    matrix[:, CENTRE_CHANNEL] = (is_centre * matrix[:, 0].max((1, 2))[:, None])[:, None]
    coverage = (np.minimum(described.coverage / COVERAGE_CAP, 1) * 255).astype(np.float32)
    matrix[:, CENTRE_CHANNEL + 1 :] = (coverage / 255)[:, :, None, None]
    matrix[:, :3] *= 2
    matrix[:, :3] -= 1
    statistics = np.ascontiguousarray(described.statistics[:, : layout.statistics])
    return {"matrix": matrix, "statistics": statistics, "motif": motif_views(described.motif)}
