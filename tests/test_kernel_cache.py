"""Where compiled kernels are kept. A path under a file stands for a folder that not even root can write."""

import os
import tempfile

import pytest

from varhone import compiled

cache_folder = compiled._cache_folder.__wrapped__


@pytest.fixture
def blocked(tmp_path, monkeypatch):
    """No folder is writable, until a test says otherwise."""
    (file := tmp_path / "file").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(compiled, "_PACKAGE", file)
    monkeypatch.setattr(tempfile, "tempdir", str(file))
    for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.setenv(name, str(file))
    return monkeypatch


def test_each_place_is_preferred_to_the_one_before(blocked, tmp_path):
    assert cache_folder("stamp") is None
    blocked.setattr(tempfile, "tempdir", str(tmp_path))
    assert cache_folder("stamp") == tmp_path / f"varhone-{os.getuid()}/stamp"
    blocked.delenv("XDG_CACHE_HOME")
    blocked.setenv("HOME", str(tmp_path))
    assert cache_folder("stamp") == tmp_path / ".cache/varhone/stamp"
    blocked.setattr(compiled, "_PACKAGE", tmp_path)
    assert cache_folder("stamp") == tmp_path / "__pycache__/stamp"
    blocked.setenv("NUMBA_CACHE_DIR", "chosen")
    assert cache_folder("stamp") == tmp_path / "chosen/varhone/stamp"


def test_a_temporary_folder_that_others_can_write_is_not_used(blocked, tmp_path):
    blocked.setattr(tempfile, "tempdir", str(tmp_path))
    (shared := tmp_path / f"varhone-{os.getuid()}").mkdir()
    shared.chmod(0o777)
    assert cache_folder("stamp") is None


def test_a_user_without_a_home_gets_no_folder_named_tilde(blocked, tmp_path):
    blocked.delenv("XDG_CACHE_HOME")
    blocked.delenv("HOME")
    blocked.setattr(os, "getuid", lambda: 1_234_567)
    assert cache_folder("stamp") is None
    assert not (tmp_path / "~").exists()


def test_kernels_run_with_nowhere_to_keep_them(monkeypatch):
    monkeypatch.setattr(compiled, "_cache_folder", lambda stamp: None)
    # numba can cache no function that has no file.
    double = eval("lambda number: 2 * number", {"__name__": compiled.__name__})
    assert compiled.kernel(double)(4) == 8
