import pytest

import swelter_flows
from growing import ATTRIBUTION, working_in, write_data
from studies import write_study


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory, prefect_api):
    """A working folder in which one process ran a study to its end."""
    with working_in(tmp_path_factory.mktemp("undisturbed"), prefect_api) as folder:
        write_data(folder)
        swelter_flows.run(write_study(folder, ATTRIBUTION), out="results")
    return folder
