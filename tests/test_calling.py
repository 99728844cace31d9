"""The calling job as a whole, on a simulated pair."""

import random
import shutil
import subprocess
import sys

import pysam
import pysam.bcftools
import pytest

import varhone
from tests.helpers import record_lines, records, rewrite_bam
from varhone.execution import plan
from varhone.somatic import calling
from varhone.somatic.scanning import windows


@pytest.fixture
def call(pair, tmp_path):
    def run(tumor=pair.tumor, normal=pair.normal, reference=pair.reference, name="calls.vcf", **options):
        return record_lines(varhone.call_somatic(tumor, normal, reference, tmp_path / name, **options).output)

    return run


def test_planted_variants_are_found(pair, calls):
    for score in varhone.evaluate_somatic(calls, pair.truth, pair.reference, regions=pair.regions)[:2]:
        assert score.truth > 30
        assert score.recall > 0.85
        assert score.fp <= 1


def test_near_misses_are_kept_and_filtered(calls):
    threshold = varhone.load_model(varhone.models.file.SHORT_READ_MODEL).thresholds["pass_qual"]
    assert {
        (record.filter, record.qual >= threshold) for record in records(calls) if ";" not in record.filter
    } == {
        ("PASS", True),
        ("LowQual", False),
    }


def test_htslib_reads_the_output_and_finds_it_normalised(pair, calls):
    with pysam.VariantFile(calls) as vcf:
        assert vcf.header.version == "VCFv4.2"
        assert list(vcf.header.samples) == ["TUMOR", "NORMAL"]
        found = list(vcf.fetch("two"))
        assert found
        for record in found:
            tumor = record.samples["TUMOR"]
            assert list(record.format) == ["GT", "AD", "DP", "AF"]
            assert record.info["TDP"] == tumor["DP"] >= sum(tumor["AD"])
            assert tumor["AF"][0] == pytest.approx(tumor["AD"][1] / tumor["DP"], abs=1e-4)
            assert ("SOMATIC" in record.info) == ("PASS" in record.filter)
    normalised = pysam.bcftools.norm("-c", "e", "-f", str(pair.reference), str(calls)).splitlines()
    alleles = [line.split("\t")[:5] for line in normalised if not line.startswith("#")]
    assert alleles == [line.split("\t")[:5] for line in record_lines(calls)]


@pytest.mark.parametrize(("threads", "part", "window"), [(2, 10**6, 10**9), (1, 777, 10**9), (3, 9001, 1)])
def test_records_do_not_depend_on_threads_parts_or_windows(call, monkeypatch, threads, part, window):
    whole = call(threads=1, min_qual=0)
    monkeypatch.setattr(plan, "SPAN_BASES", part)
    monkeypatch.setattr(windows, "WINDOW_BYTES", window)
    assert call(threads=threads, min_qual=0) == whole


def test_a_record_does_not_depend_on_other_regions(call, calls, tmp_path):
    lines = record_lines(calls)
    chosen = random.Random(0).sample(lines, 12)
    sites = [line.split("\t")[:2] for line in chosen]
    (tmp_path / "sites.bed").write_text(
        "".join(f"{contig}\t{int(pos) - 1}\t{pos}\n" for contig, pos in sites)
    )
    assert call(regions=tmp_path / "sites.bed") == [line for line in lines if line.split("\t")[:2] in sites]


def test_cram_csi_and_bgzipped_fasta_give_the_same_records(pair, call, calls, tmp_path):
    moved = shutil.copy(pair.reference, tmp_path / "gone.fa")
    cram, bam, fasta = tmp_path / "t.cram", tmp_path / "n.bam", tmp_path / "ref.fa.gz"
    pysam.view("-C", "-T", str(moved), "-o", str(cram), str(pair.tumor), catch_stdout=False)
    pysam.index(str(cram))
    moved.write_text(moved.read_text().lower())
    pysam.tabix_compress(str(moved), str(fasta))
    pysam.faidx(str(fasta))
    moved.unlink()
    pysam.index("-c", str(shutil.copy(pair.normal, bam)))
    assert call(cram, bam, fasta, threads=2) == record_lines(calls)


def test_tags_and_the_proper_pair_flag_are_not_needed(pair, call, calls, tmp_path):
    def strip(read):
        read.set_tags([])
        read.is_proper_pair = False

    bams = [
        rewrite_bam(bam, tmp_path / bam.name, strip, lambda header: header.pop("RG"))
        for bam in pair.files[:2]
    ]
    assert call(*bams) == record_lines(calls)


def test_no_calls_gives_a_header_and_an_index(pair, call, tmp_path, caplog):
    with pysam.AlignmentFile(pair.tumor) as bam:
        pysam.AlignmentFile(tmp_path / "empty.bam", "wb", template=bam).close()
    pysam.index(str(tmp_path / "empty.bam"))
    assert call(tmp_path / "empty.bam", name="none.vcf.gz") == []
    assert "empty.bam has no reads" in caplog.text
    with pysam.VariantFile(tmp_path / "none.vcf.gz") as vcf:
        assert list(vcf.fetch("one")) == []


def test_a_sample_name_stays_text_in_the_header(pair, call, tmp_path):
    name = 'a",b=<c>\\'
    call(
        rewrite_bam(
            pair.tumor, tmp_path / "t.bam", change_header=lambda header: header["RG"][0].update(SM=name)
        )
    )
    with pysam.VariantFile(tmp_path / "calls.vcf") as vcf:
        tumor = next(line for line in vcf.header.records if line.key == "SAMPLE")
        assert dict(tumor) == {"ID": "TUMOR", "SampleName": r'"a\",b=<c>\\"'}


@pytest.mark.parametrize("threads", [1, 2])
def test_a_failed_worker_fails_the_run_and_spares_the_old_output(call, monkeypatch, tmp_path, threads):
    def fail_on_second_contig(cascade, window):
        if window.contig == "two":
            raise MemoryError
        return []

    (tmp_path / "calls.vcf").write_text("earlier")
    monkeypatch.setattr(calling.Cascade, "__call__", fail_on_second_contig)
    with pytest.raises(MemoryError):
        call(threads=threads)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"calls.vcf": "earlier"}


def test_calling_imports_no_torch_and_starts_no_telemetry(pair, tmp_path):
    script = "import sys, varhone; varhone.call_somatic(*sys.argv[1:]); print('torch' in sys.modules)"
    command = [sys.executable, "-c", script, *pair.files[:3], tmp_path / "calls.vcf"]
    (tmp_path / "home").mkdir()
    assert subprocess.check_output(command, text=True, env={"HOME": str(tmp_path / "home")}) == "False\n"
    assert not list((tmp_path / "home").iterdir())  # onnxruntime's telemetry would keep its queue here
