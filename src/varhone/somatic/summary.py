"""The summary that stands beside a somatic VCF, as versioned JSON."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from varhone import __version__
from varhone.archives import DAMAGE, refuse_newer
from varhone.errors import InputError
from varhone.files import PathArg, input_file

FORMAT, FORMAT_VERSION = "varhone-somatic-summary", 1
ROLES = ("tumor", "normal")
Status = Literal["pass", "warn", "fail", "unknown"]
CHANGES = ("C>A", "C>G", "C>T", "T>A", "T>C", "T>G")
CONTEXTS = tuple(f"{left}[{change}]{right}" for change in CHANGES for left in "ACGT" for right in "ACGT")
_LARGEST = 1 << 20


@dataclass(frozen=True)
class Check:
    name: str
    title: str
    status: Status
    value: float | None
    """The figure that the message explains; None where the reads cannot tell."""
    message: str


@dataclass(frozen=True)
class Burden:
    """Passing records that start in the callable bases."""

    callable_bases: int
    mutations: int
    per_mb: float | None
    low: float | None
    high: float | None
    """These two bound `per_mb` at 95%, for the sampling of mutations alone."""


@dataclass(frozen=True)
class Source:
    path: str
    fingerprint: str


@dataclass(frozen=True)
class Summary:
    """Fields by sample have the ROLES as their keys."""

    samples: dict[str, str | None]
    platform: str | None
    inputs: dict[str, Source]
    """By sample, and "reference"; also "regions" and the like where given."""
    min_mapq: int
    ignored_flags: int
    calls: dict[str, int]
    """passed and filtered; of the first, snvs, mnvs and indels; of the second, germline."""
    passing_checksum: int
    checks: list[Check]
    burden: Burden
    depth: dict[str, float]
    reads: dict[str, dict[str, int]]
    """By sample, the reads that overlap the regions: those used, and those that each filter dropped."""
    spectrum: dict[str, int]
    """Passing SNVs by CONTEXTS."""

    def as_json(self) -> str:
        versions = {"format": FORMAT, "format_version": FORMAT_VERSION, "varhone": __version__}
        return json.dumps(versions | asdict(self), indent=1) + "\n"


def summary_path(vcf: Path) -> Path:
    return Path(f"{vcf}.summary.json")


def load_summary(path: PathArg) -> Summary:
    file = input_file(path)
    try:
        stored = json.loads(file.read_bytes() if file.stat().st_size <= _LARGEST else b"")
        if stored["format"] == FORMAT:
            refuse_newer(file, stored["format_version"], FORMAT_VERSION)
            stored["inputs"] = {name: Source(**source) for name, source in dict(stored["inputs"]).items()}
            stored["checks"] = [Check(**check) for check in stored["checks"]]
            stored["burden"] = Burden(**stored["burden"])
            return Summary(**{name: stored[name] for name in Summary.__annotations__})
    except DAMAGE:
        pass
    raise InputError(file, "is not the summary of a somatic call, or is damaged", "call the pair again")
