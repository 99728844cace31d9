"""plan, run-part and gather; and that every way of running gives one file."""

import json
import multiprocessing
import os
import shutil
import subprocess
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pysam
import pytest

import varhone
from tests.helpers import record_lines, records
from tests.scaling.conftest import PATCHES
from tests.scaling.rigs import BIN
from varhone.execution.stored import from_text, to_text
from varhone.somatic.batch import load_plan
from varhone.somatic.calling import Learned
from varhone.synth.artefacts import Ffpe, add_artefacts


def by_parts(files, folder, parts=3, **options):
    plan = folder / "plan.json"
    assert varhone.plan_somatic(*files, plan, parts=parts, **options) == parts
    for part in range(parts, 0, -1):
        varhone.run_somatic_part(plan, part, threads=part % 2 + 1)
    return plan


def assert_all_ways_agree(files, folder, **options):
    local = varhone.call_somatic(*files, folder / "local.vcf", **options)
    gathered = varhone.gather_somatic(by_parts(files, folder, **options), folder / "parts.vcf")
    with ThreadPoolExecutor(2) as executor:
        pooled = varhone.call_somatic(*files, folder / "pool.vcf", executor=executor, parts=4, **options)
    for other in (gathered, pooled):
        assert other.output.read_text() == local.output.read_text()
        assert (other.passed, other.filtered) == (local.passed, local.filtered)
    assert local.passed + local.filtered == len(record_lines(local.output)) > 0
    return local.output.read_text()


def test_a_contig_over_512_mb_is_called_like_the_rest_and_gets_a_csi(genome, expected, tmp_path):
    varhone.gather_somatic(by_parts(genome, tmp_path, parts=12), tmp_path / "calls.vcf.gz")
    assert record_lines(tmp_path / "calls.vcf.gz") == record_lines(expected)
    assert (tmp_path / "calls.vcf.gz.csi").exists()
    with pysam.VariantFile(tmp_path / "calls.vcf.gz") as vcf:
        copies = [
            [
                (each.pos - start, each.alts, each.qual)
                for each in vcf.fetch(contig, start + 500, start + 11_500)
            ]
            for _, contig, start in PATCHES
        ]
    assert len(copies[0]) > 10
    assert copies == [copies[0]] * len(PATCHES)


def test_every_option_reaches_the_parts(genome, every_option, tmp_path):
    assert ";CALLERS=a,b" in assert_all_ways_agree(genome, tmp_path, **every_option)


def test_an_imported_model_reaches_the_parts(pair, tmp_path, shared_data):
    varhone.import_model(
        shared_data / "specs/neusomatic-fixtures/random_checkpoint.pth", tmp_path / "x.model"
    )
    (tmp_path / "x.bed").write_text("one\t14000\t19000\ntwo\t0\t3000\n")
    options = {"model": tmp_path / "x.model", "regions": tmp_path / "x.bed", "min_qual": 0}
    assert "libraryArtefacts" not in assert_all_ways_agree(pair.files[:3], tmp_path, **options)


def test_learned_artefacts_reach_the_parts_to_the_bit(pair, tmp_path):
    tumor = add_artefacts(pair.tumor, pair.reference, tmp_path / "tumor.bam", [Ffpe(0.02)])
    assert "LowQual;Damage" in assert_all_ways_agree((tumor, *pair.files[1:3]), tmp_path)
    text = to_text(load_plan(tmp_path / "plan.json").brief.learned)
    assert to_text(from_text(Learned, text, tmp_path)) == text


def test_a_process_pool_works_from_relative_paths(genome, expected, tmp_path, monkeypatch):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        assert executor.submit(os.getcwd).result() != str(genome[0].parent)
        monkeypatch.chdir(genome[0].parent)
        varhone.call_somatic(*(file.name for file in genome), tmp_path / "a.vcf", executor=executor, parts=3)
        assert (tmp_path / "a.vcf").read_text() == expected.read_text()

        executor.submit(os._exit, 137).exception()
        with pytest.raises(varhone.WorkerKilledError):
            varhone.call_somatic(*genome, tmp_path / "b.vcf", executor=executor)
    assert all(path.name.startswith("a.vcf") for path in tmp_path.iterdir())


def test_gather_refuses_parts_that_are_missing_damaged_or_of_another_plan(pair, calls, tmp_path):
    plan, output = by_parts(pair.files[:3], tmp_path), tmp_path / "calls.vcf"
    second = tmp_path / "plan.json.parts/2.part"
    whole = second.read_bytes()

    def refusal():
        with pytest.raises(varhone.InputError) as raised:
            varhone.gather_somatic(plan, output)
        assert not output.exists()
        return str(raised.value)

    second.unlink()
    assert "lacks 1 of its 3 parts (2)" in refusal()
    shutil.copy(second.with_name("1.part"), second)
    assert "lacks 1 of its 3 parts (2)" in refusal()
    for damaged in (whole[:-1], whole[:-20] + bytes([whole[-20] ^ 1]) + whole[-19:]):
        second.write_bytes(damaged)
        assert f"{second}: is not the file of a part, or is damaged" in refusal()
    second.write_bytes(whole.replace(b"parts 2", b"parts 3"))
    assert "has format version 3" in refusal()
    second.unlink()
    varhone.plan_somatic(*pair.files[:3], tmp_path / "other.json", parts=3, min_qual=3)
    varhone.run_somatic_part(tmp_path / "other.json", 2, second)
    assert "they differ in min_qual;" in refusal()

    untouched = second.with_name("1.part").stat()
    files = [varhone.run_somatic_part(plan, part) for part in (3, 1, 2)]
    assert os.path.samestat(files[1].stat(), untouched)
    assert record_lines(varhone.gather_somatic(plan, output, parts=files).output) == record_lines(calls)


def test_a_part_refuses_a_changed_input_or_plan(pair, tmp_path):
    bed, plan = tmp_path / "x.bed", tmp_path / "plan.json"
    bed.write_text("one\t0\t900\n")
    assert varhone.plan_somatic(*pair.files[:3], plan, regions=bed) == 1
    stored = json.loads(plan.read_text())
    bed.write_text("one\t0\t800\n")
    for change, part, cause in [
        ({}, 1, "regions: not the same"),
        ({}, 0, "from 1 to 1"),
        ({}, 2, "from 1 to 1"),
        ({"format_version": 2}, 1, "has format version 2"),
        ({"varhone": "0.0.1"}, 1, "was made by varhone 0.0.1"),
        ({"content": stored["content"] | {"parts": [[]]}}, 1, "was edited or damaged"),
    ]:
        plan.write_text(json.dumps(stored | change))
        with pytest.raises(varhone.InputError, match=cause):
            varhone.run_somatic_part(plan, part)
    assert sorted(tmp_path.iterdir()) == [plan, bed]


def test_the_snakemake_workflow(genome, expected, tmp_path):
    (tmp_path / "a b.bed").write_text("small1\t0\t12000\nsmall3\t0\t12000\n")
    config = dict(zip(("tumor", "normal", "reference"), map(str, genome), strict=True))
    config |= {"regions": "a b.bed", "output": "calls.vcf.gz", "parts": 2, "options": ["--min-mapq", 10]}
    (tmp_path / "config.json").write_text(json.dumps(config))
    snakefile = Path(__file__).parents[2] / "workflows/Snakefile"
    ended = subprocess.run(
        [BIN / "snakemake", "-s", snakefile, "-c2", "--scheduler=greedy", "--configfile=config.json"],
        cwd=tmp_path, capture_output=True, text=True,
        env={**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}", "XDG_CACHE_HOME": str(tmp_path / "cache")},
    )  # fmt: skip
    assert ended.returncode == 0, ended.stderr
    assert records(tmp_path / "calls.vcf.gz") == [
        r for r in records(expected) if r.contig in ("small1", "small3")
    ]
