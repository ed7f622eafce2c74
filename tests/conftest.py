import os
from pathlib import Path

import pytest
from hypothesis import settings
from traffic import Lab

SHARED = Path(os.environ.get("NETSENTINEL_SHARED", Path(__file__).parents[2] / "shared"))

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of public test data, which is kept outside the project."""
    if not (SHARED / "labelled").is_dir():
        pytest.skip("set NETSENTINEL_SHARED to the folder of public test data")
    return SHARED


@pytest.fixture(scope="session")
def sample():
    return Path(__file__).parents[1] / "pcaps" / "office.pcap.gz"


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)
