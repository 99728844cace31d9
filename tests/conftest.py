import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    if "VARHONE_TEST_DATA" not in os.environ:
        pytest.skip("VARHONE_TEST_DATA is not set")
    return Path(os.environ["VARHONE_TEST_DATA"])
