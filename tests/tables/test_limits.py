"""Tables, models and panels past a limit are refused by name, by a process that may not use over 2 GB."""

import gzip
import multiprocessing
import resource
import struct
import zipfile
import zlib
from concurrent.futures import ProcessPoolExecutor

import pytest

from tests.caller_files import write_calls
from tests.stored_files import members_of, write_zip
from varhone.cnv.callers import read_calls, reading
from varhone.cnv.depth_files import load_depth
from varhone.cnv.depth_tables import blocks
from varhone.cnv.panel import load_panel
from varhone.cnv.sex_table import read_sexes
from varhone.cnv.targets import read_targets
from varhone.errors import InputError
from varhone.execution.sheet import read_sheet
from varhone.genome.reference import Reference
from varhone.models.file import CNV_MODEL, load_model
from varhone.somatic.ensemble.files import OtherCalls

CAP = 2_000_000_000


@pytest.fixture(scope="module")
def refused():
    def check(cause, *job):
        with pytest.raises(InputError, match=cause):
            child.submit(*job).result()

    limit = {"initializer": resource.setrlimit, "initargs": (resource.RLIMIT_DATA, (CAP, CAP))}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), **limit) as child:
        with pytest.raises(MemoryError):
            child.submit(bytearray, CAP).result()
        yield check


@pytest.fixture
def bomb(tmp_path):
    def write(header, row):
        """Of about 3 GB."""
        megabyte = gzip.compress(row.encode() * (10**6 // len(row)))
        (tmp_path / "bomb.gz").write_bytes(gzip.compress(header.encode()) + megabyte * 3000)
        return tmp_path / "bomb.gz"

    return write


def test_too_many_lines(refused, bomb):
    refused("bomb.gz: has over 3,000,000 lines", read_calls, [bomb("", "1\t5\t9\tDEL\n")])
    refused("bomb.gz: has over 10,000,000 lines", read_targets, bomb("", "1\t5\t9\n"))
    refused("bomb.gz: has over 100,000 lines", read_sheet, bomb("sample,x\n", "A,a\n"), [])
    refused("bomb.gz: has over 1,000,000 lines", read_sexes, bomb("sample,sex\n", "A,F\n"), ["A"])


def test_a_line_without_an_end(refused, bomb):
    file = bomb("chrom\tstart\tend\tA\n1\t5\t9\t7\n", "7\t")
    refused("bomb.gz, line 3: has over 16,000,000 characters", load_depth, [file])
    refused("bomb.gz, line 3: has over 16,000,000 characters", read_calls, [file])


def test_too_many_samples(refused, bomb):
    names, row = "\t".join(f"S{number}" for number in range(20_001)), "1\t5\t9" + "\t7" * 20_001
    refused("over 20,000", load_depth, [bomb(f"chrom\tstart\tend\t{names}\n", f"{row}\n")])
    refused("over 20,000", load_depth, [bomb("Matrix\t1:5-9\n", "A\t7.5\n")])


def test_limits_that_are_only_seen_on_the_way(tmp_path, bomb, monkeypatch):
    monkeypatch.setattr(blocks, "MOST_TARGETS", 1000)
    with pytest.raises(InputError, match=r"bomb\.gz: has over 1,000 targets"):
        load_depth([bomb("chrom\tstart\tend\tA\n", "1\t5\t9\t7\n")])
    monkeypatch.setattr(reading, "MOST_CALLS", 3)
    for name in "AB":
        (tmp_path / name).write_text("1\t5\t9\tDEL\n" * 2)
    with pytest.raises(InputError, match="B: brings the calls to over 3"):
        read_calls([tmp_path / "A", tmp_path / "B"])


def test_too_many_somatic_callers(tmp_path, reference):
    files = [write_calls(tmp_path / f"{number}.vcf", "generic") for number in range(101)]
    assert len(OtherCalls(files[:100], Reference(reference)).callers) == 100
    with pytest.raises(InputError, match="brings the callers to over 100"):
        OtherCalls(files, Reference(reference))


def zip_bomb(path, name, stated_size, copies=1):
    """Each member unpacks to 3 GB, whatever it says of itself."""
    packer = zlib.compressobj(wbits=-15)
    packed = (packer.compress(bytes(10**6)) + packer.flush(zlib.Z_FULL_FLUSH)) * 3000 + packer.flush()
    content = bytearray(write_zip(path, {name + "_" * n: packed for n in range(copies)}).read_bytes())
    at = -1
    while (at := content.find(b"PK\1\2", at + 1)) >= 0:
        struct.pack_into("<H", content, at + 10, zipfile.ZIP_DEFLATED)
        struct.pack_into("<I", content, at + 24, stated_size)
    path.write_bytes(content)
    return path


def test_zip_bombs(refused, tmp_path):
    file = tmp_path / "x.zip"
    refused("x.zip: holds over 500 MB", load_model, zip_bomb(file, "model.json", 3 * 10**9))
    refused("x.zip: holds over 4096 MB", load_panel, zip_bomb(file, "values.npy", 3 * 10**9, copies=2))
    for size in (100, 400 << 20):
        refused("x.zip: is not a varhone model", load_model, zip_bomb(file, "model.json", size))
    refused("x.zip: is not a varhone panel", load_panel, zip_bomb(file, "panel_format_version.npy", 100))
    refused(
        "x.zip: is not a varhone model", load_model, write_zip(file, members_of(CNV_MODEL), zipfile.ZIP_BZIP2)
    )
    with file.open("wb") as sparse:
        sparse.truncate(5 << 30)
    refused("x.zip: holds over 500 MB", load_model, file)
