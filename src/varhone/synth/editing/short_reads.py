"""Writing variants into short reads, keeping their length, their errors and their qualities."""

from typing import Any

import numpy as np

from varhone.compiled import helper, kernel
from varhone.genome.reference import Stretch
from varhone.reads.aligner import BWA_MEM, GAP_EXTEND, GAP_OPEN, MISMATCH, align_into
from varhone.reads.records import (
    ASSUMED_QUALITY,
    DELETION,
    HARD_CLIP,
    INSERTION,
    MATCH,
    Read,
    cigar_step,
    uses_query,
    uses_reference,
)
from varhone.synth.bams.batches import (
    MARGIN,
    NO_QUALITY,
    Batch,
    Unpacked,
    plain_base,
    store,
    stored_bytes,
    unpack,
)
from varhone.synth.editing.changes import Changes
from varhone.synth.hashing import DRAWS, hashed

_BAND = 8
_NEAR_END = 15
_NEARBY = 10
_PLACE, _BASE, _QUALITY = range(3)
"""The columns of `cells`, which have a row for each base of a read that is being edited."""


def edit_reads(batch: Batch, changes: Changes, stretch: Stretch, generator: np.random.Generator) -> Batch:
    """Apply non-overlapping variants of any shape, then align each read again if need be."""
    reads = batch.table.take(np.unique(changes.table["row"]))
    lengths = reads["length"].astype(np.int64)
    # A new CIGAR has at most a deletion and one other element for each base, and hard clips.
    out = np.empty(stored_bytes(reads["operations"] + 2 * lengths + 2, lengths).sum(), np.uint8)
    dice = generator.integers(1 << 62, size=1)
    used = _edit_reads(batch.data, batch.table, changes.table, changes.alleles, stretch, dice, out)
    return batch.extended(out[:used])


@kernel
def _edit_reads(
    data: np.ndarray,
    table: np.ndarray,
    changes: np.ndarray,
    alleles: np.ndarray,
    stretch: Stretch,
    dice: np.ndarray,
    out: np.ndarray,
) -> int:
    used = last = 0
    while last < len(changes):
        first, deleted, inserted, alt_bases = last, 0, 0, 0
        while last < len(changes) and changes[last]["row"] == changes[first]["row"]:
            change, last = changes[last], last + 1
            growth, alt_bases = _growth(change), alt_bases + change["alt_length"]
            deleted, inserted = deleted + max(-growth, 0), inserted + max(growth, 0)
        read, own = table[changes[first]["row"]], changes[first:last]
        unpacked = unpack(data, read, stretch)
        cigar, places, bases, qualities = unpacked
        # Reference on both sides makes up for deleted bases, which may include the read's own insertions.
        pad = deleted + _repeated(places) if deleted else 0
        cells = np.empty((len(bases) + 2 * pad + inserted, 3), np.int64)
        _rebuild(unpacked, own, alleles, stretch, pad, dice, cells)
        if deleted or inserted or _may_be_clipped(read, unpacked, own, stretch):
            start, stop, band = _window(read, places, _BAND + alt_bases, stretch)
            if start >= stop:  # it hangs off the end of a circular contig
                continue
            offset, cigar = _realign(cigar, bases, stretch.codes[start:stop], band)
            read["start"] = stretch.origin + start + offset
        used += store(read, cigar, bases, qualities, out[used:], len(data) + used)
    return used


@helper
def _growth(change: Any) -> int:
    return change["alt_length"] - (change["stop"] - change["position"])


@helper
def _repeated(places: np.ndarray) -> int:
    count = 0
    for index in range(1, len(places)):
        count += places[index] == places[index - 1]
    return count


@helper
def _rebuild(
    read: Unpacked,
    changes: np.ndarray,
    alleles: np.ndarray,
    stretch: Stretch,
    pad: int,
    dice: np.ndarray,
    cells: np.ndarray,
) -> None:
    """Give `read` places, bases and qualities with the changes: as many as before, and keeping one end."""
    _, places, bases, qualities = read
    length, left, right = len(places), places[0], places[-1] + 1
    size = length + 2 * pad
    for offset in range(-pad, length + pad):
        if 0 <= offset < length:
            place, base, mirrored = places[offset], bases[offset], offset
        else:
            place, turn = left + offset if offset < 0 else right + offset - length, offset % (2 * length)
            base = stretch.codes[min(max(place - stretch.origin, 0), len(stretch.codes) - 1)]
            mirrored = min(turn, 2 * length - 1 - turn)
        cell = cells[pad + offset]
        cell[_PLACE], cell[_BASE], cell[_QUALITY] = place, base, qualities[mirrored]
    for number in range(len(changes) - 1, -1, -1):
        _substitute(cells[:size], changes[number], alleles, dice)
        if _growth(changes[number]):
            size = _make_gap(cells, size, changes[number], alleles, dice)

    first, last = _first_at(cells[:size], left), _first_at(cells[:size], right)
    lost_first = first == size or cells[first, _PLACE] != left
    if lost_first or (cells[last - 1, _PLACE] == right - 1 and _draw(dice) < 0.5):
        first = last - length
    first = min(max(first, 0), size - length)
    for offset in range(length):
        cell = cells[first + offset]
        places[offset], bases[offset], qualities[offset] = cell[_PLACE], cell[_BASE], cell[_QUALITY]


@helper
def _first_at(cells: np.ndarray, place: int) -> int:
    """The first base at or after a place."""
    index = 0
    while index < len(cells) and cells[index, _PLACE] < place:
        index += 1
    return index


@helper
def _substitute(cells: np.ndarray, change: Any, alleles: np.ndarray, dice: np.ndarray) -> None:
    """Over the length that the two alleles share."""
    for offset in range(min(change["stop"] - change["position"], change["alt_length"])):
        old, new = alleles[change["ref"] + offset], alleles[change["alt"] + offset]
        at = change["position"] + offset
        index = _first_at(cells, at)
        # A base that was misread stays misread.
        if old != new and index < len(cells) and cells[index, _PLACE] == at and cells[index, _BASE] == old:
            cells[index, _BASE] = _as_read(new, cells[index, _QUALITY], dice)


@helper
def _make_gap(cells: np.ndarray, size: int, change: Any, alleles: np.ndarray, dice: np.ndarray) -> int:
    """Delete or insert what lies beyond the length that the two alleles share. Returns the new size."""
    shared = min(change["stop"] - change["position"], change["alt_length"])
    anchor, added = change["position"] + shared - 1, change["alt_length"] - shared
    cut, resume = _first_at(cells[:size], anchor + 1), _first_at(cells[:size], change["stop"])
    shift = cut + added - resume
    for step in range(size - resume):
        index = size - 1 - step if shift > 0 else resume + step
        for column in range(3):
            cells[index + shift, column] = cells[index, column]
    first, last = max(cut - _NEARBY, 0), min(cut + _NEARBY, size)
    for offset in range(added):
        nearby = first + int(_draw(dice) * (last - first))
        cell, quality = cells[cut + offset], cells[nearby + added * (nearby >= cut), _QUALITY]
        base = _as_read(alleles[change["alt"] + shared + offset], quality, dice)
        cell[_PLACE], cell[_BASE], cell[_QUALITY] = anchor, base, quality
    return size + shift


@helper
def _as_read(base: int, quality: int, dice: np.ndarray) -> int:
    error = 10.0 ** (-(ASSUMED_QUALITY if quality == NO_QUALITY else quality) / 10)
    return 1 << int(4 * _draw(dice)) if _draw(dice) < error else base


@helper
def _draw(dice: np.ndarray) -> float:
    """The next number in [0, 1) from a counter: a helper cannot hold a NumPy generator."""
    dice[0] += 1
    return hashed(dice[0]) / DRAWS


@helper
def _may_be_clipped(read: Read, edited: Unpacked, changes: np.ndarray, stretch: Stretch) -> bool:
    """Whether substitutions could change an alignment: one mismatch alone costs less than a clip or a gap."""
    at_start = changes[0]["position"] < read["start"] + _NEAR_END
    at_end = changes[len(changes) - 1]["stop"] > read["end"] - _NEAR_END
    if not (at_start or at_end):
        return False
    first_wrong = last_wrong = 0
    for offset in range(read["length"]):
        if edited.bases[offset] != stretch.codes[edited.places[offset] - stretch.origin]:
            first_wrong += at_start and offset < 2 * _NEAR_END
            last_wrong += at_end and offset >= read["length"] - 2 * _NEAR_END
    return read["operations"] > 1 or max(first_wrong, last_wrong) > 1


@helper
def _window(read: Read, places: np.ndarray, slack: int, stretch: Stretch) -> tuple[int, int, tuple[int, int]]:
    """The part of the stretch to align to, and the diagonals: those near one that a base was placed on."""
    start = max(places[0] - slack, read["start"] - MARGIN, stretch.origin, 0)
    stop = min(places[-1] + slack, stretch.contig_length, stretch.origin + len(stretch.codes))
    lowest = highest = places[0]
    for offset in range(len(places)):
        lowest, highest = min(lowest, places[offset] - offset), max(highest, places[offset] - offset)
    if read["unclipped"] < read["length"]:  # clipped bases may belong on any diagonal
        slack += len(places)
    return start - stretch.origin, stop - stretch.origin, (lowest - slack - start, highest + slack - start)


@kernel
def _realign(
    old: np.ndarray, bases: np.ndarray, reference: np.ndarray, band: tuple[int, int]
) -> tuple[int, np.ndarray]:
    """Where in `reference` the bases start, and their CIGAR with the hard clips of the `old` one."""
    steps = np.empty((len(bases) + len(reference) + 2, 2), np.int64)
    moves, rows = np.empty((len(bases), len(reference)), np.uint8), np.empty((2, len(reference)), np.int64)
    start, count = align_into(bases, reference, BWA_MEM, False, band, moves, rows, steps)
    cigar = np.empty((count + 2, 2), np.int64)
    for index in range(count):
        cigar[count - index, 0], cigar[count - index, 1] = steps[index, 0], steps[index, 1]
    for end in (0, -1):
        cigar[end, 0], cigar[end, 1] = HARD_CLIP, old[end, 1] * (old[end, 0] == HARD_CLIP)
    return start, cigar


@kernel
def edits_and_scores(data: np.ndarray, table: np.ndarray, stretch: Stretch) -> np.ndarray:
    """For each read its NM, and its alignment score by BWA-MEM's rules."""
    result = np.empty((len(table), 2), np.int64)
    for row in range(len(table)):
        read = table[row]
        at, offset, edits, score = read["start"] - stretch.origin, 0, 0, 0
        for index in range(read["operations"]):
            operation, length = cigar_step(data, read, index)
            if operation == MATCH:
                wrong = 0
                for step in range(length):
                    expected = stretch.codes[at + step]
                    wrong += plain_base(data, read, offset + step, expected) != expected
                edits, score = edits + wrong, score + length - wrong * (1 + MISMATCH)
            elif INSERTION <= operation <= DELETION:
                edits, score = edits + length, score - GAP_OPEN - GAP_EXTEND * length
            offset, at = offset + length * uses_query(operation), at + length * uses_reference(operation)
        result[row, 0], result[row, 1] = edits, max(score, 0)
    return result
