"""Which alleles are looked at, and the least evidence that may pass."""

from dataclasses import dataclass
from enum import Enum
from math import inf
from typing import NamedTuple

from varhone.errors import require_range
from varhone.reads.flags import DUPLICATE, UNTRUSTED

MIN_ALT_FRAGMENTS = 2
MIN_NORMAL_DEPTH = 8
CALLABLE_DEPTH = 10
MAX_MNV = 16
"""So also how far before a region a record that reaches into it may start."""


class ReadType(Enum):
    SHORT = "short"
    ACCURATE = "accurate long"
    NOISY = "noisy long"

    @property
    def is_long(self) -> bool:
        return self is not ReadType.SHORT


class Cutoffs(NamedTuple):
    snv_min_fraction: float
    snv_min_reads: float
    snv_min_quality: float
    short_indel_min_fraction: float
    short_indel_min_reads: float
    long_indel_min_fraction: float
    long_indel_min_reads: float


# The fractions are the NeuSomatic paper's. CLR reads have no real qualities, so long reads need none.
_CUTOFFS = {
    ReadType.SHORT: Cutoffs(0.03, 3, 20, 0.02, 2, 0.03, 3),
    ReadType.ACCURATE: Cutoffs(0.1, 3, 0, 0.15, 3, 0.1, 3),
    ReadType.NOISY: Cutoffs(0.1, inf, 0, 0.15, inf, 0.1, inf),
}


@dataclass(frozen=True)
class CandidateRules:
    """An allele is a candidate if the tumour shows it at a high enough fraction, or in enough reads.

    A rule left at None follows the type of the reads.
    """

    min_mapq: int = 10
    keep_duplicates: bool = False
    """For amplicons, where marking duplicates flags nearly every read."""
    snv_min_fraction: float | None = None
    snv_min_reads: int | None = None
    snv_min_quality: int | None = None
    """At least one base that shows the SNV must be this good."""
    short_indel_min_fraction: float | None = None
    short_indel_min_reads: int | None = None
    """These two are for indels of one base."""
    long_indel_min_fraction: float | None = None
    long_indel_min_reads: int | None = None

    @property
    def ignored_flags(self) -> int:
        return UNTRUSTED & ~DUPLICATE if self.keep_duplicates else UNTRUSTED

    def cutoffs(self, read_type: ReadType) -> Cutoffs:
        chosen = {name: getattr(self, name) for name in Cutoffs._fields}
        return _CUTOFFS[read_type]._replace(**{k: value for k, value in chosen.items() if value is not None})

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            most = 1 if name.endswith("fraction") else 255 if name == "min_mapq" else 1e9
            require_range(name, value or 0, 0, most)


DEFAULT_RULES = CandidateRules()
