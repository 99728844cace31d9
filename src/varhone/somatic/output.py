"""The parts of a job, joined into its VCF."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from varhone.execution.parts import Outcome
from varhone.genome.vcf import write_vcf
from varhone.somatic.calls import Call
from varhone.somatic.records import SAMPLES

_FEW_UNSEEN = 10
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CallSummary:
    output: Path
    passed: int
    filtered: int

    @property
    def counts(self) -> str:
        return f"{self.passed} passing and {self.filtered} filtered records"


@dataclass(frozen=True)
class Header:
    lengths: dict[str, int]
    meta: list[str]
    other_callers: list[str]


def tallies(call: Call, failed: list[str]) -> list[str]:
    """The counts that a record adds to."""
    shown = "seen" if call.tumor.alt else "unseen"
    return ["filtered" if failed else "passed", *(f"{shown} of {name}" for name in call.callers)]


def write_calls(
    output: Path, header: Header, parts: Iterable[Outcome], scratch: Path | None = None
) -> CallSummary:
    counts = Counter[str]()

    def records() -> Iterator[str]:
        for part in parts:
            counts.update(part.counts)
            yield from part.records

    write_vcf(output, header.lengths, header.meta, SAMPLES, records(), scratch=scratch)
    for name in header.other_callers:
        if counts[f"unseen of {name}"] > max(counts[f"seen of {name}"], _FEW_UNSEEN):
            doubt = "warning: no tumour read shows most calls of %s: are they of this pair? (see %s)"
            _log.warning(doubt, name, output)
    return CallSummary(output, counts["passed"], counts["filtered"])
