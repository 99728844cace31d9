"""Examples for the network that judges our own segments: those found in depth with planted CNVs."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from varhone.cnv import evidence
from varhone.cnv.calls import DEL, DUP, NO_CALL, CnvCall, Evidence
from varhone.cnv.cohort import Cohort
from varhone.cnv.discovery import as_call, survey
from varhone.cnv.expectation import Expectation
from varhone.cnv.levels import levels_of
from varhone.cnv.ploidy import normal_copies
from varhone.evaluate.cnv_truth import Truth
from varhone.genome.regions import Regions
from varhone.synth.cnvs import Mix, plant_cnvs, roughen
from varhone.training.cnv_examples import Example, Split, labelled, looks_real, random_piece

_GROUP_SIZES = (3, 6, 8, 12, 18, 18, 24, 30, 45)
_MOST_SURVEYED = 60


class _Bounded(Truth):
    """The bounds of a segment are our own work, so one that overreaches is false."""

    def label(self, call: CnvCall) -> tuple[str, float | None] | None:
        if self.is_unknown(call):  # a real CNV may be there, whatever was planted on top
            return None
        for kind in (DEL, DUP):
            if confirming := self.confirming(call, kind):
                return kind, confirming[0].copy_number
        return NO_CALL, None


def _mix(samples: int) -> Mix:
    """In a cohort of any size, a sample has a private CNV and a common locus every 1,000 targets or so."""
    spacing = max(700 // samples, 15)
    return Mix(
        spacing, weakest=0.75, private=0.85, common=(spacing + 10) / 700, commonest=(0.55, 0.75),
        diluted=0.7, diluted_up_to=0.33, widespread=0.15,
    )  # fmt: skip


def _proposed(cohort: Cohort, expectation: Expectation) -> list[CnvCall]:
    segments = survey(expectation, len(cohort.samples)).segments
    return [
        as_call(segment, sample, cohort.targets)
        for sample, own in zip(cohort.samples, segments, strict=True)
        for segment in own
    ]


def with_own_cnvs(cohort: Cohort, build: str, unknown: Regions | None) -> Regions:
    """`unknown`, and the loci where the cohort plainly has CNVs, whose fainter carriers are not false."""
    some = Cohort(cohort.targets, cohort.samples[:_MOST_SURVEYED], cohort.depth[:_MOST_SURVEYED])
    expectation = Expectation(levels_of(some, build))
    calls = _proposed(some, expectation)
    described = evidence.describe(expectation, [some.samples.index(call.sample) for call in calls], calls)
    own = (call[1:4] for call, (seen, _) in zip(calls, described, strict=True) if _is_plain(seen))
    return Regions(chain(own, unknown or ()))


def _is_plain(seen: Evidence) -> bool:
    """In real exomes, most of these lie in known polymorphic regions."""
    least_z, least_change = (6.5, 0.3) if seen.usable_targets == 1 else (5, 0.12)
    is_clear = abs(seen.z_score or 0) > least_z and abs((seen.depth_ratio or 0) - 1) > least_change
    return looks_real(seen) or (is_clear and seen.usable_targets < 100)


def segment_round(
    cohort: Cohort, build: str, split: Split, unknown: Regions, seed: Sequence[int]
) -> list[Example]:
    """Plant CNVs in a roughened piece of the cohort, and describe the segments that are found there."""
    generator = np.random.default_rng(seed)
    piece = random_piece(cohort, generator, _GROUP_SIZES)
    copies = normal_copies(piece.targets, build)[levels_of(piece, build).sexes]
    planted, events = plant_cnvs(roughen(piece, generator), copies, generator, _mix(len(piece.samples)))
    expectation = Expectation(levels_of(planted, build))
    calls = [
        (call, part) for call in _proposed(planted, expectation) if (part := split.part_of(call)) is not None
    ]
    truth = _Bounded(events, planted.targets, unknown)
    return [example for _, example in labelled(evidence.LAYOUT, planted, expectation, calls, truth)]
