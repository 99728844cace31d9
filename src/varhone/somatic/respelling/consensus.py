"""The sequence that several reads of one haplotype agree on."""

import re
from collections import Counter

import edlib

_ROUNDS, _TRIES = 8, 4
_STEP = re.compile(r"(\d+)(\D)")


def consensus(segments: list[str], guess: str, thorough: bool) -> str:
    """Mend `guess` wherever over half of the segments, aligned to it end to end, say the same otherwise.

    Noisy segments spell one correction in several ways, so `thorough` also tries those that fewer make, and
    keeps any that brings the guess closer to them all.
    """
    for _ in range(_ROUNDS):
        objections = Counter(change for segment in segments for change in _changes(segment, guess))
        if agreed := [change for change, count in objections.items() if 2 * count > len(segments)]:
            guess = _changed(guess, agreed)
            continue
        likely = [change for change, count in objections.most_common(_TRIES) if thorough and count >= 2]
        options = [guess, *(_changed(guess, [change]) for change in likely)]
        best = min(options, key=lambda option: sum(_distance(one, option) for one in segments * bool(likely)))
        if best == guess:
            break
        guess = best
    return guess


def _changed(guess: str, changes: list[tuple[int, str]]) -> str:
    # Slot 2i holds what is inserted before base i of the guess, and slot 2i + 1 that base.
    slots = [slot for base in guess for slot in ("", base)] + [""]
    for slot, bases in changes:
        slots[slot] = bases
    return "".join(slots)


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
