"""Why a site is or is not called: the stage of the cascade that each of its alleles reached."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from varhone.errors import InputError
from varhone.execution.plan import Span
from varhone.files import PathArg
from varhone.frames import data_frame
from varhone.genome.reference import Reference
from varhone.genome.variants import Variant
from varhone.reads.counting import ReadCounter
from varhone.somatic.calling import Calling
from varhone.somatic.calls import EXCLUDED, Call, belongs
from varhone.somatic.ensemble.opinions import Opinions
from varhone.somatic.features.layout import propose
from varhone.somatic.job import Job
from varhone.somatic.odds import qual
from varhone.somatic.respelling.haplotypes import REACH
from varhone.somatic.rules import DEFAULT_RULES, MIN_NORMAL_DEPTH, CandidateRules
from varhone.somatic.scanning.alleles import is_complex
from varhone.somatic.scanning.candidates import as_variants, measure_tracts, scanned_alleles
from varhone.somatic.scanning.tally import READS, Tally
from varhone.somatic.scanning.windows import Window
from varhone.somatic.sites.answers import overlap, uncovered
from varhone.somatic.sites.drawing import draw
from varhone.somatic.sites.excerpts import excerpt
from varhone.somatic.sites.forced import LONGEST_ALLELE, require_own_model, spelt_alleles
from varhone.somatic.summary import ROLES
from varhone.somatic.weighing.evidence import Support

if TYPE_CHECKING:
    from pandas import DataFrame

_SITE = re.compile(r"(.+?):([0-9][0-9,]{0,15})(?:[: ]+([A-Za-z]+)[:>/]([A-Za-z]+))?")
_MOST_ALLELES = 3
_LIKE_GERMLINE = 0.2


class Fate(NamedTuple):
    """Of one allele."""

    variant: Variant
    stage: str
    """Where it ended: regions, reads, candidates, sieve, alleles, exclude, network, filters or called."""
    reason: str
    qual: float
    """Its record's, or else what the network would give it."""
    tumor: Support
    normal: Support
    drawing: str


@dataclass(frozen=True)
class Explanation:
    site: str
    reads: dict[str, dict[str, int]]
    """By sample, the reads over the site: those used, and those that each filter dropped."""
    alleles: list[Fate]

    def __str__(self) -> str:
        lines = [f"Reads at {self.site}"]
        for role, counts in zip(("tumour", "normal"), self.reads.values(), strict=True):
            dropped = [f"{n} {fate.replace('_', ' ')}" for fate, n in counts.items() if n and fate != "used"]
            lines.append(f"  {role}: {counts['used']} used; dropped: {', '.join(dropped) or 'none'}")
        if not self.alleles:
            lines += ["", "Not called: no tumour read that is used shows a change there."]
        for fate in self.alleles:
            verdict = "called" if fate.stage == "called" else f"stopped at the stage '{fate.stage}'"
            lines += ["", f"{_name(fate.variant)}: {verdict}", f"  {fate.reason}", "", fate.drawing]
        return "\n".join(lines).rstrip()

    def to_pandas(self) -> "DataFrame":
        """One row for each allele."""
        counts = [f"{role}_{count}" for role in self.reads for count in Support._fields]
        rows = [
            (contig, position + 1, ref, alt, stage, reason, quality, *tumor, *normal)
            for (contig, position, ref, alt), stage, reason, quality, tumor, normal, _ in self.alleles
        ]
        return data_frame(rows, ["contig", "pos", "ref", "alt", "stage", "reason", "qual", *counts])


def explain_somatic(
    site: str,
    tumor: PathArg,
    normal: PathArg,
    reference: PathArg,
    *,
    regions: PathArg | None = None,
    model: PathArg | None = None,
    calls: Sequence[PathArg] = (),
    sieve: bool = True,
    exclude: PathArg | None = None,
    panel: PathArg | None = None,
    rules: CandidateRules = DEFAULT_RULES,
    min_qual: float | None = None,
    min_normal_depth: int = MIN_NORMAL_DEPTH,
    mutation_rate: float | None = None,
    device: str = "cpu",
) -> Explanation:
    """Say which stage of `call_somatic`, with these settings, drops a site, and draw its reads.

    `site` is CONTIG:POS:REF:ALT as in a VCF, or CONTIG:POS for the tumour's commonest alleles there.
    """
    job = Job.of(locals())
    contig, position, alleles = _parsed(site, Reference(reference))
    calling = Calling(job)
    require_own_model(calling.cascade.model)
    rules, base = calling.cascade.rules, np.array([[position, position + 1]])
    counters = [ReadCounter(base, 0, rules.ignored_flags, rules.min_mapq) for _ in ROLES]
    span = Span(contig, max(position - REACH, 0), position + LONGEST_ALLELE)
    # No window is shorter than this span.
    window = next(calling.walker.covered_windows(span, counters), None)
    if window:
        found = calling.calls_in(window, [])
        alleles = alleles or _alleles_at(position, window, found)
        answers = {call.variant: call for call in calling.calls_in(window, alleles)}
    else:
        found, answers = [], {}
    answers |= {call.variant: call for call in uncovered(alleles, list(answers.values()))}
    fates = [_fate(answers[allele], found, window, calling) for allele in alleles]
    reads = {role: counter.counts for role, counter in zip(ROLES, counters, strict=True)}
    return Explanation(f"{contig}:{position + 1}", reads, fates)


def _parsed(site: str, reference: Reference) -> tuple[str, int, list[Variant]]:
    if not (parts := _SITE.fullmatch(site.strip())):
        raise InputError(site, "is not a site", "give CONTIG:POS, or CONTIG:POS:REF:ALT")
    contig, pos = reference.require(parts[1], site), int(parts[2].replace(",", ""))
    if not 1 <= pos <= (length := reference.lengths[contig]):
        raise InputError(site, f"is not within {contig}", f"give a position from 1 to {length}")
    alleles = spelt_alleles([contig, str(pos), ".", parts[3], parts[4]], site, reference) if parts[3] else []
    return contig, alleles[0].position if alleles else pos - 1, alleles


def _alleles_at(position: int, window: Window, found: list[Call]) -> list[Variant]:
    """Those with a record over the position, then others that the tumour shows most there."""
    tally = Tally(window.tumor.scan)
    rows = np.flatnonzero((tally.positions <= position) & (tally.positions >= window.start))
    rows = rows[np.argsort(-tally.sums[READS, rows], kind="stable")]
    shown = scanned_alleles(window.tumor.scan, tally.ids[rows])
    measure_tracts(shown, window.tumor.scan.pool, window.stretch)
    # HGVS puts an indel at the other end of its repeat.
    tracts = dict(zip(as_variants(shown, window), shown["tract"].tolist(), strict=True))
    alleles = [*(call.variant for call in found), *tracts]
    over = [each for each in alleles if each.position <= position < each.stop + tracts.get(each, 0)]
    countable = (each for each in over if max(len(each.ref), len(each.alt)) <= LONGEST_ALLELE)
    return list(dict.fromkeys(countable))[:_MOST_ALLELES]


def _fate(call: Call, found: list[Call], window: Window | None, calling: Calling) -> Fate:
    stage, reason = _stage(call, found, window, calling)
    picture = excerpt(window, call.variant) if window and call.tumor.depth + call.normal.depth else None
    # A picture would credit it with the reads of a similar indel.
    drawing = draw(picture) if picture and picture.tumor.support == call.tumor else ""
    return Fate(call.variant, stage, reason, qual(call.log_odds), call.tumor, call.normal, drawing)


def _stage(call: Call, found: list[Call], window: Window | None, calling: Calling) -> tuple[str, str]:
    variant, cascade, failed = call.variant, calling.cascade, calling.filters.failed_by(call)
    score = f"QUAL {qual(call.log_odds):.2f} (passing needs {qual(calling.filters.min_log_odds):.2f})"
    if call.normal.alt >= _LIKE_GERMLINE * max(call.normal.depth, 1):
        score += (
            f"; the normal shows it in {call.normal.alt} of {call.normal.depth} fragments, as if germline"
        )
    if any(other.variant == variant for other in found):
        causes = "; ".join(f"{name}: {calling.filters.descriptions[name]}" for name in failed[1:] or failed)
        return (
            ("filters", f"Written, with {score}. {causes}.")
            if failed
            else ("called", f"It passes, with {score}.")
        )
    if not belongs(variant, cascade.regions):
        return "regions", f"It lies outside --regions. There it would have {score}."
    names = ", ".join(_name(other.variant) for other in found if overlap(variant, other.variant))
    if not window or not call.tumor.alt:
        instead = f" They show {names}." * bool(names)
        return "reads", f"None of the tumour's {call.tumor.depth} usable fragments there shows it.{instead}"
    if names:
        return "alleles", f"The change there is written as {names}. As asked, it would have {score}."
    if EXCLUDED in call.marks:
        return "exclude", f"It is listed in --exclude. It would have {score}."
    if not (sifted := _sifted(variant, window, calling)):
        shown = f"{call.tumor.alt} of {call.tumor.depth} tumour fragments"
        return (
            "candidates",
            f"{shown} are too few or too poor for the candidate rules. It would have {score}.",
        )
    if not any(sifted):
        return (
            "sieve",
            f"Its counts are clearly those of noise or of a germline variant. It would have {score}.",
        )
    return "network", f"It is too unlikely for a record, with {score}."


def _sifted(variant: Variant, window: Window, calling: Calling) -> list[bool]:
    """For each candidate that stands for the allele, whether it gets to the network."""
    cascade, given = calling.cascade, Opinions(calling.cascade.others, window).proposed
    proposal = propose(
        window, cascade.rules, cascade.library, 0, lambda all_: np.ones(len(all_.counts), bool), given, False
    )
    kept = cascade.sifter.sifts(proposal.counts) if cascade.sifter else np.ones(len(proposal.counts), bool)
    has_parts = is_complex(variant) or (not variant.is_indel and len(variant.ref) > 1)
    return [
        is_kept or candidate in given
        for candidate, is_kept in zip(as_variants(proposal.candidates, proposal.window), kept, strict=True)
        if candidate == variant or (has_parts and overlap(variant, candidate))
    ]


def _name(variant: Variant) -> str:
    return f"{variant.contig}:{variant.position + 1} {variant.ref}>{variant.alt}"
