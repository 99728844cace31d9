"""The columns of SomaticSeq's table that come from the reads and the reference."""

import math
from collections import Counter
from itertools import groupby

import numpy as np

from varhone.compiled import helper, kernel
from varhone.genome.reference import Stretch
from varhone.reads.flags import DUPLICATE, PROPER_PAIR, REVERSE
from varhone.reads.records import (
    DELETION,
    INSERTION,
    Read,
    cigar_step,
    clipped_ends,
    integer_tag,
    reads_overlapping,
    tag_name,
    uses_reference,
)
from varhone.somatic.scanning.candidates import SUBSTITUTION, growth, ref_length
from varhone.somatic.scanning.windows import Sample, Window
from varhone.somatic.weighing.evidence import name_hash
from varhone.somatic.weighing.support import ALT, OTHER, REF, indel_support, substitution_support

_SEEN = np.dtype(
    [(field, np.int64) for field in ("name", "verdict", "flag", "MQ", "BQ", "NM", "EndPos", "clipped", "gap")]
)
"""One read at a candidate; `gap` is how far away its nearest other indel is."""
_NM = tag_name("NM")
_MIN_MAPQ, _MIN_QUALITY = 1, 5
_NEIGHBOURHOOD = 20


def read_features(window: Window, candidate: np.void) -> dict[str, float]:
    tumor, normal = (_reads_at(window, sample, candidate) for sample in (window.tumor, window.normal))
    size = int(growth(candidate))
    (ref, alt), (normal_ref, normal_alt) = (
        [int((_is_good(seen) & (seen["verdict"] == verdict)).sum()) for verdict in (REF, ALT)]
        for seen in (tumor, normal)
    )
    mates, alt_mates = (Counter(seen["name"].tolist()) for seen in (tumor, tumor[tumor["verdict"] == ALT]))
    shown_by = [count for name, count in alt_mates.items() if name and mates[name] == 2]
    excess = _table_chances(alt, ref, normal_alt, normal_ref)
    return {
        **_sample_features(tumor, "T", "tBAM", size),
        **_sample_features(normal, "N", "nBAM", size),
        **_homopolymers(window.stretch, int(candidate["position"])),
        "Consistent_Mates": shown_by.count(2),
        "Inconsistent_Mates": shown_by.count(1),
        "VarScan2_Score": -10 * math.log10(sum(p for count, p in excess.items() if count >= alt) + 1e-30),
        "SOR": normal_alt * ref / max(normal_ref * alt, 1e-9),
        "InDel_Length": size,
    }


def _is_good(seen: np.ndarray) -> np.ndarray:
    return (seen["MQ"] >= _MIN_MAPQ) & (seen["BQ"] >= _MIN_QUALITY)


def _sample_features(seen: np.ndarray, letter: str, bam: str, size: int) -> dict[str, float]:
    poor = (seen["MQ"] < _MIN_MAPQ) & (seen["BQ"] < _MIN_QUALITY)
    ref, alt = (seen[~poor & (seen["verdict"] == verdict)] for verdict in (REF, ALT))
    features: dict[str, float] = {
        f"{letter}_DP": len(seen),
        f"{bam}_MQ0": (seen["MQ"] == 0).sum(),
        f"{bam}_Poor_Reads": poor.sum(),
        f"{bam}_Other_Reads": (~poor & (seen["verdict"] >= OTHER)).sum(),
    }
    splits = []
    for allele, reads in (("REF", ref), ("ALT", alt)):
        flags = reads["flag"][_is_good(reads)]
        traits = flags & PROPER_PAIR != 0, flags & REVERSE == 0, reads["clipped"] != 0
        splits.append([(int(trait.sum()), int((~trait).sum())) for trait in traits])
        pairing, strands, clips = splits[-1]
        features[f"{bam}_{allele}_Concordant"], features[f"{bam}_{allele}_Discordant"] = pairing
        features[f"{letter}_{allele}_FOR"], features[f"{letter}_{allele}_REV"] = strands
        features[f"{bam}_{allele}_Clipped_Reads"] = clips[0]
        features |= {f"{bam}_{allele}_{n}": reads[n].sum() / max(len(reads), 1) for n in ("MQ", "BQ", "NM")}
        features |= {f"{bam}_{allele}_InDel_{far}bp": (reads["gap"] <= far).sum() for far in (1, 2, 3)}
    for test, of_ref, of_alt in zip(("Concordance", "StrandBias", "Clipping"), *splits, strict=True):
        chances = _table_chances(*of_alt, *of_ref)
        features[f"{bam}_{test}_FET"] = sum(p for p in chances.values() if p <= chances[of_alt[0]] * 1.000001)
    features |= {f"{bam}_Z_Ranksums_{n}": _rank_sum_z(alt[n], ref[n]) for n in ("MQ", "BQ", "EndPos")}
    beyond_the_allele = features[f"{bam}_ALT_NM"] - features[f"{bam}_REF_NM"] - abs(size)
    return features | {f"{bam}_NM_Diff": beyond_the_allele if len(ref) and len(alt) else 0}


def _table_chances(a: int, b: int, c: int, d: int) -> dict[int, float]:
    """The probability of each value of `a` in a 2 x 2 table with the same margins, for Fisher's test."""

    def log_choose(n: int, k: int) -> float:
        return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)

    every = log_choose(a + b + c + d, a + c)
    return {
        count: math.exp(log_choose(a + b, count) + log_choose(c + d, a + c - count) - every)
        for count in range(max(a - d, 0), a + min(b, c) + 1)
    }


def _rank_sum_z(ones: np.ndarray, others: np.ndarray) -> float:
    """Wilcoxon's, without a correction for ties."""
    pairs, ordered = len(ones) * len(others), np.sort(others)
    wins = (ordered.searchsorted(ones) + ordered.searchsorted(ones, "right")).sum() / 2
    return (wins - pairs / 2) / math.sqrt(pairs * (len(ones) + len(others) + 1) / 12) if pairs else 0


def _homopolymers(stretch: Stretch, position: int) -> dict[str, float]:
    at = position - stretch.origin
    runs = [
        len(list(run)) for _, run in groupby(stretch.codes[at - _NEIGHBOURHOOD : at + _NEIGHBOURHOOD + 1])
    ]
    at_site = runs[np.searchsorted(np.cumsum(runs), _NEIGHBOURHOOD, "right")]
    return {"MaxHomopolymer_Length": max(runs), "SiteHomopolymer_Length": at_site}


def _reads_at(window: Window, sample: Sample, candidate: np.void) -> np.ndarray:
    gaps = sample.scan.gaps
    showing = gaps["read"][gaps["id"] == candidate["id"]]
    return _observe(*sample.reads, np.array([candidate]), window.tumor.scan.pool, window.stretch, showing)


@kernel
def _observe(
    data: np.ndarray,
    table: np.ndarray,
    candidates: np.ndarray,
    pool: np.ndarray,
    stretch: Stretch,
    showing: np.ndarray,
) -> np.ndarray:
    candidate = candidates[0]
    position = candidate["position"]
    first, last = reads_overlapping(table, position, position + 1)
    observed, count = np.zeros(max(last - first, 0), _SEEN), 0
    for row in range(first, last):
        read = table[row]
        if read["end"] <= position or read["flag"] & DUPLICATE:
            continue
        if candidate["kind"] == SUBSTITUTION:
            verdict, quality, offset = substitution_support(data, read, candidate, pool, stretch)
        else:
            verdict, quality, offset = indel_support(data, read, candidate, pool, stretch, row in showing)
        left_clip, right_clip = clipped_ends(data, read)
        seen = observed[count]
        seen["name"], seen["verdict"], seen["flag"] = name_hash(data, read), verdict, read["flag"]
        seen["MQ"], seen["BQ"], seen["NM"] = read["mapq"], quality, integer_tag(data, read, _NM, 0)
        seen["EndPos"], seen["clipped"] = min(offset, read["length"] - offset), left_clip | right_clip
        seen["gap"] = _nearest_other_gap(data, read, candidate)
        count += 1
    return observed[:count]


@helper
def _nearest_other_gap(data: np.ndarray, read: Read, candidate: Read) -> int:
    first = candidate["position"]
    last = first + ref_length(candidate) - (candidate["kind"] == SUBSTITUTION)
    at, nearest = read["start"], 1 << 30
    for index in range(read["operations"]):
        operation, length = cigar_step(data, read, index)
        after = at + length * uses_reference(operation)
        is_own = candidate["kind"] != SUBSTITUTION and at == first + 1
        if operation in (INSERTION, DELETION) and not is_own:
            nearest = min(nearest, max(at - last, first + 1 - after, 1))
        at = after
    return nearest
