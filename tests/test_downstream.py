"""Our outputs, read by the tools that labs give them to."""

import json
import re
import shutil
import subprocess
import sys
from operator import itemgetter
from urllib.parse import unquote

import cyvcf2
import numpy as np
import pysam
import pytest

import varhone
from tests.helpers import record_lines, rewrite_bam
from tests.programs import program
from varhone.cnv.calls import CnvCall
from varhone.cnv.depth_matrix import write_matrix
from varhone.synth.cnvs import plant_cnvs
from varhone.synth.cohorts import simulate_cohort, write_calls
from varhone.synth.mock_callers import mock_calls

SOMATIC = ["somatic", "asked"]
CNV = ["polished", "merged", "called"]
ODD_NAME = "Zoë 1;a=b,c"


@pytest.fixture(scope="module")
def somatic(calls, reference):
    return calls, reference


@pytest.fixture(scope="module")
def panel(pair, tmp_path_factory):
    """Of the tumour itself, so that it filters the calls in its one region."""
    folder = tmp_path_factory.mktemp("panel")
    (folder / "some.bed").write_text("two\t0\t6000\n")
    output = folder / "panel.vcf.gz"
    varhone.somatic_panel([pair.tumor], pair.reference, output, regions=folder / "some.bed", min_samples=1)
    return output, pair.reference


@pytest.fixture(scope="module")
def asked(pair, panel, tmp_path_factory):
    """With every kind of record, and a tumour whose name is awkward."""
    folder, bases = tmp_path_factory.mktemp("asked"), pysam.FastaFile(str(pair.reference)).fetch("one")
    alleles = [(at + 1, bases[at : at + 6], bases[at] + bases[at + 3 : at + 6]) for at in range(0, 9000, 700)]
    alleles += [(at + 1, bases[at], "ACGT".replace(bases[at], "")[0]) for at in (0, 5000, len(bases) - 1)]
    rows = [f"one\t{position}\t.\t{ref}\t{alt}\t.\t.\t.\n" for position, ref, alt in alleles]
    (folder / "sites.vcf").write_text("".join(rows))
    tumor = rewrite_bam(
        pair.tumor, folder / "tumor.bam", change_header=lambda header: header["RG"][0].update(SM=ODD_NAME)
    )
    options = {"force_call": folder / "sites.vcf", "germline_sites": True, "panel": panel[0], "threads": 1}
    vcf = varhone.call_somatic(tumor, pair.normal, pair.reference, folder / "asked.vcf.gz", **options).output
    assert all(
        mark in "".join(record_lines(vcf)) for mark in ("FORCED", "Germline", "PanelOfNormals", "PASS")
    )
    return vcf, pair.reference


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder, generator = tmp_path_factory.mktemp("cohort"), np.random.default_rng(3)
    cohort, _ = plant_cnvs(*simulate_cohort(12, {"chr1": 1200, "chrX": 200}, seed=3), generator)
    cohort.samples[0] = ODD_NAME
    write_matrix(folder / "depth.tsv", cohort, "reads", 0)
    off_target = CnvCall(ODD_NAME, "chr1", 0, 500, "DEL")
    write_calls(folder / "calls.tsv", [*mock_calls(cohort, generator), off_target])
    targets = cohort.targets
    with (folder / "ref.fa").open("w") as fasta, (folder / "kit.bed").open("w") as bed:
        for contig in targets.contigs:
            rows = targets.on(contig)
            bases = generator.choice(list(b"ACGTacgt"), targets.ends[rows[-1]]).astype(np.uint8)
            fasta.write(f">{contig}\n{bases.tobytes().decode()}\n")
            bed.writelines(f"{contig}\t{targets.starts[i]}\t{targets.ends[i]}\tG{i // 9}\n" for i in rows)
    pysam.faidx(str(folder / "ref.fa"))
    return folder


def cnv_job(function, cohort, name, *calls, **options):
    given = {"targets": cohort / "kit.bed", "reference": cohort / "ref.fa", "threads": 1}
    result = function(*calls, [cohort / "depth.tsv"], cohort / name, **given, **options)
    return result.output, given["reference"]


@pytest.fixture(scope="module")
def polished(cohort):
    return cnv_job(varhone.polish_cnv, cohort, "polished.vcf.gz", [cohort / "calls.tsv"])


@pytest.fixture(scope="module")
def merged(cohort):
    return cnv_job(varhone.polish_cnv, cohort, "merged.vcf.gz", [cohort / "calls.tsv"], discover=True)


@pytest.fixture(scope="module")
def called(cohort):
    return cnv_job(varhone.call_cnv, cohort, "called.vcf.gz")


@pytest.fixture
def vcf(request):
    return request.getfixturevalue(request.param)[0]


def bcftools(*arguments):
    """What it prints. It only warns of much that is wrong, such as an undeclared key."""
    result = subprocess.run([program("bcftools"), *arguments], capture_output=True, text=True, check=True)
    assert [line for line in result.stderr.splitlines() if not line.startswith("Lines ")] == []
    return result.stdout.splitlines()


def sites(lines):
    return [line.split("\t")[:5] for line in lines if not line.startswith("#")]


@pytest.mark.parametrize("output", [*SOMATIC, "panel", *CNV])
def test_bcftools_converts_indexes_and_normalises_without_a_change(request, output, tmp_path):
    vcf, reference = request.getfixturevalue(output)
    written, bcf = sites(record_lines(vcf)), tmp_path / "calls.bcf"
    assert len(written) > 10
    bcftools("view", "-Ob", "-o", bcf, vcf)
    bcftools("index", bcf)
    bcftools("index", "-o", tmp_path / "calls.csi", vcf)
    assert bcftools("view", "-H", bcf) == bcftools("view", "-H", vcf)
    assert sites(bcftools("norm", "-c", "e", "-f", reference, vcf)) == written
    last_contig = written[-1][0]
    through_our_index = sites(bcftools("view", "-r", last_contig, vcf))
    assert through_our_index == [site for site in written if site[0] == last_contig]


@pytest.mark.parametrize("vcf", [*SOMATIC, "panel", *CNV], indirect=True)
def test_the_header_is_one_that_igv_reads(vcf):
    first, *lines = pysam.TabixFile(str(vcf), encoding="utf-8").header
    assert first == "##fileformat=VCFv4.2"
    keys = [line for line in lines if line.startswith(("##INFO", "##FORMAT"))]
    assert keys
    assert all(re.fullmatch(r'##\w+=<ID=\w+,Number=[^,]+,Type=\w+,Description="[^"]+">', key) for key in keys)


@pytest.mark.parametrize("vcf", SOMATIC, indirect=True)
def test_cyvcf2_finds_what_somatic_tools_look_for(vcf):
    reader = cyvcf2.VCF(vcf)
    assert reader.samples == ["TUMOR", "NORMAL"]
    records = list(reader)
    assert len(records) == len(record_lines(vcf))
    for record in records:
        [alt] = record.ALT
        assert re.fullmatch("[ACGTN]+", record.REF + alt)
        assert record.FORMAT[:4] == ["GT", "AD", "DP", "AF"]
        counts, depths = record.format("AD"), record.format("DP")[:, 0]
        assert (counts.sum(axis=1) <= depths).all()
        # PCGR reads these from INFO alone.
        assert [record.INFO["TDP"], record.INFO["NDP"]] == depths.tolist()
        fractions = [record.INFO.get("TVAF") or 0, record.INFO.get("NVAF") or 0]
        assert fractions == pytest.approx(counts[:, 1] / depths.clip(1), abs=1e-3)
        # PureCN goes by the flag, and SomaticSeq takes any record without LowQual for a call.
        passed = record.FILTERS == ["PASS"]
        assert bool(record.INFO.get("SOMATIC")) == passed == ("LowQual" not in record.FILTERS)
    # PureCN takes the sample with fewer 0/0 for the tumour.
    tumor, normal = np.sum([record.gt_types == reader.HOM_REF for record in records], axis=0)
    assert tumor < normal


@pytest.mark.parametrize("vcf", CNV, indirect=True)
def test_cyvcf2_finds_what_cnv_tools_look_for(vcf):
    reader = cyvcf2.VCF(vcf)
    assert ODD_NAME in reader.samples
    records = list(reader)
    assert {record.INFO["SVTYPE"] for record in records} == {"DEL", "DUP"}
    for record in records:
        kind, length = record.INFO["SVTYPE"], record.INFO["SVLEN"]
        assert (record.ALT, length < 0) == ([f"<{kind}>"], kind == "DEL")
        assert record.end - record.POS == abs(length) - (record.POS == 1)  # no base precedes the first
        # AnnotSV takes the first match anywhere in the line.
        assert len(re.findall("SVTYPE=|SVLEN=", str(record))) == 2
        if (copies := record.INFO.get("CN")) is not None:
            assert record.format("CN")[reader.samples.index(unquote(record.INFO["SAMPLE"]))] == copies


def test_multiqc_shows_every_samples_values(somatic, asked, called, tmp_path):
    summaries = []
    for vcf, _ in (somatic, asked, called):
        shutil.copy(f"{vcf}_mqc.json", tmp_path)
        summaries.append(json.loads(vcf.with_name(f"{vcf.name}.summary.json").read_text()))
    offline = "--no-version-check", "--no-ai", "--no-megaqc-upload"
    subprocess.run([sys.executable, "-m", "multiqc", *offline, "--strict", "."], cwd=tmp_path, check=True)
    tables = json.loads((tmp_path / "multiqc_data/multiqc_data.json").read_text())["report_saved_raw_data"]

    *pairs, cohort = summaries
    shown = tables["multiqc_varhone_somatic_table"]
    assert set(shown) == {"tumor", ODD_NAME}
    for summary in pairs:
        expected = {
            check["name"]: check["value"] for check in summary["checks"] if check["value"] is not None
        }
        expected |= {"passed": summary["calls"]["passed"], "mutations_per_mb": summary["burden"]["per_mb"]}
        assert expected.items() <= shown[summary["samples"]["tumor"]].items()
    shown = tables["multiqc_varhone_cnv_table"]
    columns = itemgetter("status", "sex", "calls", "noise")
    assert {name: columns(row) for name, row in shown.items()} == {
        row["sample"]: columns(row) for row in cohort["samples"]
    }
    assert len(shown) == 12
