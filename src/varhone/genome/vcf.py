"""Writing a VCF, plain or bgzipped and indexed."""

import re
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from urllib.parse import quote

import pysam

from varhone import __version__
from varhone.errors import InputError
from varhone.files import staged
from varhone.genome.reference import Reference

_TABIX_LIMIT = 1 << 29


def check_vcf_name(output: Path) -> None:
    if not output.name.lower().endswith((".vcf", ".vcf.gz")):
        raise InputError(output, "is not the name of a VCF", "end it with .vcf or .vcf.gz")


def quoted(text: str) -> str:
    """Any text as one header value."""
    return '"' + re.sub(r'["\\]', r"\\\g<0>", "".join(c if c.isprintable() else "?" for c in text)) + '"'


def encoded(text: str) -> str:
    """Any text as one INFO value, percent-encoded as VCF 4.3 lays down."""
    return re.sub(r"[%:;=,\s]", lambda match: quote(match[0]), text)


def write_vcf(
    output: Path,
    contigs: Reference | Mapping[str, int | None],
    meta: Iterable[str],
    samples: Iterable[str],
    records: Iterable[str],
    reach: int = 0,
    scratch: Path | None = None,
) -> None:
    """Write `records`, which are sorted lines, under a header that holds the `meta` lines.

    Where a contig's length is not known, `reach` must be the highest position in the records.
    """
    lengths = contigs.lengths if isinstance(contigs, Reference) else contigs
    columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO"]
    if names := list(samples):
        columns += ["FORMAT", *names]
    header = [
        "##fileformat=VCFv4.2",
        f"##source=varhone {__version__}",
        *(f"##contig=<ID={name}{f',length={size}' if size else ''}>" for name, size in lengths.items()),
        *meta,
        "\t".join(columns),
    ]
    compressed = output.suffix.lower() == ".gz"
    with staged(output, scratch) as draft:
        plain = draft.with_name("records") if compressed else draft
        with plain.open("w", encoding="utf-8") as handle:
            handle.writelines(f"{line}\n" for line in chain(header, records))
        if compressed:
            pysam.tabix_compress(str(plain), str(draft))
            plain.unlink()
            csi = max([reach, *filter(None, lengths.values())]) >= _TABIX_LIMIT
            pysam.tabix_index(str(draft), preset="vcf", csi=csi)
            # An index of the other kind, left by an earlier file of this name, would mislead readers.
            Path(f"{output}.tbi" if csi else f"{output}.csi").unlink(missing_ok=True)
