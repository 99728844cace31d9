"""The groups that CNV calls and true events are scored in."""

import math
from bisect import bisect_right
from collections.abc import Iterable

import numpy as np

from varhone.cnv.calls import CnvCall
from varhone.cnv.cohort import Targets
from varhone.genome.contigs import contig_key
from varhone.genome.sex import in_par

Stratum = tuple[str, str]
"""A property, and its value."""
ALL = ("all", "all")
_BINS: dict[str, dict[str, float]] = {
    "size": {"<1kb": 0, "1-10kb": 1e3, "10-100kb": 1e4, "100kb-1Mb": 1e5, "1Mb+": 1e6},
    "targets": {"0": 0, "1": 1, "2": 2, "3-9": 3, "10-49": 10, "50+": 50},
    "gc": {"<35%": 0, "35-45%": 0.35, "45-55%": 0.45, "55-65%": 0.55, "65%+": 0.65},
}
"""Each bin's lower edge."""
_REGIONS = ("autosome", "PAR", "X", "Y")


class Strata:
    def __init__(self, targets: Targets, build: str) -> None:
        self._targets, self._build = targets, build
        self._contigs = {contig_key(name): name for name in targets.contigs}

    def of(self, call: CnvCall, gc: float | None = None) -> list[Stratum]:
        """The strata of a place. `gc` serves where the targets have none."""
        key, rows = contig_key(call.contig), self._targets.under(call.contig, call.start, call.end)
        region = key if key in ("X", "Y") else "autosome"
        if region == key and in_par(key, np.array([call.start]), np.array([call.end]), self._build)[0]:
            region = "PAR"
        known = (fractions := self._targets.gc[rows.start : rows.stop])[np.isfinite(fractions)]
        values = {
            "size": call.end - call.start,
            "targets": len(rows),
            "gc": known.mean() if len(known) else gc,
        }
        strata = [ALL, ("chromosome", self._contigs.setdefault(key, call.contig)), ("region", region)]
        for name, value in values.items():
            if value is not None:
                labels, edges = zip(*_BINS[name].items(), strict=True)
                strata.append((name, labels[bisect_right(edges, value) - 1]))
        return strata

    def ordered(self, strata: Iterable[Stratum]) -> list[Stratum]:
        """With any that are not about place, such as the caller, last."""
        groups: dict[str, Iterable[str]] = {**_BINS, "region": _REGIONS, "chromosome": self._contigs.values()}
        known = [ALL, *((name, label) for name, labels in groups.items() for label in labels)]
        ranks = {stratum: rank for rank, stratum in enumerate(known)}
        return sorted(strata, key=lambda stratum: (ranks.get(stratum, math.inf), stratum))
