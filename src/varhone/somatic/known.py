"""A VCF to look calls up in: alleles to leave out, such as dbSNP's, or a panel of normals."""

import re
import threading
from collections.abc import Iterable
from itertools import islice, takewhile
from pathlib import Path

import pysam

from varhone.archives import refuse_newer
from varhone.errors import InputError
from varhone.files import PathArg, input_file, numbered_lines
from varhone.genome.reference import Reference
from varhone.genome.variants import Variant, declared_lengths, line_variants, split_substitution
from varhone.reads.indexes import require_whole_tabix
from varhone.somatic.scanning.candidates import MAX_TRACT

PANEL_VERSION, PANEL_STAMP, PANEL_FRACTION = 1, "##varhonePanelOfNormals=", "PANEL_AF"
_FRACTION = re.compile(rf"(?:^|;){PANEL_FRACTION}=([01](?:\.\d+)?)(?:;|$)")
_RECORDS_CHECKED = 200


class KnownSites:
    """Thread-safe. An indexed VCF, of any size, is looked up call by call; any other is loaded whole."""

    def __init__(self, vcf: PathArg | None, reference: Reference) -> None:
        self._vcf, self._lock = vcf or "", threading.Lock()
        self._indexed: pysam.TabixFile | None = None
        self._loaded: dict[Variant, float] = {}
        if vcf is None:
            return
        self._reference, file = Reference(reference.path), input_file(vcf).absolute()
        if not file.stat().st_size:
            raise InputError(vcf, "is empty", "give a VCF; one without records still has its header")
        self._read_header()
        records = (line for _, line in numbered_lines(vcf) if not line.startswith("#"))
        self._names: dict[str, str | None] = {}
        """Ours, by the file's. Catalogues list patches that a reference may lack."""
        if index := next((name for name in (f"{file}.tbi", f"{file}.csi") if Path(name).is_file()), None):
            self._alleles(islice(records, _RECORDS_CHECKED))  # another build would just match nothing
            require_whole_tabix(Path(index), file)
            try:
                self._indexed = pysam.TabixFile(str(file), index=index, encoding="utf-8")
                self._spellings = {self._our_name(contig): contig for contig in self._indexed.contigs}
            except (OSError, ValueError):
                raise self._unreadable() from None
        else:
            self._loaded = self._alleles(records)
        if self._names and not any(self._names.values()):
            raise reference.unknown_contig(vcf, min(self._names))

    def _read_header(self) -> None:
        header = list(takewhile(lambda line: line[0] == "#", (line for _, line in numbered_lines(self._vcf))))
        self._lengths = declared_lengths(header)
        self._reference.names_for(self._lengths, self._vcf)
        for version in (line.removeprefix(PANEL_STAMP) for line in header):
            if version.isdecimal():
                refuse_newer(Path(self._vcf), int(version[:9]), PANEL_VERSION)

    def _our_name(self, contig: str) -> str | None:
        if contig not in self._names:
            self._names[contig] = self._reference.name_for(contig, self._vcf, self._lengths.get(contig))
        return self._names[contig]

    def _alleles(self, lines: Iterable[str]) -> dict[Variant, float]:
        alleles: dict[Variant, float] = {}
        for fields in (line.split("\t", 8) for line in lines):
            if len(fields) < 8 or self._our_name(fields[0]):
                variants = line_variants(fields, self._vcf, self._reference, self._lengths.get(fields[0]))
                stated = _FRACTION.search(fields[7])
                alleles |= dict.fromkeys(variants, float(stated[1]) if stated else 1.0)
        return alleles

    def _unreadable(self) -> InputError:
        return InputError(
            self._vcf, "cannot be read with its index", "bgzip it and index it again with `tabix`"
        )

    def __bool__(self) -> bool:
        return bool(self._vcf)

    def fraction(self, variant: Variant) -> float | None:
        """None unless it, or each of its SNVs, is listed. Then that in our panel's normals, or else 1."""
        listed = self._loaded
        if self._indexed is not None and (contig := self._spellings.get(variant.contig)):
            # The file may place an indel anywhere along its repeat.
            stop = variant.stop + MAX_TRACT * variant.is_indel
            with self._lock:
                try:
                    listed = self._alleles(self._indexed.fetch(contig, variant.position, stop))
                except (OSError, ValueError):
                    raise self._unreadable() from None
        parts = [variant] if variant.is_indel else split_substitution(variant)
        return min(listed[part] for part in parts) if all(part in listed for part in parts) else None
