"""The quick way through rows of numbers as tools write them. It declines anything else."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from varhone.compiled import helper, kernel

LARGEST = 1e15
_POWERS = 10.0 ** np.arange(64)
_NEWLINE, _SPACE, _HASH, _POINT, _PLUS, _MINUS, _ZERO, _NINE, _A, _E, _N = b"\n #.+-09aen"
_LOWER_CASE = 32
_DECLINED = -1


class Labels(NamedTuple):
    """A column of text. It has few values, so a row holds only a number."""

    names: list[str]
    codes: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[str], repeats: np.ndarray | int = 1) -> "Labels":
        numbers = {name: number for number, name in enumerate(dict.fromkeys(texts))}
        return cls(list(numbers), np.fromiter(map(numbers.__getitem__, texts), np.int32).repeat(repeats))

    def by_row(self) -> list[str]:
        return np.array(self.names, object)[self.codes].tolist()


class Rows(NamedTuple):
    """Some consecutive rows of a table."""

    numbers: np.ndarray
    """Their line numbers."""
    labels: list[Labels]
    """By chosen column of text."""
    values: np.ndarray
    """By row and chosen column of numbers: not negative, and NaN where missing."""


def plain_rows(
    text: str, numbers: np.ndarray, separator: str, width: int, columns: np.ndarray, texts: Sequence[int]
) -> Rows | None:
    """`text` has a line, which may be empty, for each of `numbers`. None if any is unusual."""
    data = (text if text.endswith("\n") else text + "\n").encode()
    places = np.full((2, width), -1)
    places[0, columns], places[1, texts] = np.arange(len(columns)), np.arange(len(texts))
    most = min(len(numbers), len(data) // width) + 1
    lines, values = np.empty(most, np.int64), np.empty((most, len(columns)))
    bounds = np.empty((len(texts), most, 2), np.int64)
    count = _parse(np.frombuffer(data, np.uint8), ord(separator), places, lines, values, bounds)
    if count == _DECLINED:
        return None
    labels = []
    for own in bounds[:, :count]:
        firsts = np.flatnonzero(own[:, 1])
        names = [data[start:end].decode().strip(' "') for start, end in own[firsts].tolist()]
        labels.append(Labels.of(names, np.diff(firsts, append=count)))
    return Rows(numbers[lines[:count]], labels, values[:count])


@helper
def _digits(data: np.ndarray, at: int, value: float) -> tuple[int, float]:
    byte = data[np.uint64(at)]  # unsigned, to spare numba's test for a negative index
    while byte >= _ZERO and byte <= _NINE:
        at, value = at + 1, 10 * value + (byte - _ZERO)
        byte = data[np.uint64(at)]
    return at, value


@helper
def _number(data: np.ndarray, start: int) -> tuple[int, float]:
    """Where the number ends, and its value: NaN for NA, NaN or nothing, and infinite if out of reach."""
    at, value = _digits(data, start, 0.0)
    if at == start:
        if data[at] | _LOWER_CASE == _N and data[at + 1] | _LOWER_CASE == _A:
            at += 3 if data[at + 2] | _LOWER_CASE == _N else 2
        return at, np.nan
    if data[at] < _POINT:
        return at, value
    power = 0.0
    if data[at] == _POINT:
        point = at
        at, value = _digits(data, at + 1, value)
        power += point + 1 - at
    # Not E+, which is how a spreadsheet writes a position that it has rounded.
    if (data[at] == _E and data[at + 1] == _PLUS) or (
        data[at] | _LOWER_CASE == _E and data[at + 1] == _MINUS
    ):
        end, exponent = _digits(data, at + 2, 0.0)
        if end > at + 2:
            at, power = end, power + (exponent if data[at + 1] == _PLUS else -exponent)
    if abs(power) >= len(_POWERS):
        return at, np.inf
    return at, value / _POWERS[int(-power)] if power < 0 else value * _POWERS[int(power)]


@helper
def _repeats(data: np.ndarray, start: int, end: int, earlier: np.ndarray) -> bool:
    if end - start != earlier[1] - earlier[0]:
        return False
    while start < end and data[end - 1] == data[earlier[0] + end - 1 - start]:
        end -= 1
    return start == end


@kernel
def _parse(
    data: np.ndarray,
    separator: int,
    places: np.ndarray,
    lines: np.ndarray,
    values: np.ndarray,
    bounds: np.ndarray,
) -> int:
    """The number of rows. `data` ends with a newline, which stops every scan.

    `places` gives each column's place in `values` and in `bounds`, or -1. A text that repeats the one above
    it gets the bounds 0, 0.
    """
    at, row, line, last = 0, 0, -1, places.shape[1] - 1
    named = np.zeros(len(bounds), np.int64)
    while at < len(data):
        line += 1
        if data[at] == _NEWLINE:
            at += 1
            continue
        if data[at] == _HASH or data[at] <= _SPACE:
            return _DECLINED
        for column in range(last + 1):
            start = at
            if places[0, column] >= 0:
                at, value = _number(data, at)
                if value > LARGEST:
                    return _DECLINED
                values[row, places[0, column]] = value
            else:
                while data[at] != separator and data[at] != _NEWLINE:
                    at += 1
            if data[at] != (_NEWLINE if column == last else separator):
                return _DECLINED
            # At a line's ends, or between spaces, an empty field may be no field.
            if at == start and (
                column == 0 or separator == _SPACE or (column == last and separator < _SPACE)
            ):
                return _DECLINED
            text = places[1, column]
            if text >= 0:
                if row and _repeats(data, start, at, bounds[text, named[text]]):
                    bounds[text, row, 0], bounds[text, row, 1] = 0, 0
                else:
                    bounds[text, row, 0], bounds[text, row, 1], named[text] = start, at, row
            at += 1
        lines[row] = line
        row += 1
    return row
