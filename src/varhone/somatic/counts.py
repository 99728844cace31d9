"""What the scans alone say about each candidate: the sieve's input, and part of the network's."""

import numpy as np

from varhone.somatic.candidates import DEL, INS
from varhone.somatic.gaps import is_gap
from varhone.somatic.tally import GOOD_READS, READS, Tally
from varhone.somatic.windows import Window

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
