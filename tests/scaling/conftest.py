import pysam
import pytest

import varhone
from tests.caller_files import write_calls
from tests.helpers import records
from tests.scaling.rigs import patchwork

LENGTHS = {"huge": 600_000_000, **{f"small{number}": 12_000 for number in range(5)}, "unread": 900}
PATCHES = [("two", "huge", 10**6), ("two", "huge", 590 * 10**6), *(("two", f"small{n}", 0) for n in range(5))]


@pytest.fixture(scope="session")
def genome(pair, tmp_path_factory):
    """Tumour, normal and reference, with seven copies of one patch."""
    return patchwork(pair, tmp_path_factory.mktemp("patchwork"), LENGTHS, PATCHES)


@pytest.fixture(scope="session")
def expected(genome):
    return varhone.call_somatic(*genome, genome[0].with_name("whole.vcf"), threads=1, parts=1).output


@pytest.fixture(scope="session")
def every_option(genome, expected):
    folder, found = expected.parent, records(expected)
    lines = [f"{record.contig} {record.pos} {record.ref} {record.alt} . PASS ." for record in found]
    (folder / "regions.bed").write_text("huge\t590000000\t590009000\nsmall1\t500\t12000\nsmall4\t0\t6000\n")
    known = pysam.tabix_index(
        str(write_calls(folder / "known.vcf", "generic", *lines[::5])), preset="vcf", csi=True
    )
    return {
        "regions": folder / "regions.bed",
        "calls": [
            write_calls(folder / f"{name}.vcf", "generic", *lines[::step])
            for name, step in (("b", 2), ("a", 3))
        ],
        "exclude": known,
        "panel": write_calls(folder / "panel.vcf", "generic", *lines[1::7]),
        "force_call": write_calls(folder / "forced.vcf", "generic", *lines[::4]),
        "germline_sites": True,
        "callable_depth": 35,
        "rules": varhone.CandidateRules(min_mapq=20, snv_min_reads=2),
        "sieve": False,
        "min_qual": 0,
        "min_normal_depth": 30,
        "mutation_rate": 10,
    }
