"""Precision, recall and F1 of small-variant calls, by exact allele after normalisation."""

import logging
import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from varhone.errors import InputError
from varhone.evaluate.curves import Cut, cuts_of
from varhone.files import PathArg
from varhone.frames import data_frame
from varhone.genome.reference import Reference
from varhone.genome.regions import Regions, load_regions
from varhone.genome.variants import Variant, read_variants

if TYPE_CHECKING:
    from pandas import DataFrame

_log = logging.getLogger(__name__)
_SIZES = {"1": (1, 2), "2-5": (2, 6), "6-15": (6, 16), "16+": (16, math.inf)}
_UNKNOWN = -1.0
_FRACTIONS = {
    "<5%": (0, 0.05),
    "5-10%": (0.05, 0.1),
    "10-20%": (0.1, 0.2),
    "20%+": (0.2, math.inf),
    "unknown": (_UNKNOWN, 0),
}
_FRACTION_KEYS = ("TVAF", "VAF", "AF")
COLUMNS = ("kind", "stratum", "truth", "tp", "fp", "fn", "precision", "recall", "f1", "best_f1")
_row = attrgetter(*COLUMNS)


@dataclass(frozen=True)
class Score:
    kind: str
    """"snv" or "indel". An MNV counts as its SNVs."""
    stratum: str
    truth: int
    tp: int
    fp: int
    best_f1: float
    """The highest F1 over all QUAL cut-offs, filtered records included. The others count PASS calls."""
    curve: list[Cut] = field(default_factory=list, repr=False, compare=False)
    """The counts at each of those cut-offs."""

    @property
    def fn(self) -> int:
        return self.truth - self.tp

    @property
    def precision(self) -> float | None:
        return self.tp / (self.tp + self.fp) if self.tp + self.fp else None

    @property
    def recall(self) -> float | None:
        return self.tp / self.truth if self.truth else None

    @property
    def f1(self) -> float:
        return _f1(self.tp, self.fp, self.truth)


class Scores(list[Score]):
    def to_pandas(self) -> "DataFrame":
        """A row for each score, with the columns that the command prints."""
        return data_frame(map(_row, self), COLUMNS)


class _Record(NamedTuple):
    """Of an allele's records the greatest counts, so the order of a file does not matter."""

    passed: bool
    qual: float
    fraction: float
    """_UNKNOWN where the file gives none."""


def evaluate_somatic(
    calls: PathArg, truth: PathArg, reference: PathArg, *, regions: PathArg | None = None
) -> Scores:
    """Scores for SNVs and indels: all of each first, then by indel type, size and allele fraction.

    An allele's fraction is the truth's where that gives one (INFO TVAF, VAF or AF), and else the call's.
    An allele that fails the truth's own FILTER is in doubt, and is neither a hit, a miss nor a false call.
    """
    genome = Reference(reference)
    judged = load_regions(regions, genome)
    expected, found = judged_alleles(truth, genome, judged), judged_alleles(calls, genome, judged)
    for variant in doubtful_alleles(truth, expected):
        del expected[variant]
        found.pop(variant, None)
    fractions = {variant: record.fraction for variant, record in found.items()}
    fractions |= {variant: record.fraction for variant, record in expected.items() if record.fraction >= 0}

    def within(value: Callable[[Variant], float], limits: tuple[float, float]) -> Callable[[Variant], bool]:
        return lambda variant: limits[0] <= value(variant) < limits[1]

    def growth(variant: Variant) -> int:
        return len(variant.alt) - len(variant.ref)

    by_fraction = {
        f"AF {name}": within(lambda v: fractions.get(v, _UNKNOWN), limits)
        for name, limits in _FRACTIONS.items()
    }
    by_shape = {"insertion": within(growth, (1, math.inf)), "deletion": within(growth, (-math.inf, 0))}
    by_shape |= {f"size {name}": within(lambda v: abs(growth(v)), limits) for name, limits in _SIZES.items()}

    totals, details = [], []
    for kind, strata in (("snv", by_fraction), ("indel", by_shape | by_fraction)):
        alleles = [
            variant for variant in expected.keys() | found.keys() if variant.is_indel == (kind == "indel")
        ]
        totals.append(_score(kind, "all", alleles, expected, found))
        for name, belongs in strata.items():
            details.append(_score(kind, name, filter(belongs, alleles), expected, found))
    return Scores(totals + [score for score in details if score.truth or score.fp])


def score_table(scores: Iterable[Score]) -> str:
    """Tab-separated, with a header."""

    def shown(value: object) -> str:
        return "NA" if value is None else f"{value:.4f}" if isinstance(value, float) else str(value)

    rows = [[shown(value) for value in _row(score)] for score in scores]
    return "\n".join("\t".join(row) for row in [COLUMNS, *rows])


def judged_alleles(vcf: PathArg, reference: Reference, judged: Regions) -> dict[Variant, _Record]:
    alleles: dict[Variant, _Record] = {}
    for variant, fields in read_variants(vcf, reference):
        if judged.contains(variant.contig, variant.position):
            try:
                quality = 0.0 if fields[5] == "." else float(fields[5])
            except ValueError:
                raise InputError(
                    vcf, f"QUAL {fields[5]!r} at {fields[0]}:{fields[1]} is no number", "mend it"
                ) from None
            # Some truth sets put a grade beside PASS.
            passed = not {"PASS", "."}.isdisjoint(fields[6].strip().upper().split(";"))
            record = _Record(passed, 0.0 if math.isnan(quality) else quality, _fraction(fields[7]))
            alleles[variant] = max(record, alleles.get(variant, record))
    return alleles


def doubtful_alleles(truth: PathArg, alleles: dict[Variant, _Record]) -> list[Variant]:
    failed = [variant for variant, record in alleles.items() if not record.passed]
    if failed and len(failed) == len(alleles):
        raise InputError(truth, "every record fails its FILTER", "set FILTER to PASS on the true ones")
    if failed:
        _log.warning("%s: %d alleles fail its FILTER, and are not judged", truth, len(failed))
    return failed


def _fraction(info: str) -> float:
    values = dict(item.partition("=")[::2] for item in info.split(";"))
    for key in _FRACTION_KEYS:
        with suppress(KeyError, ValueError):
            if (fraction := float(values[key])) >= 0:
                return fraction
    return _UNKNOWN


def _f1(tp: int, fp: int, truth: int) -> float:
    return 2 * tp / (tp + fp + truth) if tp else 0.0


def _score(
    kind: str,
    stratum: str,
    alleles: Iterable[Variant],
    expected: dict[Variant, _Record],
    found: dict[Variant, _Record],
) -> Score:
    members = list(alleles)
    truth = sum(variant in expected for variant in members)
    called = [(found[each], [each] if each in expected else []) for each in members if each in found]
    passed = [bool(hit) for record, hit in called if record.passed]
    curve = cuts_of((record.qual, hit) for record, hit in called)
    best = max((_f1(cut.true, cut.calls - cut.true, truth) for cut in curve), default=0.0)
    return Score(kind, stratum, truth, sum(passed), len(passed) - sum(passed), best, curve)
