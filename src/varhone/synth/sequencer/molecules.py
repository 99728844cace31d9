"""Reading one molecule as a long-read sequencer would: its errors, and qualities that half know of them."""

import math

import numpy as np

from varhone.compiled import helper, kernel
from varhone.reads.records import DELETION, INSERTION, MATCH
from varhone.synth.editing.misreading import other_base
from varhone.synth.editing.realigning import LOOSE
from varhone.synth.sequencer.platforms import DELETE, INSERT, LENGTHEN, SHORTEN, SUBSTITUTE, Reading

UNPLACED = -1
"""The reference position of an inserted base."""
_LOYALTY, _HOT_LOYALTY, _HOT = 2 / 3, 0.95, 0.2
_BURST_LENGTH, _BURST_FACTOR, _DROPOUT_LENGTH = 60, 6.0, 40
_LONGEST_GAP = 40
_FIRM_END = 6


@kernel
def sequence_molecule(
    codes: np.ndarray,
    places: np.ndarray,
    odds: np.ndarray,
    favourites: np.ndarray,
    repeats: np.ndarray,
    reading: Reading,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The bases that are read, their reference positions, and their qualities from 0 to 93."""
    room = 2 * len(codes)
    bases, read_places = np.empty(room + _LONGEST_GAP, np.uint8), np.empty(room + _LONGEST_GAP, np.int32)
    qualities = np.empty(room + _LONGEST_GAP, np.uint8)
    usual_level = math.exp(reading.error_spread * (rng.standard_normal() - reading.error_spread / 2))
    at = length = change_at = 0
    in_burst, level, good, drift, doubt = True, 1.0, 0.0, 0.0, 0.0
    while at < len(codes) and length < room:
        if at >= change_at:
            events = reading.bursts + reading.dropouts
            if not in_burst and rng.random() * events < reading.dropouts:
                at, in_burst = at + 5 + int(_DROPOUT_LENGTH * rng.standard_exponential()), True
                continue
            in_burst = not in_burst
            level = usual_level * (_BURST_FACTOR if in_burst else 1.0)
            good = reading.good_quality / level**0.3
            change_at = at + int(rng.standard_exponential() * (_BURST_LENGTH if in_burst else 1 / events))
        # A poor read is much worse in plain sequence, but little worse in a repeat that all reads fail in.
        total = odds[at, SHORTEN]
        error = total * level / (1 + total * level) if total < _HOT else total / (total + level**-0.5)
        draw = rng.random()
        drift = 0.8 * drift + 2 * (draw * 4096 % 1 - 0.5)
        base, extra, missed, unit = codes[at], 0, 0, 0
        if draw < error:
            doubt = 1.0 if rng.random() < reading.flagged_share else doubt
            which = draw / error * total
            if which < odds[at, SUBSTITUTE]:
                is_loyal = rng.random() < (_HOT_LOYALTY if odds[at, SUBSTITUTE] > _HOT else _LOYALTY)
                base = favourites[at] if is_loyal else other_base(base, rng.random())
            elif which < odds[at, INSERT]:
                extra = _gap_length(reading.gap_growth, _LONGEST_GAP, rng)
            elif which < odds[at, DELETE]:
                missed = _gap_length(reading.gap_growth, _LONGEST_GAP, rng)
            else:
                unit, copies = max(repeats[at, 0], 1), repeats[at, 1]
                growth = reading.slip_growth * copies**2 / (copies**2 + 40)
                size = unit * _gap_length(growth, min(copies // 2, _LONGEST_GAP // unit), rng)
                extra, missed = (size, 0) if which < odds[at, LENGTHEN] else (0, size)
        elif draw < error * (1 + reading.false_alarms):
            doubt = max(doubt, rng.random() ** 0.3)
        if missed:
            at, doubt = at + missed, 0.8 * doubt
            continue
        sure, unsure = good + reading.quality_noise * drift, reading.poor_quality * (1 + 0.45 * drift)
        for index in range(min(extra, len(codes) - at - unit)):
            bases[length] = codes[at + index % unit] if unit else 1 << int(4 * rng.random())
            read_places[length], qualities[length] = UNPLACED, _blend(sure, unsure, doubt)
            length, doubt = length + 1, 0.8 * doubt
        bases[length], read_places[length], qualities[length] = base, places[at], _blend(sure, unsure, doubt)
        at, length, doubt = at + 1, length + 1, doubt / 2
    return bases[:length], read_places[:length], qualities[:length]


@kernel
def _gap_length(growth: float, longest: int, rng: np.random.Generator) -> int:
    length = 1
    while length < longest and rng.random() < growth:
        length += 1
    return length


@helper
def _blend(sure: float, unsure: float, doubt: float) -> int:
    return int(min(max(sure + doubt * (unsure - sure) + 0.5, 0.0), 93.0))


@kernel
def literal_alignment(
    bases: np.ndarray, places: np.ndarray, reference: np.ndarray
) -> tuple[int, int, np.ndarray]:
    """The first and last bases of runs of matches, and the columns between. No columns if there is no run."""
    first, last = _firm_end(bases, places, reference), len(bases) - 1
    if first < 0:
        return 0, 0, np.empty(0, np.uint8)
    last -= _firm_end(bases[::-1], places[::-1], reference)
    columns = np.empty(len(bases) + places[last] - places[first], np.uint8)
    size, at = 0, places[first]
    for offset in range(first, last + 1):
        if places[offset] == UNPLACED:
            columns[size] = INSERTION | LOOSE
        else:
            while at < places[offset]:
                columns[size], size, at = DELETION | LOOSE, size + 1, at + 1
            columns[size], at = MATCH if bases[offset] == reference[at] else MATCH | LOOSE, at + 1
        size += 1
    return first, last, columns[:size]


@helper
def _firm_end(bases: np.ndarray, places: np.ndarray, reference: np.ndarray) -> int:
    run = 0
    for offset in range(len(bases)):
        if places[offset] == UNPLACED or bases[offset] != reference[places[offset]]:
            run = 0
        else:
            run = run + 1 if run and abs(places[offset] - places[offset - 1]) == 1 else 1
        if run == _FIRM_END:
            return offset + 1 - run
    return -1
