"""Prefect with no set-up: a private server on loopback, unless ``PREFECT_API_URL`` names one."""

from __future__ import annotations

import functools
import os
import secrets
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from swelter.util.files import home
from swelter.util.urls import split_login
from swelter_flows.errors import MachineError, full_disk_explained

QUIET_PREFECT = {
    "DO_NOT_TRACK": "true",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_LOGGING_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_TO_API_ENABLED": "false",
}
LEAN_SERVER = {
    "PREFECT_UI_ENABLED": "false",
    "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
    "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
    # swelter has no automations, and a transaction for each event costs more than a cached task.
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "300",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "2",
}
ANSWER_SECONDS = 10


def configure_prefect() -> None:
    """Keep Prefect quiet, private and inside the home. It reads these when it is imported."""
    for name, value in (QUIET_PREFECT | {"PREFECT_HOME": str(home() / "prefect")}).items():
        os.environ.setdefault(name, value)
    # An institute's proxy cannot reach this machine's loopback.
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    if direct != "*" and "127.0.0.1" not in direct:
        os.environ["no_proxy"] = f"{direct},127.0.0.1".lstrip(",")


@contextmanager
def prefect_server(*, full: bool = False) -> Iterator[Callable[[], str]]:
    """Start the server at once, and yield a function that waits for it and returns its API's URL.

    It starts while the caller does its own imports. Only a ``full`` server runs schedules. The
    URL holds a login, as everybody on a shared machine can reach its loopback.
    """
    configure_prefect()
    if url := os.environ.get("PREFECT_API_URL"):
        yield lambda: url
        return
    folder = home() / "prefect"
    try:
        with full_disk_explained(folder):
            folder.mkdir(parents=True, exist_ok=True)
            errors = (folder / "server.log").open("ab")
    except OSError as error:
        raise MachineError(
            f"{home()}: {error.strerror}.", "Set SWELTER_HOME to a folder that you can write to."
        ) from None
    login = f"swelter:{secrets.token_hex(16)}"
    # Settings meant for the user's own Prefect, such as its database, are not for this server.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PREFECT_")}
    environment |= QUIET_PREFECT | LEAN_SERVER | {"PREFECT_HOME": str(folder)}
    command = [
        sys.executable,
        "-Pm",
        "swelter_flows.servers.prefect_process",
        str(folder / "prefect.db"),
    ]
    with (
        errors,
        subprocess.Popen(
            [*command, "full"] if full else command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=environment | {"PREFECT_SERVER_API_AUTH_STRING": login},
            start_new_session=True,  # Ctrl-C must leave it up until the flow has said it stopped
        ) as server,
    ):

        @functools.cache
        def ready() -> str:
            port = server.stdout.readline().strip() if server.stdout else b""
            if not port.isdigit():
                with full_disk_explained(folder):
                    raise _NotStartedError
            return f"http://{login}@127.0.0.1:{int(port)}/api"

        try:
            yield ready
        except _NotStartedError:
            raise MachineError(f"Prefect's server did not start. {errors.name} says why.") from None


class _NotStartedError(Exception):
    """Not yet a message, as the cause may prove to be a full disk."""


@contextmanager
def connected(url: str) -> Iterator[None]:
    """Point Prefect at a server that answers, and hand in all task states at the end."""
    from prefect.events.worker import EventsWorker
    from prefect.settings import temporary_settings

    address, login = split_login(url)
    settings: dict[Any, Any] = {
        "PREFECT_API_URL": address,
        "PREFECT_LOCAL_STORAGE_PATH": home() / "cache" / "keys",
    }
    if login:  # out of the URL, which Prefect's errors and logs quote
        settings["PREFECT_API_AUTH_STRING"] = ":".join(login)
    with temporary_settings(settings):
        _check_server(address)
        try:
            yield
        except Exception as error:
            if type(error).__module__.startswith(("httpx", "prefect")):
                _check_server(address)
            raise
        finally:
            # At exit it would wait for a server that is gone. In a notebook's event loop it would
            # return a coroutine, hence the thread.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(EventsWorker.drain_all, ANSWER_SECONDS).result()


def _check_server(address: str) -> None:
    from prefect import get_client
    from prefect.settings import temporary_settings

    named = bool(os.environ.get("PREFECT_API_URL"))
    at_once: dict[Any, Any] = {"PREFECT_CLIENT_MAX_RETRIES": 0}
    try:
        patience = {"timeout": ANSWER_SECONDS} if named else {}
        with temporary_settings(at_once), get_client(patience, sync_client=True) as client:
            client.api_version()
    except Exception as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        reason = f"HTTP status {status}" if status else type(error).__name__
        raise MachineError(
            f"PREFECT_API_URL: no Prefect server accepts requests at {address} ({reason}). Check "
            "that it runs, that the address ends in /api, and the login; or unset the variable."
            if named
            else f"Prefect's server stopped ({reason}). {home()}/prefect/server.log may say why."
        ) from None
