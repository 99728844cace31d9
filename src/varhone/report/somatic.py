"""The page about a somatic VCF."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from varhone.errors import InputError
from varhone.execution.identity import fingerprint
from varhone.execution.workers import Progress
from varhone.files import PathArg, numbered_lines
from varhone.report import charts
from varhone.report.accuracy import somatic_accuracy
from varhone.report.page import Cell, Column, Table, TableRow, Tile, as_json, chance, number, percent, render
from varhone.report.reads import fetch_reads, is_named
from varhone.somatic.calls import GERMLINE
from varhone.somatic.results import Row, checksum, read_calls
from varhone.somatic.rules import DEFAULT_RULES
from varhone.somatic.summary import ROLES, Source, Summary, load_summary, summary_path

MOST_PICTURES = 100_000
"""Passing calls come first, and then the best of the rest."""
_LONGEST_ALLELE_SHOWN = 14
_FILTER_WORDS = {
    "LowQual": "Weak evidence",
    "FewReads": "Too few reads",
    "ThinNormal": "Shallow normal",
    "PanelOfNormals": "Seen in normals",
}
_SEVERITY = ("fail", "warn", "unknown", "pass")
_log = logging.getLogger(__name__)


class Header(NamedTuple):
    names: dict[str, str | None]
    filters: dict[str, str]
    settings: dict[str, str]


def read_header(vcf: Path) -> Header | None:
    """None unless it is a VCF of `somatic call`."""
    lines = takewhile(lambda line: line.startswith("#"), (line for _, line in numbered_lines(vcf)))
    text = "\n".join(lines)
    if "##INFO=<ID=NVAF," not in text or "##source=varhone" not in text:
        return None

    def quoted_values(pattern: str) -> dict[str, str]:
        found = re.findall(rf'^##{pattern}"((?:[^"\\]|\\.)*)"', text, re.MULTILINE)
        return {key: re.sub(r"\\(.)", r"\1", value) for key, value in found}

    names = quoted_values(r"SAMPLE=<ID=(\w+),SampleName=")
    settings = dict(re.findall(r"^##(\w+)=([^<\"\n]+)$", text, re.MULTILINE)) | quoted_values(r"(\w+)=")
    filters = quoted_values(r"FILTER=<ID=([^,]+),Description=")
    return Header({sample: names.get(sample.upper()) for sample in ROLES}, filters, settings)


def somatic_page(
    vcf: Path,
    header: Header,
    moved: Mapping[str, PathArg | None],
    truth: PathArg | None,
    regions: PathArg | None,
    threads: int,
    progress: Progress | None,
) -> str:
    rows, germline, notes = list[Row](), 0, list[str]()
    for row in read_calls(vcf):
        if GERMLINE in row.filter.split(";") and not row.forced:
            germline += 1
        else:
            rows.append(row)
    passing = [row for row in rows if row.filter == "PASS"]
    summary = _own_summary(vcf, header, passing, notes)
    sources = summary.inputs if summary else {}
    files = {name: path or (sources[name].path if name in sources else None) for name, path in moved.items()}
    accuracy = None
    if truth:
        if not files["reference"]:
            raise InputError(truth, "cannot be compared without the reference", "give it with --reference")
        accuracy = somatic_accuracy(vcf, truth, files["reference"], regions or _called_regions(sources))
    try:
        reads = _reads(rows, files, header, summary, threads, progress) if rows else {}
    except InputError as error:
        if moved["tumor"] or moved["normal"] or (moved["reference"] and not truth):
            raise
        reads, (subject, cause, _) = {}, error.args
        notes.append(
            f"The pictures show counts but no reads ({subject}: {cause}). To see the reads, give the files "
            "that were called with --tumor, --normal and --reference."
        )
    for note in notes:
        _log.warning("warning: %s", note)
    fractions = [[row.tumor_vaf or 0 for row in passing if _is_indel(row) == kind] for kind in (False, True)]
    used = {name for row in rows for name in row.filter.split(";")} - {"PASS"}
    return render(
        "somatic.html",
        file=vcf.name,
        header=header,
        summary=summary,
        notes=notes,
        tiles=_tiles(passing, len(rows) - len(passing), summary),
        checks=sorted(summary.checks, key=lambda check: _SEVERITY.index(check.status)) if summary else [],
        fractions=charts.fraction_histogram(*fractions) if passing else None,
        spectrum=charts.spectrum(summary.spectrum) if summary and any(summary.spectrum.values()) else None,
        table=_table(rows, reads, "assumedMutationsPerMb" in header.settings),
        filters=[(_filter_word(name), name, text) for name, text in header.filters.items() if name in used],
        germline=germline,
        accuracy=accuracy,
    )


def _own_summary(vcf: Path, header: Header, passing: Sequence[Row], notes: list[str]) -> Summary | None:
    path, lacking = summary_path(vcf), "so this page has no sample checks, mutation burden or spectrum"
    if not path.is_file():
        notes.append(f"{path.name} is not beside the VCF, {lacking}.")
        return None
    summary = load_summary(path)
    is_named_alike = all(is_named(summary.samples.get(each), header.names[each]) for each in ROLES)
    if summary.passing_checksum != checksum(passing) or not is_named_alike:
        notes.append(f"{path.name} describes other calls than this VCF holds, {lacking}.")
        return None
    return summary


def _is_unchanged(path: PathArg, source: Source) -> bool:
    with suppress(InputError):
        return fingerprint(path) == source.fingerprint
    return False


def _called_regions(sources: Mapping[str, Source]) -> str | None:
    source = sources.get("regions")
    if source and not _is_unchanged(source.path, source):
        cause = "the regions that were called are gone or changed"
        raise InputError(source.path, cause, "give those to score with --regions")
    return source.path if source else None


def _reads(
    rows: Sequence[Row],
    files: Mapping[str, PathArg | None],
    header: Header,
    summary: Summary | None,
    threads: int,
    progress: Progress | None,
) -> dict[int, str]:
    known = {name: path for name, path in files.items() if path}
    if missing := [name for name in files if name not in known]:
        raise InputError(f"--{missing[0]}", "not given, and no summary names the file", "give it")
    is_vouched_for = summary is not None and all(
        _is_unchanged(known[sample], summary.inputs[sample]) for sample in ROLES
    )
    rules = (summary or DEFAULT_RULES).min_mapq, (summary or DEFAULT_RULES).ignored_flags
    ranked = sorted(range(len(rows)), key=lambda at: (_group(rows[at]) == "filtered", -rows[at].qual))
    chosen = [rows[at] for at in ranked[:MOST_PICTURES]]
    fetched = fetch_reads(chosen, known, header.names, is_vouched_for, rules, threads, progress)
    return {ranked[rank]: reads for rank, reads in fetched.items()}


def _is_indel(row: Row) -> bool:
    return len(row.ref) != len(row.alt)


def _group(row: Row) -> str:
    return "passing" if row.filter == "PASS" else "asked" if row.forced else "filtered"


def _tiles(passing: Sequence[Row], others: int, summary: Summary | None) -> list[Tile]:
    indels = sum(map(_is_indel, passing))
    kinds = f"{len(passing) - indels:,} substitutions and {indels:,} indels; {others:,} more did not pass"
    tiles = [Tile("Somatic variants", f"{len(passing):,}", kinds)]
    if not summary:
        return tiles
    statuses, burden = Counter[str](check.status for check in summary.checks), summary.burden
    words = {"fail": "failed", "warn": "to look at", "unknown": "not judged", "pass": "passed"}
    told = [f"{statuses[status]} {word}" for status, word in words.items() if statuses[status]] or ["None"]
    if not (statuses["fail"] or statuses["warn"]):
        told.reverse()
    tone = "bad" if statuses["fail"] else "warn" if statuses["warn"] else "good" if statuses["pass"] else ""
    tiles.append(Tile("Sample checks", told[0], ", ".join(told[1:]) or "See each below", tone))
    size = f"over {burden.callable_bases:,} callable bases"
    if burden.per_mb is None:
        tiles.append(Tile("Mutation burden", "Unknown", size))
    else:
        places = 0 if burden.per_mb >= 100 else 1 if burden.per_mb >= 1 else 2
        detail = f"95% range {burden.low:,.{places}f} to {burden.high:,.{places}f}, {size}"
        tiles.append(Tile("Mutation burden", f"{burden.per_mb:,.{places}f} per Mb", detail))
    depths = " / ".join(f"{summary.depth[sample]:,.0f}\N{MULTIPLICATION SIGN}" for sample in ROLES)
    return [*tiles, Tile("Depth", depths, "Tumour / normal")]


def _table(rows: Sequence[Row], reads: Mapping[int, str], is_calibrated: bool) -> Table:
    columns = [
        Column("Position", align="text"),
        Column("Change", "Reference bases, then the tumour's", "text"),
        Column("Type", align="text"),
        Column("Result", align="text"),
        Column("Tumour fraction", "Share of the tumour's fragments that show the variant"),
        Column("Tumour reads", "Fragments that show the variant, of all at the site"),
        Column("Normal reads", "Fragments that show the variant, of all at the site"),
        *[Column("Chance real", "From QUAL, at the assumed mutation rate")] * is_calibrated,
        Column("QUAL"),
    ]
    ranks = {contig: rank for rank, contig in enumerate(dict.fromkeys(row.contig for row in rows))}
    lines, pictures = [], []
    for at, row in enumerate(rows):
        failed = [name for name in row.filter.split(";") if name != "LowQual"] or ["LowQual"]
        asked = ", asked for" * row.forced
        result = (
            (0, f"Passed{asked}", "good")
            if failed == ["PASS"]
            else (1, ", ".join(map(_filter_word, failed)) + asked, "muted")
        )
        cells: list[Cell] = [
            (ranks[row.contig] << 32 | row.pos, f"{row.contig}:{row.pos:,}"),
            f"{_shortened(row.ref)}>{_shortened(row.alt)}",
            _kind(row),
            result,
            (row.tumor_vaf, percent(row.tumor_vaf)),
            (row.tumor_alt, f"{row.tumor_alt:,} of {row.tumor_depth:,}"),
            (row.normal_alt, f"{row.normal_alt:,} of {row.normal_depth:,}"),
            *[chance(1 - 10 ** (-max(row.qual, 0) / 10))] * is_calibrated,
            number(row.qual, ".1f"),
        ]
        lines.append(TableRow(_group(row), (row.contig, row.pos, row.pos + len(row.ref) - 1), cells))
        counts = (
            (row.tumor_ref, row.tumor_alt, row.tumor_depth),
            (row.normal_ref, row.normal_alt, row.normal_depth),
        )
        pictures.append(f"[{as_json([row.ref, row.alt, *counts])},{reads.get(at, 'null')}]")
    views: dict[str, Sequence[str]] = {"Passed": ["passing"], "Did not pass": ["filtered", "asked"]}
    views |= {"Asked for, did not pass": ["asked"]} if any(line.group == "asked" for line in lines) else {}
    return Table(columns, lines, views | {"All": ["passing", "filtered", "asked"]}, "reads", pictures)


def _filter_word(name: str) -> str:
    return _FILTER_WORDS.get(name, name)


def _shortened(allele: str) -> str:
    return allele if len(allele) <= _LONGEST_ALLELE_SHOWN else f"{allele[: _LONGEST_ALLELE_SHOWN - 2]}\u2026"


def _kind(row: Row) -> str:
    growth = len(row.alt) - len(row.ref)
    if not growth:
        return "SNV" if len(row.ref) == 1 else f"Substitution, {len(row.ref)} bp"
    is_complex = row.ref[0] != row.alt[0] and row.ref[-1] != row.alt[-1]
    return "Complex indel" if is_complex else f"{'Insertion' if growth > 0 else 'Deletion'}, {abs(growth)} bp"
