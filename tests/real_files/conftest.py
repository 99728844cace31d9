import pytest

import varhone
from tests.real_files.lab import PLANTED, Lab, named, passing


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    """The calls and depth that every awkward form must give too."""
    calls, depth = Lab(tmp_path_factory.mktemp("plain")).results()
    assert passing(calls) == named(PLANTED)
    assert depth == [pytest.approx([5000 / 300, 5000 / 300, 4900 / 300]), pytest.approx([4000 / 300] * 3)]
    return calls, depth


@pytest.fixture(params=["call", "depth"])
def refused(request, lab):
    """Checks that a job refuses some files in one line, which matches `cause`, and writes nothing."""

    def check(cause, **files):
        with pytest.raises(varhone.InputError, match=cause) as raised:
            getattr(lab, request.param)(**files)
        assert "\n" not in str(raised.value)
        assert not [path for path in lab.folder.iterdir() if "calls" in path.name or "depth" in path.name]

    return check
