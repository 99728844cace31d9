"""Which alleles are looked at, and the least evidence that may pass."""

from dataclasses import dataclass

from varhone.errors import require_range
from varhone.reads.flags import DUPLICATE, UNTRUSTED

MIN_ALT_FRAGMENTS = 2
MIN_NORMAL_DEPTH = 8


@dataclass(frozen=True)
class CandidateRules:
    """An allele is a candidate if the tumour shows it at a high enough fraction, or in enough reads.

    The default fractions and counts are those of the NeuSomatic paper.
    """

    min_mapq: int = 10
    keep_duplicates: bool = False
    """For amplicons, where marking duplicates flags nearly every read."""
    snv_min_fraction: float = 0.03
    snv_min_reads: int = 3
    snv_min_quality: int = 20
    """At least one base that shows the SNV must be this good."""
    short_indel_min_fraction: float = 0.02
    short_indel_min_reads: int = 2
    """These two are for indels of one base."""
    long_indel_min_fraction: float = 0.03

    @property
    def ignored_flags(self) -> int:
        return UNTRUSTED & ~DUPLICATE if self.keep_duplicates else UNTRUSTED

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            require_range(
                name, value, 0, 1 if name.endswith("fraction") else 255 if name == "min_mapq" else 1e9
            )


DEFAULT_RULES = CandidateRules()
