import functools
import gc
import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
import xarray as xr

gc.set_threshold(100_000)  # as the command does: imports make millions of objects and no garbage
# xclim installs numbagg, with which the tests' own reductions would each be compiled anew.
xr.set_options(use_numbagg=False, use_bottleneck=False)

for name in ("SWELTER_HOME", "MLFLOW_TRACKING_URI", "PREFECT_API_URL"):
    os.environ.pop(name, None)  # tests never touch the developer's own registry or servers

STARTS_PROGRAMS = {"browsing", "composing", "crashing", "distributed", "nbclient", "subprocess"}
"""A test is slow if its module imports one of these."""
SLOW_PATHS = (
    *("tests/providers/", "tests/registry/", "tests/web/"),  # servers on loopback, and MLflow
    *("tests/attribution/test_degrees.py", "tests/forecast/test_outside.py"),
    "tests/report/test_attribution_report.py",
)


@pytest.hookimpl(tryfirst=True)  # before `-m` chooses
def pytest_collection_modifyitems(items):
    """Mark slow tests. Begin with the slowest folders, so that the workers end together."""
    for item in items:
        by_fixture = {"prefect_api", "real_data"} & set(item.fixturenames)
        if by_fixture or item.nodeid.startswith(SLOW_PATHS) or _starts_programs(item.path):
            item.add_marker(pytest.mark.slow)
    slow = ["manual", "registry", "operations", "flows", "interface"]
    rank = {folder: place for place, folder in enumerate(slow)}
    items.sort(key=lambda item: rank.get(item.path.parent.name, len(slow)))


@functools.cache
def _starts_programs(path):
    return bool(
        STARTS_PROGRAMS & set(re.findall(r"^(?:from|import) (\w+)", path.read_text(), re.M))
    )


@pytest.fixture(scope="module")
def blank_figures(tmp_path_factory):
    """Drawing is half of a small run. Modules that look at no figure get one blank for them all."""
    from swelter.report.plot import Plot, save

    blank = tmp_path_factory.mktemp("blank")
    save(Plot("blank", lambda figure: None, "", height=0.5), blank)

    def copy(plot, folder):
        folder.mkdir(parents=True, exist_ok=True)
        for file in blank.iterdir():
            shutil.copyfile(file, folder / f"{plot.name}{file.suffix}")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("swelter.report.page.save", copy)
        yield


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
