"""The human pseudoautosomal regions, where males too have two copies."""

import numpy as np

from varhone.genome.contigs import contig_key

# 0-based and half-open, from the Genome Reference Consortium's assembly regions.
PARS = {
    "GRCh37": {
        "X": [(60_000, 2_699_520), (154_931_043, 155_260_560)],
        "Y": [(10_000, 2_649_520), (59_034_049, 59_363_566)],
    },
    "GRCh38": {
        "X": [(10_000, 2_781_479), (155_701_382, 156_030_895)],
        "Y": [(10_000, 2_781_479), (56_887_902, 57_217_415)],
    },
}


def in_par(contig: str, starts: np.ndarray, ends: np.ndarray, build: str) -> np.ndarray:
    """Whether each interval's midpoint lies in a pseudoautosomal region."""
    edges = np.ravel(PARS[build].get(contig_key(contig), []))
    return np.searchsorted(edges, (np.asarray(starts) + ends) // 2, "right") % 2 == 1
