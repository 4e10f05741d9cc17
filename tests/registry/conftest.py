import logging
import shutil

import pytest

import swelter_flows
from growing import ATTRIBUTION, working_in, write_data
from studies import write_study

AWKWARD = "é %41 ?x#"


@pytest.fixture(scope="session")
def one_version(tmp_path_factory, prefect_api):
    """A working folder whose home has one champion. Tests take copies of it."""
    with working_in(tmp_path_factory.mktemp("one"), prefect_api) as folder:
        write_data(folder)
        swelter_flows.run(write_study(folder, ATTRIBUTION))
    return folder


@pytest.fixture(scope="session")
def two_versions(one_version, tmp_path_factory, prefect_api):
    """The same after one more summer, with what was decided then and in the middle of the next."""
    folder = shutil.copytree(one_version, tmp_path_factory.mktemp("two") / AWKWARD)
    with working_in(folder, prefect_api):
        write_data(folder, "2013-09-05")
        decisions = swelter_flows.retrain("study.yaml")
        write_data(folder, "2014-08-30")
        in_progress = swelter_flows.retrain("study.yaml")
        write_data(folder, "2013-09-05")
        swelter_flows.retrain("study.yaml")
    return folder, decisions, in_progress


@pytest.fixture
def logged(caplog, monkeypatch):
    """What swelter logs, also after a command has taken its loggers for stderr."""
    for package in ("swelter", "swelter_flows"):
        monkeypatch.setattr(logging.getLogger(package), "propagate", True)
    return caplog


@pytest.fixture
def trained(one_version, tmp_path, prefect_api):
    with working_in(shutil.copytree(one_version, tmp_path / AWKWARD), prefect_api) as folder:
        yield folder


@pytest.fixture
def retrained(two_versions, tmp_path, prefect_api):
    with working_in(shutil.copytree(two_versions[0], tmp_path / AWKWARD), prefect_api) as folder:
        yield folder
