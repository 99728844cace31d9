"""What a depth figure may mean. Kept apart so that the command line can name these without loading numba."""

from typing import Literal, Protocol

Measure = Literal["reads", "mean"]
MEASURES = {"reads": "read counts", "mean": "mean depths"}
MIN_MAPQ = 20


class Measured(Protocol):
    """Depth, with what is known of how it was measured."""

    @property
    def measure(self) -> Measure | None: ...

    @property
    def min_mapq(self) -> int | None: ...


def measured_otherwise(one: Measured, other: Measured) -> tuple[str, str] | None:
    """What each holds, if they are known to differ. Where reads map ambiguously, MAPQ decides the depth."""
    if one.measure and other.measure and one.measure != other.measure:
        return MEASURES[one.measure], MEASURES[other.measure]
    if None not in (one.min_mapq, other.min_mapq) and one.min_mapq != other.min_mapq:
        return f"reads of MAPQ {one.min_mapq} or more", f"those of {other.min_mapq} or more"
    return None
