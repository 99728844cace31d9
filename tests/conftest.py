import os
from pathlib import Path

import pytest

import varhone
from tests.uncompiled.selection import UNCOMPILED, runs_uncompiled
from varhone.synth.simulate import simulate_reference, simulate_sample


def pytest_collection_modifyitems(config, items):
    if UNCOMPILED:
        config.hook.pytest_deselected(items=[item for item in items if not runs_uncompiled(item)])
        items[:] = filter(runs_uncompiled, items)


@pytest.fixture(scope="session")
def shared_data():
    if "VARHONE_TEST_DATA" not in os.environ:
        pytest.skip("VARHONE_TEST_DATA is not set")
    return Path(os.environ["VARHONE_TEST_DATA"])


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    lengths = {"one": 1300, "two": 700} if UNCOMPILED else {"one": 30_000, "two": 12_000}
    return simulate_reference(tmp_path_factory.mktemp("genome") / "ref.fa", lengths, seed=1)


@pytest.fixture(scope="session")
def person(reference):
    return simulate_sample(reference, reference.with_name("person.bam"), depth=80, seed=101)


@pytest.fixture(scope="session")
def pair(reference, person):
    planting = varhone.Planting(min_fraction=0.15)
    return varhone.spike(person, reference, reference.with_name("pair"), planting=planting, seed=5)


@pytest.fixture(scope="session")
def calls(pair):
    output = pair.path.with_name("calls.vcf.gz")
    return varhone.call_somatic(pair.tumor, pair.normal, pair.reference, output, threads=1).output
