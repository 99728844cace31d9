"""Which of a labelled pair's candidates are true, which false, and which cannot be judged."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from varhone.evaluate.somatic import doubtful_alleles, judged_alleles
from varhone.genome.regions import Regions
from varhone.genome.variants import Variant, split_substitution
from varhone.somatic.features.layout import Proposal
from varhone.somatic.inputs import Inputs
from varhone.somatic.scanning.candidates import as_variants


class Truth:
    """The true variants in a pair's regions. As in scoring, one that fails its FILTER is not judged."""

    def __init__(self, vcf: Path, inputs: Inputs) -> None:
        listed = judged_alleles(vcf, inputs.reference, inputs.regions)
        self._doubtful = set(doubtful_alleles(vcf, listed))
        self.variants = listed.keys() - self._doubtful
        self.sites = _spans(self.variants)
        self._indels = _spans(v for v in listed if v.is_indel)
        self._complex = _spans(v for v in listed if v.is_indel and v.ref[0] != v.alt[0])
        rows = defaultdict(list)
        for variant in self.variants:
            rows[variant.contig].append((variant.position, variant.is_indel))
        self._places = {contig: np.array(places, np.int64) for contig, places in rows.items()}

    def between(self, contig: str, start: int, stop: int) -> np.ndarray:
        """A row for each true variant: its position, and 1 for an indel."""
        places = self._places.get(contig, np.empty((0, 2), np.int64))
        return places[(start <= places[:, 0]) & (places[:, 0] < stop)]

    def judge(self, proposal: Proposal, regions: Regions) -> tuple[Proposal, np.ndarray]:
        """Those of the window's own candidates in `regions` that can be judged, and which are true."""
        window, candidates, *_ = proposal
        variants = as_variants(candidates, window)
        parts = [[variant] if variant.is_indel else split_substitution(variant) for variant in variants]
        somatic = np.array([self.variants.issuperset(each) for each in parts], bool)
        starts = np.array([variant.position for variant in variants], np.int64)
        judged = (window.start <= starts) & (starts < window.stop) & regions.near(window.contig, starts)
        judged &= np.array([self._doubtful.isdisjoint(each) for each in parts], bool)
        # A real change that the truth only spells otherwise, in parts or whole, is no false call.
        respelt = self._complex.near(window.contig, starts, 8)
        respelt |= (candidates["replaced"] > 0) & self._indels.near(window.contig, starts, 12)
        judged &= somatic | ~respelt
        return proposal.only(judged), somatic[judged]


def _spans(variants: Iterable[Variant]) -> Regions:
    return Regions((variant.contig, variant.position, variant.stop) for variant in variants)
