"""What polishing and calling write beside their output: a summary, MultiQC's table, and the profiles."""

import hashlib
import json
import zipfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from varhone import __version__
from varhone.archives import DAMAGE, refuse_newer, unpacked_bytes
from varhone.cnv.calls import Verdict
from varhone.cnv.cohort import Targets
from varhone.cnv.profiles import Profiles
from varhone.cnv.quality import SampleQuality
from varhone.errors import InputError
from varhone.files import PathArg
from varhone.multiqc import Column, multiqc_table

FORMAT_VERSION = 1
_MOST_BYTES = 2 << 30
_TARGET_COLUMNS, _PROFILE_COLUMNS = ("firsts", "starts", "ends"), ("places", "sizes", "rows", "ratios")
_MEANINGS = {
    "status": "ok, noisy (over three times its references' variance) or failed",
    "sex": "As given, or inferred from depth",
    "calls": "CNVs found, or kept by polishing",
    "reference_samples": "Samples that it was compared with",
    "noise": "Standard deviation of log2 observed over expected depth",
    "waviness": "How much more runs of 16 targets stray than independent noise would; 1 at best",
    "fit": "Share of the variance of its log depth that its references explain",
    "aneuploidy": "Chromosomes with an unusual number of copies",
    "losses_missed": "Share of the targets at which a lone loss of one copy would be missed",
    "gains_missed": "Share of the targets at which a lone gain of one copy would be missed",
}


class Companions(NamedTuple):
    summary: Path
    multiqc: Path
    profiles: Path


class CnvSummary(NamedTuple):
    settings: dict[str, Any]
    quality: list[SampleQuality]
    profiles: Profiles | None
    """None if their file is gone."""


def companions(output: Path) -> Companions:
    """They keep the output's whole name, since calls.tsv and calls.vcf may be of different runs or jobs."""
    return Companions(*(Path(f"{output}{end}") for end in (".summary.json", "_mqc.json", ".profiles.npz")))


def run_settings(
    command: str, model: PathArg | None, panel: PathArg | None, min_probability: float | None
) -> dict[str, Any]:
    names = {"model": Path(model).name if model else "bundled", "panel": Path(panel).name if panel else None}
    return {"command": command, **names, "min_probability": min_probability}


def write_summary(
    draft: Path,
    settings: dict[str, Any],
    verdicts: Sequence[Verdict],
    quality: Sequence[SampleQuality],
    profiles: Profiles,
) -> None:
    """Beside the finished `draft` of an output, so that they take their real names together."""
    paths, digest = companions(draft), _digest(draft)
    rows: list[dict[str, Any]] = [
        {
            name: round(value, 4) if isinstance(value, float) else value
            for name, value in row._asdict().items()
        }
        for row in quality
    ]
    kinds = Counter("not_assessable" if each.probability is None else each.call for each in verdicts)
    summary = {
        "format_version": FORMAT_VERSION,
        "varhone": __version__,
        "output_sha256": digest,
        "settings": settings,
        "counts": dict(sorted(kinds.items())),
        "samples": rows,
    }
    columns = {name: Column(name.replace("_", " ").capitalize(), text) for name, text in _MEANINGS.items()}
    table = multiqc_table("cnv", "CNV sample quality", columns, {row["sample"]: row for row in rows})
    paths.summary.write_text(json.dumps(summary, indent=1) + "\n")
    paths.multiqc.write_text(table)
    np.savez(
        paths.profiles,
        format_version=FORMAT_VERSION,
        output_sha256=digest,
        samples=np.array(profiles.samples),
        contigs=np.array(profiles.targets.contigs),
        **{name: getattr(profiles.targets, name) for name in _TARGET_COLUMNS},
        **{name: getattr(profiles, name) for name in _PROFILE_COLUMNS},
    )


def load_summary(output: Path) -> CnvSummary | None:
    """None if there is none, or if it was written beside a file with other content."""
    path, digest = companions(output).summary, _digest(output)
    if not path.is_file():
        return None
    try:
        stored = json.loads(path.read_bytes())
        refuse_newer(path, stored["format_version"], FORMAT_VERSION)
        if stored["output_sha256"] != digest:
            return None
        settings, quality = dict(stored["settings"]), [SampleQuality(**row) for row in stored["samples"]]
    except DAMAGE:
        raise InputError(path, "is not a CNV summary, or is damaged", "copy it again, or remove it") from None
    return CnvSummary(settings, quality, _load_profiles(companions(output).profiles, digest))


def _load_profiles(path: Path, digest: str) -> Profiles | None:
    if not path.is_file():
        return None
    try:
        with zipfile.ZipFile(path) as archive:
            if unpacked_bytes(archive) > _MOST_BYTES:
                raise ValueError
        with np.load(path, allow_pickle=False) as saved:
            refuse_newer(path, int(saved["format_version"]), FORMAT_VERSION)
            if saved["output_sha256"] != digest:
                return None
            firsts, starts, ends = (saved[name] for name in _TARGET_COLUMNS)
            targets = Targets(saved["contigs"].tolist(), firsts, starts, ends, np.full(len(ends), np.nan))
            return Profiles(targets, saved["samples"].tolist(), *(saved[name] for name in _PROFILE_COLUMNS))
    except DAMAGE:
        raise InputError(path, "holds no profiles, or is damaged", "copy it again, or remove it") from None


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
