"""Alleles that the user has asked to leave out, such as those of dbSNP."""

import threading
from collections.abc import Iterable
from pathlib import Path

import pysam

from varhone.errors import InputError
from varhone.files import PathArg, input_file, numbered_lines
from varhone.genome.reference import Reference
from varhone.genome.variants import Variant, line_variants
from varhone.somatic.candidates import MAX_TRACT


class KnownSites:
    """Thread-safe. An indexed VCF, of any size, is looked up call by call; any other is loaded whole."""

    def __init__(self, vcf: PathArg | None, reference: Reference) -> None:
        self._vcf, self._lock = vcf or "", threading.Lock()
        self._indexed: pysam.TabixFile | None = None
        self._loaded: set[Variant] = set()
        if vcf is None:
            return
        self._reference = Reference(reference.path)
        file = input_file(vcf).absolute()
        index = next((name for name in (f"{file}.tbi", f"{file}.csi") if Path(name).is_file()), None)
        if index:
            try:
                self._indexed = pysam.TabixFile(str(file), index=index, encoding="utf-8")
            except OSError:
                raise self._unreadable() from None
            self._contigs = set(self._indexed.contigs)
        else:
            if not file.stat().st_size:
                raise InputError(vcf, "is empty", "give a VCF; one without records still has its header")
            self._contigs = set()
            self._loaded = self._alleles(line for _, line in numbered_lines(vcf) if not line.startswith("#"))
        # Catalogues list patches that a reference may lack, but no shared contig at all means other names.
        if self._contigs and self._contigs.isdisjoint(reference.lengths):
            raise reference.unknown_contig(vcf, min(self._contigs))

    def _alleles(self, lines: Iterable[str]) -> set[Variant]:
        alleles = set()
        for line in lines:
            fields = line.split("\t")
            self._contigs.add(fields[0])
            if len(fields) < 8 or fields[0] in self._reference.lengths:
                alleles.update(line_variants(fields, self._vcf, self._reference))
        return alleles

    def _unreadable(self) -> InputError:
        return InputError(
            self._vcf, "cannot be read with its index", "bgzip it and index it again with `tabix`"
        )

    def __contains__(self, variant: Variant) -> bool:
        if self._indexed is None or variant.contig not in self._contigs:
            return variant in self._loaded
        # The file may place an indel anywhere along its repeat.
        stop = variant.stop + MAX_TRACT * variant.is_indel
        with self._lock:
            try:
                return variant in self._alleles(self._indexed.fetch(variant.contig, variant.position, stop))
            except (OSError, ValueError):
                raise self._unreadable() from None
