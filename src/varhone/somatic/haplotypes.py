"""Rewriting an indel candidate as the whole change that its reads agree on.

An aligner shows a complex event as a gap with mismatches or smaller gaps beside it, and each long read has
its own errors inside an insertion. Both are mended here, before the evidence is gathered.
"""

from typing import NamedTuple

import numpy as np

from varhone.compiled import kernel
from varhone.genome.bases import decode, encode
from varhone.reads.aligner import BWA_MEM, align_whole
from varhone.reads.records import DELETION, INSERTION, SKIP, cigar_step, move_to
from varhone.somatic.candidates import (
    DEL,
    INS,
    SUBSTITUTION,
    alt_length,
    first_changed,
    growth,
    measure_tracts,
    ref_length,
)
from varhone.somatic.consensus import consensus, preference
from varhone.somatic.evidence import gather_evidence, stands_alone
from varhone.somatic.gaps import CODE_BITS, GAP, is_gap, note_gap
from varhone.somatic.lookalikes import SHORTEST_BLURRED, Lookalikes, blur, is_lookalike
from varhone.somatic.realignment import ROOM
from varhone.somatic.rules import MAX_MNV, ReadType
from varhone.somatic.support import FLANK, diagonal
from varhone.somatic.tally import READS, Tally
from varhone.somatic.windows import Window

REACH = 300
"""No candidate is moved, or absorbed by another, from farther away than this."""
_LONGEST_SPAN, _FARTHEST_SLIDE, _SHORTEST_REPEAT = 160, 100, 8
_BESIDE = 5
"""The most unchanged bases between two changes of one event; for an SNV, the gap's length at most."""
_WIDER = 8
"""More flank, where enough reads have it: the changes beside a gap may run on past the usual one."""
_MOST_SEGMENTS = 16
_READS_FOR_COMPLEX = {ReadType.SHORT: 2, ReadType.ACCURATE: 3, ReadType.NOISY: 4}
"""Noisier reads more often share an error."""
_GERMLINE_SHARE = 0.2
_FROM_HEX = str.maketrans("0123456789abcdef", decode(np.arange(16)))


class _Edit(NamedTuple):
    start: int
    stop: int
    bases: str

    @property
    def growth(self) -> int:
        return len(self.bases) - (self.stop - self.start)

    @property
    def is_complex(self) -> bool:
        return bool(self.bases) and self.stop > self.start


def _most_reads_of_a_part(gap_reads: int) -> int:
    """Clipped reads show the changes beside a gap without it; one in far more reads than this is older."""
    return 4 * gap_reads + 4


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
        parts |= refiner.parts_of(edit, candidates, reads <= _most_reads_of_a_part(reads[row]))
    if parts.any():
        sums = gather_evidence(window, window.tumor, candidates[parts], pool)
        parts[parts] = ~stands_alone(sums, window.read_type.is_long)
    for row, edit in rewritten.items():
        _rewrite(candidates[row], edit, len(pool))
        pool, parts[row] = np.concatenate([pool, encode(edit.bases)]), False

    measure_tracts(candidates, pool, window.stretch)
    moved = np.isin(candidates["position"], candidates["position"][list(rewritten)])
    indels = np.flatnonzero(is_gap(candidates["id"]) & moved & ~parts)
    first_with: dict[_Edit, int] = {}
    for row in indels[np.argsort(-reads[indels], kind="stable")].tolist():
        kept[row] = first_with.setdefault(_as_edit(candidates[row], pool), row) == row
    rows = np.flatnonzero(kept & ~parts)
    rows = rows[np.argsort(candidates["position"][rows], kind="stable")]
    return window.with_tumor_pool(pool), candidates[rows], rows


def _as_edit(candidate: np.void, pool: np.ndarray) -> _Edit:
    start, at = int(first_changed(candidate)), candidate["pool_at"]
    return _Edit(start, start + int(ref_length(candidate)), decode(pool[at : at + alt_length(candidate)]))


def _rewrite(candidate: np.void, edit: _Edit, pool_at: int) -> None:
    candidate["kind"] = INS if edit.growth > 0 else DEL if edit.growth else SUBSTITUTION
    candidate["position"], candidate["pool_at"] = edit.start - bool(edit.growth), pool_at
    candidate["length"] = abs(edit.growth) or len(edit.bases)
    candidate["replaced"] = min(len(edit.bases), edit.stop - edit.start) if edit.growth else 0


class _Refiner:
    def __init__(self, window: Window, tumor: Tally, normal: Tally) -> None:
        self._window, self._tumor, self._normal = window, tumor, normal
        self._gaps, self._gap_ids = window.tumor.scan.gaps, window.tumor.scan.gaps["id"].copy()

    def _is_germline(self, ids: np.ndarray) -> np.ndarray:
        depth = self._window.normal.scan.depth(ids >> CODE_BITS)
        return self._normal.lookup(ids)[READS] >= np.maximum(_GERMLINE_SHARE * depth, 2)

    def suspects(self, candidates: np.ndarray) -> dict[int, int]:
        """The rows of indels that may not be what they seem, each with the end of the changes beside it."""
        spans = ref_length(candidates) + candidates["tract"]
        # What lies beside a slip in a tandem repeat is the aligner's doing, or another allele's.
        is_slip = candidates["tract"] >= np.maximum(2 * candidates["length"], _SHORTEST_REPEAT)
        rows = np.flatnonzero((candidates["kind"] != SUBSTITUTION) & (spans <= _LONGEST_SPAN) & ~is_slip)
        rows = rows[~self._is_germline(candidates["id"][rows])]
        indels, tumor = candidates[rows], self._tumor
        reads, ends = tumor.lookup(indels["id"])[READS], indels["position"] + 1 + spans[rows]
        if self._window.read_type.is_long:
            suspect = 2 * reads <= Lookalikes(self._gaps).count(indels["id"], growth(indels))[0]
        else:
            suspect = (reads >= 2) & np.isin(indels["id"], self._gaps["id"][self._gaps["in_cigar"] == 0])

        enough = _READS_FOR_COMPLEX[self._window.read_type]
        recurrent = np.flatnonzero(tumor.sums[READS, :-1] >= enough)
        recurrent = recurrent[~self._is_germline(tumor.ids[recurrent])]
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

    def whole_edit(self, candidate: np.void, end: int) -> _Edit | None:
        """None unless the candidate's reads clearly show something other than it."""
        window, rows = self._window, self._rows_showing(candidate)
        given, segments = _as_edit(candidate, window.tumor.scan.pool), list[str]()
        for flank in (FLANK, FLANK + _WIDER):
            span = max(given.start - flank, 0), min(end + flank, window.stretch.contig_length)
            if len(longer := self._segments(rows, *span, given.growth)) >= 0.6 * len(segments):
                segments, (first, stop) = longer, span
        if len(segments) < 2:
            return None
        reference = self._reference(first, stop)

        def haplotype(edit: _Edit) -> str:
            return reference[: edit.start - first] + edit.bases + reference[edit.stop - first :]

        guess, typical = haplotype(given), sorted(segments, key=len)[len(segments) // 2]
        if abs(len(typical) - len(guess)) > _BESIDE:  # the gap is only a piece of the event
            guess = typical
        agreed = consensus(segments, guess, thorough=window.read_type.is_long and given.growth > _BESIDE)
        if agreed == haplotype(given):
            return None
        reference, edits = self._inherited(agreed, reference, first)
        edit = self._event(edits, given, int(candidate["id"]))
        if edit is None or "N" in edit.bases + reference:
            return None
        needed = max(_READS_FOR_COMPLEX[window.read_type], len(segments) / 2) if edit.is_complex else 1
        if preference(segments, haplotype(edit), haplotype(given)) < needed:
            return None
        return edit if edit.is_complex else self._left_aligned(edit)

    def _rows_showing(self, candidate: np.void) -> np.ndarray:
        gaps, size = self._gaps, int(growth(candidate))
        if not self._window.read_type.is_long or abs(size) < SHORTEST_BLURRED:
            return gaps["read"][slice(*np.searchsorted(self._gap_ids, candidate["id"] + np.arange(2)))].copy()
        reach = np.array([-1, 1]) * (blur(size) + 1)
        near = gaps[slice(*np.searchsorted(self._gap_ids, candidate["position"] + reach << CODE_BITS))]
        return np.unique(near["read"][is_lookalike(near["inserted"] - near["deleted"], size)])

    def _inherited(self, haplotype: str, reference: str, start: int) -> tuple[str, list[_Edit]]:
        """The reference with the germline SNVs that help explain the haplotype, and the edits left over."""
        edits, normal = _edits(haplotype, reference, start), self._normal
        near = normal.ids[slice(*np.searchsorted(normal.positions, [start, start + len(reference)]))]
        for snv in near[~is_gap(near) & self._is_germline(near)].tolist():
            at = (snv >> CODE_BITS) - start
            changed = reference[:at] + decode(np.array([snv & 15])) + reference[at + 1 :]
            if len(fewer := _edits(haplotype, changed, start)) < len(edits):
                reference, edits = changed, fewer
        return reference, edits

    def _reference(self, start: int, stop: int) -> str:
        stretch = self._window.stretch
        return decode(stretch.codes[start - stretch.origin : stop - stretch.origin])

    def _segments(self, rows: np.ndarray, first: int, stop: int, change: int) -> list[str]:
        """The bases over [first, stop) of some of these reads."""
        data, table = self._window.tumor.reads
        begins, ends = _offsets(data, table, rows, first, stop, change)
        lengths = ends - begins
        chosen = np.flatnonzero(
            (begins >= 0) & (ends <= table["length"][rows]) & (lengths > 0) & (lengths < ROOM // 2)
        )
        chosen = chosen[:: -(-len(chosen) // _MOST_SEGMENTS) or 1]
        segments = []
        for at, begin, end in np.column_stack([table["bases"][rows], begins, ends])[chosen].tolist():
            digits = data[at + begin // 2 : at + (end + 1) // 2].tobytes().hex()  # one digit a base
            segments.append(digits[begin % 2 :][: end - begin].translate(_FROM_HEX))
        return segments

    def _event(self, edits: list[_Edit], given: _Edit, gap_id: int) -> _Edit | None:
        """The gap most like the given one, joined with the changes beside it that arose with it."""
        alike = [index for index, edit in enumerate(edits) if edit.growth * given.growth > 0]
        # With no such gap left, it was the aligner's way to spell a few substituted bases.
        alike = alike or [
            index for index, edit in enumerate(edits) if abs(edit.start - given.start) <= _BESIDE
        ]
        if not alike:
            return None
        low = high = min(
            alike, key=lambda n: (abs(edits[n].growth - given.growth), abs(edits[n].start - given.start))
        )
        beside = min(_BESIDE, abs(edits[low].growth) or 1)
        reads = int(self._tumor.lookup(np.array([gap_id]))[READS, 0])

        def joins(edit: _Edit, unchanged: int) -> bool:
            return unchanged <= (_BESIDE if edit.growth else beside) and not self._is_older(edit, reads)

        slide = self._slide(edits[low]) if edits[low].growth else 0
        while low > 0 and joins(edits[low - 1], edits[low].start - edits[low - 1].stop):
            low -= 1
        while high + 1 < len(edits) and joins(
            edits[high + 1], edits[high + 1].start - edits[high].stop - slide
        ):
            high, slide = high + 1, 0
        start, stop, bases = edits[low]
        for edit in edits[low + 1 : high + 1]:
            bases, stop = bases + self._reference(stop, edit.start) + edit.bases, edit.stop
        ref = self._reference(start, stop)
        while ref and bases and ref[-1] == bases[-1]:
            ref, bases = ref[:-1], bases[:-1]
        while ref and bases and ref[0] == bases[0]:
            start, ref, bases = start + 1, ref[1:], bases[1:]
        return (
            _Edit(start, start + len(ref), bases)
            if start > 0 and (len(ref) != len(bases) or 1 < len(ref) <= MAX_MNV)
            else None
        )

    def _slide(self, gap: _Edit) -> int:
        """How far right a gap could lie as well, up to a few bases: a longer repeat parts two events."""
        after = self._reference(gap.stop, gap.stop + _BESIDE - 1)
        shifted = (gap.bases or self._reference(gap.start, gap.stop)) + after
        return next((n for n, (a, b) in enumerate(zip(after, shifted, strict=False)) if a != b), len(after))

    def _is_older(self, edit: _Edit, reads: int) -> bool:
        """Whether a change is germline, or is in far more reads than the gap beside it."""
        if edit.growth:
            gaps = self._window.normal.scan.gaps
            low, high = np.searchsorted(
                gaps["id"], np.array([edit.start - FLANK, edit.stop + 2]) << CODE_BITS
            )
            near = gaps[low:high]
            return bool(
                self._is_germline(near["id"][near["inserted"] - near["deleted"] == edit.growth]).any()
            )
        ids = edit.start << CODE_BITS | encode(edit.bases).astype(np.int64)
        is_common = not self._window.read_type.is_long and self._tumor.lookup(ids)[
            READS, 0
        ] > _most_reads_of_a_part(reads)
        return bool(is_common or self._is_germline(ids)[0])

    def _left_aligned(self, edit: _Edit) -> _Edit | None:
        gap, pool = np.zeros(1, GAP)[0], encode(edit.bases + "N")
        deleted, leftmost = edit.stop - edit.start, max(edit.start - _FARTHEST_SLIDE, 0)
        if not note_gap(gap, pool, self._window.stretch, edit.start - 1, deleted, len(edit.bases), leftmost):
            return None
        start = (int(gap["id"]) >> CODE_BITS) + 1
        return _Edit(start, start + deleted, decode(pool[: len(edit.bases)]))

    def parts_of(self, edit: _Edit, candidates: np.ndarray, as_rare: np.ndarray) -> np.ndarray:
        """Which candidates lie within a complex change, and so are an aligner's view of some part of it."""
        if not edit.is_complex:
            return np.zeros(len(candidates), bool)
        starts = first_changed(candidates)
        slack = _BESIDE * (growth(candidates) == edit.growth) * bool(edit.growth)
        return as_rare & (starts + candidates["tract"] + slack >= edit.start) & (starts - slack < edit.stop)


def _edits(haplotype: str, reference: str, start: int) -> list[_Edit]:
    """Each gap and each changed base."""
    edits, offset, at = [], 0, 0
    for operation, length in align_whole(encode(haplotype), encode(reference), BWA_MEM):
        used, passed = length * (operation != DELETION), length * (operation != INSERTION)
        if used != passed:
            edits.append(_Edit(start + at, start + at + passed, haplotype[offset : offset + used]))
        pairs = enumerate(
            zip(haplotype[offset : offset + used], reference[at : at + passed], strict=False), start + at
        )
        edits += [_Edit(place, place + 1, new) for place, (new, old) in pairs if new != old]
        offset, at = offset + used, at + passed
    return edits


@kernel
def _offsets(
    data: np.ndarray, table: np.ndarray, rows: np.ndarray, first: int, stop: int, change: int
) -> tuple[np.ndarray, np.ndarray]:
    """Where [first, stop) begins and ends in each read; one clipped on a side is taken to hold the change."""
    begins, ends = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    for index in range(len(rows)):
        read = table[rows[index]]
        left, right = diagonal(data, read, first), diagonal(data, read, stop - 1)
        if read["end"] < stop:
            right = left + change
        elif read["start"] > first:
            left = right - change
        begins[index], ends[index] = first + left, stop + right
        for step in range(move_to(data, read, first)[0], move_to(data, read, stop - 1)[0] + 1):
            if cigar_step(data, read, step)[0] == SKIP:  # an intron would be taken for a deletion
                begins[index] = -1
    return begins, ends
