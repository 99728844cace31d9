"""The CNV commands, end to end, on files and folders as people have them."""

import gzip
import logging
import multiprocessing
import os
import re
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pysam
import pytest

import varhone
from tests.cnv.lab import Lab
from tests.real_files.test_outputs import content, with_room_for
from varhone.cnv.calls import DEL, DUP, NO_CALL
from varhone.cnv.depth_files import load_depth
from varhone.cnv.depth_matrix import write_matrix
from varhone.cnv.panel import load_panel
from varhone.synth.cohorts import write_calls
from varhone.synth.simulate import simulate_sample

ODD = "HLA-A*01:01"
NAMES = ["Zoë A.1", "007", "B-2"]
SITES = [(0, 100, DEL), (1, 420, DUP), (2, 200, DEL)]
JUDGED = [("Zoë A.1", DEL, 1), ("007", DUP, 3), ("B-2", NO_CALL, 2)]


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path, 10, {"1": 400, ODD: 100})
    lab.cohort.samples[:3] = NAMES
    lab.change(0, 100, 0.5)
    lab.change(1, 420, 1.5)
    return lab


def calls_of(lab, change=lambda call: call):
    return write_calls(lab.folder / "calls.tsv", [change(lab.call(*site)) for site in SITES])


def polished(lab, calls, depth, name="polished.tsv", **options):
    verdicts = varhone.polish_cnv([calls], depth, lab.folder / name, threads=1, **options).verdicts
    return [(verdict.original.sample, verdict.call, verdict.copy_number) for verdict in verdicts]


def with_chr(table):
    """Also with its rows in the opposite order."""
    rows = table.read_text().splitlines(keepends=True)
    table.write_text("".join([*rows[:4], *(re.sub("^1\t", "chr1\t", row) for row in rows[:3:-1])]))
    return table


def test_odd_contig_and_sample_names_pass_through_to_the_vcf(lab):
    regions = lab.folder / "regions.csv"
    rows = (
        f"{s},{c}:{start + 1}-{end},{kind}\n" for s, c, start, end, kind, *_ in (lab.call(*x) for x in SITES)
    )
    regions.write_text("sample,region,type\n" + "".join(rows))
    assert polished(lab, regions, [lab.matrix()], "polished.vcf.gz") == JUDGED
    with pysam.VariantFile(str(lab.folder / "polished.vcf.gz")) as vcf:
        [record] = vcf.fetch(ODD)
        assert (record.pos, record.stop, record.samples["007"]["CN"]) == (*lab.call(*SITES[1])[2:4], 3)
    found = varhone.call_cnv([lab.matrix()], lab.folder / "called.tsv", threads=1).verdicts
    assert {lab.call(*site)[:5] for site in SITES[:2]} <= {verdict.original[:5] for verdict in found}


def test_files_with_other_contig_styles_and_orders_give_the_same_verdicts(lab, caplog):
    caplog.set_level(logging.INFO)
    assert polished(lab, calls_of(lab), [lab.matrix()]) == JUDGED
    clean = (lab.folder / "polished.tsv").read_text()
    calls = calls_of(
        lab, lambda call: call._replace(contig=call.contig.replace("1", "chr1", call.contig == "1"))
    )
    halves = [lab.matrix(slice(0, 5), "a.tsv"), with_chr(lab.matrix(slice(5, None), "b.tsv"))]
    polished(lab, calls, halves)
    assert (lab.folder / "polished.tsv").read_text() == clean
    assert "calls.tsv: its chr1 is the 1 of the depth" in caplog.text
    assert re.search(r"b\.tsv: its chr1 is the 1 of .*a\.tsv", caplog.text)

    varhone.cnv_panel([with_chr(lab.matrix(slice(3, None), "b.tsv"))], lab.folder / "kit.panel")
    assert polished(lab, calls, [lab.matrix(slice(0, 3))], panel=lab.folder / "kit.panel") == JUDGED
    assert re.search(r"depth\.tsv: its 1 is the chr1 of .*kit\.panel", caplog.text)


def test_an_untidy_bed_of_targets_gives_the_same_verdicts(lab):
    polished(lab, calls_of(lab), [lab.matrix()])
    clean = (lab.folder / "polished.tsv").read_text()
    rows = ["\t".join(row.split("\t")[:3]) for row in lab.matrix().read_text().splitlines()[4:]]
    text = "\r\n".join(["track name=kit", "chrom\tstart\tend", *rows[::-1], *rows[:9]])
    (lab.folder / "kit.bed.gz").write_bytes(gzip.compress(text.encode()))
    polished(lab, calls_of(lab), [lab.matrix()], targets=lab.folder / "kit.bed.gz")
    assert (lab.folder / "polished.tsv").read_text() == clean


def test_contigs_that_match_nothing_are_no_success(lab):
    with pytest.raises(varhone.InputError, match=r"NC_000001\.10:.* falls on no target"):
        polished(lab, calls_of(lab, lambda call: call._replace(contig="NC_000001.10")), [lab.matrix()])
    (lab.folder / "kit.bed").write_text("NC_000001.10\t5\t9\n")
    with pytest.raises(varhone.InputError, match=r"0 of the 1 targets .*on NC_000001\.10; it has 1, HLA"):
        polished(lab, calls_of(lab), [lab.matrix()], targets=lab.folder / "kit.bed")


def test_names_that_r_has_rewritten_find_their_samples(lab, caplog):
    caplog.set_level(logging.INFO)
    in_r = dict(zip(NAMES, ["Zoë.A.1.bam", "X007.bam", "B.2.bam"], strict=True))
    calls = calls_of(lab, lambda call: call._replace(sample=in_r[call.sample]))
    assert polished(lab, calls, [lab.matrix()]) == JUDGED
    assert "its sample 'Zoë.A.1.bam' is taken to be 'Zoë A.1', and so on" in caplog.text


def test_merged_calls_do_not_depend_on_their_order_or_hide_an_unassessed_one(lab):
    call = lab.call(*SITES[0])
    calls = [call._replace(start=call.start - 50), call, call._replace(start=0, end=10**7)]
    for order in (calls, calls[::-1]):
        verdicts = lab.polish(*order, merge=True).verdicts
        assert {(each.original[2:4], each.copy_number) for each in verdicts} == {
            (call[2:4], 1),
            ((0, 10**7), None),
        }


def test_a_bam_is_counted_with_the_mapq_of_what_it_is_compared_with(reference, tmp_path):
    (bed := tmp_path / "kit.bed").write_text(
        "".join(f"one\t{at}\t{at + 200}\n" for at in range(0, 25_000, 500))
    )
    bams = [simulate_sample(reference, tmp_path / f"{seed}.bam", depth=10, seed=seed) for seed in range(3)]
    varhone.cnv_depth(bams[:2], tmp_path / "m.tsv", targets=bed, min_mapq=0)
    varhone.cnv_panel([tmp_path / "m.tsv"], tmp_path / "kit.panel")
    assert load_depth([tmp_path / "m.tsv", bams[2]]).min_mapq == 0
    assert load_depth(bams[2:], like=load_panel(tmp_path / "kit.panel")).min_mapq == 0
    varhone.cnv_depth(bams[2:], tmp_path / "new.tsv", targets=bed)
    for depth, panel in ((["m.tsv", "new.tsv"], None), (["new.tsv"], tmp_path / "kit.panel")):
        with pytest.raises(
            varhone.InputError, match=r"new\.tsv: holds reads of MAPQ 20 or more, but .* 0 or"
        ):
            varhone.call_cnv([tmp_path / name for name in depth], tmp_path / "cnvs.tsv", panel=panel)


def test_windows_keep_their_measure_on_the_way_to_a_panel(lab):
    starts = np.arange(500) * 1000
    windows = replace(lab.cohort, targets=replace(lab.targets, starts=starts, ends=starts + 1000))
    lab.depth[:, np.arange(500) % 3 > 0] = 0
    for measure in ("reads", "mean"):
        write_matrix(lab.folder / f"{measure}.tsv", windows, measure, 20)
    varhone.cnv_panel([lab.folder / "reads.tsv"], lab.folder / "kit.panel")
    with pytest.raises(varhone.InputError, match="holds mean depths, but"):
        varhone.call_cnv([lab.folder / "mean.tsv"], lab.folder / "cnvs.tsv", panel=lab.folder / "kit.panel")


def job_for(lab, command, output, depth=None):
    depth = [depth or lab.matrix()]
    if command == "polish":
        return partial(varhone.polish_cnv, [calls_of(lab)], depth, output, threads=1)
    return partial({"call": varhone.call_cnv, "panel": varhone.cnv_panel}[command], depth, output, threads=1)


@pytest.fixture(scope="module")
def child():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("polish", "o.tsv"),
        ("polish", "o.vcf.gz"),
        ("polish", "o.txt"),
        ("call", "o.bed"),
        ("panel", "o.panel"),
    ],
)
def test_a_full_disk_loses_nothing(lab, child, command, name):
    (folder := lab.folder / "out").mkdir()
    job = job_for(lab, command, folder / name)
    child.submit(job).result()
    before = content(folder)
    for room in (0, len(before[name]) - 1):
        with pytest.raises(varhone.InputError, match=r"cannot be written.*check the disk's space"):
            child.submit(with_room_for, room, job).result()
        assert content(folder) == before and len(list(folder.iterdir())) == len(before)


@pytest.mark.parametrize("command", ["polish", "call", "panel"])
def test_a_bad_output_is_refused_before_the_depth_is_read(lab, monkeypatch, command):
    (depth := lab.folder / "depth.tsv").write_text("no depth")
    (folder := lab.folder / "out").mkdir(mode=0o555)
    if os.access(folder, os.W_OK):  # as root
        monkeypatch.setattr(os, "access", lambda path, mode: path != folder)
    (lab.folder / "link.tsv").symlink_to(depth)
    causes = {"out/o.tsv": "is not writable", "none/o.tsv": "does not exist", "link.tsv": "is also an input"}
    for name, cause in causes.items():
        with pytest.raises(varhone.InputError, match=cause):
            job_for(lab, command, lab.folder / name, depth)()
    assert depth.read_text() == "no depth"


@pytest.mark.parametrize("command", ["polish", "call", "panel"])
def test_an_output_never_replaces_a_file_of_a_folder_of_depth(lab, command):
    (lab.folder / "run").mkdir()
    before = (matrix := lab.matrix(name="run/cohort.tsv")).read_bytes()
    with pytest.raises(varhone.InputError, match="is also an input"):
        job_for(lab, command, matrix, matrix.parent)()
    assert matrix.read_bytes() == before


def test_one_path_stands_for_a_list_of_one(lab):
    result = varhone.polish_cnv(str(calls_of(lab)), lab.matrix(), lab.folder / "polished.tsv")
    assert [verdict.call for verdict in result.verdicts] == [DEL, DUP, NO_CALL]


def test_a_link_to_a_folder_above_repeats_no_call(lab):
    (folder := lab.folder / "calls").mkdir()
    calls_of(lab).rename(folder / "calls.tsv")
    for name in ("latest", "last"):
        (folder / name).symlink_to(folder)
    assert polished(lab, folder, [lab.matrix()]) == JUDGED


@pytest.mark.parametrize("name", ["23", "chr23", "NC_000023.11"])
def test_an_x_under_another_name_is_not_taken_for_an_autosome(tmp_path, name):
    lab = Lab(tmp_path, 10, {"1": 400, "X": 100})
    lab.targets.contigs[1] = name
    with pytest.raises(varhone.InputError, match=f"contig {name} looks like the human X"):
        lab.polish(lab.call(0, 100, DEL))
