"""An indexed FASTA file, plain or bgzipped."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam

from varhone.errors import InputError
from varhone.files import PathArg, input_file, is_gzipped
from varhone.genome.bases import N, decode, encode
from varhone.genome.contigs import Contigs

_INDEX_REMEDY = "index it with `samtools faidx` (a compressed FASTA must be made by bgzip, not gzip)"


class Stretch(NamedTuple):
    """Reference codes from position `origin` on; N beyond the ends of the contig."""

    codes: np.ndarray
    origin: int
    contig_length: int


class Reference(Contigs):
    """Not thread-safe: give each thread its own."""

    def __init__(self, path: PathArg) -> None:
        self.path = input_file(path)
        if not Path(f"{self.path}.fai").is_file():
            raise InputError(self.path, "has no .fai index", _INDEX_REMEDY)
        if is_gzipped(self.path) and not Path(f"{self.path}.gzi").is_file():
            raise InputError(self.path, "has no .gzi index", _INDEX_REMEDY)
        pysam.set_verbosity(0)  # htslib's own messages would repeat ours
        try:
            self._fasta = pysam.FastaFile(str(self.path.absolute()))
        except (OSError, ValueError):
            raise InputError(self.path, "is not a FASTA file with a valid index", _INDEX_REMEDY) from None
        super().__init__(self.path, dict(zip(self._fasta.references, self._fasta.lengths, strict=True)))

    def stretch(self, contig: str, start: int, stop: int) -> Stretch:
        length = self.lengths[contig]
        codes = np.full(stop - start, N, np.uint8)
        first, last = max(start, 0), min(stop, length)
        if first < last:
            try:
                codes[first - start : last - start] = encode(self._fasta.fetch(contig, first, last))
            except (OSError, ValueError):
                cause = f"cannot be read at {contig}:{first + 1}: truncated, or changed since it was indexed"
                raise InputError(self.path, cause, "copy it again and index it again") from None
        return Stretch(codes, start, length)

    def sequence(self, contig: str, start: int, stop: int) -> str:
        """Upper-case ACGTN, with N beyond the ends of the contig."""
        return decode(self.stretch(contig, start, stop).codes)
