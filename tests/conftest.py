import os
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("NETSENTINEL_SHARED", Path(__file__).parents[2] / "shared"))


@pytest.fixture(scope="session")
def shared():
    """The folder of public test data, which is kept outside the project."""
    if not (SHARED / "labelled").is_dir():
        pytest.skip("set NETSENTINEL_SHARED to the folder of public test data")
    return SHARED
