"""The VCF specification's own files, given as CNV calls and as another somatic caller's."""

import re
from collections import Counter

import pysam
import pytest

from tests.real_files.test_hts_specs import AnyGenome
from varhone.cnv.callers import read_calls, read_truth
from varhone.errors import InputError
from varhone.genome.variants import Variant, normalise
from varhone.somatic.ensemble.dialects import PASSED, REJECTED
from varhone.somatic.ensemble.files import OtherCalls


@pytest.fixture
def specs(shared_data):
    return shared_data / "data/formats/hts-specs/vcf"


def outcome(read, vcf):
    try:
        return read([vcf])
    except InputError as error:
        assert vcf.name in str(error) and len(str(error)) < 400
        return None


def test_none_of_them_places_a_cnv_so_none_gives_a_call(specs):
    outcomes = [outcome(read, vcf) for vcf in specs.rglob("*.vcf") for read in (read_calls, read_truth)]
    assert outcomes.count(None) > 800 and outcomes.count([]) == len(outcomes) - outcomes.count(None) > 50


def statements(vcfs):
    genome = AnyGenome()
    genome.names_for = lambda lengths, source: lengths
    index = OtherCalls(vcfs, genome).statements
    contigs = {line.partition("\t")[0] for line in vcfs[0].read_text(errors="replace").splitlines()}
    found = (zip(*index.between(contig, 0, 1 << 31), strict=True) for contig in contigs)
    return Counter((allele, int(row["verdict"])) for pairs in found for allele, row in pairs)


def test_valid_ones_give_the_alleles_and_filters_that_htslib_sees(specs):
    total = 0
    for vcf in specs.glob("*/passed/*.vcf"):
        with pysam.VariantFile(str(vcf), drop_samples=True) as file:
            expected = Counter(
                (allele, REJECTED if set(record.filter) - {"PASS"} else PASSED)
                for record in file
                for alt in map(str.upper, record.alts or ())
                if record.pos > 0 and re.fullmatch("[ACGTN]+", record.ref.upper() + alt)
                for allele in normalise(
                    Variant(record.chrom, record.start, record.ref.upper(), alt), AnyGenome()
                )
            )
        assert statements([vcf]) == expected, vcf
        total += expected.total()
    assert total > 250


def test_invalid_ones_are_read_safely_or_refused(specs):
    outcomes = [outcome(statements, vcf) for vcf in specs.glob("*/failed/*.vcf")]
    alleles = [allele for found in outcomes for allele, _ in found or ()]
    assert outcomes.count(None) > 5 and len(alleles) > 200
    assert all(at >= 0 and re.fullmatch("[ACGTN]+,[ACGTN]+", f"{ref},{alt}") for _, at, ref, alt in alleles)
