"""The parts' observations, added up into the checks and the mutation burden."""

import math
from collections import Counter
from functools import partial

from varhone.errors import InputError
from varhone.execution.parts import Outcome
from varhone.reads.counting import FATES
from varhone.somatic.checks.contamination import foreign_dna, tumor_in_normal
from varhone.somatic.checks.identity import right_way_round, same_person
from varhone.somatic.checks.observer import SNPS, THOUSANDTHS
from varhone.somatic.checks.snps import SnpPool
from varhone.somatic.job import Job
from varhone.somatic.learning.artefacts import Artefacts
from varhone.somatic.learning.library import SHORT, Library
from varhone.somatic.summary import ROLES, Burden, Check, Status

_GOOD_BASE_ERRORS = 5e-4
"""How often a short read's base of Q20 or more is one given wrong base."""
_SHALLOW = {"tumor": 20, "normal": 15}
_LEAST_CALLABLE, _MOST_DROPPED = 0.8, 0.8
_SITES_FOR_AN_EARLY_STOP = 20_000
_Z = 1.96


class Findings:
    def __init__(self, job: Job, contigs: list[str]) -> None:
        self._job, self._snps, self._has_looked_early = job, SnpPool(contigs), False
        self.counts = Counter[str]()

    def add(self, part: Outcome) -> None:
        self.counts.update(part.counts)
        for name, contig, values in part.tracks:
            if name == SNPS:
                self._snps.add(contig, values)
            else:
                self.counts["callable bases"] += sum(values[1::2]) - sum(values[::2])

    def watch(self, part: Outcome) -> None:
        """Given parts as they end, stops a whole genome of two people after its first megabases."""
        if not self._has_looked_early:
            self.add(part)
            if self._snps.size >= _SITES_FOR_AN_EARLY_STOP:
                self._has_looked_early = True
                self._identity()

    def _identity(self) -> Check:
        check = same_person(self._snps.genotypes)
        if check.status == "fail" and not self._job.settings.allow_different_people:
            cause = f"is not of the same person as {self._job.normal}: t{check.message[1:-1]}"
            raise InputError(
                self._job.tumor, cause, "check the pairing and the order, or give --allow-different-people"
            )
        return check

    def checks(self, library: Library, artefacts: Artefacts | None, region_bases: int | None) -> list[Check]:
        """Refuses different people. `artefacts` is None if none were looked for."""
        sites, counts = self._snps.genotypes, self.counts
        errors = _GOOD_BASE_ERRORS if library.platform in (SHORT, None) else library.error_rate / 3
        leak = counts["normal alt at snvs"], counts["normal alt if tumor"] / THOUSANDTHS
        foreign = [foreign_dna(sites, in_tumor, errors) for in_tumor in (True, False)]
        return [
            self._identity(),
            right_way_round(sites, is_normal_mixed=foreign[1].status == "warn"),
            *foreign,
            tumor_in_normal(*leak, counts["normal depth at snvs"], library.error_rate / 3),
            *(self._depth_check(role, self.depth(region_bases)[role]) for role in ROLES),
            self._callable_check(region_bases),
            _damage_check(artefacts),
        ]

    def _judged_bases(self, region_bases: int | None) -> int:
        """The regions if the user named any, and else wherever either sample has a read."""
        return max(region_bases or self.counts["covered bases"], 1)

    def depth(self, region_bases: int | None) -> dict[str, float]:
        return {r: round(self.counts[f"{r} bases"] / self._judged_bases(region_bases), 2) for r in ROLES}

    @property
    def reads(self) -> dict[str, dict[str, int]]:
        return {role: {fate: self.counts[f"{role} {fate}"] for fate in FATES} for role in ROLES}

    @property
    def burden(self) -> Burden:
        bases, count = self.counts["callable bases"], self.counts["callable mutations"]
        rates = count, _poisson_limit(count, -_Z), _poisson_limit(count + 1, _Z)
        return Burden(bases, count, *(round(1e6 * each / bases, 3) if bases else None for each in rates))

    def _depth_check(self, role: str, depth: float) -> Check:
        check = partial(Check, f"{role}_depth", f"{'Tumour' if role == 'tumor' else 'Normal'} depth")
        reads, finding = self.reads[role], f"The mean depth is {depth:.1f} fragments"
        total = sum(reads.values())
        if reads["used"] < (1 - _MOST_DROPPED) * total:
            fate = max(FATES[:-1], key=reads.__getitem__)
            dropped = f"{reads[fate] / total:.0%} of the reads were dropped as {fate.replace('_', ' ')}"
            advice = "; for amplicons give --keep-duplicates" * (fate == "duplicate")
            return check("warn", depth, f"{finding}, and {dropped}{advice}.")
        if depth < _SHALLOW[role]:
            advice = "" if self._job.regions else "; for an exome or a panel give --regions"
            return check(
                "warn", depth, f"{finding}, under {_SHALLOW[role]}, so variants may be missed{advice}."
            )
        return check("pass", depth, f"{finding}.")

    def _callable_check(self, region_bases: int | None) -> Check:
        bases, whole = self.counts["callable bases"], "regions" if region_bases else "bases with any read"
        share = bases / self._judged_bases(region_bases)
        message = f"{bases:,} bases, {share:.1%} of the {whole}, are deep enough in both samples."
        status: Status = "pass" if share >= _LEAST_CALLABLE else "warn"
        return Check("callable", "Callable bases", status, round(share, 4), message)


def _poisson_limit(count: int, z: float) -> float:
    """By the Wilson-Hilferty approximation."""
    return count * (1 - 1 / (9 * count) + z / (3 * math.sqrt(count))) ** 3 if count else 0


def _damage_check(artefacts: Artefacts | None) -> Check:
    check = partial(Check, "damage", "Library damage")
    if artefacts is None:
        return check("unknown", None, "Not looked for in long reads, or with an imported model.")
    if not artefacts:
        return check("pass", 0, "No one-strand damage, and no slippage beyond the normal's.")
    worst = max((damage.mean_rate for damage in artefacts.damage), default=0)
    return check("warn", round(worst, 6), f"The calls allow for the tumour library's {artefacts.summary}.")
