"""How each caller's VCF is recognised, and how it spells its verdict on an allele."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

NOT_RUN, SILENT, GERMLINE, REJECTED, WEAK, PASSED = range(6)
"""A caller's verdicts. GERMLINE takes in loss of heterozygosity; WEAK is a call short of its last filter."""
SNVS, INDELS, BOTH = frozenset([False]), frozenset([True]), frozenset([False, True])
"""Sets of `Variant.is_indel`."""
SCORES = 4
_MUSE_TIERS = {"PASS": 1.0} | {f"Tier{tier}": 1 - tier / 10 for tier in range(1, 6)}
_VARDICT_WEAKEST_P = 0.15


class Record(NamedTuple):
    """One ALT of a VCF line. What is malformed raises ValueError."""

    fields: list[str]
    allele: int
    """As a genotype numbers it."""

    @property
    def filters(self) -> list[str]:
        return [name for name in self.fields[6].split(";") if name not in ("PASS", ".")]

    def info(self, key: str) -> str | None:
        """Empty for a flag."""
        found = re.search(f"(?:^|;){key}(?:=([^;]*)|;|$)", self.fields[7])
        return None if found is None else found[1] or ""

    def number(self, key: str) -> float:
        return _number(self.own((self.info(key) or "").split(",")))

    def own(self, by_allele: list[str]) -> str:
        return by_allele[min(self.allele, len(by_allele)) - 1]

    def samples(self, tumors_own: str) -> tuple[dict[str, str], dict[str, str]]:
        """The tumour and the normal, told apart by a field that only the tumour has: names and order vary."""
        keys, *columns = (column.split(":") for column in self.fields[8:])
        first, second = (dict(zip(keys, column, strict=False)) for column in columns)
        return (first, second) if second.get(tumors_own, ".") == "." else (second, first)

    def is_new_in(self, tumor: dict[str, str], normal: dict[str, str]) -> bool:
        carried = [str(self.allele) in re.split("[/|]", each.get("GT", "")) for each in (tumor, normal)]
        return carried == [True, False]


Reading = tuple[int, list[float]]
"""A verdict, and the scores that `Dialect.score_columns` names."""


def _number(text: str) -> float:
    value = 0.0 if text in ("", ".") else float(text)
    return 0.0 if math.isnan(value) else value


def _by_filter(record: Record) -> int:
    return REJECTED if record.filters else PASSED


def _generic(record: Record) -> Reading:
    return _by_filter(record), [_number(record.fields[5])]


def _mutect2(record: Record) -> Reading:
    verdict = _by_filter(record)
    if "germline" in record.filters:
        verdict = GERMLINE
    elif record.own((record.info("AS_FilterStatus") or "SITE").split("|")) not in ("SITE", "PASS", "."):
        verdict = REJECTED
    elif record.fields[6] == ".":  # FilterMutectCalls was not run
        verdict = WEAK
    in_repeat = record.info("STR") is not None
    return verdict, [record.number("TLOD"), record.number("NLOD"), in_repeat, record.number("ECNT")]


def _strelka2(record: Record) -> Reading:
    quality = "QSI" if record.info("QSI") else "QSS"
    return _by_filter(record), [record.number(key) for key in ("SomaticEVS", quality, f"T{quality}")]


def _muse(record: Record) -> Reading:
    tier = _MUSE_TIERS.get(record.fields[6], 0.0)
    return (PASSED if tier else REJECTED) if record.is_new_in(*record.samples("SS")) else GERMLINE, [tier]


def _somaticsniper(record: Record) -> Reading:
    tumor, normal = record.samples("SSC")
    is_somatic = tumor.get("SS") == "2" and record.is_new_in(tumor, normal)
    return _by_filter(record) if is_somatic else GERMLINE, [_number(tumor.get("SSC", ""))]


def _vardict(record: Record) -> Reading:
    status, chance = record.info("STATUS") or "", record.number("SSF")
    if "Somatic" not in status:
        verdict = REJECTED if status == "SampleSpecific" else GERMLINE
    elif record.filters == ["P0.05"] and chance < _VARDICT_WEAKEST_P:
        verdict = WEAK
    else:
        verdict = _by_filter(record)
    phred = -10 * math.log10(max(chance, 1e-12))
    return verdict, [phred, *(record.number(key) for key in ("MSI", "MSILEN", "SHIFT3"))]


def _varscan2(record: Record) -> Reading:
    verdict = {"2": _by_filter(record), "5": REJECTED}.get(record.info("SS") or "", GERMLINE)
    return verdict, [record.number("SSC")]


class Dialect(NamedTuple):
    name: str
    signs: dict[tuple[str, ...], frozenset[bool] | None]
    """Beginnings of header lines that together mark its file, and the kinds it is for, if they tell."""
    read: Callable[[Record], Reading]
    top_score: float
    """Beyond this, its first score says no more."""
    verdict_column: str = ""
    score_columns: tuple[str, ...] = ()
    """These two are its names in a SomaticSeq table."""


def _declared(field: str, *keys: str) -> tuple[str, ...]:
    return tuple(f"##{field}=<ID={key}," for key in keys)


MUTECT2 = Dialect(
    "MuTect2", {_declared("INFO", "TLOD", "ECNT"): BOTH}, _mutect2, 100,
    "if_MuTect", ("M2_TLOD", "M2_NLOD", "M2_STR", "M2_ECNT"),
)  # fmt: skip
STRELKA2 = Dialect(
    "Strelka2",
    {
        _declared("INFO", "SGT", "QSS", "QSI"): BOTH,
        _declared("INFO", "SGT", "QSS"): SNVS,
        _declared("INFO", "SGT", "QSI"): INDELS,
    },
    _strelka2, 20, "if_Strelka", ("Strelka_Score", "Strelka_QSS", "Strelka_TQSS"),
)  # fmt: skip
MUSE = Dialect("MuSE", {("##MuSE_",): SNVS}, _muse, 1, "MuSE_Tier", ("MuSE_Tier",))
SOMATICSNIPER = Dialect(
    "SomaticSniper", {_declared("FORMAT", "IGT", "BCOUNT", "SSC"): SNVS}, _somaticsniper, 120,
    "if_SomaticSniper", ("Sniper_Score",),
)  # fmt: skip
VARDICT = Dialect(
    "VarDict", {_declared("INFO", "STATUS", "SSF", "SHIFT3"): BOTH}, _vardict, 50,
    "if_VarDict", ("VarDict_Score", "MSI", "MSILEN", "SHIFT3"),
)  # fmt: skip
VARSCAN2 = Dialect(
    "VarScan2", {_declared("INFO", "SS", "SSC", "SPV"): None}, _varscan2, 50,
    "if_VarScan2", ("VarScan2_Score",),
)  # fmt: skip
GENERIC = Dialect("generic", {(): None}, _generic, 100)
NAMED = (MUTECT2, STRELKA2, MUSE, SOMATICSNIPER, VARDICT, VARSCAN2)
DIALECTS = (*NAMED, GENERIC)
"""Their order is that of the ensemble head's inputs."""


def recognise(header: list[str]) -> tuple[Dialect, frozenset[bool] | None]:
    return next(
        (dialect, kinds)
        for dialect in DIALECTS
        for signs, kinds in dialect.signs.items()
        if all(any(line.startswith(sign) for line in header) for sign in signs)
    )
