"""Pairs and models that cannot be written: one line, and nothing lost or half-written."""

import errno
import os
import resource
from contextlib import contextmanager
from functools import partial

import pytest

import varhone
from tests.test_importing import checkpoint, saved
from varhone.synth.simulate import simulate_sample


@pytest.fixture(scope="module")
def jobs(sample, small):
    """Each as a function of its output, and one of its inputs."""
    bam, genome = sample
    donor = simulate_sample(genome, bam.with_name("b.bam"), depth=20, read_length=100, seed=4)
    weights = saved(bam.parent, checkpoint())
    return {
        "spike": (partial(varhone.spike, bam, genome, threads=1), bam),
        "mix": (partial(varhone.mix, bam, donor, genome, threads=1), donor),
        "train": (partial(varhone.train_somatic, [small.tumor.parent], epochs=1, threads=1), small.regions),
        "import": (partial(varhone.import_model, weights), weights),
    }


@pytest.fixture(params=["spike", "mix", "train", "import"])
def job(request, jobs):
    return jobs[request.param]


@contextmanager
def room_for(size):
    """Writes past it fail as on a full disk."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def test_a_full_disk_leaves_no_output_and_a_second_run_is_as_if_it_were_the_first(job, tmp_path):
    run, whole, output = job[0], tmp_path / "whole", tmp_path / "output"
    run(whole)
    with pytest.raises(varhone.InputError, match=r"cannot be written.*disk's space"), room_for(5000):
        run(output)
    assert {path.name for path in tmp_path.iterdir()} <= {"whole", "output.work"}
    run(output)
    assert contents(output) == contents(whole)


def contents(path):
    return [file.read_bytes() for file in (sorted(path.iterdir()) if path.is_dir() else [path])]


def test_a_folder_that_cannot_be_written(job, tmp_path, monkeypatch):
    def refuse(path, *_):
        raise PermissionError(errno.EACCES, "Permission denied", path)

    tmp_path.chmod(0o555)
    if os.access(tmp_path, os.W_OK):  # as root
        monkeypatch.setattr(os, "access", lambda path, mode: path != tmp_path)
        monkeypatch.setattr(os, "mkdir", refuse)
    with pytest.raises(varhone.InputError, match=r"output: .*(not writable|Permission denied)"):
        job[0](tmp_path / "output")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_output_that_is_an_input(job, link, tmp_path):
    run, source = job
    before = source.read_bytes()
    link(source, tmp_path / "output")
    with pytest.raises(varhone.InputError, match=r"is also an input|already exists"):
        run(tmp_path / "output")
    assert source.read_bytes() == before
