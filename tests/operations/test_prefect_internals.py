import os
import subprocess
import sys
from types import SimpleNamespace

import psutil

from crashing import query
from growing import working_in
from swelter_flows.servers import prefect
from swelter_flows.servers.prefect import configure_prefect, database_path, server_environment
from swelter_flows.servers.prefect_internals import prepare_database

COLUMNS = """SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
    WHERE t.type = 'table' UNION SELECT 'revision', version_num FROM alembic_version"""


def test_the_tables_are_those_that_prefects_own_command_makes(tmp_path):
    with working_in(tmp_path):
        theirs = database_path()
        configure_prefect()
        prepare_database(tmp_path / "ours.db")
        command = [sys.executable, "-m", "prefect", "server", "database", "upgrade", "--yes"]
        subprocess.run(command, env=server_environment(), check=True)
    ours, migrated = (set(query(each, COLUMNS)) for each in (tmp_path / "ours.db", theirs))
    assert ours <= migrated  # the migrations leave some columns that Prefect no longer uses
    assert {"revision", "flow_run", "task_run", "deployment"} <= {table for table, _ in ours}


def test_a_home_on_a_network_disk_keeps_prefects_file_on_the_machine(tmp_path, monkeypatch):
    mounts = [SimpleNamespace(mountpoint="/", fstype="ext4")]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    (local := tmp_path / "local").mkdir()
    monkeypatch.setattr(prefect.tempfile, "tempdir", str(local))
    with working_in(tmp_path):
        assert database_path() == tmp_path / "mlruns/prefect/prefect.db"
        mounts.append(SimpleNamespace(mountpoint=str(tmp_path / "mlruns"), fstype="nfs4"))
        assert database_path().parents[1] == local
        assert database_path().parent.stat().st_mode & 0o077 == 0


def test_loopback_is_exempted_only_from_a_proxy_that_is_set(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    configure_prefect()
    assert "no_proxy" not in os.environ
    os.environ.update(HTTP_PROXY="http://127.0.0.1:1", NO_PROXY="example.org")
    configure_prefect()
    assert os.environ["no_proxy"] == "example.org,127.0.0.1"
