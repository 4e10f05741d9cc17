"""Opening MLflow's and Prefect's pages."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from swelter.errors import SwelterError
from swelter.util.files import home
from swelter.util.urls import split_login
from swelter_flows.servers.prefect import LEAN_SERVER, QUIET_PREFECT

SERVERS = {"mlflow": "MLFLOW_TRACKING_URI", "prefect": "PREFECT_API_URL"}


@dataclass(frozen=True)
class Pages:
    """Where the pages are."""

    mlflow: str
    prefect: str
    wait: Callable[[], object]
    """Blocks until they are no longer served from here."""


@contextmanager
def open_ui(mlflow_port: int = 5000, prefect_port: int = 4200) -> Iterator[Pages]:
    """Serve the home's pages on loopback until the block, or this process, ends.

    A port that is taken gives way to a free one. A server that ``MLFLOW_TRACKING_URI`` or
    ``PREFECT_API_URL`` names has pages of its own, whose address is given instead.
    """
    named = {name: os.environ.get(variable, "") for name, variable in SERVERS.items()}
    urls = {
        name: split_login(url)[0].rstrip("/").removesuffix("/api")
        for name, url in named.items()
        if url.startswith("http")
    }
    ports = {"mlflow": mlflow_port, "prefect": prefect_port}
    wanted = [f"{name}={port}" for name, port in ports.items() if name not in urls]
    if not wanted:
        yield Pages(**urls, wait=lambda: None)
        return
    (folder := home() / "prefect").mkdir(parents=True, exist_ok=True)
    log = home() / "ui.log"
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PREFECT_")}
    with (
        log.open("wb") as errors,
        subprocess.Popen(
            [sys.executable, "-Pm", "swelter_flows.servers.ui_process", *wanted],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=environment | QUIET_PREFECT | LEAN_SERVER | {"PREFECT_HOME": str(folder)},
            start_new_session=True,
        ) as server,
    ):
        if not (reply := server.stdout.readline() if server.stdout else b""):
            raise SwelterError(f"The pages could not be served. {log} says why.")
        urls |= {name: f"http://127.0.0.1:{port}" for name, port in json.loads(reply).items()}
        yield Pages(**urls, wait=server.wait)
