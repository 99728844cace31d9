"""The normal's heterozygous SNPs as records, for tools that estimate purity and copy number."""

import math

from varhone.genome.regions import Regions
from varhone.somatic.calls import GERMLINE, Call
from varhone.somatic.checks.snps import Snps
from varhone.somatic.features.layout import pair_evidence
from varhone.somatic.scanning.candidates import as_variants
from varhone.somatic.scanning.windows import Window
from varhone.somatic.weighing.evidence import supports

_FEWEST_OF_EACH, _LOWEST_FRACTION = 3, 0.2


def germline_calls(window: Window, snps: Snps, regions: Regions) -> list[Call]:
    """Chosen by the normal alone, so that the tumour's fractions are unbiased."""
    minor, depth = snps.counts[:, 1].min(1), snps.counts[:, 1].sum(1)
    candidates = snps.candidates[(minor >= _FEWEST_OF_EACH) & (minor >= _LOWEST_FRACTION * depth)]
    candidates = candidates[regions.near(window.contig, candidates["position"])]
    evidence = pair_evidence(window, candidates, window.tumor.scan.pool)
    return [
        Call(variant, -math.inf, tumor, normal, marks=(GERMLINE,))
        for variant, (tumor, normal) in zip(as_variants(candidates, window), supports(evidence), strict=True)
    ]


def with_germline(calls: list[Call], passing: list[Call], germline: list[Call]) -> list[Call]:
    """No allele gets two records. One that is there only because it was forced becomes the germline's."""
    relabelled = {call.variant for call in germline} - {call.variant for call in passing}
    written = {call.variant for call in calls}
    return [
        call._replace(marks=(GERMLINE,)) if call.is_forced and call.variant in relabelled else call
        for call in calls
    ] + [call for call in germline if call.variant not in written]
