"""The parts of a job, joined into its VCF and the files beside it."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from varhone.execution.parts import Outcome
from varhone.files import PathArg, check_output, staged
from varhone.frames import data_frame
from varhone.genome.vcf import check_vcf_name, write_vcf
from varhone.multiqc import Column, multiqc_table
from varhone.somatic.brief import Brief
from varhone.somatic.calls import GERMLINE, Call
from varhone.somatic.checks.bed import CallableBed
from varhone.somatic.checks.verdicts import Findings
from varhone.somatic.records import SAMPLES
from varhone.somatic.results import Row, as_row, checksum, read_calls
from varhone.somatic.summary import (
    CONTEXTS,
    ROLES,
    Burden,
    Check,
    Source,
    Summary,
    load_summary,
    summary_path,
)

if TYPE_CHECKING:
    from pandas import DataFrame

_FEW_UNSEEN = 10
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CallSummary:
    output: Path
    passed: int
    filtered: int
    details: Summary = field(repr=False)
    """All that OUTPUT.summary.json holds."""

    @property
    def counts(self) -> str:
        return f"{self.passed} passing and {self.filtered} filtered records"

    @property
    def checks(self) -> dict[str, Check]:
        return {check.name: check for check in self.details.checks}

    @property
    def burden(self) -> Burden:
        return self.details.burden

    def to_pandas(self) -> "DataFrame":
        """One row for each record of the VCF."""
        return data_frame(read_calls(self.output), Row._fields)


@dataclass(frozen=True)
class Header:
    """What writing needs to know of the inputs, which it does not open."""

    lengths: dict[str, int]
    meta: list[str]
    other_callers: list[str]
    samples: list[str | None]
    region_bases: int | None
    """None without a BED."""
    ignored_flags: int
    name: str | None = None
    """The pair's, in a sample sheet."""


class Companions(NamedTuple):
    summary: Path
    multiqc: Path
    callable: Path

    @classmethod
    def of(cls, vcf: Path) -> "Companions":
        return cls(summary_path(vcf), Path(f"{vcf}_mqc.json"), Path(f"{vcf}.callable.bed"))


def check_outputs(vcf: Path, inputs: list[PathArg] | list[Path]) -> None:
    check_vcf_name(vcf)
    for output in (vcf, *Companions.of(vcf)):
        check_output(output, inputs)


def tallies(call: Call, failed: list[str]) -> list[str]:
    """The counts that a record adds to."""
    shown = "seen" if call.tumor.alt else "unseen"
    counts = ["filtered" if failed else "passed", *(f"{shown} of {name}" for name in call.callers)]
    return counts + ["germline"] * (GERMLINE in failed)


def write_calls(
    output: Path, header: Header, brief: Brief, parts: Iterable[Outcome], scratch: Path | None = None
) -> CallSummary:
    findings, summaries = Findings(brief.job, list(header.lengths)), list[Summary]()

    def records(drafts: Companions) -> Iterator[str]:
        """Ends by writing the companions, so that a failed check or write leaves no VCF either."""
        with drafts.callable.open("w", encoding="utf-8") as file:
            bed, passing = CallableBed(file), 0
            for part in parts:
                findings.add(part)
                yield from part.records
                passing = checksum((as_row(line) for line in part.records if "\tPASS\t" in line), passing)
                bed.add(part.tracks)
            bed.finish()
        summaries.append(summary := _summary(header, brief, findings, passing))
        drafts.summary.write_text(summary.as_json())
        drafts.multiqc.write_text(_multiqc(header.name or header.samples[0] or output.name, summary))

    # `scratch` lies beside a link's target, which may be on another file system than the link.
    with staged(summary_path(output), None if output.is_symlink() else scratch) as draft:
        drafts = Companions.of(draft.with_name(output.name))
        write_vcf(output, header.lengths, header.meta, SAMPLES, records(drafts), scratch=scratch)
    _warn(output, header, findings.counts, summaries[0])
    return CallSummary(output, findings.counts["passed"], findings.counts["filtered"], summaries[0])


def written_earlier(vcf: Path, brief: Brief) -> CallSummary | None:
    """Of a VCF that is there from this very job, unless a companion is missing or left from another."""
    summary = load_summary(summary_path(vcf))
    if summary.inputs != _sources(brief) or not all(file.exists() for file in Companions.of(vcf)):
        return None
    return CallSummary(vcf, summary.calls["passed"], summary.calls["filtered"], summary)


def _sources(brief: Brief) -> dict[str, Source]:
    return {name: Source(str(path), brief.identity[name]) for name, path in brief.job.single_files.items()}


def _summary(header: Header, brief: Brief, findings: Findings, passing_checksum: int) -> Summary:
    learned, counts = brief.learned, findings.counts
    return Summary(
        samples=dict(zip(ROLES, header.samples, strict=True)),
        platform=learned.glance.platform,
        inputs=_sources(brief),
        min_mapq=brief.job.settings.rules.min_mapq,
        ignored_flags=header.ignored_flags,
        calls={kind: counts[kind] for kind in ("passed", "filtered", "snvs", "mnvs", "indels", "germline")},
        passing_checksum=passing_checksum,
        checks=findings.checks(learned.library, learned.artefacts, header.region_bases),
        burden=findings.burden,
        depth=findings.depth(header.region_bases),
        reads=findings.reads,
        spectrum={context: counts[context] for context in CONTEXTS},
    )


def _multiqc(name: str, summary: Summary) -> str:
    doubts = [check.name for check in summary.checks if check.status in ("warn", "fail")]
    columns = {
        "doubts": Column("Doubts", "The checks that warned or failed"),
        "passed": Column("Calls", "Passing somatic records"),
        "mutations_per_mb": Column("Per Mb", "Passing records per callable Mb"),
    }
    values = [", ".join(doubts) or "none", summary.calls["passed"], summary.burden.per_mb]
    columns |= {check.name: Column(_FIGURES[check.name], check.title) for check in summary.checks}
    row = dict(zip(columns, values + [check.value for check in summary.checks], strict=True))
    return multiqc_table("somatic", "Somatic calls and sample checks", columns, {name: row})


_FIGURES = {
    "identity": "Germline lacking",
    "swap": "Normal-only share",
    "foreign_dna_in_tumor": "Foreign in tumour",
    "foreign_dna_in_normal": "Foreign in normal",
    "tumor_in_normal": "Tumour in normal",
    "tumor_depth": "Tumour depth",
    "normal_depth": "Normal depth",
    "callable": "Callable share",
    "damage": "Damage rate",
}


def _warn(output: Path, header: Header, counts: Counter[str], summary: Summary) -> None:
    for check in summary.checks:
        if check.status in ("warn", "fail") and check.name != "damage":  # that was said at the start
            _log.warning("warning: %s: %s: %s", output, check.title, check.message)
    for name in header.other_callers:
        if counts[f"unseen of {name}"] > max(counts[f"seen of {name}"], _FEW_UNSEEN):
            doubt = "warning: no tumour read shows most calls of %s: are they of this pair? (see %s)"
            _log.warning(doubt, name, output)
