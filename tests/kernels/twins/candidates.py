"""The candidate rules, and how far an indel can slide."""

from tests.kernels.twins.scan import depths, qualities_by_allele


def candidates(reads, rules):
    depth, passed = depths(reads), set()
    for allele, qualities in qualities_by_allele(reads).items():
        count = len(qualities)
        fraction = count / max(depth[allele.position], count)
        if allele.substituted:
            enough = fraction >= rules.snv_min_fraction or count >= rules.snv_min_reads
            enough = enough and max(qualities) >= rules.snv_min_quality
        elif len(allele.inserted) + allele.deleted == 1:
            enough = fraction >= rules.short_indel_min_fraction or count >= rules.short_indel_min_reads
        else:
            enough = fraction >= rules.long_indel_min_fraction or count >= rules.long_indel_min_reads
        if enough:
            passed.add(allele)
    return passed


def tract(contig, allele):
    """How many known bases after an indel's anchor, up to 250, read the same with and without it."""
    if allele.substituted:
        return 0
    after = allele.position + 1
    plain = contig[after : after + 250].split("N")[0]
    edited = allele.inserted + contig[after + allele.deleted : after + allele.deleted + 250]
    return max(length for length in range(len(plain) + 1) if plain[:length] == edited[:length])
