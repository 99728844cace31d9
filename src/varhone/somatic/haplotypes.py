"""Rewriting an indel candidate as the whole change that its reads agree on.

An aligner shows a complex event as a gap with mismatches or smaller gaps beside it, and each long read has
its own errors inside an insertion. Both are mended here, before the evidence is gathered.
"""

from typing import NamedTuple

import numpy as np

from varhone.compiled import kernel
from varhone.genome.bases import decode, encode
from varhone.reads.aligner import BWA_MEM, align_whole
from varhone.reads.records import DELETION, INSERTION, reads_overlapping
from varhone.somatic.candidates import (
    DEL,
    INS,
    SUBSTITUTION,
    alt_length,
    growth,
    measure_tracts,
    ref_length,
)
from varhone.somatic.consensus import consensus, preference
from varhone.somatic.gaps import CODE_BITS, GAP, is_gap, note_gap
from varhone.somatic.lookalikes import SHORTEST_BLURRED
from varhone.somatic.realignment import site_window
from varhone.somatic.support import FLANK, diagonal
from varhone.somatic.tally import READS, Tally
from varhone.somatic.windows import Window

REACH = 300
"""No candidate is moved, or absorbed by another, from farther away than this."""
_LONGEST_SPAN, _FARTHEST_SLIDE = 160, 100
_BESIDE = 5
"""The most unchanged bases between two changes of one event; before an SNV, no more than the gap's length."""
_WIDER = 8
"""More flank, where enough reads have it: the changes beside a gap may run on past the usual one."""
_MOST_SEGMENTS = 12
_GERMLINE_SHARE = 0.2
_FROM_HEX = str.maketrans("0123456789abcdef", "NACNGNNNTNNNNNNN")


class _Edit(NamedTuple):
    start: int
    stop: int
    bases: str

    @property
    def growth(self) -> int:
        return len(self.bases) - (self.stop - self.start)


def refine(
    window: Window, tumor: Tally, normal: Tally, candidates: np.ndarray
) -> tuple[Window, np.ndarray, np.ndarray]:
    """The window with any new alleles in its tumour's pool, the candidates, and the rows they came from.

    A rewritten candidate keeps its id, which names the gap that its reads show. Candidates that were only
    parts of it, or that became the same allele, are gone.
    """
    refiner = _Refiner(window, tumor, normal)
    candidates, kept = candidates.copy(), np.ones(len(candidates), bool)
    pool = window.tumor.scan.pool
    suspects = refiner.suspects(candidates)
    rewritten = {row: edit for row in suspects.tolist() if (edit := refiner.whole_edit(candidates[row]))}
    parts = np.zeros(len(candidates), bool)
    reads = tumor.lookup(candidates["id"])[READS]
    for row, edit in rewritten.items():
        parts |= refiner.parts_of(edit, candidates, reads <= 4 * reads[row] + 4)
    for row, edit in rewritten.items():
        _rewrite(candidates[row], edit, len(pool))
        pool, parts[row] = np.concatenate([pool, encode(edit.bases)]), False
    if not rewritten:
        return window, candidates, np.arange(len(candidates))

    measure_tracts(candidates, pool, window.stretch)
    indels = np.flatnonzero((candidates["kind"] != SUBSTITUTION) & ~parts)
    first_with: dict[_Edit, int] = {}
    for row in indels[np.argsort(-reads[indels], kind="stable")].tolist():
        kept[row] = first_with.setdefault(_as_edit(candidates[row], pool), row) == row
    rows = np.flatnonzero(kept & ~parts)
    rows = rows[np.argsort(candidates["position"][rows], kind="stable")]
    tumor_sample = window.tumor._replace(scan=window.tumor.scan._replace(pool=pool))
    return window._replace(tumor=tumor_sample), candidates[rows], rows


def _as_edit(candidate: np.void, pool: np.ndarray) -> _Edit:
    start, at = int(candidate["position"]) + 1, candidate["pool_at"]
    return _Edit(start, start + int(ref_length(candidate)), decode(pool[at : at + alt_length(candidate)]))


def _rewrite(candidate: np.void, edit: _Edit, pool_at: int) -> None:
    candidate["position"], candidate["kind"] = edit.start - 1, INS if edit.growth > 0 else DEL
    candidate["length"], candidate["pool_at"] = abs(edit.growth), pool_at
    candidate["replaced"] = min(len(edit.bases), edit.stop - edit.start)


class _Refiner:
    def __init__(self, window: Window, tumor: Tally, normal: Tally) -> None:
        self._window, self._tumor, self._normal = window, tumor, normal
        self._gaps = window.tumor.scan.gaps

    def _is_germline(self, ids: np.ndarray) -> np.ndarray:
        depth = self._window.normal.scan.depth(ids >> CODE_BITS)
        return self._normal.lookup(ids)[READS] >= np.maximum(_GERMLINE_SHARE * depth, 2)

    def suspects(self, candidates: np.ndarray) -> np.ndarray:
        """The rows of indels that may not be what they seem."""
        spans = ref_length(candidates) + candidates["tract"]
        rows = np.flatnonzero((candidates["kind"] != SUBSTITUTION) & (spans <= _LONGEST_SPAN))
        rows = rows[~self._is_germline(candidates["id"][rows])]
        indels, tumor = candidates[rows], self._tumor
        reads = tumor.lookup(indels["id"])[READS]

        recurrent = np.flatnonzero(tumor.sums[READS, :-1] >= 2)
        recurrent = recurrent[~self._is_germline(tumor.ids[recurrent])]
        positions = tumor.positions[recurrent]
        firsts = np.searchsorted(positions, indels["position"] - FLANK)
        lasts = np.searchsorted(positions, indels["position"] + spans[rows] + FLANK)
        accompanied = np.zeros(len(rows), bool)
        for index in np.flatnonzero((reads >= 2) & (lasts - firsts >= 2)).tolist():
            others = recurrent[firsts[index] : lasts[index]]
            rivals = is_gap(tumor.ids[others]) & (tumor.positions[others] == indels["position"][index])
            accompanied[index] = (2 * tumor.sums[READS, others[~rivals]] >= reads[index]).any()
        if self._window.read_type.is_long:
            return rows[accompanied | (indels["length"] >= SHORTEST_BLURRED)]
        in_clips = np.isin(indels["id"], self._gaps["id"][self._gaps["in_cigar"] == 0])
        return rows[accompanied | (in_clips & (reads >= 2))]

    def whole_edit(self, candidate: np.void) -> _Edit | None:
        """None unless the candidate's reads clearly show something other than it."""
        length, given = self._window.stretch.contig_length, _as_edit(candidate, self._window.tumor.scan.pool)
        first, _, stop = map(int, site_window(candidate, length))
        segments, wider = (
            self._segments(candidate, first, stop),
            (max(first - _WIDER, 0), min(stop + _WIDER, length)),
        )
        if len(longer := self._segments(candidate, *wider)) >= max(2, 0.6 * len(segments)):
            segments, (first, stop) = longer, wider
        reference = self._reference(first, stop)

        def haplotype(edit: _Edit) -> str:
            return reference[: edit.start - first] + edit.bases + reference[edit.stop - first :]

        if len(segments) < 2 or (agreed := consensus(segments, haplotype(given))) == haplotype(given):
            return None
        reference, edits = self._inherited(agreed, reference, first)
        edit = self._event(edits, given, int(candidate["id"]))
        if edit is None or "N" in edit.bases + reference:
            return None
        # Two long reads share an error far more often than two short ones do.
        is_complex = bool(edit.bases) and edit.stop > edit.start
        needed = max(2 + self._window.read_type.is_long, len(segments) / 2) if is_complex else 1
        if preference(segments, haplotype(edit), haplotype(given)) < needed:
            return None
        return edit if is_complex else self._left_aligned(edit)

    def _inherited(self, haplotype: str, reference: str, start: int) -> tuple[str, list[_Edit]]:
        """The reference with those germline SNVs that explain the haplotype better, and the edits left over."""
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

    def _segments(self, candidate: np.void, first: int, stop: int) -> list[str]:
        """The bases over [first, stop) of some reads that show the candidate."""
        (data, table), change = self._window.tumor.reads, int(growth(candidate))
        by_size = self._window.read_type.is_long and abs(change) >= SHORTEST_BLURRED
        if by_size:
            rows = _spanning(table, first, stop, self._window.min_mapq)
        else:
            low, high = np.searchsorted(self._gaps["id"], [candidate["id"], candidate["id"] + 1])
            rows = self._gaps["read"][low:high].copy()
        begins, ends = _offsets(data, table, rows, first, stop, change)
        usable = (begins >= 0) & (ends <= table["length"][rows]) & (begins < ends)
        if by_size:
            usable &= abs(ends - begins - (stop - first) - change) <= 1 + abs(change) // 4
        chosen = np.flatnonzero(usable)
        chosen = chosen[:: -(-len(chosen) // _MOST_SEGMENTS) or 1]
        segments = []
        for at, begin, end in np.column_stack([table["bases"][rows], begins, ends])[chosen].tolist():
            digits = data[at + begin // 2 : at + (end + 1) // 2].tobytes().hex()  # one digit a base
            segments.append(digits[begin % 2 :][: end - begin].translate(_FROM_HEX))
        return segments

    def _event(self, edits: list[_Edit], given: _Edit, gap_id: int) -> _Edit | None:
        """The gap most like the given one, joined with the changes beside it that arose with it."""
        alike = [index for index, edit in enumerate(edits) if edit.growth * given.growth > 0]
        if not alike:
            return None
        low = high = min(alike, key=lambda index: abs(edits[index].growth - given.growth))
        beside = min(_BESIDE, abs(edits[low].growth))
        reads = int(self._tumor.lookup(np.array([gap_id]))[READS, 0])

        def joins(edit: _Edit, unchanged: int) -> bool:
            return unchanged <= (_BESIDE if edit.growth else beside) and not self._is_older(edit, reads)

        slide = self._slide(edits[low])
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
        return _Edit(start, start + len(ref), bases) if start > 0 and len(ref) != len(bases) else None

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
        is_common = not self._window.read_type.is_long and self._tumor.lookup(ids)[READS, 0] > 4 * reads + 4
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
        if not edit.bases or edit.stop == edit.start:
            return np.zeros(len(candidates), bool)
        starts = candidates["position"] + (candidates["kind"] != SUBSTITUTION)
        slack = _BESIDE * (growth(candidates) == edit.growth)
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
def _spanning(table: np.ndarray, start: int, stop: int, min_mapq: int) -> np.ndarray:
    first, last = reads_overlapping(table, start, stop)
    rows, count = np.empty(last - first, np.int64), 0
    for row in range(first, last):
        if table[row]["start"] <= start and table[row]["end"] >= stop and table[row]["mapq"] >= min_mapq:
            rows[count], count = row, count + 1
    return rows[:count]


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
    return begins, ends
