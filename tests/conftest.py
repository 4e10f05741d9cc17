import os
from contextlib import contextmanager
from pathlib import Path

import pytest
import xarray as xr

# xclim installs numbagg, with which the tests' own reductions would each be compiled anew.
xr.set_options(use_numbagg=False, use_bottleneck=False)

for name in ("SWELTER_HOME", "MLFLOW_TRACKING_URI", "PREFECT_API_URL"):
    os.environ.pop(name, None)  # tests never touch the developer's own registry or servers


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("SWELTER_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set SWELTER_TEST_DATA to the folder of real observations to run this test")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def prefect_api(tmp_path_factory):
    """One real Prefect server for the tests that run flows in this process."""
    from swelter_flows.servers.prefect import prefect_server

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SWELTER_HOME", str(tmp_path_factory.mktemp("prefect")))
        with prefect_server() as ready:
            url = ready()
            patch.undo()
            yield url


@contextmanager
def _home_in(folder, prefect_api):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("SWELTER_HOME", str(folder / "mlruns"))
        patch.setenv("PREFECT_API_URL", prefect_api)
        patch.setenv("SWELTER_WORKERS", "0")  # torch is then imported once, not once a run
        yield folder


@pytest.fixture
def workdir(tmp_path, prefect_api):
    """A working folder with an empty home, in which flows run in this process."""
    with _home_in(tmp_path, prefect_api) as folder:
        yield folder


@pytest.fixture(scope="module")
def module_workdir(tmp_path_factory, prefect_api):
    """As `workdir`, shared by a module's tests."""
    with _home_in(tmp_path_factory.mktemp("work"), prefect_api) as folder:
        yield folder
