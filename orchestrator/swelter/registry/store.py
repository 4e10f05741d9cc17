"""Opening the registry: a SQLite file in the home, or the server that the environment names."""

import os
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
from sqlalchemy import URL

from swelter.files import atomically
from swelter.home import home
from swelter.logins import split_login
from swelter.registry.artifacts import ARTIFACT_ROOT


def tracking_uri() -> str:
    """Return ``MLFLOW_TRACKING_URI``, by default the home's SQLite file."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or _sqlite(_database())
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
    if is_embedded() and not _database().exists():
        # MLflow's own first open leaves a broken database if it is raced or killed.
        with writer_lock():
            if not _database().exists():
                with atomically(_database()) as temporary:
                    SqlAlchemyStore(_sqlite(temporary), ARTIFACT_ROOT).engine.dispose()
    return MlflowClient(tracking_uri(), tracking_uri())


def _database() -> Path:
    return home() / "mlflow.db"


def _sqlite(path: Path) -> str:
    # A folder's name may hold % or ?, which mean something else in a URL.
    return URL.create("sqlite", database=path.as_posix()).render_as_string()
