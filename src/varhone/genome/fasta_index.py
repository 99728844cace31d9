"""Reading a FASTA's indexes before htslib does, since it divides and copies by their numbers unchecked."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from varhone.errors import InputError
from varhone.files import input_file, numbered_lines
from varhone.genome.contigs import require_few_contigs

REMEDY = "index the FASTA with `samtools faidx` (a compressed one must be made by bgzip, not gzip)"
_LINE = re.compile(r"(\S+)\t([0-9]{1,12})\t([0-9]{1,18})\t([0-9]{1,10})\t([0-9]{1,10})", re.ASCII)
_LONGEST_LINE_END, _BLOCK_BYTES = 1000, 1 << 16


class Place(NamedTuple):
    """The numbers of a .fai line."""

    length: int
    offset: int
    line_bases: int
    line_bytes: int

    @property
    def is_possible(self) -> bool:
        has_bases = self.line_bases > 0 or self.length == 0
        return has_bases and 0 <= self.line_bytes - self.line_bases <= _LONGEST_LINE_END


def read_fai(fasta: Path) -> dict[str, Place]:
    index, places = Path(f"{fasta}.fai"), dict[str, Place]()
    if not index.is_file():
        raise InputError(fasta, "has no .fai index", REMEDY)
    for number, line in numbered_lines(index):
        found = _LINE.fullmatch(line)
        if not found or not (place := Place(*map(int, found.groups()[1:]))).is_possible:
            raise InputError(f"{index}, line {number}", "is not a line of a FASTA index", REMEDY)
        places.setdefault(found[1], place)
        require_few_contigs(number, fasta)
    return places


def check_gzi(fasta: Path) -> None:
    """It counts its blocks, and then gives each one's offset in the file and in the text."""
    if not (index := Path(f"{fasta}.gzi")).is_file():
        raise InputError(fasta, "has no .gzi index", REMEDY)
    numbers = np.fromfile(input_file(index), "<i8")
    if len(numbers) % 2 and numbers[0] == len(numbers) // 2:
        steps = np.diff(numbers[1:].reshape(-1, 2), axis=0, prepend=0)
        if ((steps >= 0) & (steps <= _BLOCK_BYTES)).all():
            return
    raise InputError(index, "is damaged", REMEDY)
