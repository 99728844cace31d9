"""The page about polished or called CNVs."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from varhone.cnv.calls import DEL, DUP, NO_CALL, Verdict
from varhone.cnv.profiles import STEPS, UNKNOWN, Profiles
from varhone.cnv.quality import SampleQuality
from varhone.cnv.results import CnvResult
from varhone.cnv.summary import CnvSummary, companions, load_summary
from varhone.errors import InputError
from varhone.files import PathArg
from varhone.genome.contigs import contig_key
from varhone.report import charts
from varhone.report.accuracy import cnv_accuracy
from varhone.report.page import (
    NO_VALUE,
    Cell,
    Column,
    Table,
    TableRow,
    Tile,
    as_json,
    chance,
    number,
    percent,
    render,
)

KEPT, REVERSED, REJECTED, NOT_ASSESSABLE = OUTCOMES = ("Kept", "Reversed", "Rejected", "Not assessable")
_KIND_NAMES = {DEL: "Loss", DUP: "Gain"}
_STATUSES = {"failed": (0, "Failed", "bad"), "noisy": (1, "Noisy", "warn"), "ok": (3, "Usable", "good")}
_log = logging.getLogger(__name__)


def cnv_page(
    path: Path, result: CnvResult, truth: Sequence[PathArg], unknown: PathArg | None, targets: PathArg | None
) -> str:
    verdicts, summary = result.verdicts, load_summary(path)
    profiles, quality = (summary.profiles, summary.quality) if summary else (None, [])
    notes, accuracy = _lacking(path, summary), None
    if truth:
        kit = targets or (profiles.targets if profiles else None)
        if kit is None:
            raise InputError(truth[0], "cannot be compared without the targets", "give them with --targets")
        accuracy = cnv_accuracy(path, truth, kit, unknown)
    for note in notes:
        _log.warning("warning: %s", note)
    by_caller = defaultdict[str, Counter[str]](Counter)
    for verdict in verdicts:
        by_caller[verdict.original.caller or "Not named"][_outcome(verdict)] += 1
    measured = [
        [(each.noise, each.calls) for each in quality if each.status == status and each.noise is not None]
        for status in ("ok", "noisy")
    ]
    return render(
        "cnv.html",
        file=path.name,
        is_polished=result.is_polished,
        settings=summary.settings if summary else {},
        notes=notes + _sample_warnings(quality),
        tiles=_tiles(result, quality),
        outcomes=OUTCOMES,
        by_caller=dict(sorted(by_caller.items(), key=lambda item: -item[1].total())),
        sizes=_size_chart(result) if verdicts else None,
        noise=charts.noise_and_calls(*measured) if any(measured) else None,
        table=_call_table(result, profiles),
        samples=_sample_table(quality) if quality else None,
        accuracy=accuracy,
    )


def _lacking(path: Path, summary: CnvSummary | None) -> list[str]:
    cause = "is missing, or was written beside other calls, so this page has"
    if not summary:
        return [f"{companions(path).summary.name} {cause} no sample quality and no depth by target."]
    return [] if summary.profiles else [f"{companions(path).profiles.name} {cause} no depth by target."]


def _sample_warnings(quality: Sequence[SampleQuality]) -> list[str]:
    named = {
        "Too little depth, so no CNV can be seen or ruled out": lambda each: each.status == "failed",
        "Far noisier than the others, so more CNVs are missed": lambda each: each.status == "noisy",
        "An unusual number of copies of a whole chromosome": lambda each: each.aneuploidy,
        "No other sample to compare with, so every result is weak": lambda each: (
            each.status != "failed" and not each.reference_samples
        ),
    }
    warnings = []
    for text, applies in named.items():
        if names := [each.sample for each in quality if applies(each)]:
            more = f" and {len(names) - 10:,} more" * (len(names) > 10)
            warnings.append(f"{text}: {', '.join(names[:10])}{more}.")
    return warnings


def _outcome(verdict: Verdict) -> str:
    if verdict.probability is None:
        return NOT_ASSESSABLE
    return (
        REJECTED if verdict.call == NO_CALL else KEPT if verdict.call == verdict.original.kind else REVERSED
    )


def _tiles(result: CnvResult, quality: Sequence[SampleQuality]) -> list[Tile]:
    outcomes, total = Counter(map(_outcome, result.verdicts)), len(result.verdicts)
    kinds = Counter(verdict.call for verdict in result.verdicts if verdict.probability is not None)
    detail = f"{kinds[DEL]:,} losses and {kinds[DUP]:,} gains"
    tiles = [
        Tile("Calls kept" if result.is_polished else "CNVs found", f"{kinds[DEL] + kinds[DUP]:,}", detail)
    ]
    if result.is_polished:
        rejected, unjudged = outcomes[REJECTED], outcomes[NOT_ASSESSABLE]
        tiles += [
            Tile("Calls rejected", f"{rejected:,}", f"of {total:,}: the depth does not support them"),
            Tile(NOT_ASSESSABLE, f"{unjudged:,}", "Neither confirmed nor ruled out", "warn" * bool(unjudged)),
        ]
    if quality:
        statuses = Counter(each.status for each in quality)
        tone = "bad" if statuses["failed"] else "warn" if statuses["noisy"] else "good"
        detail = f"{statuses['noisy']:,} noisy, {statuses['failed']:,} failed"
        tiles.append(Tile("Sample quality", f"{statuses['ok']:,} of {len(quality):,} usable", detail, tone))
    return tiles


def _size_chart(result: CnvResult) -> str:
    labels = OUTCOMES if result.is_polished else tuple(_KIND_NAMES.values())
    sizes: dict[str, list[int]] = {label: [] for label in labels}
    for verdict in result.verdicts:
        label = _outcome(verdict) if result.is_polished else _KIND_NAMES.get(verdict.call, "Loss")
        sizes[label].append(verdict.evidence.targets)
    colours = (
        [charts.GREEN, charts.PINK, charts.GREY, charts.ORANGE]
        if result.is_polished
        else [charts.RED, charts.BLUE]
    )
    return charts.outcomes_by_size(sizes, colours)


def _call_table(result: CnvResult, profiles: Profiles | None) -> Table:
    columns = {
        Column("Sample", align="text"): True,
        Column("Place", "From 1, with both ends included", "text"): True,
        Column("Size"): True,
        Column("Genes", align="text"): any(verdict.genes for verdict in result.verdicts),
        Column("Caller said", align="text"): result.is_polished,
        Column("Result", align="text"): True,
        Column("Copies"): True,
        Column("Chance real", "The model's probability of this loss or gain"): True,
        Column("Depth ratio", "Observed over expected depth"): True,
        Column("Targets", "Capture targets under the call"): True,
    }
    keys = {contig_key(verdict.original.contig) for verdict in result.verdicts}
    ranks = {key: rank for rank, key in enumerate(sorted(keys, key=_in_genome_order))}

    def place(verdict: Verdict) -> int:
        return ranks[contig_key(verdict.original.contig)] << 32 | verdict.original.start

    verdicts, rows = sorted(result.verdicts, key=lambda each: (each.original.sample, place(each))), []
    for verdict in verdicts:
        call, probability, outcome = verdict.original, verdict.probability, _outcome(verdict)
        cells: list[Cell] = [
            call.sample,
            (place(verdict), f"{call.contig}:{call.start + 1:,}-{call.end:,}"),
            (call.end - call.start, _length(call.end - call.start)),
            verdict.genes or "",
            _KIND_NAMES.get(call.kind, call.kind) + f" ({call.caller})" * bool(call.caller),
            _result_cell(verdict),
            _copies_cell(verdict),
            NO_VALUE if probability is None or math.isnan(probability) else chance(probability),
            number(verdict.evidence.depth_ratio, ".2f"),
            number(verdict.evidence.targets),
        ]
        rows.append(
            TableRow(
                outcome, (call.contig, call.start + 1, call.end), list(compress(cells, columns.values()))
            )
        )
    views: dict[str, Sequence[str]] = {"All": OUTCOMES}
    if result.is_polished:
        views = (
            {"Not rejected": [KEPT, REVERSED, NOT_ASSESSABLE]} | {name: [name] for name in OUTCOMES} | views
        )
    pictures = [_picture(verdict, profiles) for verdict in verdicts]
    return Table(list(compress(columns, columns.values())), rows, views, "depth", pictures)


def _in_genome_order(key: str) -> tuple[bool, int, str]:
    """1 to 22, X, Y, MT, and then the rest."""
    return not key.isdecimal(), len(key), key


def _result_cell(verdict: Verdict) -> Cell:
    outcome = _outcome(verdict)
    if outcome in (REJECTED, NOT_ASSESSABLE):
        return (3, outcome, "muted") if outcome == REJECTED else (2, outcome, "warn")
    name = _KIND_NAMES[verdict.call]
    return int(verdict.call == DUP), name + ", reversed" * (outcome == REVERSED), name.lower()


def _copies_cell(verdict: Verdict) -> Cell:
    """A rejected call's is only the normal number, which nothing has measured."""
    copies, normal = None if verdict.call == NO_CALL else verdict.copy_number, verdict.evidence.ploidy
    return (
        number(copies) if copies is None or normal in (2, None) else (copies, f"{copies} (normal: {normal})")
    )


def _length(bases: int) -> str:
    return (
        f"{bases} bp" if bases < 1000 else f"{bases / 1e3:.1f} kb" if bases < 1e6 else f"{bases / 1e6:.2f} Mb"
    )


def _picture(verdict: Verdict, profiles: Profiles | None) -> str:
    """As static/depth.js takes it."""
    seen, drawn = verdict.evidence, None
    if profiles and (profile := profiles.of(verdict.original)):
        starts, ends = profiles.targets.starts[profile.rows], profiles.targets.ends[profile.rows]
        places = np.diff(starts + 1, prepend=0).tolist(), (ends - starts).tolist()
        drawn = (
            (profile.inside.start, profile.inside.stop),
            *places,
            profile.ratios.T.tolist(),
            STEPS,
            UNKNOWN,
        )
    figures = seen.targets, seen.usable_targets, seen.ploidy, seen.depth_ratio, seen.z_score
    return as_json(
        [verdict.call, *figures, seen.reference_samples, verdict.exons, verdict.breakpoints, drawn]
    )


def _sample_table(quality: Sequence[SampleQuality]) -> Table:
    was_surveyed = any(each.losses_missed is not None for each in quality)
    columns = [
        Column("Sample", align="text"),
        Column("Quality", align="text"),
        Column("Sex", "As given, or inferred from depth", "text"),
        Column("Calls", "CNVs found, or calls that were not rejected"),
        Column("Noise", "How far a target's depth strays from what is expected, in log2; a lost copy is 1"),
        Column("Waviness", "How much more runs of targets stray than chance would make them; 1 at best"),
        Column("Fit", "Share of its depth's variation that its references explain"),
        Column("References", "Samples that it was compared with"),
        Column(
            "Blind to lone losses",
            "Share of targets at which losing one copy of that target alone may be missed",
        ),
        Column(
            "Blind to lone gains",
            "Share of targets at which gaining one copy of that target alone may be missed",
        ),
        Column("Aneuploidy", "Whole chromosomes of an unusual number, as chromosome:copies", "text"),
    ]
    columns, rows = columns if was_surveyed else columns[:-3], []
    for each in sorted(quality, key=lambda each: (_STATUSES[each.status][0], not each.aneuploidy)):
        cells: list[Cell] = [
            each.sample,
            _STATUSES[each.status],
            each.sex or NO_VALUE[1],
            number(each.calls),
            number(each.noise, ".3f"),
            number(each.waviness, ".2f"),
            (each.fit, percent(each.fit, 0)),
            number(each.reference_samples),
            *((share, percent(share, 0)) for share in (each.losses_missed, each.gains_missed)),
            each.aneuploidy or "",
        ]
        rows.append(TableRow("", None, cells[: len(columns)]))
    return Table(columns, rows, {"All": [""]})
