"""Files that are damaged, stale or of another genome are refused by both jobs, with the cause."""

import gzip
import random
import shutil
from pathlib import Path

import pysam
import pytest

import varhone
from tests.kernels.bam_bytes import block
from tests.real_files.lab import CONTIGS, to_cram


def rewrite(path, change):
    path.write_bytes(change(path.read_bytes()))
    return path


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


def wrapped(contigs, width=60):
    return "".join(
        f">{name}\n" + "".join(f"{bases[at : at + width]}\n" for at in range(0, len(bases), width))
        for name, bases in contigs.items()
    ).encode()


def indexed_fasta(path, content):
    """Writing it again leaves the first index."""
    path.with_name("plain").write_bytes(content)
    if path.suffix == ".gz":
        pysam.tabix_compress(str(path.with_name("plain")), str(path), force=True)
    else:
        path.write_bytes(content)
    if not Path(f"{path}.fai").exists():
        pysam.faidx(str(path))
    return path


@pytest.fixture(params=["bam", "cram"])
def reads(request, lab):
    """Writes the tumour, in each format."""
    return lambda: to_cram(lab.bam("tumor"), lab.fasta()) if request.param == "cram" else lab.bam("tumor")


def test_another_build(lab, reads, refused):
    tumor, fasta = reads(), lab.fasta(CONTIGS | {"chr2": CONTIGS["chr2"] + "A"}, "other.fa")
    refused("contig chr2 has 2000 bases, but 2001 in .*other.fa", tumor=tumor, reference=fasta)


def test_another_sequence_of_the_same_lengths(lab, reads):
    other = CONTIGS | {"chr2": "".join(random.Random(0).choices("ACGT", k=2000))}
    with pytest.raises(varhone.InputError, match=r"(largely differ from|was not made with) .*other\.fa"):
        lab.call(reads(), reference=lab.fasta(other, "other.fa"))


@pytest.mark.parametrize("change", ["grew", "shrank"])
def test_a_stale_index(lab, reads, refused, change):
    tumor = reads()
    index = Path(f"{tumor}.crai" if tumor.suffix == ".cram" else f"{tumor}.bai")
    stale = index.read_bytes()
    lab.tumor = lab.tumor[:-50] if change == "shrank" else lab.tumor + lab.tumor[-50:]
    reads()
    index.write_bytes(stale)
    refused("tumor.*index", tumor=tumor)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda index: index[:18], "bai: is damaged"),
        (lambda index: index[:16] + b"\xff" * 4 + index[20:], "bai: is damaged"),
        (lambda index: index[:34] + b"\x7f" + index[35:], "bai: is damaged"),
        (lambda index: index[:20] + b"\x10" + index[21:], "does not match its index"),
    ],
    ids=["cut", "negative count", "past the end", "inside a record"],
)
def test_a_damaged_index(lab, refused, change, cause):
    rewrite(Path(f"{(tumor := lab.bam('tumor'))}.bai"), change)
    refused(cause, tumor=tumor)


def test_a_damaged_header_prints_nothing(lab, refused, capfd):
    tumor = lab.bam("tumor", header="@CO\t" + "x" * 900 + "\n")
    refused("is corrupt", tumor=rewrite(tumor, lambda content: content.replace(b"xxxx", b"xxxy", 1)))
    assert capfd.readouterr() == ("", "")


def test_no_end_of_file_block(reads, refused):
    tumor = reads()
    rewrite(tumor, lambda content: content[: -(38 if tumor.suffix == ".cram" else len(block(b"")))])
    refused("truncated: its end-of-file marker is missing", tumor=tumor)


def test_a_bad_checksum(lab, refused):
    tumor = rewrite(lab.bam("tumor", block_bytes=997), flipped)
    refused(r"tumor.bam: is corrupt: the block at byte \d+ fails its check", tumor=tumor)


def test_a_bad_checksum_in_the_header_of_a_cram_slice(lab, refused):
    """There the contig's number is changed, so that htslib would pass over the slice's reads."""
    cram = to_cram(lab.bam("tumor"), lab.fasta())
    container, offset = map(int, gzip.decompress(Path(f"{cram}.crai").read_bytes()).split()[3:5])
    content = bytearray(cram.read_bytes())
    block_start = content.index(b"\0\2\0", container + offset)  # raw, a slice's header, of id 0
    content[block_start + 5] ^= 1
    cram.write_bytes(content)
    refused("a slice's header fails its check", tumor=cram)


def test_sorted_by_name(lab, refused):
    bam = lab.bam("tumor")
    pysam.sort("-n", "-o", str(names := lab.folder / "names.bam"), str(bam))
    shutil.copy(f"{bam}.bai", f"{names}.bai")
    refused("names.bam: is sorted by name", tumor=names)


@pytest.mark.parametrize("name", ["ref.fa", "ref.fa.gz"])
@pytest.mark.parametrize(
    "changed",
    [wrapped(CONTIGS, 70), wrapped(CONTIGS).replace(b">chr1", b">chr1 AC:1")],
    ids=["width", "title"],
)
def test_a_fasta_that_changed_since_it_was_indexed(lab, refused, name, changed):
    indexed_fasta(lab.folder / name, wrapped(CONTIGS))
    refused(f"{name}: .*changed since it was indexed", reference=indexed_fasta(lab.folder / name, changed))


@pytest.mark.parametrize("numbers", ["2000\t6\t0\t0", "2000\t6\t60\t59", "2000\t-6\t60\t61", "2000\t6"])
def test_a_fasta_index_with_impossible_numbers(lab, reads, refused, numbers):
    tumor, fasta = reads(), lab.fasta()
    Path(f"{fasta}.fai").write_text(f"chr1\t{numbers}\n")
    refused("ref.fa.fai, line 1: is not a line of a FASTA index", tumor=tumor, reference=fasta)
