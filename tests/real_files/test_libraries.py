"""Kinds of library, alleles that lie close, and the names of samples."""

import pytest

import varhone
from tests.kernels.bam_bytes import block, header_bytes
from tests.real_files.lab import CONTIGS, PLANTED, Lab, named, passing, pile, read_at, snv
from varhone.reads.flags import DUPLICATE, PROPER_PAIR, REVERSE

COUNTS = "0/1:30,20:50:0.4\t0/0:40,0:40:0\n"


def assert_called_once_a_fragment(calls):
    assert passing(calls) == named(PLANTED)
    assert [line[-len(COUNTS) :] for line in calls] == [COUNTS] * len(PLANTED)


def test_amplicons_with_no_proper_pairs_whose_mates_overlap_wholly(tmp_path):
    def amplicons(showing, count):
        return [
            read_at(
                change.contig, change.position - 45, change if n < showing else None, name=f"a{n}", flag=flag
            )
            for change in PLANTED
            for n in range(count)
            for flag in (97, 145)
        ]

    assert_called_once_a_fragment(Lab(tmp_path, amplicons(20, 50), amplicons(0, 40)).call())


@pytest.mark.parametrize("name", [None, "*", "same"])
def test_single_end_reads_are_never_taken_for_mates(lab, plain, name):
    single = lab.changed(lambda read: read._replace(flag=read.flag & REVERSE, name=name or read.name))
    assert_called_once_a_fragment(single.call())
    assert single.depth() == plain[1]


def test_no_proper_pairs(lab, plain):
    assert lab.changed(lambda read: read._replace(flag=read.flag & ~PROPER_PAIR)).results() == plain


def test_overlapping_mates_are_one_fragment(lab):
    mates = lab.changed(lambda read: read._replace(flag=read.flag ^ 0xF0))
    assert_called_once_a_fragment(Lab(lab.folder, lab.tumor + mates.tumor, lab.normal + mates.normal).call())


def test_duplicates_count_only_when_asked(lab, plain):
    marked = lab.changed(lambda read: read._replace(flag=read.flag | DUPLICATE, name=f"{read.name}d"))
    assert Lab(lab.folder, lab.tumor + marked.tumor, lab.normal + marked.normal).results() == plain
    assert marked.call(rules=varhone.CandidateRules(keep_duplicates=True)) == plain[0]


@pytest.mark.parametrize("change", PLANTED, ids=["snv", "deletion", "insertion"])
@pytest.mark.parametrize("showing", [0, 3, 47, 50])
def test_loss_of_heterozygosity_is_not_somatic(lab, change, showing):
    others = [each for each in PLANTED if each != change]
    lab.tumor = [read for each in others for read in pile(each, 20, 30, "tumor")]
    lab.normal = [read for each in others for read in pile(each, 0, 40, "normal")]
    lab.tumor += pile(change, showing, 50 - showing, "tumor")
    lab.normal += pile(change, 20, 20, "normal")
    assert passing(lab.call()) == named(others)


def test_a_third_allele_at_a_germline_site_is_somatic(tmp_path):
    germline, somatic = snv(0, 550), snv(0, 550, 2)
    lab = Lab(tmp_path, pile(germline, 25, 10, "t") + pile(somatic, 20, 0, "t"), pile(germline, 20, 20, "n"))
    assert passing(lab.call()) == named([somatic])


def groups(*samples):
    return "".join(
        f"@RG\tID:g{n}" + f"\tSM:{sample}" * bool(sample) + "\n" for n, sample in enumerate(samples)
    )


def test_several_samples_in_one_file(lab, refused):
    refused(r"tumor.bam: holds 2 samples \(a, b\)", tumor=lab.bam("tumor", header=groups("a", "b", "a")))


@pytest.mark.parametrize(
    ("tumor", "normal", "expected"),
    [([], [None], ["tumor", "normal"]), (["Zoë 1.2", "Zoë 1.2", None], ["b"], ["Zoë 1.2", "b"])],
)
def test_samples_are_named_by_their_read_groups_or_else_their_files(lab, plain, tumor, normal, expected):
    files = lab.bam("tumor", header=groups(*tumor)), lab.bam("normal", header=groups(*normal))
    assert lab.call(*files) == plain[0]
    assert (
        varhone.cnv_depth(files, lab.folder / "depth.tsv", targets=lab.bed(), threads=1).samples == expected
    )


def test_a_comment_in_another_encoding_does_no_harm(lab, plain):
    bam = lab.bam("tumor", header="@CO\tZoe\n")
    old, new = (
        block(header_bytes(CONTIGS, "@CO\tZoe\n").replace(b"Zoe", text), 0) for text in (b"Zoe", b"Zo\xeb")
    )
    bam.write_bytes(new + bam.read_bytes().removeprefix(old))
    assert lab.results(tumor=bam) == plain


def test_one_name_in_both_files(lab, plain):
    files = [lab.bam(sample, header=groups("patient")) for sample in ("tumor", "normal")]
    assert lab.call(*files) == plain[0]
    assert "\tFORMAT\tTUMOR\tNORMAL\n" in (lab.folder / "calls.vcf").read_text()
    with pytest.raises(
        varhone.InputError, match=r"normal\.bam: holds sample 'patient', as does .*tumor\.bam"
    ):
        lab.depth(*files)
