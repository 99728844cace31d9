"""Reading the alleles that the user asks about."""

import re
from bisect import bisect_left
from collections import defaultdict
from itertools import chain

from varhone.errors import InputError
from varhone.files import PathArg
from varhone.genome.reference import Reference
from varhone.genome.regions import Regions
from varhone.genome.variants import Variant, line_variants, vcf_records
from varhone.somatic.imported.model import ImportedModel
from varhone.somatic.scanning.alleles import is_complex
from varhone.somatic.scoring import SomaticModel

LONGEST_ALLELE, MOST_ALLELES = 300, 5_000_000
_PLACEHOLDERS = ("*", "<*>", "<NON_REF>")


class ForcedAlleles:
    def __init__(self, vcf: PathArg | None, reference: Reference) -> None:
        found, count = defaultdict[str, set[Variant]](set), 0
        for fields, where, contig_length in vcf_records(vcf) if vcf else ():
            for allele in spelt_alleles(fields, where, reference, contig_length):
                found[allele.contig].add(allele)
                count += 1
            if count > MOST_ALLELES:
                raise InputError(f"{vcf}", f"has over {MOST_ALLELES:,} alleles", "split it by contig")
        self._by_contig = {contig: sorted(alleles) for contig, alleles in found.items()}

    @property
    def contigs(self) -> list[str]:
        return list(self._by_contig)

    def within(self, contig: str, start: int, stop: int) -> list[Variant]:
        alleles = self._by_contig.get(contig, [])
        return alleles[bisect_left(alleles, (contig, start)) : bisect_left(alleles, (contig, stop))]

    def added_to(self, regions: Regions) -> Regions:
        own = ((contig, at, at + 1) for alleles in self._by_contig.values() for contig, at, *_ in alleles)
        return Regions(chain(regions, own)) if self._by_contig else regions


def spelt_alleles(
    fields: list[str], where: str, reference: Reference, contig_length: int | None = None
) -> list[Variant]:
    """Those of one VCF line, trimmed and left-aligned, with MNVs whole. None is dropped in silence."""
    alleles = []
    for alt in fields[4].split(",") if len(fields) > 4 else [""]:
        # Lists of sites often stop after ALT.
        parts = line_variants([*fields[:4], alt, ".", ".", "."], where, reference, contig_length)
        if alt.upper() in _PLACEHOLDERS:
            continue
        if len(parts) > 1:
            first, bases = parts[0].position, {part.position: part.alt for part in parts}
            ref = reference.sequence(parts[0].contig, first, parts[-1].stop)
            whole = "".join(bases.get(at, base) for at, base in enumerate(ref, first))
            parts = [Variant(parts[0].contig, first, ref, whole)]
        if not parts or not _can_be_counted(parts[0], reference):
            cause = f"{fields[3][:20]}>{alt[:20]} cannot be counted in reads"
            remedy = f"give changes of A, C, G and T, of up to {LONGEST_ALLELE} bases, or leave it out"
            raise InputError(where, cause, remedy)
        alleles += parts
    return alleles


def _can_be_counted(allele: Variant, reference: Reference) -> bool:
    """An indel needs a known base before it."""
    bases = reference.sequence(allele.contig, allele.position - is_complex(allele), allele.stop) + allele.alt
    return bool(re.fullmatch("[ACGT]+", bases)) and max(len(allele.ref), len(allele.alt)) <= LONGEST_ALLELE


def require_own_model(model: SomaticModel | ImportedModel) -> None:
    if isinstance(model, ImportedModel):
        raise InputError(model.path, "chooses its own alleles, so cannot score yours", "leave out --model")
