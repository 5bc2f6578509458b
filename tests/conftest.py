import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real public data."""
    if not os.environ.get("GPUCNV_DATA"):
        pytest.skip("GPUCNV_DATA is not set, so there is no real data to test on")
    return Path(os.environ["GPUCNV_DATA"]).resolve()
