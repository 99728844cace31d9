"""The fragments of one sample at each candidate, summed by the allele that they support."""

from typing import NamedTuple

import numpy as np

from varhone.compiled import helper, kernel, load_u8, scratch
from varhone.genome.reference import Stretch
from varhone.reads.flags import PAIRED, REVERSE
from varhone.reads.records import (
    Read,
    clipped_ends,
    is_top_strand,
    name_length,
    quality_at,
    reads_overlapping,
)
from varhone.somatic.scanning.candidates import SUBSTITUTION, ref_length
from varhone.somatic.scanning.gaps import CLIP_REACH
from varhone.somatic.scanning.scan import GAPS, GOOD_MISMATCHES, GOOD_QUALITY, MISMATCHES
from varhone.somatic.scanning.windows import Sample, Window
from varhone.somatic.weighing.realignment import ROOM, lay_haplotype, realigned_support
from varhone.somatic.weighing.support import ALT, OTHER, REF, SILENT, indel_support, substitution_support

(
    FRAGMENTS,
    POORLY_MAPPED,  # reads under the MAPQ limit, which count nowhere else
    GOOD,
    FORWARD,  # fragments with a forward read here
    BACKWARD,
    TOP_STRAND,  # fragments read from the forward strand of the original molecule
    CONFIRMED,  # both mates show the allele
    DISPUTED,  # the mates disagree
    SHOWS_GAP,
    CLIPPED,
    CLEAN,  # no other good mismatch, gap or clip
    QUALITY,
    NEARBY_QUALITY,
    MAPQ,
    END_DISTANCE,
    CYCLE,  # percent of the way through the read, as sequenced
    LEFT_OFFSET,
    LEFT_OFFSET_SQUARED,
    OTHER_MISMATCHES,
    OTHER_GOOD_MISMATCHES,
    OTHER_GAPS,
    SAME_ORIGIN,  # pairs of fragments whose reads begin at one place
    EXACT,  # these three are of long reads' edit distances around the site
    MISFIT,
    LEAD,
    BEST_MAPQ,  # these last two are maxima, not sums
    BEST_END_DISTANCE,
) = range(27)
MEASURES = BEST_END_DISTANCE + 1

_FRAGMENT = np.dtype(
    [(field, np.int64) for field in ("name", "row", "verdict", "quality", "offset", "strands", "mates")]
    + [(field, np.int64) for field in ("misfit", "lead")]
)
_AGREE, _DISAGREE = 1, 2
_DECISIVE_QUALITY = 10
_CLIP_SLACK = 20
_ORIGINS = 1024
_RATE_BASES = 100
"""A long read's mismatches and gaps are counted per this many bases."""
_ASTERISK = ord("*")


class Support(NamedTuple):
    """Fragment counts. Depth includes those that show a third allele."""

    ref: int
    alt: int
    depth: int


def supports(evidence: np.ndarray) -> list[tuple[Support, ...]]:
    """From evidence indexed by candidate and then sample, each candidate's support in each sample."""
    counts = evidence[..., FRAGMENTS]
    table = np.stack([counts[..., REF], counts[..., ALT], counts.sum(2)], axis=2)
    return [tuple(Support(*sample) for sample in samples) for samples in table.tolist()]


def stands_alone(sums: np.ndarray, long_reads: bool) -> np.ndarray:
    """Whether most of each allele's fragments show it and nothing else, well inside their reads."""
    alt = sums[:, ALT]
    plain = alt[:, EXACT if long_reads else CLEAN]
    return (plain >= 3) & (2 * plain > alt[:, FRAGMENTS]) & (alt[:, END_DISTANCE] > 15 * alt[:, FRAGMENTS])


def gather_evidence(window: Window, sample: Sample, candidates: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """Sums indexed by candidate, verdict (REF, ALT, OTHER) and measure. Overlapping mates count once."""
    scan = sample.scan
    evidence = np.zeros((len(candidates), 3, MEASURES), np.int64)
    gap_rows = np.searchsorted(scan.gaps["id"], np.column_stack([candidates["id"], candidates["id"] + 1]))
    (data, table), differences, rows = sample.reads, scan.differences, len(sample.reads.table)
    if window.read_type.is_long:
        spans = table["end"] - table["start"]
        differences = np.rint(differences * (_RATE_BASES / spans)[:, None]).astype(np.int32)
    _gather(
        data, table, differences, scan.gaps, gap_rows, window.stretch, candidates, pool, window.min_mapq,
        window.read_type.is_long, np.full(rows, -1), scratch("fragments", (rows,), _FRAGMENT),
        scratch("slots", (4 * rows + 1,), np.int64), scratch("realigned", (2, ROOM), np.uint8),
        scratch("diagonals", (2, 2 * ROOM), np.int64), np.zeros((3, _ORIGINS), np.int64), evidence,
    )  # fmt: skip
    return evidence


def gather_fragments(
    window: Window, sample: Sample, candidate: np.ndarray, pool: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The sums of a table of one candidate, and each summed fragment's `row` and `verdict`."""
    sums = gather_evidence(window, sample, candidate, pool)
    return sums, scratch("fragments", (int(sums[..., FRAGMENTS].sum()),), _FRAGMENT).copy()


@kernel
def _gather(
    data: np.ndarray,
    table: np.ndarray,
    differences: np.ndarray,
    gaps: np.ndarray,
    gap_rows: np.ndarray,
    stretch: Stretch,
    candidates: np.ndarray,
    pool: np.ndarray,
    min_mapq: int,
    long_reads: bool,
    shown: np.ndarray,
    fragments: np.ndarray,
    slots: np.ndarray,
    bases: np.ndarray,
    diagonals: np.ndarray,
    origins: np.ndarray,
    evidence: np.ndarray,
) -> None:
    for number in range(len(candidates)):
        candidate = candidates[number]
        start, stop = candidate["position"], candidate["position"] + 1
        is_indel = candidate["kind"] != SUBSTITUTION
        first_gap, last_gap = gap_rows[number, 0], gap_rows[number, 1]
        if is_indel:
            extent = candidate["tract"] + ref_length(candidate)
            start, stop = start - _CLIP_SLACK, stop + min(extent, CLIP_REACH) + _CLIP_SLACK
            for gap in range(first_gap, last_gap):
                shown[gaps[gap]["read"]] = gap
        first, last = reads_overlapping(table, start, stop)
        slot_count = 1
        while slot_count < 2 * (last - first):
            slot_count *= 2
        for slot in range(slot_count):
            slots[slot] = -1

        count, laid = 0, lay_haplotype(candidate, pool, stretch, bases) if long_reads else 0
        for row in range(first, last):
            read = table[row]
            if read["end"] <= start:
                continue
            misfit, lead = -1, 0
            if long_reads:
                verdict, quality, offset, misfit, lead = realigned_support(
                    data, read, candidate, stretch, laid, bases, diagonals
                )
            elif is_indel:
                shows = first_gap <= shown[row] < last_gap
                verdict, quality, offset = indel_support(data, read, candidate, pool, stretch, shows)
            else:
                verdict, quality, offset = substitution_support(data, read, candidate, pool, stretch)
            if verdict == SILENT:
                continue
            if read["mapq"] < min_mapq:
                evidence[number, verdict, POORLY_MAPPED] += 1
                continue
            seen = fragments[count]
            seen["name"], seen["row"], seen["offset"], seen["mates"] = name_hash(data, read), row, offset, 0
            seen["verdict"], seen["quality"], seen["misfit"], seen["lead"] = verdict, quality, misfit, lead
            seen["strands"] = 2 if read["flag"] & REVERSE else 1
            if not (seen["name"] and _join_mate(fragments, count, slots, slot_count)):
                count += 1

        for index in range(count):
            fragment = fragments[index]
            verdict, origin = fragment["verdict"], _origin(table[fragment["row"]], fragment["offset"])
            evidence[number, verdict, SAME_ORIGIN] += origins[verdict, origin]
            origins[verdict, origin] += 1
            row, sums = fragment["row"], evidence[number, fragment["verdict"]]
            is_own = fragment["verdict"] == ALT and not long_reads
            own_mismatches = is_own * (candidate["replaced"] if is_indel else candidate["length"])
            shows = first_gap <= shown[row] < last_gap
            own_gaps = gaps[shown[row]]["in_cigar"] if shows and not long_reads else 0
            _add(sums, data, table[row], fragment, differences[row], own_mismatches, own_gaps, shows)
        for fragment in fragments[:count]:
            origins[fragment["verdict"], _origin(table[fragment["row"]], fragment["offset"])] = 0


@helper
def _origin(read: Read, offset: int) -> int:
    """The same for reads of one strand that reach a site at the same cycle."""
    backward = read["flag"] & REVERSE != 0
    return (2 * (read["length"] - 1 - offset if backward else offset) + backward) % _ORIGINS


@helper
def name_hash(data: np.ndarray, read: Read) -> int:
    """Zero for a read that can have no mate: one unpaired, or named "*"."""
    length = name_length(data, read)
    if not read["flag"] & PAIRED or (length == 1 and load_u8(data, read["name"]) == _ASTERISK):
        return 0
    low = high = 0
    for at in range(read["name"], read["name"] + length):
        low = (low * 0x01000193 ^ load_u8(data, at)) & 0x7FFFFFFF
        high = (high * 0x2F0B4A87 + load_u8(data, at)) & 0x7FFFFFFF
    return 1 << 62 | high << 31 | low


@helper
def _join_mate(fragments: np.ndarray, new: int, slots: np.ndarray, slot_count: int) -> bool:
    """Fold fragments[new] into its mate's fragment, or else enter it in the hash table and return false."""
    seen = fragments[new]
    slot = (seen["name"] ^ seen["name"] >> 15 ^ seen["name"] >> 46) & slot_count - 1
    while slots[slot] >= 0 and fragments[slots[slot]]["name"] != seen["name"]:
        slot = slot + 1 & slot_count - 1
    if slots[slot] < 0:
        slots[slot] = new
        return False
    mate = fragments[slots[slot]]
    agree, lead = mate["verdict"] == seen["verdict"], seen["quality"] - mate["quality"]
    mate["mates"] = _AGREE if agree else _DISAGREE
    if agree:
        mate["strands"] |= seen["strands"]
    elif lead > 0:
        mate["strands"] = seen["strands"]
    if lead > 0:
        mate["row"], mate["offset"] = seen["row"], seen["offset"]
        mate["verdict"], mate["quality"] = seen["verdict"], seen["quality"]
    if not agree and abs(lead) < _DECISIVE_QUALITY:
        mate["verdict"] = OTHER
    return True


@helper
def _add(
    sums: np.ndarray,
    data: np.ndarray,
    read: Read,
    fragment: Read,
    differences: np.ndarray,
    own_mismatches: int,
    own_gaps: int,
    shows_gap: bool,
) -> None:
    offset, length, good = fragment["offset"], read["length"], fragment["quality"] >= GOOD_QUALITY
    backward = read["flag"] & REVERSE != 0
    left_clip, right_clip = clipped_ends(data, read)
    good_mismatches = max(differences[GOOD_MISMATCHES] - own_mismatches * good, 0)
    other_gaps = differences[GAPS] - own_gaps
    end_distance = min(offset, length - 1 - offset, 50)
    left_offset = min(offset, 300)
    first, last, nearby = max(offset - 5, 0), min(offset + 6, length), 0
    for index in range(first, last):
        nearby += quality_at(data, read, index)

    sums[FRAGMENTS] += 1
    sums[GOOD] += good
    sums[FORWARD] += fragment["strands"] & 1
    sums[BACKWARD] += fragment["strands"] >> 1
    sums[TOP_STRAND] += is_top_strand(read)
    sums[CONFIRMED] += fragment["mates"] == _AGREE
    sums[DISPUTED] += fragment["mates"] == _DISAGREE
    sums[SHOWS_GAP] += shows_gap
    sums[CLIPPED] += left_clip | right_clip
    sums[CLEAN] += good_mismatches + other_gaps + left_clip + right_clip == 0
    sums[QUALITY] += min(fragment["quality"], 41)
    sums[NEARBY_QUALITY] += min(nearby // (last - first), 41)
    sums[MAPQ] += min(read["mapq"], 60)
    sums[END_DISTANCE] += end_distance
    sums[CYCLE] += 100 * (length - 1 - offset if backward else offset) // length
    sums[LEFT_OFFSET] += left_offset
    sums[LEFT_OFFSET_SQUARED] += left_offset * left_offset
    sums[OTHER_MISMATCHES] += min(max(differences[MISMATCHES] - own_mismatches, 0), 15)
    sums[OTHER_GOOD_MISMATCHES] += min(good_mismatches, 8)
    sums[OTHER_GAPS] += min(other_gaps, 3)
    sums[EXACT] += fragment["misfit"] == 0
    sums[MISFIT] += min(max(fragment["misfit"], 0), 8)
    sums[LEAD] += min(fragment["lead"], 8)
    sums[BEST_MAPQ] = max(sums[BEST_MAPQ], min(read["mapq"], 60))
    sums[BEST_END_DISTANCE] = max(sums[BEST_END_DISTANCE], end_distance)
