"""The genes and exons under a call, from the names in the fourth column of the targets' BED file."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from varhone.cnv.calls import Verdict
from varhone.cnv.targets import build_targets
from varhone.files import PathArg, numbered_lines
from varhone.genome.regions import bed_lines
from varhone.tables import SEPARATORS, split_row

_EXON = re.compile(r"(?<![a-z0-9])(?:exon|ex)[ _.-]?(\d+)(?![a-z0-9])", re.IGNORECASE)
_NO_GENE = re.compile(r"[-+.\d]*|NA|[\w.]+:\d+-\d+|(N[MR]_|X[MR]_|ENST|CCDS)\d.*", re.IGNORECASE)
_SUFFIX = re.compile(r"[_.](N[MR]_|ENST)\d.*")


def _genes_named(name: str) -> dict[str, int | None]:
    """Each gene, with its exon if the name gives one: BRCA1, BRCA1_exon3, ref|BRCA1,ref|NM_007294."""
    genes: dict[str, int | None] = {}
    for part in re.split("[,;]", name):
        part = re.sub(r"^\s*(ref|gene(_name|_symbol)?)[|=]", "", part)
        if re.match(r"\s*([a-z]\w*=|(ens|ccds|mRNA|miRNA)\|)", part):
            continue
        exon = _EXON.search(part)
        gene = _SUFFIX.sub("", part[: exon.start() if exon else None].partition("|")[0]).strip(" _.:")
        if not _NO_GENE.fullmatch(gene := gene.rstrip("-")):
            genes[gene] = int(exon[1]) if exon else None
        elif exon and genes:
            genes[next(reversed(genes))] = int(exon[1])
    return genes


class Genes:
    def __init__(self, rows: list[tuple[str, int, int, str]]) -> None:
        contigs, starts, ends, names = zip(*rows, strict=True)
        self._targets, places = build_targets(contigs, np.array(starts), np.array(ends))
        parsed = {name: _genes_named(name) for name in set(names)}
        self._named: dict[int, dict[str, int | None]] = defaultdict(dict)
        for place, name in zip(places.tolist(), names, strict=True):
            if place >= 0 and parsed[name]:
                self._named[place] |= parsed[name]
        self._sizes, self._ranks = Counter[str](), dict[tuple[int, str], int]()
        for place in sorted(self._named):
            for gene in self._named[place]:
                self._sizes[gene] += 1
                self._ranks[place, gene] = self._sizes[gene]

    def __bool__(self) -> bool:
        return bool(self._sizes)

    def under(self, contig: str, start: int, end: int) -> tuple[str | None, str | None]:
        """The genes, and the exons of each. Targets that are not named for exons are counted instead."""
        places = defaultdict(list)
        for place in self._targets.under(contig, start, end):
            for gene in self._named.get(place, ()) if self._targets.ends[place] > start else ():
                places[gene].append(place)
        exons = []
        for gene, own in places.items():
            if numbers := [number for place in own if (number := self._named[place][gene]) is not None]:
                exons.append(f"{gene}:{_span(numbers)}")
            else:
                exons.append(
                    f"{gene}:targets{_span([self._ranks[p, gene] for p in own])}/{self._sizes[gene]}"
                )
        return ",".join(places) or None, ",".join(exons) or None

    def named(self, verdicts: Iterable[Verdict]) -> list[Verdict]:
        each = ((verdict, self.under(*verdict.original[1:4])) for verdict in verdicts)
        return [verdict._replace(genes=genes, exons=exons) for verdict, (genes, exons) in each]


def _span(numbers: list[int]) -> str:
    return f"{min(numbers)}-{max(numbers)}" if min(numbers) < max(numbers) else str(numbers[0])


def _fourth_cell(line: str) -> str:
    if "\t" in line:
        cells = line.split("\t", 4)
        return cells[3].strip(' "') if len(cells) > 3 else ""
    rows = (split_row(line, separator) for separator in SEPARATORS)
    return next((cells[3] for cells in rows if cells[3:] and cells[2].isdecimal()), "")


def read_genes(bed: PathArg | None) -> Genes | None:
    """None unless the file names genes."""
    if bed is None:
        return None
    names = {number: name for number, line in numbered_lines(bed) if (name := _fourth_cell(line))}
    lines = bed_lines(bed) if names else ()
    rows = [(contig, start, end, names[number]) for number, contig, start, end in lines if number in names]
    return (Genes(rows) or None) if rows else None
