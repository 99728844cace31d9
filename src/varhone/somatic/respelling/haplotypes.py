"""Rewriting an indel candidate as the whole change that its reads agree on.

An aligner shows a complex event as a gap with mismatches or smaller gaps beside it, and each long read has
its own errors inside an insertion. Both are mended here, before the evidence is gathered.
"""

import numpy as np

from varhone.genome.bases import encode
from varhone.somatic.respelling.consensus import consensus, preference
from varhone.somatic.respelling.edits import Edit, as_edit, left_aligned, rewrite
from varhone.somatic.respelling.events import BESIDE, History, most_reads_of_a_part
from varhone.somatic.respelling.segments import segments_over
from varhone.somatic.rules import ReadType
from varhone.somatic.scanning.candidates import (
    SUBSTITUTION,
    first_changed,
    growth,
    measure_tracts,
    ref_length,
)
from varhone.somatic.scanning.gaps import CODE_BITS, is_gap
from varhone.somatic.scanning.lookalikes import SHORTEST_BLURRED, Lookalikes, blur, is_lookalike
from varhone.somatic.scanning.tally import READS, Tally
from varhone.somatic.scanning.windows import Window
from varhone.somatic.weighing.evidence import gather_evidence, stands_alone
from varhone.somatic.weighing.support import FLANK

REACH = 300
"""No candidate is moved, or absorbed by another, from farther away than this."""
_LONGEST_SPAN, _SHORTEST_REPEAT = 160, 8
_WIDER = 8
"""More flank, where enough reads have it: the changes beside a gap may run on past the usual one."""
_READS_FOR_COMPLEX = {ReadType.SHORT: 2, ReadType.ACCURATE: 3, ReadType.NOISY: 4}
"""Noisier reads more often share an error."""


def refine(
    window: Window, tumor: Tally, normal: Tally, candidates: np.ndarray
) -> tuple[Window, np.ndarray, np.ndarray]:
    """The window with any new alleles in its tumour's pool, the candidates, and the rows they came from.

    A rewritten candidate keeps its id, which names the gap that its reads show. Candidates that were only
    parts of it, or that became the same allele, are gone.
    """
    refiner = _Refiner(window, tumor, normal)
    suspects = refiner.suspects(candidates)
    rewritten = {
        row: edit for row, end in suspects.items() if (edit := refiner.whole_edit(candidates[row], end))
    }
    if not rewritten:
        return window, candidates, np.arange(len(candidates))

    candidates, pool = candidates.copy(), window.tumor.scan.pool
    parts, kept = np.zeros(len(candidates), bool), np.ones(len(candidates), bool)
    reads = tumor.lookup(candidates["id"])[READS]
    for row, edit in rewritten.items():
        parts |= _parts_of(edit, candidates, reads <= most_reads_of_a_part(reads[row]))
    if parts.any():
        sums = gather_evidence(window, window.tumor, candidates[parts], pool)
        parts[parts] = ~stands_alone(sums, window.read_type.is_long)
    for row, edit in rewritten.items():
        rewrite(candidates[row], edit, len(pool))
        pool, parts[row] = np.concatenate([pool, encode(edit.bases)]), False

    measure_tracts(candidates, pool, window.stretch)
    moved = np.isin(candidates["position"], candidates["position"][list(rewritten)])
    indels = np.flatnonzero(is_gap(candidates["id"]) & moved & ~parts)
    first_with: dict[Edit, int] = {}
    for row in indels[np.argsort(-reads[indels], kind="stable")].tolist():
        kept[row] = first_with.setdefault(as_edit(candidates[row], pool), row) == row
    rows = np.flatnonzero(kept & ~parts)
    rows = rows[np.argsort(candidates["position"][rows], kind="stable")]
    return window.with_tumor_pool(pool), candidates[rows], rows


def _parts_of(edit: Edit, candidates: np.ndarray, as_rare: np.ndarray) -> np.ndarray:
    """Which candidates lie within a complex change, and so are an aligner's view of some part of it."""
    if not edit.is_complex:
        return np.zeros(len(candidates), bool)
    starts = first_changed(candidates)
    slack = BESIDE * (growth(candidates) == edit.growth) * bool(edit.growth)
    return as_rare & (starts + candidates["tract"] + slack >= edit.start) & (starts - slack < edit.stop)


class _Refiner:
    def __init__(self, window: Window, tumor: Tally, normal: Tally) -> None:
        self._window, self._tumor, self._history = window, tumor, History(window, tumor, normal)
        self._gaps, self._gap_ids = window.tumor.scan.gaps, window.tumor.scan.gaps["id"].copy()

    def suspects(self, candidates: np.ndarray) -> dict[int, int]:
        """The rows of indels that may not be what they seem, each with the end of the changes beside it."""
        spans = ref_length(candidates) + candidates["tract"]
        # What lies beside a slip in a tandem repeat is the aligner's doing, or another allele's.
        is_slip = candidates["tract"] >= np.maximum(2 * candidates["length"], _SHORTEST_REPEAT)
        rows = np.flatnonzero((candidates["kind"] != SUBSTITUTION) & (spans <= _LONGEST_SPAN) & ~is_slip)
        rows = rows[~self._history.is_germline(candidates["id"][rows])]
        indels, tumor = candidates[rows], self._tumor
        reads, ends = tumor.lookup(indels["id"])[READS], indels["position"] + 1 + spans[rows]
        if self._window.read_type.is_long:
            suspect = 2 * reads <= Lookalikes(self._gaps).count(indels["id"], growth(indels))[0]
        else:
            suspect = (reads >= 2) & np.isin(indels["id"], self._gaps["id"][self._gaps["in_cigar"] == 0])

        enough = _READS_FOR_COMPLEX[self._window.read_type]
        recurrent = np.flatnonzero(tumor.sums[READS, :-1] >= enough)
        recurrent = recurrent[~self._history.is_germline(tumor.ids[recurrent])]
        firsts, lasts = np.searchsorted(
            tumor.positions[recurrent], [indels["position"] - FLANK, ends + FLANK]
        )
        for index in np.flatnonzero(
            (suspect | (reads >= enough)) & (lasts - firsts > (reads >= enough))
        ).tolist():
            near = recurrent[firsts[index] : lasts[index]]
            others = tumor.ids[near[2 * tumor.sums[READS, near] >= reads[index]]]
            gaps = others[is_gap(others) & (others >> CODE_BITS != indels["position"][index])]
            suspect[index] |= bool(len(gaps)) or not is_gap(others).all()
            deleted = self._gaps["deleted"][np.searchsorted(self._gap_ids, gaps)]
            farthest = min(
                ((gaps >> CODE_BITS) + 1 + deleted).max(initial=0), indels["position"][index] + _LONGEST_SPAN
            )
            ends[index] = max(ends[index], farthest)
        return dict(zip(rows[suspect].tolist(), ends[suspect].tolist(), strict=True))

    def whole_edit(self, candidate: np.void, end: int) -> Edit | None:
        """None unless the candidate's reads clearly show something other than it."""
        window, rows = self._window, self._rows_showing(candidate)
        given, segments = as_edit(candidate, window.tumor.scan.pool), list[str]()
        for flank in (FLANK, FLANK + _WIDER):
            span = max(given.start - flank, 0), min(end + flank, window.stretch.contig_length)
            if len(longer := segments_over(window.tumor.reads, rows, *span, given.growth)) >= 0.6 * len(
                segments
            ):
                segments, (first, stop) = longer, span
        if len(segments) < 2:
            return None
        reference = window.stretch.sequence(first, stop)

        def haplotype(edit: Edit) -> str:
            return reference[: edit.start - first] + edit.bases + reference[edit.stop - first :]

        guess, typical = haplotype(given), sorted(segments, key=len)[len(segments) // 2]
        if abs(len(typical) - len(guess)) > BESIDE:  # the gap is only a piece of the event
            guess = typical
        agreed = consensus(segments, guess, thorough=window.read_type.is_long and given.growth > BESIDE)
        if agreed == haplotype(given):
            return None
        reference, edits = self._history.less_inherited(agreed, reference, first)
        edit = self._history.event(edits, given, int(candidate["id"]))
        if edit is None or "N" in edit.bases + reference:
            return None
        needed = max(_READS_FOR_COMPLEX[window.read_type], len(segments) / 2) if edit.is_complex else 1
        if preference(segments, haplotype(edit), haplotype(given)) < needed:
            return None
        return edit if edit.is_complex else left_aligned(edit, window.stretch)

    def _rows_showing(self, candidate: np.void) -> np.ndarray:
        gaps, size = self._gaps, int(growth(candidate))
        if not self._window.read_type.is_long or abs(size) < SHORTEST_BLURRED:
            return gaps["read"][slice(*np.searchsorted(self._gap_ids, candidate["id"] + np.arange(2)))].copy()
        reach = np.array([-1, 1]) * (blur(size) + 1)
        near = gaps[slice(*np.searchsorted(self._gap_ids, candidate["position"] + reach << CODE_BITS))]
        return np.unique(near["read"][is_lookalike(near["inserted"] - near["deleted"], size)])
