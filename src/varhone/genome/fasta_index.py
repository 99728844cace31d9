"""Reading a FASTA's indexes before htslib does, since it divides and copies by their numbers unchecked."""

import re
from pathlib import Path
from typing import NamedTuple

from varhone.errors import InputError
from varhone.files import numbered_lines
from varhone.genome.contigs import require_few_contigs

REMEDY = "index the FASTA with `samtools faidx` (a compressed one must be made by bgzip, not gzip)"
_LINE = re.compile(r"(\S+)\t([0-9]{1,12})\t([0-9]{1,18})\t([0-9]{1,10})\t([0-9]{1,10})", re.ASCII)
_LONGEST_LINE_END = 1000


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
    if not Path(f"{fasta}.gzi").is_file():
        raise InputError(fasta, "has no .gzi index", REMEDY)
