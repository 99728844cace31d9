"""NeuSomatic's way from its three heads to a record, which it reads off the matrix, not the candidate."""

from dataclasses import dataclass

import numpy as np

from varhone.genome.variants import Variant
from varhone.somatic.features.matrix import WIDTH
from varhone.somatic.features.pileup import GAP_ROW
from varhone.somatic.scanning.alleles import growth_of
from varhone.somatic.scanning.candidates import DEL, INS, SUBSTITUTION

_NOT_SOMATIC = 2
_LETTERS = "-ACGT"
_FARTHEST, _AT_CENTRE = 3, 0.8
_WORTH_A_RETRY = 0.05
_LONGEST_CLASS, _LONG_INSERTION = 3, 7


@dataclass
class Picture:
    """A candidate's matrix, as bytes."""

    candidate: Variant
    matrix: np.ndarray
    centre: int

    def __post_init__(self) -> None:
        shown, self._tumor = self.matrix[0].any(0), self.matrix[1, GAP_ROW + 1 :]
        self._rows = self.matrix[0].argmax(0)
        self._bases: list[int] = np.flatnonzero(shown & (self._rows != GAP_ROW)).tolist()
        self._slots: list[int] = np.flatnonzero(shown & (self._rows == GAP_ROW)).tolist()
        self._growth = growth_of(self.candidate)

    def record(self, types: np.ndarray, column: float, lengths: np.ndarray) -> tuple[Variant, float] | None:
        """The allele that the heads' probabilities and column mean, and its score. REF is not checked."""
        column, untried = min(max(column, 0), WIDTH - 1), 1.0
        if abs(column - self.centre) >= _FARTHEST:
            return None
        for kind in np.argsort(-types, kind="stable").tolist():
            if kind == _NOT_SOMATIC or untried < _WORTH_A_RETRY:
                return None
            if kind == INS and not self._slots:
                return (self.candidate, types[INS]) if self._growth >= _LONG_INSERTION else None
            at = self._working_column(column, self._slots if kind == INS else self._bases)
            if abs(at - self.centre) <= _FARTHEST:
                read = {SUBSTITUTION: self._substitution, INS: self._insertion, DEL: self._deletion}[kind]
                allele = read(at, int(lengths.argmax())) if self._anchor in self._bases else None
                score = types[kind] * (lengths[1] if kind == SUBSTITUTION else 1 - lengths[0])
                return (allele, score) if allele and allele.ref != allele.alt else None
            untried -= types[kind]
        return None

    def _working_column(self, column: float, fitting: list[int]) -> int:
        at = self.centre if abs(column - self.centre) < _AT_CENTRE else round(column)
        nearest = min(fitting, key=lambda each: abs(each - column), default=-WIDTH)
        return at if at in fitting else self.centre if self.centre in fitting else nearest

    @property
    def _anchor(self) -> int:
        """The column whose position is known."""
        return self.centre - (self._growth > 0)

    def _allele(self, columns: list[int], alt: str) -> Variant:
        known = self.candidate.position + (self._growth < 0)
        position = known + self._bases.index(columns[0]) - self._bases.index(self._anchor)
        return Variant(self.candidate.contig, position, self._reference(columns), alt)

    def _reference(self, columns: list[int]) -> str:
        return "".join(_LETTERS[row] for row in self._rows[columns])

    def _strongest_other(self, column: int) -> str:
        counts = self._tumor[:, column].astype(int)
        counts[np.arange(1, len(_LETTERS)) == self._rows[column]] = 0
        return _LETTERS[1 + counts.argmax()]

    def _substitution(self, at: int, length: int) -> Variant | None:
        columns: list[int] = []
        for step in range(length):
            columns += [column for column in self._bases if column >= at + step][:1]
            if not self._tumor[:, columns[-1]].any():
                break
        return self._allele(columns, "".join(map(self._strongest_other, columns))) if columns else None

    def _insertion(self, at: int, length: int) -> Variant | None:
        anchor = max((column for column in self._bases if column < at), default=0)
        if not anchor or not self._tumor[:, anchor].any():
            return None
        limit = max(length, self._growth if length == _LONGEST_CLASS else 1)
        alt = self._reference([anchor])
        while len(alt) <= limit and anchor + len(alt) in self._slots:
            alt += self._strongest_other(anchor + len(alt))
        return self._allele([anchor], alt)

    def _deletion(self, at: int, length: int) -> Variant | None:
        first = self._bases.index(at) - 1
        if first < 0:
            return None
        size = max(length, -self._growth if length == _LONGEST_CLASS else 1)
        columns = self._bases[first : first + 1 + size]
        return self._allele(columns, self._reference(columns[:1])) if len(columns) > size else self.candidate
