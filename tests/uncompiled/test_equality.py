"""Kernels run as Python must do what they do compiled, or covering their lines would show nothing."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.uncompiled import tour
from tests.uncompiled.selection import UNCOMPILED

pytestmark = pytest.mark.skipif(not UNCOMPILED, reason="tests/coverage.sh runs these")


@pytest.fixture(scope="module")
def compiled(tmp_path_factory, pytestconfig):
    folder = tmp_path_factory.mktemp("compiled")
    settings = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_DISABLE_JIT", "COVERAGE_"))}
    command = [sys.executable, "-m", tour.__name__, folder]
    subprocess.run(command, cwd=pytestconfig.rootpath, env=settings, check=True)
    return folder


def contents(folder):
    """A summary names its inputs, which lie in the folder."""
    files = filter(Path.is_file, folder.rglob("*"))
    return {file.relative_to(folder): file.read_bytes().replace(bytes(folder), b"") for file in files}


@pytest.mark.parametrize("stage", tour.STAGES)
def test_every_file_is_the_same_to_the_byte(stage, compiled, tmp_path):
    tour.run(stage, tmp_path)
    ours, theirs = (contents(folder / stage.__name__) for folder in (tmp_path, compiled))
    assert ours.keys() == theirs.keys() != set()
    assert [name for name in ours if ours[name] != theirs[name]] == []
