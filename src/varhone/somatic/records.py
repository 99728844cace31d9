"""Calls as VCF records: their filters, fields and header lines."""

from dataclasses import dataclass

from varhone.genome.vcf import encoded, quoted
from varhone.somatic.calls import EXCLUDED, GERMLINE, IN_PANEL, OVERLAP, Call
from varhone.somatic.ensemble.files import OtherCalls
from varhone.somatic.learning.artefacts import DAMAGE, SLIPPAGE, filter_name
from varhone.somatic.odds import qual
from varhone.somatic.rules import MIN_ALT_FRAGMENTS
from varhone.somatic.weighing.evidence import Support

SAMPLES = ("TUMOR", "NORMAL")
_FIELDS = [
    ("INFO", "SOMATIC", "0", "Flag", "Passing somatic call"),
    ("INFO", "FORCED", "0", "Flag", "Asked for with --force-call"),
    ("INFO", "TDP", "1", "Integer", "Tumour depth in fragments"),
    ("INFO", "TVAF", "1", "Float", "Tumour allele fraction"),
    ("INFO", "NDP", "1", "Integer", "Normal depth in fragments"),
    ("INFO", "NVAF", "1", "Float", "Normal allele fraction"),
    ("FORMAT", "GT", "1", "String", "Genotype"),
    ("FORMAT", "AD", "R", "Integer", "Fragments that show each allele; overlapping mates count once"),
    ("FORMAT", "DP", "1", "Integer", "Fragments that show REF, ALT or another allele"),
    ("FORMAT", "AF", "A", "Float", "ALT fragments over DP"),
]


@dataclass(frozen=True)
class Filters:
    min_log_odds: float
    min_normal_depth: int

    def failed_by(self, call: Call) -> list[str]:
        if GERMLINE in call.marks:
            return ["LowQual", GERMLINE]
        reasons = [*call.marks] + ["FewReads"] * (call.tumor.alt < MIN_ALT_FRAGMENTS)
        reasons += ["ThinNormal"] * (call.normal.depth < self.min_normal_depth)
        is_low = call.log_odds < self.min_log_odds
        reasons += [filter_name(call.variant.is_indel)] * (is_low and call.is_artefact)
        # Every failing record says LowQual: SomaticSeq takes any other filter for a full call.
        return ["LowQual", *reasons] if reasons or is_low else []

    @property
    def descriptions(self) -> dict[str, str]:
        return {
            "PASS": "All filters passed",
            "LowQual": f"QUAL below {qual(self.min_log_odds):.4g}, or another filter failed",
            "FewReads": f"Fewer than {MIN_ALT_FRAGMENTS} tumour fragments show the allele",
            "ThinNormal": f"Normal depth below {self.min_normal_depth}: it may be germline",
            DAMAGE: "Better explained by the one-strand damage found in the tumour's library",
            SLIPPAGE: "Better explained by the PCR slippage found in the tumour's library",
            IN_PANEL: "Recurs in the panel of normals",
            GERMLINE: "A heterozygous SNP of the normal",
            EXCLUDED: "A forced allele that is among those to exclude",
            OVERLAP: "A forced allele that the reads show as part of another passing change",
        }


def header_lines(filters: Filters, sample_names: tuple[str | None, str | None]) -> list[str]:
    lines = [f'##FILTER=<ID={name},Description="{text}">' for name, text in filters.descriptions.items()]
    lines += ['##{}=<ID={},Number={},Type={},Description="{}">'.format(*field) for field in _FIELDS]
    named = zip(SAMPLES, sample_names, strict=True)
    return lines + [f"##SAMPLE=<ID={column},SampleName={quoted(name)}>" for column, name in named if name]


def ensemble_lines(others: OtherCalls) -> list[str]:
    field = '##INFO=<ID=CALLERS,Number=.,Type=String,Description="The other callers that passed it">'
    return (
        [field, *(f"##otherCaller={quoted(caller.summary)}" for caller in others.callers)] if others else []
    )


def record_line(call: Call, failed: list[str]) -> str:
    (contig, position, ref, alt), log_odds, tumor, normal, _, callers, _, is_forced = call
    info = f"TDP={tumor.depth};TVAF={_fraction(tumor)};NDP={normal.depth};NVAF={_fraction(normal)}"
    info += f";CALLERS={','.join(map(encoded, callers))}" if callers else ""
    info += ";FORCED" * is_forced
    fields = [contig, str(position + 1), ".", ref, alt, f"{qual(log_odds):.4g}", ";".join(failed) or "PASS"]
    fields += [info if failed else f"SOMATIC;{info}", "GT:AD:DP:AF"]
    for genotype, support in zip(_genotypes(call, failed), (tumor, normal), strict=True):
        fields.append(f"{genotype}:{support.ref},{support.alt}:{support.depth}:{_fraction(support)}")
    return "\t".join(fields)


def _genotypes(call: Call, failed: list[str]) -> tuple[str, str]:
    if GERMLINE in failed:
        return "0/1", "0/1"
    if call.is_forced and failed:
        return "./.", "./."  # nothing says that the tumour has it, or that the normal has not
    return "0/1", "0/0" if call.normal.depth else "./."


def _fraction(support: Support) -> str:
    return f"{support.alt / support.depth:.4g}" if support.depth else "."
