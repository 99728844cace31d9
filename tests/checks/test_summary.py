"""The files beside the VCF, against pysam."""

import json
import random
from collections import Counter

import numpy as np
import pysam
import pytest

import varhone
from tests.helpers import record_lines, records, rewrite_bam, run_cli
from varhone.genome.regions import Regions, bed_lines
from varhone.somatic.checks import verdicts
from varhone.somatic.output import Companions
from varhone.somatic.scanning import windows
from varhone.somatic.summary import load_summary, summary_path
from varhone.synth.simulate import simulate_sample

REGIONS = [("one", 100, 130), ("one", 200, 9000), ("one", 9050, 9051), ("two", 0, 12_000)]
FLAGS = {4: "unmapped", 256: "secondary", 2048: "supplementary", 512: "qc_failed", 1024: "duplicate"}


@pytest.fixture(scope="module")
def untidy(pair, tmp_path_factory):
    """The pair, with reads for every filter, and a BED."""
    folder = tmp_path_factory.mktemp("untidy")

    def spoil(read):
        rng = random.Random(read.query_name)
        read.flag |= rng.choice([*FLAGS, 1024 + 256, *[0] * 30])
        read.mapping_quality = rng.choice([3, *[60] * 20])

    Regions(REGIONS).write_bed(folder / "regions.bed")
    bams = [rewrite_bam(bam, folder / bam.name, spoil) for bam in (pair.tumor, pair.normal)]
    return *bams, pair.reference, folder / "regions.bed"


@pytest.fixture(scope="module")
def result(untidy):
    output = untidy[0].with_name("calls.vcf")
    return varhone.call_somatic(*untidy[:3], output, regions=untidy[3], callable_depth=25, threads=1)


@pytest.fixture(scope="module")
def stranger(reference):
    return simulate_sample(reference, reference.with_name("stranger.bam"), depth=30, seed=77)


def fate(read):
    flagged = [name for flag, name in FLAGS.items() if read.flag & flag]
    return flagged[0] if flagged else "low_mapq" if read.mapping_quality < 10 else "used"


def fragment_depths(bam):
    depths = {"one": np.zeros(30_000, int), "two": np.zeros(12_000, int)}
    covered = {}
    for read in pysam.AlignmentFile(bam):
        if fate(read) == "used":
            own = covered.setdefault((read.reference_name, read.query_name), set())
            own.update(range(read.reference_start, read.reference_end))
    for (contig, _), positions in covered.items():
        depths[contig][list(positions)] += 1
    return np.concatenate([depths[contig][start:stop] for contig, start, stop in REGIONS])


def test_each_read_over_the_regions_is_counted_once_under_its_filter(untidy, result):
    for role, bam in zip(("tumor", "normal"), untidy, strict=False):
        expected = Counter(
            fate(read)
            for read in pysam.AlignmentFile(bam)
            if any(
                (contig, True) == (read.reference_name, start < end and read.reference_start < stop)
                for contig, start, stop in REGIONS
                for end in [read.reference_start + sum(n for op, n in read.cigartuples if op in (0, 2))]
            )
        )
        assert +Counter(result.details.reads[role]) == expected and len(expected) == 7


def test_depth_and_callable_bases_are_those_of_fragments(untidy, result):
    tumor, normal = map(fragment_depths, untidy[:2])
    assert list(result.details.depth.values()) == pytest.approx([tumor.mean(), normal.mean()], abs=0.03)
    bed = [line[1:] for line in bed_lines(Companions.of(result.output).callable)]
    callable_ = Regions(bed)
    assert bed == list(callable_) and callable_.size == result.burden.callable_bases
    written = np.concatenate([callable_.near(c, np.arange(start, stop)) for c, start, stop in REGIONS])
    # A mate's place is known only by its start, so an indel in it may cost a base.
    assert np.mean(written != ((tumor >= 25) & (normal >= 8))) < 0.003
    assert 0.5 < written.mean() < 0.97 and written.sum() == callable_.size


def test_burden_and_spectrum_count_the_passing_records(pair, result):
    callable_ = Regions(line[1:] for line in bed_lines(Companions.of(result.output).callable))
    passing = [record for record in records(result.output) if record.filter == "PASS"]
    inside = sum(callable_.contains(record.contig, record.pos - 1) for record in passing)
    burden = result.burden
    assert 0 < inside == burden.mutations < len(passing)
    assert burden.low < burden.per_mb == pytest.approx(1e6 * inside / callable_.size, abs=1e-3)
    assert burden.per_mb < burden.high < 2 * burden.per_mb

    expected, fasta = Counter(), pysam.FastaFile(str(pair.reference))
    for record in (record for record in passing if len(record.ref + record.alt) == 2):
        bases = fasta.fetch(record.contig, record.pos - 2, record.pos + 1) + record.alt
        if record.ref in "AG":
            bases = (bases[2::-1] + bases[3]).translate(str.maketrans("ACGT", "TGCA"))
        expected["{0}[{1}>{3}]{2}".format(*bases)] += 1
    assert +Counter(result.details.spectrum) == expected and len(result.details.spectrum) == 96


def test_the_companions_do_not_depend_on_the_cut(untidy, result, tmp_path, monkeypatch):
    monkeypatch.setattr(windows, "WINDOW_BYTES", 1)
    varhone.plan_somatic(*untidy[:3], tmp_path / "plan", regions=untidy[3], callable_depth=25, parts=3)
    for part in (1, 2, 3):
        varhone.run_somatic_part(tmp_path / "plan", part, threads=1)
    gathered = varhone.gather_somatic(tmp_path / "plan", tmp_path / "calls.vcf")
    for ours, theirs in zip(Companions.of(gathered.output), Companions.of(result.output), strict=True):
        assert ours.read_text() == theirs.read_text()


def test_the_summary_loads_and_the_records_convert(result, tmp_path):
    file = summary_path(result.output)
    assert load_summary(file) == result.details
    assert [result.checks[name].status for name in ("identity", "swap", "tumor_in_normal")] == ["pass"] * 3
    frame = result.to_pandas()
    assert frame["pos"].tolist() == [record.pos for record in records(result.output)]
    assert (frame["filter"] == "PASS").sum() == result.passed
    stored = json.loads(file.read_text())
    for change, cause in (({"format_version": 2}, "format version 2"), ({"checks": [1]}, "damaged")):
        (tmp_path / "s.json").write_text(json.dumps(stored | change))
        with pytest.raises(varhone.InputError, match=cause):
            load_summary(tmp_path / "s.json")


def test_two_people_stop_the_run_unless_that_is_meant(pair, stranger, tmp_path):
    command = (
        "somatic",
        "call",
        "-t",
        stranger,
        "-n",
        pair.normal,
        "-r",
        pair.reference,
        "-o",
        tmp_path / "c.vcf",
    )
    ended = run_cli(*command)
    [line] = [line for line in ended.stderr.splitlines() if "compiling" not in line]
    assert ended.returncode == 1 and not list(tmp_path.iterdir())
    assert f"{stranger}: is not of the same person as {pair.normal}" in line
    assert line.endswith("--allow-different-people")

    varhone.plan_somatic(stranger, pair.normal, pair.reference, tmp_path / "plan", parts=1)
    varhone.run_somatic_part(tmp_path / "plan", 1)
    with pytest.raises(varhone.InputError, match="not of the same person"):
        varhone.gather_somatic(tmp_path / "plan", tmp_path / "c.vcf")
    meant = varhone.gather_somatic(tmp_path / "plan", tmp_path / "c.vcf", allow_different_people=True)
    assert meant.checks["identity"].status == "fail" and record_lines(meant.output)


def test_two_people_stop_a_large_run_early(pair, stranger, tmp_path, monkeypatch):
    monkeypatch.setattr(verdicts, "_SITES_FOR_AN_EARLY_STOP", 20)
    done = []
    with pytest.raises(varhone.InputError, match="not of the same person"):
        varhone.call_somatic(
            stranger, pair.normal, pair.reference, tmp_path / "c.vcf", parts=3, threads=1,
            progress=lambda share, total: done.append(share / total),
        )  # fmt: skip
    assert max(done[:-1]) < 0.5


def test_a_swap_and_tumour_in_the_normal_are_warned_of(pair, person, reference, tmp_path, caplog):
    swapped = varhone.call_somatic(pair.normal, pair.tumor, reference, tmp_path / "swapped.vcf")
    assert swapped.checks["swap"].status == "fail" and "look swapped" in caplog.text
    planting = varhone.Planting(min_fraction=0.25, contamination=0.1)
    leaky = varhone.spike(person, reference, tmp_path / "pair", planting=planting)
    check = varhone.call_somatic(*leaky.files[:3], tmp_path / "leaky.vcf").checks["tumor_in_normal"]
    assert (check.status, check.value) == ("warn", pytest.approx(0.1, abs=0.04))


def test_a_companion_never_replaces_an_input(pair, tmp_path):
    bed = tmp_path / "c.vcf.callable.bed"
    bed.write_text("one\t0\t900\n")
    with pytest.raises(varhone.InputError, match="is also an input"):
        varhone.call_somatic(*pair.files[:3], tmp_path / "c.vcf", regions=bed)


@pytest.mark.parametrize("name", ["dream", "contaminated", "mixed"])
def test_real_pairs_are_of_one_person(shared_data, name, tmp_path):
    folder = shared_data / "data/somatic/test" / name
    files = (folder / file for file in ("tumor.bam", "normal.bam", "reference.fa.gz"))
    checks = varhone.call_somatic(*files, tmp_path / "c.vcf", regions=folder / "regions.bed").checks
    doubted = {name for name, check in checks.items() if check.status in ("warn", "fail")}
    expected = {"contaminated": {"tumor_in_normal"}, "mixed": {"foreign_dna_in_tumor"}}.get(name, set())
    assert doubted - {"damage", "callable", "tumor_depth", "normal_depth"} == expected


def test_a_real_father_and_daughter_are_refused(shared_data, tmp_path):
    folder = shared_data / "data/somatic/train/hipstr_str_2x250"
    files = (folder / file for file in ("NA12878.bam", "NA12891.bam", "reference.fa.gz"))
    with pytest.raises(varhone.InputError, match="not of the same person"):
        varhone.call_somatic(*files, tmp_path / "c.vcf")
