"""Asking whether a registry outside the home answers. MLflow itself would try for minutes."""

import functools

import sqlalchemy
from mlflow.utils.credentials import get_default_host_creds
from mlflow.utils.rest_utils import http_request

from swelter.errors import PluginError, RegistryError
from swelter.util.urls import split_login

ANSWER_SECONDS = 10


@functools.cache
def check_server_once(uri: str) -> None:
    """Check a server until it has answered. From then on MLflow's retries bridge a hiccup."""
    check_server(uri)


def check_server(uri: str) -> None:
    """Refuse an MLflow server or a database that does not answer."""
    try:
        reason = _ask_server(uri) if uri.startswith("http") else _ask_database(uri)
    except ImportError as error:
        raise PluginError(
            f"MLFLOW_TRACKING_URI: the driver {error.name} is not installed.",
            "For PostgreSQL, begin "
            "the address with postgresql+psycopg2://, and: pip install 'swelter[postgres]'",
        ) from None
    except Exception as error:
        reason = type(error).__name__  # the text of a driver's error may quote the login
    if reason:
        raise RegistryError(
            f"MLFLOW_TRACKING_URI: no registry accepts requests at {split_login(uri)[0]} "
            f"({reason}).",
            "Check that it runs, the address and the login; or unset the variable.",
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
