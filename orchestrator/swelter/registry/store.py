"""Opening the registry: a SQLite file in the home, or the server that the environment names."""

from __future__ import annotations

import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from filelock import FileLock

from swelter.errors import RegistryError
from swelter.registry.artifacts import ARTIFACT_ROOT
from swelter.util.files import atomically, home
from swelter.util.urls import split_login

if TYPE_CHECKING:
    from mlflow import MlflowClient


def tracking_uri() -> str:
    """Return ``MLFLOW_TRACKING_URI``, by default the home's SQLite file."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or _sqlite(_database())
    if uri.startswith("sqlite:///") and Path(uri.split("///")[1]).resolve() == _database():
        return _sqlite(_database())  # as mlflow.set_tracking_uri leaves it, perhaps relative
    address, login = split_login(uri)
    if login and uri.startswith("http"):
        # MLflow's errors quote the URL, so the login moves to MLflow's own variables.
        os.environ["MLFLOW_TRACKING_USERNAME"], os.environ["MLFLOW_TRACKING_PASSWORD"] = login
        uri = os.environ["MLFLOW_TRACKING_URI"] = address
    return uri


def is_embedded() -> bool:
    """Say whether the registry is the home's own."""
    return tracking_uri() == _sqlite(_database())


def exists() -> bool:
    """Say whether there is a registry to read, without making one."""
    return not is_embedded() or _database().exists()


def writer_lock() -> FileLock:
    """Return the lock that lets one process at a time change the registry from this home."""
    home().mkdir(parents=True, exist_ok=True)
    return FileLock(home() / "registry.lock")


def connect() -> MlflowClient:
    """Return a client, creating the database if this is a new home."""
    from mlflow import MlflowClient
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    from swelter.registry.servers import check_server_once

    # It logs the traceback of each database error that it also raises.
    logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)
    if not is_embedded():
        check_server_once(tracking_uri())
    elif _database().exists():
        with open_database() as database:  # MLflow would go on trying a damaged one for minutes
            database.execute("SELECT 1 FROM model_versions LIMIT 1")
    else:
        # MLflow's own first open leaves a broken database if it is raced or killed.
        with writer_lock():
            if not _database().exists():
                with atomically(_database()) as temporary:
                    SqlAlchemyStore(_sqlite(temporary), ARTIFACT_ROOT).engine.dispose()
    return MlflowClient(tracking_uri(), tracking_uri())


def existing() -> MlflowClient:
    """Return a client of a registry that is there, so that a slip makes no new home."""
    if not exists():
        raise RegistryError(
            f"{home()} holds no registry.",
            "Run a study or import a bundle first, or name another home in SWELTER_HOME.",
        )
    return connect()


@contextmanager
def open_database() -> Iterator[sqlite3.Connection]:
    """Yield a connection to the home's own registry, for reading it without MLflow."""
    try:
        with closing(sqlite3.connect(_database(), timeout=60)) as database:
            yield database
    except sqlite3.DatabaseError as error:
        raise RegistryError(
            f"{_database()} cannot be read ({error}).",
            "If it is damaged, restore it from a backup; "
            "or move it away, and import your bundles or run the studies again.",
        ) from None


def _database() -> Path:
    return home() / "mlflow.db"


def _sqlite(path: Path) -> str:
    # A folder's name may hold % or ?, which mean something else in a URL.
    return f"sqlite:///{quote(path.as_posix(), safe=' +/:')}"
