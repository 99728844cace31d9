"""A CNV call as some caller made it, and our verdict on it."""

from typing import NamedTuple

DEL, DUP, NO_CALL = "DEL", "DUP", "NO-CALL"


class CnvCall(NamedTuple):
    sample: str
    contig: str
    """As the file spelt it; compare with `contig_key`."""
    start: int
    end: int
    """0-based and half-open, whatever the file's own convention."""
    kind: str
    """DEL or DUP; in a truth set also NO_CALL, for a place confirmed to be normal."""
    copy_number: float | None = None
    caller: str = ""
    source: str = ""
    """The file and line, for messages."""


class Evidence(NamedTuple):
    """Why a verdict is what it is. Values are None where the call could not be assessed."""

    targets: int
    """Targets under the call, usable or not."""
    usable_targets: int
    ploidy: int | None
    """The normal copy number there, for this sample's sex."""
    depth_ratio: float | None
    """Observed over expected depth."""
    z_score: float | None
    reference_samples: int
    gc: float | None


class Breakpoints(NamedTuple):
    """The range in which a CNV's start may lie, and its end, in the coordinates of a call."""

    start_low: int
    start_high: int
    end_low: int
    end_high: int


class Verdict(NamedTuple):
    original: CnvCall
    call: str
    """DEL, DUP or NO_CALL. A call that could not be assessed keeps the caller's."""
    probability: float | None
    """Of a CNV of type `call`, or for NO_CALL of the caller's type. None means not assessable.

    NaN from a model that gives only a copy number.
    """
    copy_number: int | None
    evidence: Evidence
    breakpoints: Breakpoints | None = None
    """Only our own discoveries have these."""
    genes: str | None = None
    exons: str | None = None


class Fields(NamedTuple):
    """Which of the optional things a file says of its verdicts."""

    caller_call: bool = True
    breakpoints: bool = False
    genes: bool = False
    sources: bool = False
