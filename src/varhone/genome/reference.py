"""An indexed FASTA file, plain or bgzipped."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pysam

from varhone.errors import InputError
from varhone.files import PathArg, input_file, is_gzipped
from varhone.genome.bases import N, decode, encode
from varhone.genome.contigs import Contigs
from varhone.genome.fasta_index import REMEDY, check_gzi, read_fai


class Stretch(NamedTuple):
    """Reference codes from position `origin` on; N beyond the ends of the contig."""

    codes: np.ndarray
    origin: int
    contig_length: int

    def sequence(self, start: int, stop: int) -> str:
        return decode(self.codes[start - self.origin : stop - self.origin])


class Reference(Contigs):
    """Not thread-safe: give each thread its own."""

    def __init__(self, path: PathArg) -> None:
        file = input_file(path)
        super().__init__(file, {contig: place.length for contig, place in read_fai(file).items()})
        if is_gzipped(file):
            check_gzi(file)
        pysam.set_verbosity(0)  # htslib's own messages would repeat ours
        try:
            self._fasta = pysam.FastaFile(str(file.absolute()))
        except (OSError, ValueError):
            raise InputError(file, "is not a FASTA file with a valid index", REMEDY) from None

    def stretch(self, contig: str, start: int, stop: int) -> Stretch:
        length = self.lengths[contig]
        codes = np.full(stop - start, N, np.uint8)
        first, last = max(start, 0), min(stop, length)
        if first < last:
            codes[first - start : last - start] = encode(self._fetch(contig, first, last))
        return Stretch(codes, start, length)

    def _fetch(self, contig: str, start: int, stop: int) -> str:
        with suppress(OSError, ValueError, KeyError):
            text = self._fasta.fetch(contig, start, stop)
            # htslib skips line ends by the index's arithmetic, so a stale index lets them through.
            if len(text) == stop - start and "\n" not in text and ">" not in text:
                return text
        cause = f"cannot be read at {contig}:{start + 1}: truncated, or changed since it was indexed"
        raise InputError(self.path, cause, "copy it again and index it again")

    def sequence(self, contig: str, start: int, stop: int) -> str:
        """Upper-case ACGTN, with N beyond the ends of the contig."""
        return self.stretch(contig, start, stop).sequence(start, stop)
