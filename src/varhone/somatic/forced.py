"""Alleles that the user asks about: each gets a record, whatever the reads show."""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable
from itertools import chain

import numpy as np

from varhone.errors import InputError
from varhone.files import PathArg, numbered_lines
from varhone.genome.reference import Reference
from varhone.genome.regions import Regions
from varhone.genome.variants import Variant, declared_lengths, line_variants, split_substitution
from varhone.somatic.alleles import as_candidates, is_complex
from varhone.somatic.calls import OVERLAP, Call, Cascade
from varhone.somatic.ensemble.opinions import Opinions
from varhone.somatic.evidence import Support, supports
from varhone.somatic.imported.model import ImportedModel
from varhone.somatic.layout import pair_evidence, propose_exactly
from varhone.somatic.scoring import SomaticModel
from varhone.somatic.windows import Window

LONGEST_ALLELE, MOST_ALLELES = 300, 5_000_000
_PLACEHOLDERS = ("*", "<*>", "<NON_REF>")
_AT_ONCE = 4096
_NO_READS = Support(0, 0, 0)


class ForcedAlleles:
    def __init__(self, vcf: PathArg | None, reference: Reference) -> None:
        found, lengths, is_empty = defaultdict[str, set[Variant]](set), dict[str, int](), vcf is not None
        count = 0
        for number, line in numbered_lines(vcf) if vcf else ():
            is_empty, fields = False, line.split("\t")
            if line.startswith("#"):
                lengths |= declared_lengths([line])
                continue
            for allele in spelt_alleles(fields, f"{vcf}, line {number}", reference, lengths.get(fields[0])):
                found[allele.contig].add(allele)
                count += 1
            if count > MOST_ALLELES:
                raise InputError(f"{vcf}", f"has over {MOST_ALLELES:,} alleles", "split it by contig")
        if is_empty:
            raise InputError(f"{vcf}", "is empty", "give a VCF; one without records still has its header")
        self._by_contig = {contig: sorted(alleles) for contig, alleles in found.items()}

    @property
    def contigs(self) -> list[str]:
        return list(self._by_contig)

    def within(self, contig: str, start: int, stop: int) -> list[Variant]:
        alleles = self._by_contig.get(contig, [])
        return alleles[bisect_left(alleles, (contig, start)) : bisect_left(alleles, (contig, stop))]

    def added_to(self, regions: Regions) -> Regions:
        own = ((contig, at, at + 1) for alleles in self._by_contig.values() for contig, at, *_ in alleles)
        return Regions(chain(regions, own)) if self._by_contig else regions


def spelt_alleles(
    fields: list[str], where: str, reference: Reference, contig_length: int | None = None
) -> list[Variant]:
    """Those of one VCF line, trimmed and left-aligned, with MNVs whole. None is dropped in silence."""
    alleles = []
    for alt in fields[4].split(",") if len(fields) > 4 else [""]:
        # Lists of sites often stop after ALT.
        parts = line_variants([*fields[:4], alt, ".", ".", "."], where, reference, contig_length)
        if alt.upper() in _PLACEHOLDERS:
            continue
        if len(parts) > 1:
            first, bases = parts[0].position, {part.position: part.alt for part in parts}
            ref = reference.sequence(parts[0].contig, first, parts[-1].stop)
            whole = "".join(bases.get(at, base) for at, base in enumerate(ref, first))
            parts = [Variant(parts[0].contig, first, ref, whole)]
        if not parts or not _can_be_counted(parts[0], reference):
            cause = f"{fields[3][:20]}>{alt[:20]} cannot be counted in reads"
            remedy = f"give changes of A, C, G and T, of up to {LONGEST_ALLELE} bases, or leave it out"
            raise InputError(where, cause, remedy)
        alleles += parts
    return alleles


def _can_be_counted(allele: Variant, reference: Reference) -> bool:
    """An indel needs a known base before it."""
    bases = reference.sequence(allele.contig, allele.position - is_complex(allele), allele.stop) + allele.alt
    return bool(re.fullmatch("[ACGT]+", bases)) and max(len(allele.ref), len(allele.alt)) <= LONGEST_ALLELE


def require_own_model(model: SomaticModel | ImportedModel) -> None:
    if isinstance(model, ImportedModel):
        raise InputError(model.path, "chooses its own alleles, so cannot score yours", "leave out --model")


def answer(cascade: Cascade, window: Window, alleles: list[Variant]) -> list[Call]:
    """The counts and score of each allele that some read covers, just as it is spelt."""
    window, candidates, rows = as_candidates(window, alleles, or_in_normal=True)
    is_in_tumor = window.tumor.scan.depth(candidates["position"]) > 0
    unscored = supports(pair_evidence(window, candidates[~is_in_tumor], window.tumor.scan.pool))
    calls = [
        Call(alleles[row], -math.inf, tumor, normal)
        for row, (tumor, normal) in zip(rows[~is_in_tumor], unscored, strict=True)
    ]
    candidates, said = candidates[is_in_tumor], Opinions(cascade.others, window)
    for first in range(0, len(candidates), _AT_ONCE):
        proposal = propose_exactly(window, cascade.library, candidates[first : first + _AT_ONCE])
        calls += cascade.as_calls(cascade.model.score(proposal, said), np.arange(len(proposal.counts)), said)
    return calls


def merged(found: list[Call], answers: list[Call], passes: Callable[[Call], bool]) -> list[Call]:
    """An allele that was found anyway keeps that record. No change passes twice under two spellings."""
    asked, written = {call.variant for call in answers}, {call.variant for call in found}
    calls = [call._replace(is_forced=call.variant in asked) for call in found]
    passing = [call.variant for call in found if passes(call)]
    for call in answers:
        if call.variant not in written:
            is_twice = passes(call) and any(overlap(call.variant, other) for other in passing)
            calls.append(call._replace(is_forced=True, marks=call.marks + (OVERLAP,) * is_twice))
    return calls


def overlap(one: Variant, other: Variant) -> bool:
    """Whether they may spell one change. A complex indel has no anchor, so it only touches its own gap."""
    if one.is_indel or other.is_indel:
        return one.position <= other.stop and other.position <= one.stop
    return not set(split_substitution(one)).isdisjoint(split_substitution(other))


def uncovered(alleles: list[Variant], calls: list[Call]) -> list[Call]:
    """Records for those that no read of either sample covers."""
    answered = {call.variant for call in calls} if alleles else set()
    lacking = (allele for allele in alleles if allele not in answered)
    return [Call(allele, -math.inf, _NO_READS, _NO_READS, is_forced=True) for allele in lacking]
