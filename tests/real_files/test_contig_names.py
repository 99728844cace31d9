"""Other spellings and orders of contigs."""

import logging
from pathlib import Path

import pysam
import pytest

import varhone
from tests.helpers import record_lines
from tests.real_files.lab import CONTIG_BASES, CONTIGS, PLANTED, TARGETS, named, passing, to_cram, vcf_text
from varhone.cnv.depth_files import load_depth
from varhone.genome.contigs import Contigs
from varhone.genome.reference import Reference
from varhone.genome.regions import Regions, load_regions
from varhone.genome.variants import read_variants

BARE = {name.removeprefix("chr"): bases for name, bases in CONTIGS.items()}
BARE_TARGETS = [(name.removeprefix("chr"), *ends) for name, *ends in TARGETS]
GRCH37, GRCH38 = {"1": 249_250_621, "MT": 16_569}, {"1": 248_956_422, "MT": 16_569}
HG19 = {"chr1": 249_250_621, "chrM": 16_571}


@pytest.mark.parametrize("bare", ["tumor", "normal", "regions", "tumor normal regions"])
def test_another_spelling_is_matched_and_logged_once(lab, plain, caplog, bare):
    caplog.set_level(logging.INFO)
    files = {
        name: lab.bed(BARE_TARGETS) if name == "regions" else lab.bam(name, BARE) for name in bare.split()
    }
    assert lab.call(**files) == plain[0]
    assert caplog.text.count("its 1 is the chr1 of") == 1
    assert lab.depth(**files) == plain[1]


def test_calls_take_the_names_of_the_reference(lab, plain):
    calls = lab.call(reference=lab.fasta(BARE), regions=lab.bed())
    assert calls == [line.removeprefix("chr") for line in plain[0]]
    assert "##contig=<ID=1,length=2000>" in (lab.folder / "calls.vcf").read_text()


@pytest.mark.parametrize("bgzipped", [False, True])
def test_a_cram_is_decoded_with_a_fasta_of_other_names(lab, plain, bgzipped):
    cram = to_cram(lab.bam("tumor", BARE), gone := lab.fasta(BARE, "gone.fa"))
    gone.unlink()
    fasta = lab.fasta(dict(reversed(CONTIGS.items())))
    if bgzipped:
        pysam.tabix_compress(str(fasta), str(fasta := fasta.with_suffix(".fa.gz")))
        pysam.faidx(str(fasta))
    calls, depth = lab.results(tumor=cram, reference=fasta)
    assert (sorted(calls), depth) == (sorted(plain[0]), plain[1])


def test_the_cnv_commands_take_a_cohort_of_both_spellings(lab):
    files = lab.bam("tumor", BARE), to_cram(lab.bam("normal"), lab.fasta())
    cohort = load_depth(files, targets=lab.bed(), reference=lab.fasta(BARE, "bare.fa"), threads=1)
    assert cohort.depth.tolist() == [[50] * 3, [40] * 3]
    shares = [sum(map(CONTIGS[name][start:stop].count, "CG")) / 300 for name, start, stop in TARGETS]
    assert cohort.targets.gc.tolist() == pytest.approx(shares)


def test_vcfs_and_loaded_regions_are_matched(lab):
    reference, vcf = Reference(lab.fasta()), lab.folder / "truth.vcf"
    vcf.write_text(vcf_text(named(PLANTED, list(BARE)), dict.fromkeys(BARE, CONTIG_BASES)))
    assert [variant for variant, _ in read_variants(vcf, reference)] == named(PLANTED)
    assert list(load_regions(Regions(BARE_TARGETS), reference)) == TARGETS
    vcf.write_text(vcf_text(named(PLANTED, list(BARE)), dict.fromkeys(BARE, 2001)))
    with pytest.raises(varhone.InputError, match="line 5: contig 1 has 2001 bases, but chr1 has 2000"):
        list(read_variants(vcf, reference))


def test_spike_and_mix_write_the_names_of_the_reference(reference, person, tmp_path):
    fasta = tmp_path / "ref.fa"
    fasta.write_text(reference.read_text().replace(">", ">chr"))
    pysam.faidx(str(fasta))
    (tmp_path / "part.bed").write_text("two\t0\t6000\n")
    options = {"regions": tmp_path / "part.bed", "threads": 1}
    made = []
    for number, genome in enumerate([reference, fasta]):
        spiked = varhone.spike(person, genome, tmp_path / f"spiked{number}", **options)
        mixed = varhone.mix(spiked.normal, spiked.tumor, genome, tmp_path / f"mixed{number}", **options)
        with pysam.AlignmentFile(mixed.tumor) as bam:
            made.append((bam.references, record_lines(spiked.truth)))
    assert made[0][1]
    assert made[1] == (("chrone", "chrtwo"), [f"chr{line}" for line in made[0][1]])


def test_another_spelling_of_another_length_is_another_build(lab, refused):
    bam = lab.bam("tumor", BARE | {"2": BARE["2"] + "A"})
    refused("tumor.bam: contig 2 has 2001 bases, but chr2 has 2000 in .*ref.fa", tumor=bam)


def test_unrelated_names_are_both_shown(lab, refused):
    accessions = {f"NC_{name}": bases for name, bases in BARE.items()}
    refused("NC_1.*chr1|chr1.*NC_1", tumor=lab.bam("tumor", accessions))
    refused("NC_1.*chr1|chr1.*NC_1", tumor=lab.bam("tumor", accessions), regions=lab.bed())
    refused("NC_1.*chr1|chr1.*NC_1", regions=lab.bed([("NC_1", 0, 900)]))


def test_a_name_that_two_contigs_could_answer_to_is_refused(lab):
    with pytest.raises(varhone.InputError, match="'Chr1' may or may not be the chr1 or the 1 of"):
        lab.call(reference=lab.fasta(CONTIGS | {"1": "ACGT"}), regions=lab.bed([("Chr1", 0, 3)]))
    assert Contigs(Path("ref.fa"), {"chr1": 9}).names_for({"1": 9, "chr1": 9}, "x") == {"chr1": "chr1"}
    assert Contigs(Path("ref.fa"), {"Chr1": 9}).names_for({"1": 9, "chr1": 9}, "x") == {}


@pytest.mark.parametrize(
    ("ours", "contig", "length", "expected"),
    [
        (GRCH37, "chrM", 16_571, None),
        (GRCH37, "chrM", None, None),
        (GRCH37, "chrM", 16_569, "MT"),
        (HG19, "MT", 16_569, None),
        (HG19, "MT", None, None),
        (GRCH38, "chrM", None, "MT"),
    ],
)
def test_the_mitochondrion_of_hg19_is_never_taken_for_that_of_grch37(ours, contig, length, expected):
    assert Contigs(Path("ref.fa"), ours).names_for({contig: length}, "x").get(contig) == expected


def test_another_mitochondrion_matters_only_if_it_is_called(lab, plain):
    files = {name: lab.bam(name, CONTIGS | {"chrM": "A" * 71}) for name in ("tumor", "normal")}
    files["reference"] = lab.fasta(BARE | {"MT": "A" * 69})
    assert passing(lab.call(**files, regions=lab.bed())) == named(PLANTED, list(BARE))
    assert lab.depth(**files) == plain[1]
    with pytest.raises(varhone.InputError, match="contig chrM has 71 bases, but MT has 69"):
        lab.call(**files)
    with pytest.raises(varhone.InputError, match=r"no contig 'MT' of 69 bases \(it has chrM"):
        lab.call(**files, regions=lab.bed([("MT", 0, 50)]))


@pytest.mark.parametrize("as_cram", [False, True])
def test_names_with_colons_and_stars(lab, plain, as_cram):
    names = ["HLA-A*01:01:01:01", "HLA-A*01:01:01:01:1-900"]
    contigs = dict(zip(names, CONTIGS.values(), strict=True))
    files = {"tumor": lab.bam("tumor", contigs), "normal": lab.bam("normal", contigs)}
    files["reference"] = lab.fasta(contigs)
    files["regions"] = lab.bed([(names[int(name) - 1], *ends) for name, *ends in BARE_TARGETS])
    if as_cram:
        files["tumor"] = to_cram(files["tumor"], files["reference"])
    calls, depth = lab.results(**files)
    assert calls == [line.replace("chr1", names[0]).replace("chr2", names[1]) for line in plain[0]]
    assert depth == plain[1]


def test_another_order_in_each_file(lab, plain):
    swapped = lab.changed(lambda read: read._replace(contig=2 - read.contig))
    tumor = swapped.bam("tumor", {"decoy": "ACGT"} | dict(reversed(CONTIGS.items())))
    assert lab.results(tumor=tumor, regions=lab.bed(TARGETS[::-1])) == plain
