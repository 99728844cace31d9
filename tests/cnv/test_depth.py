import gzip
import random

import numpy as np
import pysam
import pytest

from tests.helpers import run_cli
from tests.kernels.awkward import QUIRKS, make_pair
from tests.kernels.bam_bytes import Record, write_bam, write_fasta
from tests.kernels.test_stream import suits_cram
from varhone.cnv.depth import cnv_depth
from varhone.cnv.depth_files import load_depth
from varhone.cnv.measures import MIN_MAPQ
from varhone.errors import InputError
from varhone.execution import plan
from varhone.execution.sheet import SamplesFailed
from varhone.reads import depth as counting
from varhone.reads import stream


def write_bed(path, rows):
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return path


def rows_of(targets):
    return [(name, targets.starts[i], targets.ends[i]) for name in targets.contigs for i in targets.on(name)]


def random_targets(lengths, count):
    """Unsorted, overlapping and repeated; one over each whole contig, and some past its end."""
    rng, rows = random.Random(1), [(name, 0, length) for name, length in lengths.items()]
    for name in rng.choices(list(lengths), list(lengths.values()), k=count):
        start = rng.randrange(lengths[name])
        rows.append((name, start, start + rng.choice([1, 2, 30, 120, 700])))
    return rows + rows[:5]


def bedcov(bam, targets, folder, min_mapq):
    """Aligned bases and reads, by target."""
    bed = write_bed(folder / "oracle.bed", rows_of(targets))
    text = pysam.bedcov("-j", "-c", "-G", "SUPPLEMENTARY", "-Q", str(min_mapq), str(bed), str(bam))
    return np.array([line.split("\t")[3:5] for line in text.splitlines()], int).T


def assert_as_bedcov(bam, folder, oracle=None, min_mapq=MIN_MAPQ, reads_too=True, **options):
    mean = cnv_depth([bam], folder / "mean.tsv", measure="mean", min_mapq=min_mapq, **options)
    bases, reads = bedcov(oracle or bam, mean.targets, folder, min_mapq)
    assert bases.any()
    np.testing.assert_allclose(mean.depth[0], bases / (mean.targets.ends - mean.targets.starts), rtol=1e-6)
    if reads_too:
        assert cnv_depth([bam], folder / "reads.tsv", min_mapq=min_mapq, **options).depth[0].tolist() == list(
            reads
        )


def awkward(quirks=(), skips=False):
    contigs, reads = make_pair(3, quirks, 20_000, fragments_per_kb=[30])
    # bedcov gives a base to a read that has none aligned, and counts a read where it only skips.
    reads = [read for read in reads if set("M=X") & set(dict(read.cigar))]
    return contigs, [read for read in reads if skips or "N" not in dict(read.cigar)]


def bed_for(contigs, folder):
    return write_bed(folder / "kit.bed", random_targets({name: len(c) for name, c in contigs.items()}, 300))


@pytest.mark.parametrize("min_mapq", [0, 10, 60])
@pytest.mark.parametrize("skips", [False, True])
def test_awkward_reads_give_the_numbers_of_bedcov(tmp_path, min_mapq, skips):
    contigs, reads = awkward(skips=skips)
    bam, bed = write_bam(tmp_path / "a.bam", contigs, reads), bed_for(contigs, tmp_path)
    assert_as_bedcov(bam, tmp_path, targets=bed, min_mapq=min_mapq, reads_too=not skips)


def test_windows_and_other_spellings_of_cigars(tmp_path):
    contigs, reads = awkward(QUIRKS)
    # htslib's pile-up does not take empty elements.
    plain = [read._replace(cigar=[step for step in read.cigar if step[1]]) for read in reads]
    bam, oracle = write_bam(tmp_path / "a.bam", contigs, reads), write_bam(tmp_path / "b.bam", contigs, plain)
    assert_as_bedcov(bam, tmp_path, oracle, window=170)
    windows = load_depth([tmp_path / "reads.tsv"]).targets
    assert [row for row in rows_of(windows) if row[0] == "last"] == [("last", 0, 170), ("last", 170, 200)]


def test_the_cut_and_the_threads_change_nothing(tmp_path, monkeypatch):
    contigs, reads = awkward()
    bam, bed = write_bam(tmp_path / "a.bam", contigs, reads), bed_for(contigs, tmp_path)
    monkeypatch.setattr(plan, "SPAN_BASES", 777)
    monkeypatch.setattr(counting, "WINDOW_BYTES", 1)
    monkeypatch.setattr(stream, "_ROOM", 4096)
    for threads in (1, 3):
        assert_as_bedcov(bam, tmp_path, targets=bed, threads=threads)


@pytest.mark.parametrize("layout", ["multi_seq_per_slice=0", "multi_seq_per_slice=1", "version=3.1"])
def test_cram_needs_no_reference(tmp_path, monkeypatch, layout):
    contigs, reads = awkward()
    bam = write_bam(tmp_path / "a.bam", contigs, [read for read in reads if suits_cram(read, contigs)])
    fasta, cram = write_fasta(tmp_path / "gone.fa", contigs), tmp_path / "a.cram"
    pysam.view(
        "-C", "-T", str(fasta), "--output-fmt-option", layout, "-o", str(cram), str(bam), catch_stdout=False
    )
    pysam.index(str(cram))
    fasta.unlink()
    monkeypatch.setenv("REF_PATH", str(tmp_path / "empty"))
    assert_as_bedcov(cram, tmp_path, bam, targets=bed_for(contigs, tmp_path))


@pytest.mark.parametrize(
    "name", ["hcc1143_wes/tumor", "exome_1kg_na12878_na12889/NA12878", "hg002_hifi_chr11/HG002"]
)
def test_real_reads_give_the_numbers_of_bedcov(shared_data, tmp_path, name):
    bam = shared_data / f"data/somatic/train/{name}.bam"
    with pysam.AlignmentFile(str(bam)) as file:
        lengths = dict(zip(file.references, file.lengths, strict=True))
    assert_as_bedcov(bam, tmp_path, targets=write_bed(tmp_path / "kit.bed", random_targets(lengths, 300)))
    assert_as_bedcov(bam, tmp_path, window=1000)


def small_bam(path, names=("chr1", "chr2"), length=400, cigar=(("M", 10),), mapq=60):
    reads = [Record(0, 100, list(cigar), "", mapq=mapq)]
    return write_bam(path, dict.fromkeys(names, "A" * length), reads)


def test_a_skip_is_not_depth_and_a_deletion_keeps_its_read(tmp_path):
    bam = small_bam(tmp_path / "a.bam", cigar=[("M", 10), ("N", 10), ("M", 5), ("D", 15), ("M", 10)])
    bed = write_bed(tmp_path / "kit.bed", [("1", start, start + 10) for start in range(90, 160, 10)])
    reads, mean = (
        cnv_depth([bam], tmp_path / "o.tsv", targets=bed, measure=one) for one in ("reads", "mean")
    )
    assert reads.depth.tolist() == [[0, 1, 0, 1, 1, 1, 0]]
    assert mean.depth.tolist() == [[0, 1, 0, 0.5, 0, 1, 0]]


def test_the_matrix_is_versioned_and_reads_back(tmp_path, caplog):
    bams = [small_bam(tmp_path / "Zoë 1.b.bam"), small_bam(tmp_path / "banana.bam", names=["1"])]
    fasta = write_fasta(tmp_path / "a.fa", {"1": "gcGANN" + "T" * 394, "2": "N" * 400})
    bed = write_bed(tmp_path / "kit.bed", [("chr2", 5, 9), ("chr1", 105, 200), ("chr1", 0, 6)])
    output, steps = tmp_path / "cohort.tsv.gz", []
    made = cnv_depth(bams, output, targets=bed, reference=fasta, progress=lambda *step: steps.append(step))
    assert gzip.decompress(output.read_bytes()).decode().splitlines() == [
        "##varhone_depth_format=1",
        "##measure=reads",
        "##min_mapq=20",
        "chrom\tstart\tend\tgc\tZoë 1.b\tbanana",
        "chr1\t0\t6\t0.75\t0\t0",
        "chr1\t105\t200\t0\t1\t1",
        "chr2\t5\t9\tNA\t0\tNA",
    ]
    assert "lacks the contigs of 1 targets" in caplog.text and steps[-1] == (4, 4)
    for cohort in (load_depth([output]), load_depth(bams, targets=bed, reference=fasta)):
        assert cohort.samples == made.samples
        np.testing.assert_array_equal(cohort.depth, made.depth)
        np.testing.assert_array_equal(cohort.targets.gc, made.targets.gc)


def test_a_bam_joins_a_matrix_on_its_targets_and_in_its_measure(tmp_path):
    (matrix := tmp_path / "m.tsv").write_text("chrom\tstart\tend\tA\n1\t105\t125\t0.5\n")
    cohort = load_depth([small_bam(tmp_path / "B.bam"), matrix])
    assert (cohort.samples, cohort.depth.tolist()) == (["A", "B"], [[0.5], [0.25]])
    with pytest.raises(InputError, match="no targets"):
        load_depth([tmp_path / "B.bam"])


def test_an_empty_sample_is_told_of_but_kept(tmp_path, caplog):
    bams = [small_bam(tmp_path / "a.bam"), small_bam(tmp_path / "b.bam", mapq=0)]
    assert cnv_depth(bams, tmp_path / "o.tsv", window=400).depth.tolist() == [[1, 0], [0, 0]]
    assert "b.bam: has no read on any target" in caplog.text


@pytest.mark.parametrize(
    ("target", "second", "options", "complaint"),
    [
        (("NC_1", 0, 200), {}, {}, r"lacks the contigs of 1 targets \(NC_1; it has chr1"),
        (("1", 400, 500), {}, {}, "chr1 has 400 bases, but a target starts at 400"),
        (("1", 300, 400), {}, {}, "no read on any target"),
        (("1", 0, 200), {"length": 401}, {}, "401 bases, but 400"),
        (("1", 0, 200), {}, {"window": 100}, "either targets or a window"),
        (("1", 0, 200), {}, {"targets": None}, "either targets or a window"),
        (("1", 0, 200), {}, {"targets": None, "window": 0}, "window"),
        (("1", 0, 200), {}, {"measure": "median"}, "measure"),
        (("1", 0, 200), {}, {"min_mapq": -1}, "min_mapq"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_output(tmp_path, target, second, options, complaint):
    bams = [small_bam(tmp_path / "a.bam"), small_bam(tmp_path / "b.bam", **second)]
    with pytest.raises(InputError, match=complaint):
        cnv_depth(
            bams, tmp_path / "o.tsv", **{"targets": write_bed(tmp_path / "kit.bed", [target]), **options}
        )
    assert not list(tmp_path.glob("*o.tsv*"))


def test_a_repeated_sample_and_a_wrong_output_name_are_refused(tmp_path):
    bam = small_bam(tmp_path / "a.bam")
    with pytest.raises(InputError, match="holds sample 'a', as does"):
        cnv_depth([bam, bam], tmp_path / "o.tsv", window=100)
    with pytest.raises(InputError, match=r"end it with \.tsv"):
        cnv_depth([bam], tmp_path / "b.bam", window=100)


def write_sheet(folder, *names):
    (folder / "sheet.csv").write_text("Sample ID,BAM\n" + "".join(f"{n.title()},{n}.bam\n" for n in names))
    return folder / "sheet.csv"


@pytest.mark.parametrize("threads", [1, 3])
def test_the_bad_samples_of_a_sheet_do_not_stop_the_rest(tmp_path, caplog, threads):
    small_bam(tmp_path / "build.bam", length=401)
    small_bam(tmp_path / "a.bam")
    small_bam(tmp_path / "mouse.bam", names=["NC_1"])
    small_bam(tmp_path / "empty.bam", mapq=0)
    small_bam(tmp_path / "b.bam", cigar=[("M", 30)])
    reads = [Record(0, start, [("M", 10)], "") for start in range(300) for _ in range(10)]
    data = bytearray(write_bam(tmp_path / "rotten.bam", {"chr1": "A" * 400}, reads).read_bytes())
    data[-60] ^= 255  # in the last block of reads, which only counting reaches
    (tmp_path / "rotten.bam").write_bytes(data)
    (tmp_path / "rotten.bam.bai").touch()
    sheet = write_sheet(tmp_path, "build", "lost", "a", "mouse", "rotten", "empty", "b")
    bed = write_bed(tmp_path / "kit.bed", [("1", 100, 110), ("1", 120, 400)])
    with pytest.raises(SamplesFailed, match=r"5 of its samples failed .*o\.tsv holds the other 2") as raised:
        cnv_depth(output=tmp_path / "o.tsv", samples=sheet, targets=bed, threads=threads)
    assert list(raised.value.failures) == ["Lost", "Build", "Mouse", "Rotten", "Empty"]
    assert [line for line in caplog.messages if " failed: " in line] == [
        f"sample {sample} failed: {error}" for sample, error in raised.value.failures.items()
    ]
    written = load_depth([tmp_path / "o.tsv"])
    assert (written.samples, written.depth.tolist()) == (["A", "B"], [[1, 0], [1, 1]])


@pytest.mark.parametrize(("names", "status"), [(["a"], 0), (["lost", "a"], 1)])
def test_the_command_tells_by_its_status_whether_a_sample_failed(tmp_path, names, status):
    small_bam(tmp_path / "a.bam")
    sheet = write_sheet(tmp_path, *names)
    run = run_cli("cnv", "depth", "--samples", sheet, "--window", 400, "-o", tmp_path / "o.tsv")
    assert (run.returncode, run.stderr.count("sample Lost failed")) == (status, status)
    assert load_depth([tmp_path / "o.tsv"]).samples == ["A"]


@pytest.mark.parametrize(
    ("names", "alignments", "complaint"),
    [
        (["lost"], [], "none is left to write"),
        (["a", "./a"], [], "the file of 'A'"),
        (["a"], ["a.bam"], "both alignments and a sample sheet"),
    ],
)
def test_a_sheet_that_cannot_be_run_leaves_no_output(tmp_path, names, alignments, complaint):
    small_bam(tmp_path / "a.bam")
    with pytest.raises(InputError, match=complaint):
        cnv_depth(alignments, tmp_path / "o.tsv", samples=write_sheet(tmp_path, *names), window=400)
    assert not list(tmp_path.glob("*o.tsv*"))
