"""Outputs that cannot be written: a clear error, and nothing lost or half-written."""

import gzip
import multiprocessing
import os
import resource
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import pytest

import varhone


def content(folder):
    """Hidden files, which hold the finished parts of a run to resume, are not outputs."""
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return {
        str(name): path.read_bytes()
        for path in files
        if not str(name := path.relative_to(folder)).startswith(".")
    }


def with_room_for(size, job):
    """For a child, since the limit binds a whole process. Writes past it fail as on a full disk."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
    try:
        job()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)


@pytest.fixture(scope="module")
def child():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


def job_for(lab, output):
    tumor, normal, fasta = lab.bam("tumor"), lab.bam("normal"), lab.fasta()
    if ".vcf" in output.name:
        return partial(varhone.call_somatic, tumor, normal, fasta, output, threads=1)
    if ".tsv" in output.name:
        return partial(varhone.cnv_depth, [tumor, normal], output, window=10, threads=1)
    return partial(varhone.mix, tumor, normal, fasta, output, threads=1)


@pytest.mark.parametrize("name", ["calls.vcf", "calls.vcf.gz", "depth.tsv", "depth.tsv.gz", "pair"])
def test_a_disk_that_fills_at_any_point(lab, child, name):
    (whole := lab.folder / "whole").mkdir()
    child.submit(job_for(lab, whole / name)).result()
    sizes = [len(file) for file in content(whole).values()]
    (folder := lab.folder / "out").mkdir()
    if name != "pair":
        (folder / name).write_text("earlier")
    job, before = job_for(lab, folder / name), content(folder)
    for room in sorted({0, max(sizes) // 2, *(size - 1 for size in sizes)}):
        with pytest.raises(varhone.InputError, match=r"cannot be written.*check the disk's space"):
            child.submit(with_room_for, room, job).result()
        assert content(folder) == before
    job()
    assert content(folder).keys() == content(whole).keys()
    read = gzip.decompress if name.endswith(".gz") else bytes
    assert name == "pair" or read(content(folder)[name]) == read(content(whole)[name])


@pytest.mark.parametrize("name", ["calls.vcf", "depth.tsv"])
def test_an_unwritable_folder_is_refused_before_any_input_is_read(lab, monkeypatch, name):
    (folder := lab.folder / "out").mkdir(mode=0o555)
    if os.access(folder, os.W_OK):  # as root
        monkeypatch.setattr(os, "access", lambda path, mode: path != folder)
    job = job_for(lab, folder / name)
    lab.bam("tumor").write_text("not a BAM")
    with pytest.raises(varhone.InputError, match="its folder is not writable"):
        job()


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("name", ["calls.vcf", "depth.tsv"])
def test_an_output_that_is_an_input_under_another_name(lab, link, name):
    job, before = job_for(lab, lab.folder / name), lab.bam("normal").read_bytes()
    link(lab.folder / "normal.bam", lab.folder / name)
    with pytest.raises(varhone.InputError, match="is also an input"):
        job()
    assert (lab.folder / "normal.bam").read_bytes() == before
