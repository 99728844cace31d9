"""Reading back the somatic VCFs that we write."""

import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from varhone.errors import InputError
from varhone.files import PathArg, numbered_lines


class Row(NamedTuple):
    """One record. Counts are of fragments."""

    contig: str
    pos: int
    """From 1, as in the VCF."""
    ref: str
    alt: str
    qual: float
    filter: str
    forced: bool
    tumor_ref: int
    tumor_alt: int
    tumor_depth: int
    tumor_vaf: float | None
    normal_ref: int
    normal_alt: int
    normal_depth: int
    normal_vaf: float | None


def read_calls(vcf: PathArg) -> Iterator[Row]:
    for number, line in numbered_lines(vcf):
        if line.startswith("#CHROM") and "\tFORMAT\tNORMAL\t" in line:
            remedy = "put them back with `bcftools view -s TUMOR,NORMAL`"
            raise InputError(vcf, "has the normal's column before the tumour's", remedy)
        if not line.startswith("#"):
            try:
                yield as_row(line)
            except (ValueError, KeyError):
                cause = "is not a record of `varhone somatic call`"
                raise InputError(f"{vcf}, line {number}", cause, "give the VCF as it was written") from None


def as_row(line: str) -> Row:
    contig, pos, _, ref, alt, qual, filters, info, keys, tumor, normal = line.split("\t")
    counts = *_counts(keys, tumor), *_counts(keys, normal)
    return Row(contig, int(pos), ref, alt, float(qual), filters, "FORCED" in info.split(";"), *counts)


def checksum(passing: Iterable[Row], start: int = 0) -> int:
    """Ties a summary to its calls, even once they are annotated or the failed ones are dropped."""
    for row in passing:
        start = zlib.crc32(f"{row[:4]} {row.tumor_alt} {row.tumor_depth} {row.normal_depth}".encode(), start)
    return start


def _counts(keys: str, values: str) -> tuple[int, int, int, float | None]:
    fields = dict(zip(keys.split(":"), values.split(":"), strict=False))
    (ref, alt), depth = map(int, fields["AD"].split(",")), int(fields["DP"])
    return ref, alt, depth, alt / depth if depth else None
