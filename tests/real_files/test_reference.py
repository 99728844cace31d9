"""Letters, layouts and ends of the reference."""

import re

import pysam
import pytest

from tests.real_files.lab import (
    CONTIG_BASES,
    CONTIGS,
    PAIRED_FLAGS,
    PLANTED,
    READ_BASES,
    Lab,
    deletion,
    insertion,
    named,
    passing,
    pile,
    read_at,
    snv,
    to_cram,
)

LAST = CONTIG_BASES - 1


@pytest.mark.parametrize(("width", "newline"), [(60, "\n"), (77, "\r\n")])
@pytest.mark.parametrize("as_cram", [False, True])
def test_lower_case_and_any_lines(lab, plain, width, newline, as_cram):
    lines = []
    for name, bases in CONTIGS.items():
        lines += [f">{name} a description", *re.findall(f".{{1,{width}}}", bases.lower())]
    (fasta := lab.folder / "lower.fa").write_bytes(newline.join(lines).encode())
    pysam.faidx(str(fasta))
    tumor = to_cram(lab.bam("tumor"), lab.fasta()) if as_cram else None
    assert lab.results(tumor=tumor, reference=fasta) == plain


def with_letters(letters):
    """The contigs, with other letters at some of the first one's positions."""
    return CONTIGS | {"chr1": "".join(letters.get(at, base) for at, base in enumerate(CONTIGS["chr1"]))}


def test_iupac_letters_are_unknown_bases(lab):
    at_snv, at_deletion = PLANTED[0].position, PLANTED[1].position
    places = [at_snv - 3, at_snv + 20, at_deletion + 3]
    calls = lab.call(reference=lab.fasta(with_letters(dict(zip(places, "RyB", strict=True)))))
    assert calls == lab.call(reference=lab.fasta(with_letters(dict.fromkeys(places, "N"))))
    unknown = PLANTED[1]._replace(ref=PLANTED[1].ref[:3] + "N" + PLANTED[1].ref[4:])
    assert passing(calls) == named([PLANTED[0], unknown, PLANTED[2]])


def test_no_snv_is_called_at_an_iupac_letter_or_to_one(lab):
    ambiguous = snv(0, 900)._replace(alt="R")
    lab.tumor += pile(ambiguous, 20, 30, "tumor")
    lab.normal += pile(ambiguous, 0, 40, "normal")
    calls = lab.call(reference=lab.fasta(with_letters({PLANTED[0].position: "K"})), min_qual=0)
    assert passing(calls) == named(PLANTED[1:]) and len(calls) == 2


def planted_at_an_end(folder, change):
    start = (
        0 if change.position < READ_BASES else CONTIG_BASES - READ_BASES + len(change.alt) - len(change.ref)
    )
    showing = [read_at(0, start, change, name=f"a{n}", flag=PAIRED_FLAGS[n % 4]) for n in range(20)]
    return Lab(folder, showing + pile(change, 0, 30, "tumor"), pile(change, 0, 40, "normal"))


@pytest.mark.parametrize(
    "change",
    [
        snv(0, 0),
        snv(0, LAST),
        deletion(0, 0, 3),
        deletion(0, LAST - 5, 4),
        insertion(0, 2),
        insertion(0, LAST - 3),
    ],
    ids=str,
)
def test_variants_at_the_ends_of_a_contig_pass(tmp_path, change):
    calls = planted_at_an_end(tmp_path, change).call()
    assert passing(calls) == named([change])
    assert calls[0].endswith("0/1:30,20:50:0.4\t0/0:40,0:40:0\n")


@pytest.mark.parametrize("change", [insertion(0, 0), insertion(0, LAST - 1)], ids=str)
def test_an_insertion_beside_the_outermost_base_is_written_but_cannot_pass(tmp_path, change):
    """Only one base tells a read without it from one that ends inside it, too few to clear the normal."""
    [call] = planted_at_an_end(tmp_path, change).call()
    assert f"chr1\t{change.position + 1}\t.\t{change.ref}\t{change.alt}\t" in call and "ThinNormal" in call
