"""Reads joined into fragments and summed by verdict, under the names of the kernel's measures."""

from collections import Counter
from functools import reduce
from typing import NamedTuple

from tests.kernels.twins import scan, support
from tests.kernels.twins.candidates import tract
from tests.kernels.twins.reads import Read


class Fragment(NamedTuple):
    verdict: str
    quality: int
    offset: int
    read: Read
    """The mate with the better base; the first, on a tie."""
    reversals: set
    mates: str = ""


def _join(first, second):
    better = second if second.quality > first.quality else first
    if first.verdict == second.verdict:
        return better._replace(mates="agree", reversals=first.reversals | second.reversals)
    decisive = abs(first.quality - second.quality) >= 10
    return better._replace(mates="disagree", verdict=better.verdict if decisive else "other")


def _measures(fragment, allele):
    verdict, quality, offset, read, reversals, mates = fragment
    length, backward = len(read.bases), read.segment.is_reverse
    mismatches, good_mismatches, gaps = scan.differences(read)
    own = len(allele.substituted) * (verdict == "alt")
    mismatches, good_mismatches = max(mismatches - own, 0), max(good_mismatches - own * (quality >= 20), 0)
    gaps -= allele in dict(scan.written_gaps(read))
    clipped = read.left_clip or read.right_clip
    nearby = read.qualities[max(offset - 5, 0) : offset + 6]
    return {
        "FRAGMENTS": 1,
        "GOOD": quality >= 20,
        "FORWARD": False in reversals,
        "BACKWARD": True in reversals,
        "TOP_STRAND": backward if read.segment.is_read2 else not backward,
        "CONFIRMED": mates == "agree",
        "DISPUTED": mates == "disagree",
        "SHOWS_GAP": allele in dict(scan.gaps(read)),
        "CLIPPED": clipped,
        "CLEAN": not (good_mismatches or gaps or clipped),
        "QUALITY": min(quality, 41),
        "NEARBY_QUALITY": min(sum(nearby) // len(nearby), 41),
        "MAPQ": min(read.mapq, 60),
        "END_DISTANCE": min(offset, length - 1 - offset, 50),
        "CYCLE": 100 * (length - 1 - offset if backward else offset) // length,
        "LEFT_OFFSET": min(offset, 300),
        "LEFT_OFFSET_SQUARED": min(offset, 300) ** 2,
        "OTHER_MISMATCHES": min(mismatches, 15),
        "OTHER_GOOD_MISMATCHES": min(good_mismatches, 8),
        "OTHER_GAPS": min(gaps, 3),
    }


def _opinions(reads, contig, allele, min_mapq):
    if allele.substituted:
        return [(read, support.on_substitution(read, allele)) for read in reads]
    repeat = tract(contig, allele)
    start, stop = allele.position - 20, allele.position + 1 + min(repeat + allele.deleted, 400) + 20
    return [
        (
            read,
            support.on_indel(read, allele, repeat, read.mapq >= min_mapq and allele in dict(scan.gaps(read))),
        )
        for read in reads
        if read.start < stop and read.end > start
    ]


def evidence(reads, contig, allele, min_mapq):
    """The measures that are not zero, by verdict and name."""
    sums, origins, by_name = Counter(), Counter(), {}
    for read, opinion in _opinions(reads, contig, allele, min_mapq):
        segment = read.segment
        if opinion and read.mapq < min_mapq:
            sums[opinion.verdict, "POORLY_MAPPED"] += 1
        elif opinion:
            name = segment.query_name if segment.is_paired and segment.query_name != "*" else read
            by_name.setdefault(name, []).append(Fragment(*opinion, read, {segment.is_reverse}))
    for mates in by_name.values():
        fragment = reduce(_join, mates)
        backward = fragment.read.segment.is_reverse
        cycle = len(fragment.read.bases) - 1 - fragment.offset if backward else fragment.offset
        sums[fragment.verdict, "SAME_ORIGIN"] += origins[fragment.verdict, backward, cycle % 512]
        origins[fragment.verdict, backward, cycle % 512] += 1
        for name, value in _measures(fragment, allele).items():
            sums[fragment.verdict, name] += value
            if name in ("MAPQ", "END_DISTANCE"):
                best = fragment.verdict, f"BEST_{name}"
                sums[best] = max(sums[best], value)
    return dict(+sums)
