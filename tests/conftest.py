import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("SWELTER_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set SWELTER_TEST_DATA to the folder of real observations to run this test")
    return Path(folder).resolve()
