"""The values in a row of calls. A bad one raises ValueError with the cause."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager

from varhone.cnv.calls import DEL, DUP, NO_CALL
from varhone.errors import InputError
from varhone.files import PathArg
from varhone.genome.contigs import contig_key
from varhone.tables import MISSING

KINDS = {
    **dict.fromkeys(("del", "deletion", "loss"), DEL),
    **dict.fromkeys(("dup", "duplication", "gain", "amp", "amplification"), DUP),
    **dict.fromkeys(("ref", "neutral", "normal", "dip", "no-call", "no_call", "no call", "nocall"), NO_CALL),
}
_LAST_POSITION = 2**31 - 1
# R writes 100000 as 1e+05 and loses nothing; a spreadsheet's 1.23E+08 has lost digits.
_WHOLE = re.compile(r"\d+(\.00?)?|\d(\.\d+)?e\+\d\d|\d{1,3}(,\d{3})+", re.ASCII)
_REGION = re.compile(r"(.+):([^:-]+)-([^:-]+)")


@contextmanager
def located(path: PathArg, line: int) -> Iterator[str]:
    """Yield the name of a line, and report a bad value as a fault of that line."""
    source = f"{path}, line {line}"
    try:
        yield source
    except ValueError as fault:
        raise InputError(source, str(fault), "mend the line, or use the caller's own file") from None


def position(name: str, text: str) -> int:
    value = float(text.replace(",", "")) if _WHOLE.fullmatch(text) else math.nan
    if not (value.is_integer() and value <= _LAST_POSITION):
        raise ValueError(f"{name} {text[:40]!r} is not a position written in full")
    return int(value)


def region(text: str) -> tuple[str, str, str]:
    if not (match := _REGION.fullmatch(text)):
        raise ValueError(f"{text[:60]!r} is not contig:start-end")
    return match[1], match[2], match[3]


def interval(start: int, end: int, one_based: bool) -> tuple[int, int]:
    """0-based and half-open. Callers echo their targets, so a 1-based one may pass on a BED file's 0."""
    first = max(start - one_based, 0)
    if first >= end:
        raise ValueError(f"start {start} and end {end} enclose no base")
    return first, end


def number(name: str, text: str, low: float = 0, high: float = math.inf) -> float | None:
    if text.upper() in MISSING:
        return None
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        raise ValueError(f"{name} {text[:40]!r} is not a number") from None
    if not (math.isfinite(value) and low <= value <= high):
        raise ValueError(f"{name} {text[:40]} is out of range")
    return value


def kind_named(text: str) -> str:
    if (kind := KINDS.get(text.strip("<>").lower())) is None:
        raise ValueError(f"type {text[:40]!r} is not DEL, DUP or REF")
    return kind


def kind_of(copies: float, normal: float = 2) -> str:
    return DEL if copies < normal - 0.5 else DUP if copies >= normal + 0.5 else NO_CALL


def is_sex_contig(contig: str) -> bool:
    return contig_key(contig) in ("X", "Y")


def cnvnator_copies(contig: str, depth: str) -> float | None:
    """CNVnator's normalised depth is 1 for a normal state, which on X and Y may be one copy or two."""
    ratio = number("normalised depth", depth)
    return None if ratio is None or is_sex_contig(contig) else 2 * ratio
