"""Calls from a VCF: one for each sample that carries a deletion or a duplication."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import compress, repeat, takewhile
from pathlib import Path
from urllib.parse import unquote

from varhone.cnv.callers import fields
from varhone.cnv.calls import DEL, DUP, NO_CALL, CnvCall
from varhone.cnv.sample_names import match_names
from varhone.cnv.targets import contig_name
from varhone.errors import InputError
from varhone.files import numbered_lines

_log = logging.getLogger(__name__)
_ANY_KIND = "CNV"
_SYMBOL = re.compile(r"<(DEL|DUP|CNV(?!:TR))(:.*)?>")  # TR is a tandem repeat's length
_HAPLOTYPE_COPIES = re.compile(r"<CN(\d+)>")


def is_vcf(path: Path) -> bool:
    return next(numbered_lines(path), (0, ""))[1].lstrip('"').startswith(("##fileformat=VCF", "#CHROM\tPOS"))


def read_vcf(path: Path, truth: bool, samples: Collection[str]) -> Iterator[CnvCall]:
    """A filtered record is still a call, but no truth. The sample is empty where the file names none.

    A population's truth set is read only for those of `samples` that it holds, if there are any.
    """
    wanted: dict[int, str] = {}
    tool, columns, records, others = "", None, 0, 0
    cn_is_by_allele = False
    for number, line in numbered_lines(path):
        if line.startswith("##source=") and not tool:
            tool = line.removeprefix("##source=")
        elif line.startswith("#CHROM"):
            columns = line.split("\t")
            wanted = _samples(path, columns, samples if truth else ())
        elif line.startswith("##INFO=<ID=CN,Number=A"):  # as since VCF 4.4
            cn_is_by_allele = True
        elif not line.lstrip('"').startswith("#"):
            with fields.located(path, number) as source:
                cells = line.split("\t")
                if columns is None:
                    raise ValueError("comes before the #CHROM line")
                if len(cells) != max(len(columns), 8):
                    raise ValueError(f"has {len(cells)} tab-separated fields, not {max(len(columns), 8)}")
                record = _Record(cells, tool, source, cn_is_by_allele)
                records += 1
                if not record.is_copy_number:
                    others += 1
                elif not truth or cells[6] in ("PASS", "."):
                    yield from record.calls(wanted, truth)
    if columns is None:
        raise InputError(path, "has no #CHROM line", "copy the whole VCF again")
    if others and others == records and not _declares(path, "##ALT=<ID=DEL", "##ALT=<ID=DUP"):
        raise InputError(path, "holds no <DEL> or <DUP> record", "give a VCF of copy-number variants")
    if others:
        _log.info("%s: %d records that are neither deletions nor duplications are left out", path, others)


def _samples(path: Path, columns: list[str], wanted: Collection[str]) -> dict[int, str]:
    """By column: the `wanted` ones, if the file has any of them."""
    for name, count in Counter(columns[9:]).items():
        if count > 1 or not name:
            cause = f"names sample {name[:40]!r} {count} times" if name else "has a sample with no name"
            raise InputError(path, cause, "give each sample one column, under its own name")
    samples = dict(enumerate(columns[9:], 9))
    matches = match_names(columns[9:], wanted, path)
    return {column: matches[name] for column, name in samples.items() if name in matches} or samples


def is_polished_vcf(path: Path) -> bool:
    return is_vcf(path) and _declares(path, "##INFO=<ID=CALLER_CALL,")


def _declares(path: Path, *starts: str) -> bool:
    header = takewhile(lambda line: line.startswith("#"), (line for _, line in numbered_lines(path)))
    return any(line.startswith(starts) for line in header)


@lru_cache(64)
def _alleles(alts: str, svtype: str, copies: str) -> tuple[list[float | None], list[str | None]]:
    """Each one's copies and kind. Few records differ in these."""
    alleles = alts.split(",")
    counts = list(map(_allele_copies, alleles, _by_allele(copies, alleles)))
    return counts, list(map(_allele_kind, alleles, repeat(svtype), counts))


def _by_allele(text: str, alleles: list[str]) -> list[str]:
    values = text.split(",")
    return values if len(values) == len(alleles) else values[:1] * len(alleles)


def _allele_copies(alt: str, stated: str) -> float | None:
    """On the haplotype that has this allele."""
    match = _HAPLOTYPE_COPIES.fullmatch(alt)
    return fields.number("CN", match[1] if match else stated)


def _allele_kind(alt: str, svtype: str, copies: float | None) -> str | None:
    match = _SYMBOL.fullmatch(alt.upper())
    if match and match[1] != _ANY_KIND:
        return match[1]
    if copies is not None and (match or _HAPLOTYPE_COPIES.fullmatch(alt)):
        return fields.kind_of(copies, 1)
    if match:
        return svtype if svtype in (DEL, DUP) else _ANY_KIND
    return svtype if svtype in (DEL, DUP) and alt.isalpha() else None


class _Record:
    def __init__(self, cells: list[str], tool: str, source: str, cn_is_by_allele: bool) -> None:
        self._cells, self._source = cells, source
        self._contig, self._alts = contig_name(cells[0]), cells[4].split(",")
        self._info = dict(item.partition("=")[::2] for item in cells[7].split(";"))
        self._keys = cells[8].split(":") if len(cells) > 8 else []
        copies = self._info.pop("CN", "") if cn_is_by_allele else ""
        self._counts, self._kinds = _alleles(cells[4], self._info.get("SVTYPE", ""), copies)
        self._is_gcnv = cells[2].startswith(f"CNV_{cells[0]}_{cells[1]}_")
        self._tool = "GATK gCNV" if self._is_gcnv else unquote(self._info.get("CALLER", "")) or tool
        self._neutral = self._alts == ["."] and "CN" in self._keys
        self.is_copy_number = any(self._kinds) or self._neutral

    def calls(self, samples: dict[int, str], truth: bool) -> Iterator[CnvCall]:
        if self._neutral and not (truth and "END" in self._info):
            return
        span, owner = self._span(), unquote(self._info.get("SAMPLE", ""))
        if "CALLER_CALL" in self._info and not truth:  # our own output gives back the calls that went in
            kind = fields.kind_named(self._info["CALLER_CALL"])
            copies = fields.number("CALLER_COPIES", self._info.get("CALLER_COPIES", ""))
            yield CnvCall(owner, self._contig, *span, kind, copies, self._tool, self._source)
            return
        columns = [(sample, self._cells[i]) for i, sample in samples.items()] or [(owner, "")]
        states = {text: self._state(text) for text in {text for _, text in columns}}
        for sample, text in columns:
            if (state := states[text]) and (truth or state[0] != NO_CALL):
                yield CnvCall(sample, self._contig, *span, *state, self._tool, self._source)

    def _span(self) -> tuple[int, int]:
        start, ref = fields.position("POS", self._cells[1]), self._cells[3]
        stated = compress(_by_allele(self._info.get("SVLEN", "."), self._alts), self._kinds)
        lengths = {fields.position("SVLEN", text.lstrip("-")) for text in stated if text != "."}
        if len(lengths) > 1:
            raise ValueError("has alleles of different lengths, which need a record each")
        length = lengths.pop() if lengths else None
        if "END" in self._info:
            end = fields.position("END", self._info["END"])
        elif length is None and not (ref.isalpha() and len(ref) > 1):
            raise ValueError("has neither END nor SVLEN")
        else:
            end = start + (length or len(ref) - 1)
        # POS should be the base before the event, but gCNV, XHMM and CNVnator put it on the first base.
        on_first_base = self._is_gcnv or ref == "<DIP>" or length == end - start + 1
        return fields.interval(start, end, on_first_base)

    def _state(self, column: str) -> tuple[str, float | None] | None:
        """One sample's kind and copy number; None if the record says nothing of it."""
        values = dict(zip(self._keys, column.split(":"), strict=False))
        alone = len(self._cells) <= 10
        genotype = re.split("[/|]", values.get("GT", ".").lstrip("/|"))
        if not all(a == "." or (a.isdecimal() and int(a) <= len(self._alts)) for a in genotype):
            raise ValueError(f"genotype {values['GT'][:40]!r} does not fit ALT")
        alleles = [int(allele) for allele in genotype if allele != "."]
        copies = self._copies(values, alleles if "." not in genotype else [], alone)
        if self._neutral or (alleles and not any(alleles) and "." not in genotype):
            return NO_CALL, copies
        kinds = {self._kinds[a - 1] for a in alleles if a} if any(alleles) else set(self._kinds)
        kinds.discard(None)
        carrier = any(alleles) or alone
        if not kinds or (copies is None and not carrier):
            return None
        if carrier and len(kinds) == 1 and _ANY_KIND not in kinds:
            return str(kinds.pop()), copies
        if copies is None:
            raise ValueError("has no genotype or CN that tells a deletion from a duplication")
        haploid = "GT" in values and len(genotype) == 1 and fields.is_sex_contig(self._contig)
        normal = fields.number("ECN", values.get("ECN", ""))
        kind = fields.kind_of(copies, 2 - haploid if normal is None else normal)
        return (kind, copies) if kinds & {kind, _ANY_KIND} or kind == NO_CALL else None

    def _copies(self, values: dict[str, str], alleles: list[int], alone: bool) -> float | None:
        if "natorRD" in self._info and alone:  # its CN is the depth itself for a duplication, not twice that
            return fields.cnvnator_copies(self._contig, self._info["natorRD"])
        copies = fields.number("CN", values.get("CN", self._info.get("CN", "") if alone else ""))
        if copies is None and alleles and None not in self._counts:
            return sum((self._counts[allele - 1] or 0.0 if allele else 1.0 for allele in alleles), 0.0)
        return copies
