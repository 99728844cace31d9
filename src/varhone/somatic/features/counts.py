"""What the scans alone say about each candidate: the sieve's input, and part of the network's."""

import numpy as np

from varhone.somatic.features.statistics import against_rate, against_shared
from varhone.somatic.learning.library import Library
from varhone.somatic.scanning.candidates import DEL, INS, growth
from varhone.somatic.scanning.gaps import is_gap
from varhone.somatic.scanning.lookalikes import Lookalikes
from varhone.somatic.scanning.tally import GOOD_READS, READS, Tally
from varhone.somatic.scanning.windows import Window

EXCESS_OVER_NORMAL = 31
"""The column of long reads' counts that holds the inverse sinh of `against_shared`."""
_BESIDE, _SAME_READS, _NEIGHBOURHOOD = 12, 100, 400


def count_features(window: Window, tumor: Tally, normal: Tally, candidates: np.ndarray) -> np.ndarray:
    """One float32 row a candidate. Changing the columns changes the input layout: see `layout.py`."""
    ids, positions, kind = candidates["id"], candidates["position"], candidates["kind"]
    counts = [candidates["length"], candidates["tract"], candidates["tract"] // candidates["length"]]
    ratios = [kind == INS, kind == DEL]
    for tally, scan in ((tumor, window.tumor.scan), (normal, window.normal.scan)):
        sums = tally.lookup(ids)
        depth = np.maximum(scan.depth(positions), sums[READS])
        reads, good = tally.sums[READS, :-1], tally.sums[GOOD_READS, :-1]
        gap = is_gap(tally.ids)
        by_kind = np.stack([reads * ~gap, reads * gap])
        own = np.where(is_gap(ids), [[0], [1]], [[1], [0]]) * sums[READS]
        lone = tally.around(positions, _NEIGHBOURHOOD, np.stack([(reads == 1) & (good == 1) & ~gap]))[0]
        counts += [*sums, depth, lone]
        counts += [
            *tally.around(positions, 0, by_kind) - own,
            *tally.around(positions, _BESIDE, by_kind) - own,
        ]
        ratios += [np.sqrt(sums[READS] / np.maximum(depth, 1))]

    # Other recurrent alleles nearby: private to the tumour, or shared with the normal.
    recurrent = tumor.sums[GOOD_READS, :-1] >= 2
    shared = recurrent.copy()
    shared[recurrent] = normal.lookup(tumor.ids[recurrent])[GOOD_READS] > 0
    neighbours = np.stack([recurrent & ~shared, shared])
    itself = neighbours[:, np.searchsorted(tumor.ids, ids)]
    counts += [*tumor.around(positions, _SAME_READS, neighbours) - itself]
    return np.vstack([np.log1p(np.array(counts, np.float32)), np.array(ratios, np.float32)]).T


def long_count_features(
    window: Window, tumor: Tally, normal: Tally, candidates: np.ndarray, library: Library
) -> np.ndarray:
    """More columns for long reads: lookalike indels, and how often the library errs this way."""
    ids, shown = candidates["id"], []
    for tally, scan in ((tumor, window.tumor.scan), (normal, window.normal.scan)):
        reads = np.maximum(tally.lookup(ids)[READS], Lookalikes(scan.gaps).count(ids, growth(candidates))[0])
        shown.append((reads, np.maximum(scan.depth(candidates["position"]), reads)))
    rates = library.error_rates(candidates, window.tumor.scan.pool, window.stretch)
    ratios = [against_shared(*shown[0], *shown[1]), *(against_rate(*sample, rates) for sample in shown)]
    columns = [*(np.log1p(reads) for reads, _ in shown), *np.arcsinh(ratios), np.log(rates + 1e-4)]
    return np.array([*columns, np.full(len(ids), np.log(library.error_rate + 1e-3))], np.float32).T
