"""What swelter does behind MLflow's public interface, held to that interface."""

import subprocess
import sys

import pytest
import sqlalchemy
from alembic import command
from alembic.config import Config

import swelter_flows
from crashing import query
from growing import NAME
from swelter.errors import RegistryError
from swelter.registry import mlflow_internals as internals
from swelter.registry.store import connect, stored_versions, tracking_uri

SCHEMA = "SELECT version_num FROM alembic_version"


def test_the_file_is_read_as_the_client_reads_it(retrained):
    client = connect()
    client.copy_model_version(f"models:/{NAME}/1", NAME)
    found = stored_versions()
    assert sorted(each.version for each in found) == [1, 2, 3]
    for ours in found:
        theirs = client.get_model_version(ours.name, ours.version)
        for field in ("run_id", "aliases", "tags"):
            assert getattr(ours, field) == getattr(theirs, field)
        assert round(1000 * ours.created.timestamp()) == theirs.creation_timestamp
        assert ours.source == client.get_model_version_download_uri(ours.name, ours.version)
        assert ours.is_copy == (ours.version == 3)
        assert ours.scores == client.get_run(ours.run_id).data.metrics
    assert query(retrained / "mlruns/mlflow.db", SCHEMA) == [(internals.known_schemas()[0],)]


def test_listing_and_loading_are_spared_mlflows_import(trained):
    script = (
        "import sys, swelter_flows as s; s.list_models(); "
        f"print(s.load_model('{NAME}').site, 'mlflow' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "here False\n"


def downgrade(steps):
    """Undo MLflow's latest migrations, which leaves the tables that an older release made."""
    from mlflow.store import db_migrations

    config = Config(f"{db_migrations.__path__[0]}/alembic.ini")
    config.set_main_option("script_location", db_migrations.__path__[0])
    engine = sqlalchemy.create_engine(tracking_uri(), poolclass=sqlalchemy.NullPool)
    with engine.begin() as config.attributes["connection"]:
        command.downgrade(config, older := internals.known_schemas()[steps])
    return older


def test_an_older_mlflows_registry_is_backed_up_and_migrated(trained):
    home, listed = trained / "mlruns", swelter_flows.list_models()
    older = downgrade(3)
    assert swelter_flows.list_models() == listed
    assert query(home / "mlflow.db", SCHEMA) == [(internals.known_schemas()[0],)]
    assert query(home / f"mlflow-{older}.db.backup", SCHEMA) == [(older,)]
    assert swelter_flows.show_model(NAME)["members"] == 2


def test_a_registry_that_cannot_be_migrated_is_left_as_it_is(trained, monkeypatch):
    database = trained / "mlruns/mlflow.db"
    downgrade(3)
    with monkeypatch.context() as patch:
        patch.setenv("SWELTER_HOME", "other")
        patch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mlruns/mlflow.db")
        with pytest.raises(RegistryError, match=r"older MLflow.*mlflow db upgrade"):
            swelter_flows.list_models()
    for schema, complaint in {
        "f" * 12: "newer MLflow",
        internals.known_schemas()[-1]: "cannot be migrated",
    }.items():
        with sqlalchemy.create_engine(tracking_uri()).begin() as connection:
            connection.exec_driver_sql(f"UPDATE alembic_version SET version_num = '{schema}'")
        before = database.read_bytes()
        with pytest.raises(RegistryError, match=complaint):
            swelter_flows.prune(dry_run=True)
        assert database.read_bytes() == before
