"""Labelled CNV calls as network inputs: a caller's calls against a truth set, or calls on planted CNVs."""

import zlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from varhone.cnv.calls import NO_CALL, CnvCall, Evidence
from varhone.cnv.cohort import Cohort, Targets
from varhone.cnv.expectation import Expectation
from varhone.cnv.levels import levels_of
from varhone.cnv.ploidy import normal_copies
from varhone.cnv.scoring import CLASSES, describe
from varhone.evaluate.cnv_truth import Truth
from varhone.genome.regions import Regions
from varhone.synth.cnvs import plant_cnvs, roughen
from varhone.synth.mock_callers import careless_calls, mock_calls

TRAINING, VALIDATION, TESTING = range(3)
Example = dict[str, np.ndarray]
_SHARES = np.sqrt([0.7, 0.2, 0.1]) / np.sqrt([0.7, 0.2, 0.1]).sum()
"""Of samples and of loci. A call needs both in one part, which squares these to 70/20/10."""
_LOCUS_BLOCK = 2000
_MOST_TARGETS_A_ROUND = 30_000
_MOST_CALLS_A_ROUND = 2500
_GROUP_SIZES = {1: 0.12, 2: 0.03, 3: 0.08, 4: 0.05, 6: 0.05, 8: 0.12, 1000: 0.55}
_FALSE_PER_TRUE = {1: 0.3, 2: 0.7, 3: 1.2, 4: 2}
"""By group size; 3 in larger ones. Many false calls teach where the line is, but where depth says little, the
network falls back on this ratio, and real callers are right more often than not."""


class Split:
    """Parts that share no sample and no locus."""

    def __init__(self, cohort: Cohort) -> None:
        self._targets = cohort.targets
        self._block = min(_LOCUS_BLOCK, max(len(cohort.targets) // 12, 1))
        self._samples = dict(
            zip(
                sorted(cohort.samples, key=lambda name: zlib.crc32(name.encode())),
                _deal(len(cohort.samples)),
                strict=True,
            )
        )
        self._blocks = np.random.default_rng(0).permutation(_deal(len(cohort.targets) // self._block + 1))

    def part_of(self, call: CnvCall) -> int | None:
        rows = self._targets.under(call.contig, call.start, call.end)
        part = int(self._samples[call.sample])
        blocks = self._blocks[rows.start // self._block : (rows.stop - 1) // self._block + 1]
        return part if rows and (blocks == part).all() else None


def _deal(count: int) -> np.ndarray:
    validation, testing = (max(round(share * count), 1) for share in _SHARES[1:])
    return np.repeat(
        [TRAINING, VALIDATION, TESTING], [max(count - validation - testing, 1), validation, testing]
    )[:count]


def labelled(
    layout: str, cohort: Cohort, expectation: Expectation, calls: Iterable[tuple[CnvCall, int]], truth: Truth
) -> Iterator[tuple[Evidence, Example]]:
    """The judged and assessable ones among `calls`, which come with their part."""
    numbers = {name: number for number, name in enumerate(cohort.samples)}
    judged = [(call, part, label) for call, part in calls if (label := truth.label(call)) is not None]
    chosen = [call for call, _, _ in judged]
    described = describe(layout, cohort, expectation, [numbers[call.sample] for call in chosen], chosen)
    for (call, part, label), (seen, inputs) in zip(judged, described, strict=True):
        if inputs:
            kind, copies = label[0], seen.ploidy if label[0] == NO_CALL else label[1]
            floats = {
                "copy_number": copies or 0,
                "has_copy_number": copies is not None,
                "ploidy": seen.ploidy,
            }
            integers = {"class": CLASSES.index(kind), "caller_class": CLASSES.index(call.kind), "part": part}
            inputs |= {name: np.array(value, np.float32) for name, value in floats.items()}
            yield seen, inputs | {name: np.array(value) for name, value in integers.items()}


def planted_round(
    layout: str, cohort: Cohort, build: str, split: Split, unknown: Regions | None, seed: Sequence[int]
) -> list[Example]:
    """Plant CNVs in a roughened piece of the cohort, call them badly, and describe the calls."""
    generator = np.random.default_rng(seed)
    piece = random_piece(cohort, generator, (6, 10, 18, 30, 60))
    copies = normal_copies(piece.targets, build)[levels_of(piece, build).sexes]
    planted, events = plant_cnvs(roughen(piece, generator), copies, generator)
    truth = Truth(events, planted.targets, unknown)
    # The caller may have had more samples than polishing is given.
    size = min(generator.choice(list(_GROUP_SIZES), p=list(_GROUP_SIZES.values())), len(planted.samples))
    calls = _calls(planted, events, truth, _FALSE_PER_TRUE.get(size, 3), generator)
    parted = [(call, part) for call in calls if (part := split.part_of(call)) is not None]
    parted = [parted[row] for row in generator.permutation(len(parted))[:_MOST_CALLS_A_ROUND]]
    examples = []
    for members in np.array_split(generator.permutation(len(planted.samples)), len(planted.samples) // size):
        group = Cohort(planted.targets, [planted.samples[row] for row in members], planted.depth[members])
        if own := [(call, part) for call, part in parted if call.sample in group.samples]:
            described = labelled(layout, group, Expectation(levels_of(group, build)), own, truth)
            examples += [example for seen, example in described if example["class"] or not looks_real(seen)]
    return examples


def _calls(
    cohort: Cohort, events: list[CnvCall], truth: Truth, false_per_true: float, generator: np.random.Generator
) -> list[CnvCall]:
    made = mock_calls(cohort, generator)
    true = [call for call in made if (label := truth.label(call)) and label[0] == call.kind]
    false = sorted(set(made) - set(true))
    false = [false[row] for row in generator.permutation(len(false))[: int(false_per_true * len(true)) + 5]]
    return true + false + careless_calls(cohort, events, len(true) // 5 + 1, generator)


def looks_real(seen: Evidence) -> bool:
    """Cohorts hold real CNVs that nobody listed; calling those false would teach the network to drop them."""
    return (
        seen.reference_samples > 2 and abs(seen.z_score or 0) > 7.5 and abs((seen.depth_ratio or 0) - 1) > 0.3
    )


def random_piece(cohort: Cohort, generator: np.random.Generator, sizes: Sequence[int]) -> Cohort:
    """Some of the samples, on a bounded run of targets, with the sex chromosomes now and then."""
    targets = cohort.targets
    samples = np.sort(generator.permutation(len(cohort.samples))[: generator.choice(sizes)])
    first = generator.integers(len(targets))
    rows = (first + np.arange(min(len(targets), _MOST_TARGETS_A_ROUND))) % len(targets)
    if generator.random() < 0.3:
        rows = np.r_[rows, targets.on("X"), targets.on("Y")].astype(int)
    rows = np.unique(rows)
    firsts = np.searchsorted(rows, targets.firsts)
    contigs = [name for name, size in zip(targets.contigs, np.diff(firsts), strict=True) if size]
    gc = targets.gc[rows] if generator.random() < 0.75 else np.full(len(rows), np.nan)
    chosen = Targets(contigs, np.unique(firsts), targets.starts[rows], targets.ends[rows], gc)
    return Cohort(chosen, [cohort.samples[row] for row in samples], cohort.depth[np.ix_(samples, rows)])
