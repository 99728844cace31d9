"""Reading other callers' files into one index of who said what."""

import re
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from varhone.errors import InputError
from varhone.files import PathArg, input_file, numbered_lines
from varhone.genome.reference import Reference
from varhone.genome.variants import Variant, declared_lengths, line_variants
from varhone.somatic.ensemble import somaticseq
from varhone.somatic.ensemble.dialects import (
    BOTH,
    DIALECTS,
    GENERIC,
    INDELS,
    NAMED,
    SCORES,
    SNVS,
    VARSCAN2,
    Dialect,
    Reading,
    Record,
    recognise,
)
from varhone.somatic.ensemble.index import AlleleIndex
from varhone.somatic.rules import ReadType

_STATEMENT = np.dtype([("caller", "<u2"), ("verdict", "u1"), ("scores", "<f2", SCORES)])
_PACKED = struct.Struct(f"<HB{SCORES}e")
_LARGEST_SCORE = 60_000
MOST_CALLERS = 100


@dataclass
class Caller:
    name: str
    dialect: Dialect
    kinds: set[bool] = field(default_factory=set)
    """The values of `Variant.is_indel` that it was run for."""

    @property
    def summary(self) -> str:
        kinds = " and ".join("indels" if kind else "SNVs" for kind in sorted(self.kinds))
        return f"{self.name} ({kinds}{', by FILTER and QUAL' * (self.dialect is GENERIC)})"


class _Vcf(NamedTuple):
    path: Path
    dialect: Dialect
    kinds: frozenset[bool] | None
    lengths: dict[str, int]


class OtherCalls:
    """Thread-safe. The files of one named caller are joined; any other VCF is a caller of its own."""

    def __init__(self, paths: Iterable[PathArg], reference: Reference) -> None:
        self.callers: list[Caller] = []
        self.statements, self.table = AlleleIndex(_STATEMENT), AlleleIndex(somaticseq.CHANNEL_ROW)
        files = sorted({file.resolve(): file for file in map(input_file, paths)}.values())
        tables = [file for file in files if somaticseq.is_table(file)]
        vcfs = [_inspected(file, reference) for file in files if file not in tables]
        self._given = bool(files)
        for vcf in sorted(vcfs, key=lambda vcf: DIALECTS.index(vcf.dialect)):
            self._read_vcf(vcf, reference)
        from_vcfs = {(caller.name, kind) for caller in self.callers for kind in caller.kinds}
        for table in tables:
            self._read_table(table, reference, from_vcfs)
        self.statements.close()
        self.table.close()

    def __bool__(self) -> bool:
        return self._given

    def _number_of(self, name: str, dialect: Dialect, file: Path) -> int:
        names = [caller.name for caller in self.callers]
        if name not in names:
            if len(names) == MOST_CALLERS:
                cause = f"brings the callers to over {MOST_CALLERS}, the limit"
                raise InputError(file, cause, "concatenate the VCFs of each caller that is not known by name")
            self.callers.append(Caller(name, dialect))
        return [*names, name].index(name)

    def _name_for(self, file: Path) -> str:
        stem = re.sub(r"(?is)(?<=.)\.vcf(\.b?gz)?$", "", file.name)
        stem = "".join(letter if letter.isprintable() else "?" for letter in stem)
        taken = {caller.name for caller in self.callers} | {dialect.name for dialect in NAMED}
        return next(name for n in count(1) if (name := stem + f"-{n}" * (n > 1)) not in taken)

    def _note(self, allele: Variant, caller: int, reading: Reading) -> None:
        verdict, scores = reading
        scores = [max(-_LARGEST_SCORE, min(score, _LARGEST_SCORE)) for score in scores]
        self.statements.add(allele, _PACKED.pack(caller, verdict, *scores, *[0] * (SCORES - len(scores))))

    def _read_vcf(self, vcf: _Vcf, reference: Reference) -> None:
        path, dialect, declared, lengths = vcf
        caller = self._number_of(self._name_for(path) if dialect is GENERIC else dialect.name, dialect, path)
        seen = set()
        for number, line in numbered_lines(path):
            if line.startswith("#"):
                continue
            fields, where = line.split("\t"), f"{path}, line {number}"
            # VarScan2 separates alleles with a slash.
            for index, alt in enumerate(re.split("[,/]", "".join(fields[4:5])), 1):
                own = [*fields[:4], alt, *fields[5:8]]
                for allele in line_variants(own, where, reference, lengths.get(fields[0])):
                    try:
                        self._note(allele, caller, dialect.read(Record(fields, index)))
                    except ValueError:
                        cause = f"lacks a sample or a number that a {dialect.name} record has"
                        raise InputError(where, cause, "give the file as its caller wrote it") from None
                    seen.add(allele.is_indel)
        self.callers[caller].kinds |= seen | (declared or seen or _kinds_of_empty(vcf))

    def _read_table(self, table: Path, reference: Reference, from_vcfs: set[tuple[str, bool]]) -> None:
        """Tables give a caller that was not run zeros too, so one counts as run if it ever says anything."""
        for alleles, values in somaticseq.table_rows(table, reference):
            for allele in alleles:
                self.table.add(allele, somaticseq.in_steps(values).tobytes())
                for name, dialect, reading in somaticseq.readings(values):
                    if (name, allele.is_indel) not in from_vcfs:
                        caller = self._number_of(name, dialect, table)
                        self._note(allele, caller, reading)
                        self.callers[caller].kinds.add(allele.is_indel)


def require_short_reads(calls: Sequence[PathArg], read_type: ReadType) -> None:
    if calls and read_type.is_long:
        raise InputError(calls[0], "other callers' files are only taken with short reads", "leave them out")


def _inspected(file: Path, reference: Reference) -> _Vcf:
    header = list(takewhile(lambda line: line.startswith("#"), (line for _, line in numbered_lines(file))))
    if not any(line.startswith("#CHROM") for line in header):
        cause = "begins with neither a VCF's header nor a SomaticSeq table's"
        raise InputError(file, cause, "give the file as its caller wrote it, in VCF")
    if (lengths := declared_lengths(header)) and not reference.names_for(lengths, file):
        raise reference.unknown_contig(file, *next(iter(lengths.items())))
    return _Vcf(file, *recognise(header), lengths)


def _kinds_of_empty(vcf: _Vcf) -> frozenset[bool]:
    """VarScan2's two files have one header, so only the name tells what an empty one is for."""
    named = re.findall("snp|snv|indel", vcf.path.name.lower()) if vcf.dialect is VARSCAN2 else []
    return BOTH if not named else INDELS if named[-1] == "indel" else SNVS
