"""Verdicts as VCF records: one for each call, whatever became of it."""

import math
from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path

from varhone.cnv.calls import DEL, NO_CALL, Fields, Verdict
from varhone.errors import InputError
from varhone.files import PathArg
from varhone.genome.reference import Reference
from varhone.genome.vcf import encoded, write_vcf
from varhone.tables import cell

MOST_GENOTYPE_COLUMNS = 200
"""Each record is about one sample, so columns make a file grow with the square of the cohort."""
# AnnotSV finds SVTYPE= and SVLEN= anywhere in INFO, so no other tag may end in those names.
_INFO = {
    "END": ("Integer", "Last base of the event"),
    "SVTYPE": ("String", "DEL or DUP; for a rejected call, the caller's"),
    "SVLEN": ("Integer", "Length of the event, negative for a deletion"),
    "SAMPLE": ("String", "The sample that the call is about"),
    "PROBABILITY": ("Float", "Probability that the sample has a CNV of this type here"),
    "CN": ("Integer", "Copy number"),
    "CALLER": ("String", "The tool that made the call"),
    "CALLER_CALL": ("String", "The type that the caller gave"),
    "CALLER_COPIES": ("Float", "The copy number that the caller gave"),
    "TARGETS": ("Integer", "Targets under the call"),
    "USABLE_TARGETS": ("Integer", "Targets under the call with usable depth"),
    "PLOIDY": ("Integer", "Normal copy number here, for the sample's sex"),
    "DEPTH_RATIO": ("Float", "Observed over expected depth"),
    "Z_SCORE": ("Float", "Departure from the expected depth, in standard deviations"),
    "REFERENCE_SAMPLES": ("Integer", "Samples that the expected depth comes from"),
    "GC": ("Float", "GC fraction of the targets"),
}
_LISTS = {
    "CIPOS": ("2", "Integer", "Range of the start around POS, as far as the neighbouring target"),
    "CIEND": ("2", "Integer", "Range of the end around END, as far as the neighbouring target"),
    "GENES": (".", "String", "Genes under the call"),
    "EXONS": (".", "String", "Each gene's exons, or targets, under the call"),
    "SOURCES": (".", "String", "The callers that found the event"),
}
_META = (
    '##ALT=<ID=DEL,Description="Deletion">',
    '##ALT=<ID=DUP,Description="Duplication">',
    '##FILTER=<ID=PASS,Description="All filters passed">',
    '##FILTER=<ID=Rejected,Description="The depth does not support the call">',
    '##FILTER=<ID=NotAssessable,Description="No usable depth: neither confirmed nor rejected">',
    '##INFO=<ID=IMPRECISE,Number=0,Type=Flag,Description="Imprecise structural variation">',
    *(f'##INFO=<ID={tag},Number=1,Type={kind},Description="{text}">' for tag, (kind, text) in _INFO.items()),
    '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
    '##FORMAT=<ID=CN,Number=1,Type=Integer,Description="Copy number">',
)


def write_verdict_vcf(
    output: Path,
    verdicts: Sequence[Verdict],
    contigs: Sequence[str],
    samples: Sequence[str],
    reference: PathArg | None,
    fields: Fields,
) -> None:
    """`verdicts` are sorted in the order of `contigs`."""
    genome = Reference(reference) if reference else None
    in_fasta = genome.names_for(dict.fromkeys(contigs), "the calls") if genome else {}
    lengths = {
        name: genome.lengths[in_fasta[name]] if genome and name in in_fasta else None for name in contigs
    }
    columns = list(dict.fromkeys([*samples, *(verdict.original.sample for verdict in verdicts)]))
    if len(columns) > MOST_GENOTYPE_COLUMNS:
        columns = []

    def records() -> Iterator[str]:
        for verdict in verdicts:
            call, base = verdict.original, "N"
            position = max(call.start, 1)  # the base before the event, if there is one
            if genome and position <= (lengths[call.contig] or 0):
                base = genome.sequence(in_fasta[call.contig], position - 1, position)
            elif genome and verdict.evidence.targets:
                cause = f"lacks {call.contig}:{position}, where there are targets and a call"
                raise InputError(genome.path, cause, "give the reference that the reads were aligned to")
            yield _record(verdict, position, base, columns, fields)

    reach = max((verdict.original.end for verdict in verdicts), default=0)
    meta = [line for line in _META if fields.caller_call or "ID=CALLER_CALL," not in line]
    meta += [
        '##INFO=<ID={},Number={},Type={},Description="{}">'.format(tag, *_LISTS[tag])
        for tag in _lists_in(fields)
    ]
    write_vcf(output, lengths, meta, columns, records(), reach)


def _lists_in(fields: Fields) -> Iterator[str]:
    return compress(_LISTS, [*[fields.breakpoints] * 2, *[fields.genes] * 2, fields.sources])


def _list_tags(verdict: Verdict, position: int, fields: Fields) -> list[str]:
    call = verdict.original
    lists = {"GENES": verdict.genes, "EXONS": verdict.exons, "SOURCES": call.caller}
    if ranges := verdict.breakpoints:
        lists["CIPOS"] = ",".join(str(max(start, 1) - position) for start in ranges[:2])
        lists["CIEND"] = ",".join(str(end - call.end) for end in ranges[2:])
    # Commas part a list's items, and VCF 4.2 allows the colon after a gene.
    return [
        f"{tag}={encoded(text).replace('%2C', ',').replace('%3A', ':')}"
        for tag in _lists_in(fields)
        if (text := lists.get(tag))
    ]


def _record(verdict: Verdict, position: int, base: str, samples: Sequence[str], fields: Fields) -> str:
    call, probability = verdict.original, verdict.probability
    kind = call.kind if verdict.call == NO_CALL else verdict.call
    info = {
        "END": call.end,
        "SVTYPE": kind,
        "SVLEN": (call.end - call.start) * (-1 if kind == DEL else 1),
        "SAMPLE": call.sample,
        "PROBABILITY": probability,
        "CN": verdict.copy_number,
        "CALLER": call.caller or None,
        "CALLER_CALL": call.kind if fields.caller_call else None,
        "CALLER_COPIES": call.copy_number,
        **{name.upper(): value for name, value in verdict.evidence._asdict().items()},
    }
    tags = [f"{tag}={encoded(cell(value))}" for tag, value in info.items() if cell(value, missing="")]
    quality, status = ".", "NotAssessable"
    if probability is not None:
        if not math.isnan(probability):
            quality = f"{10 * math.log10(1 / max(1 - probability, 1e-6)):.1f}"
        status = "Rejected" if verdict.call == NO_CALL else "PASS"
    cells = [call.contig, str(position), ".", base, f"<{kind}>", quality, status]
    cells.append(";".join([*tags, *_list_tags(verdict, position, fields), "IMPRECISE"]))
    if samples:
        own = f"{_genotype(verdict)}:{cell(verdict.copy_number, missing='.')}"
        cells += ["GT:CN", *(own if sample == call.sample else "./." for sample in samples)]
    return "\t".join(cells)


def _genotype(verdict: Verdict) -> str:
    copies, haploid = verdict.copy_number, verdict.evidence.ploidy == 1
    if verdict.probability is None:
        return "./."
    if verdict.call == NO_CALL:
        return "0" if haploid else "0/0"
    # Depth cannot tell how two or more extra copies are shared between the chromosomes.
    return "1" if haploid else "1/1" if copies == 0 else "0/1" if copies in (1, 3) else "./1"
