"""Prefect with no set-up: a private server on loopback, unless ``PREFECT_API_URL`` names one."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from swelter.errors import SwelterError
from swelter.home import home

T = TypeVar("T")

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
    "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
}


def configure_prefect() -> None:
    """Keep Prefect quiet, private and inside the home. It reads these when it is imported."""
    for name, value in (QUIET_PREFECT | {"PREFECT_HOME": str(home() / "prefect")}).items():
        os.environ.setdefault(name, value)
    # An institute's proxy cannot reach this machine's loopback.
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    if direct != "*" and "127.0.0.1" not in direct:
        os.environ["no_proxy"] = f"{direct},127.0.0.1".lstrip(",")


@contextmanager
def prefect_server() -> Iterator[Callable[[], str]]:
    """Start the server at once, and yield a function that waits for it and returns its API's URL.

    It starts while the caller does its own imports.
    """
    configure_prefect()
    if url := os.environ.get("PREFECT_API_URL"):
        yield lambda: url
        return
    folder = home() / "prefect"
    folder.mkdir(parents=True, exist_ok=True)
    log = folder / "server.log"
    command = [sys.executable, "-Pm", "swelter_flows.embedded_server", str(folder / "prefect.db")]
    with (
        log.open("wb") as errors,
        subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=os.environ | LEAN_SERVER | {"PREFECT_HOME": str(folder)},
            start_new_session=True,  # Ctrl-C must leave it up until the flow has said it stopped
        ) as server,
    ):

        def ready() -> str:
            port = server.stdout.readline().strip() if server.stdout else b""
            if not port.isdigit():
                raise SwelterError(f"Prefect's server did not start. {log} says why.")
            return f"http://127.0.0.1:{int(port)}/api"

        yield ready


def as_flow(server: Callable[[], str], name: str, run_name: str, body: Callable[[], T]) -> T:
    """Run ``body`` as a Prefect flow, whose tasks compute in worker processes."""
    from prefect import flow
    from prefect.events.worker import EventsWorker
    from prefect.settings import temporary_settings
    from prefect.task_runners import ThreadPoolTaskRunner

    from swelter_flows.workers import worker_count, worker_pool

    workers = worker_count()
    outcome: list[T] = []

    # One thread more than workers, so that the next stage is ready when one finishes.
    runner: Any = ThreadPoolTaskRunner(max_workers=workers + 1)

    @flow(name=name, flow_run_name=run_name, task_runner=runner, persist_result=False)
    def study() -> None:
        with worker_pool(workers):
            outcome.append(body())

    settings: dict[Any, Any] = {
        "PREFECT_API_URL": server(),
        "PREFECT_LOCAL_STORAGE_PATH": home() / "cache" / "keys",
    }
    with temporary_settings(settings):
        try:
            study()
        finally:
            EventsWorker.drain_all(timeout=10)  # at exit it would wait for a server that is gone
    return outcome[0]
