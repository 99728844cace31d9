"""The sequence that several reads of one haplotype agree on."""

import re
from collections import Counter

import edlib

_ROUNDS = 3
_STEP = re.compile(r"(\d+)(\D)")


def consensus(segments: list[str], guess: str) -> str:
    """Mend `guess` wherever over half of the segments, aligned to it end to end, say the same otherwise."""
    for _ in range(_ROUNDS):
        # Slot 2i holds what a segment inserts before base i of the guess, and slot 2i + 1 that base.
        slots = [slot for base in guess for slot in ("", base)] + [""]
        objections = Counter(change for segment in segments for change in _changes(segment, guess))
        agreed = [change for change, count in objections.items() if 2 * count > len(segments)]
        if not agreed:
            break
        for slot, bases in agreed:
            slots[slot] = bases
        guess = "".join(slots)
    return guess


def preference(segments: list[str], one: str, other: str) -> int:
    """How many more segments are closer to `one` than to `other`."""
    leads = (_distance(segment, other) - _distance(segment, one) for segment in segments)
    return sum((lead > 0) - (lead < 0) for lead in leads)


def _distance(segment: str, haplotype: str) -> int:
    return edlib.align(segment, haplotype)["editDistance"]


def _changes(segment: str, guess: str) -> list[tuple[int, str]]:
    changes, offset, at = [], 0, 0
    steps = [] if segment == guess else _STEP.findall(edlib.align(segment, guess, task="path")["cigar"] or "")
    for digits, operation in steps:
        length = int(digits)
        if operation == "I":
            changes.append((2 * at, segment[offset : offset + length]))
        elif operation != "=":
            shown = segment[offset : offset + length] if operation == "X" else [""] * length
            changes += [(2 * place + 1, base) for place, base in enumerate(shown, at)]
        offset, at = offset + length * (operation != "D"), at + length * (operation != "I")
    return changes
