"""Making sure, before any training, that its results can be registered."""

import sqlalchemy
from mlflow.utils.credentials import get_default_host_creds
from mlflow.utils.rest_utils import http_request

from swelter.errors import PluginError, RegistryError
from swelter.files import remove
from swelter.home import home
from swelter.logins import split_login
from swelter.registry.store import connect, is_embedded, tracking_uri, writer_lock

ANSWER_SECONDS = 10


def open_registry() -> None:
    """Create the home's registry if it is new, or check the one that the environment names."""
    if any(home().glob(".partial-*")):
        with writer_lock():  # under which they are made, so their makers are gone
            for leftover in home().glob(".partial-*"):
                remove(leftover)
    check_registry()
    connect()


def check_registry() -> None:
    """Refuse a server that does not answer. MLflow itself would go on trying for minutes."""
    if is_embedded():
        return
    uri = tracking_uri()
    try:
        reason = _ask_server(uri) if uri.startswith("http") else _ask_database(uri)
    except ImportError as error:
        raise PluginError(
            f"MLFLOW_TRACKING_URI: the driver {error.name} is not installed. For PostgreSQL, begin "
            "the address with postgresql+psycopg2://, and: pip install 'swelter[postgres]'"
        ) from None
    except Exception as error:
        reason = type(error).__name__  # the text of a driver's error may quote the login
    if reason:
        raise RegistryError(
            f"MLFLOW_TRACKING_URI: no registry accepts requests at {split_login(uri)[0]} "
            f"({reason}). Check that it runs, the address and the login; or unset the variable."
        )


def _ask_server(uri: str) -> str | None:
    response = http_request(
        get_default_host_creds(uri),
        "/api/2.0/mlflow/experiments/search",
        "GET",
        max_retries=0,
        timeout=ANSWER_SECONDS,
        raise_on_status=False,
        params={"max_results": 1},
    )
    return None if response.ok else f"HTTP status {response.status_code}"


def _ask_database(uri: str) -> str | None:
    if uri.startswith(("postgresql", "mysql")):
        engine = sqlalchemy.create_engine(uri, connect_args={"connect_timeout": ANSWER_SECONDS})
        engine.connect().close()
        engine.dispose()
    return None
