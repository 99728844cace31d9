"""The wheel as a cluster has it: alone in its environment, read-only, and run by a user with no home."""

import csv
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

from tests.programs import lacking, program

pytestmark = pytest.mark.install
CHECKOUT = Path(__file__).parents[1]
IS_ROOT = os.getuid() == 0
NOBODY = 65534
AS_USER = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if IS_ROOT else {}
INHERITED = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("PYTHON", "NUMBA_", "XDG_", "MPL", "ORT_", "GIT_", "VIRTUAL_ENV"))
}


def run(*command, env=INHERITED, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=env, **options)
    assert result.returncode == 0, result.stderr
    return result


def pip(*arguments):
    run(sys.executable, "-m", "pip", *arguments)


def users_python():
    """Ours, unless that lies where only root can reach it."""
    found = (shutil.which("python3", path=folder) for folder in os.get_exec_path())
    for python in filter(None, [Path(sys.executable).resolve(), *found]):
        try:
            run(python, "-c", "import sys, venv; assert sys.version_info >= (3, 11)", cwd="/", **AS_USER)
        except (PermissionError, AssertionError):
            continue
        return python
    return lacking("a Python that an ordinary user can run")


def files_under(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    pip("wheel", "--no-deps", "--wheel-dir", folder, CHECKOUT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def site(wheel):
    # pytest's folders are closed to other users, and root's TMPDIR may be.
    with tempfile.TemporaryDirectory(dir="/tmp" if IS_ROOT else None) as name:
        site = Path(name)
        run(users_python(), "-m", "venv", "--without-pip", site / "env")
        pip("--python", site / "env/bin/python", "install", "--no-compile", wheel)
        for folder in ("home", "work", "tmp"):
            (site / folder).mkdir()
        run("chmod", "-R", "a+rX,a-w", site)
        run("chmod", "a+w", site / "work", site / "tmp")
        try:
            yield site
        finally:
            run("chmod", "-R", "u+w", site)


@pytest.fixture(scope="module")
def user(site):
    """Runs a command line with no other programs at hand: no compiler, no samtools."""
    places = {"HOME": site / "home", "TMPDIR": site / "tmp", "PATH": site / "env/bin"}
    # Bytecode is made only of the modules that are used, which is quicker than having pip make it all.
    places["PYTHONPYCACHEPREFIX"] = site / "tmp/bytecode"
    environment = INHERITED | {name: str(path) for name, path in places.items()}

    def run_line(line):
        result = run("/bin/sh", "-c", line, env=environment, cwd=site / "work", **AS_USER)
        # Libraries complain of read-only folders here.
        assert [notice for notice in result.stderr.splitlines() if not notice.startswith("varhone: ")] == []
        return result

    assert "compiling" in run_line("varhone demo demo").stderr
    return run_line


def table(printed):
    return list(csv.DictReader(printed.splitlines(), delimiter="\t"))


def test_the_wheel_is_small_and_whole(wheel):
    assert wheel.stat().st_size < 20_000_000
    with zipfile.ZipFile(wheel) as archive:
        packed = {name.removeprefix("varhone/") for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == set(files_under(CHECKOUT / "src/varhone"))
    assert "py.typed" in packed


def test_a_git_url_installs_the_same_files(site, tmp_path):
    # A new repository, so that what is not yet committed is tested too.
    git = program("git"), "--git-dir", tmp_path / "repository.git", "--work-tree", CHECKOUT
    run(*git, "init")
    run(*git, "add", ".gitignore", "LICENSE", "README.md", "pyproject.toml", "src", cwd=CHECKOUT)
    run(*git, "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "--message", "all")
    pip("install", "--no-deps", "--no-compile", "--target", tmp_path / "lib", f"git+file://{git[2]}")
    [from_wheel] = site.glob("env/lib/*/site-packages/varhone")
    assert files_under(tmp_path / "lib/varhone") == files_under(from_wheel)
    assert (tmp_path / "lib/bin/varhone").is_file()


def test_the_user_has_no_torch_and_cannot_write(site, user):
    code = (
        "import os, importlib.util as u; print(os.getuid() > 0, u.find_spec('torch'), u.find_spec('pandas'))"
    )
    assert user(f'python -c "{code}"').stdout == "True None None\n"
    assert (
        user(
            f'for folder in ~ {site}/env/lib/*/*/varhone; do test ! -w "$folder" || echo "$folder"; done'
        ).stdout
        == ""
    )
    assert user("varhone somatic train demo/pair -o lab.model 2>&1 || true").stdout == (
        "varhone: error: training: needs torch; install varhone with its [train] extra\n"
    )


def test_somatic_calls_are_right(user):
    pair = "-t demo/pair/tumor.bam -n demo/pair/normal.bam -r demo/reference.fa"
    assert "compiling" not in user(f"varhone somatic call {pair} -o calls.vcf.gz").stderr
    truth = "--truth demo/pair/truth.vcf.gz -r demo/reference.fa --regions demo/pair/regions.bed"
    snv, indel, *_ = table(user(f"varhone somatic evaluate calls.vcf.gz {truth}").stdout)
    assert min(float(snv["f1"]), float(indel["f1"])) > 0.9


def test_cnv_calls_are_right(user):
    user("varhone cnv polish demo/cnv_calls.tsv --depth demo/cohort.tsv.gz -o polished.tsv")
    user("varhone cnv call --depth demo/cohort.tsv.gz -o called.tsv")
    truth = "--truth demo/cnv_truth.tsv --targets demo/cohort.tsv.gz"
    before, after, *_ = table(user(f"varhone cnv evaluate polished.tsv {truth}").stdout)
    assert float(before["precision"]) < 0.5
    assert min(float(after["precision"]), float(after["true_kept"])) > 0.9
    called, *_ = table(user(f"varhone cnv evaluate called.tsv {truth}").stdout)
    assert min(float(called["precision"]), float(called["recall"])) > 0.7


@pytest.mark.parametrize(("result", "page"), [("calls.vcf.gz", "somatic.html"), ("polished.tsv", "cnv.html")])
def test_a_report_has_its_charts_and_misses_no_reads(site, user, result, page):
    assert user(f"varhone report demo/{result} -o {page}").stderr == f"varhone: wrote {page}\n"
    assert "data:image/svg" in user(f"python -c 'print(open(\"{page}\").read())'").stdout
