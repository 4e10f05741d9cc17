"""Time in which the front page of ``swelter ui`` opens with 5,000 versions, beside its target.

    python benchmarks/front_page.py BUNDLE... [--versions 5000] [--repeats 5]

Each bundle, from ``swelter models export``, is imported into a new home. Its rows in the registry
are copied until there are so many versions of served models: a harder case than so many members,
which the front page does not read. They are spread over 100 studies, and then all put into one.
A first visit is to a page of studies whose reports have not been read yet. Beside it stands the
time that MLflow's own server takes to list the same versions, which gives no scores or findings.
"""

import argparse
import os
import sqlite3
import tempfile
import time
import uuid
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil
from rich.console import Console
from rich.table import Table

import swelter_flows

TARGET_SECONDS = 1
SPREADS = (100, 1)
SERVER = "swelter_flows.web.server"
MLFLOW_LIST = "/mlflow/api/2.0/mlflow/model-versions/search"
TABLES = {
    "run_uuid": ("runs", "tags", "params", "latest_metrics"),
    "name": (
        "registered_models",
        "model_versions",
        "model_version_tags",
        "registered_model_aliases",
    ),
}


def multiply(database: Path, versions: int, studies: int) -> None:
    """Copy the served versions, with their run, as other places of some number of studies."""
    served = swelter_flows.list_models()
    study, place, run = served[0].study, served[0].place, served[0].run_id
    names = [entry.name for entry in served]
    with closing(sqlite3.connect(database)) as connection, connection:
        rows = {
            table: [
                row
                for value in values
                for row in connection.execute(f"SELECT * FROM {table} WHERE {column} = ?", [value])
            ]
            for column, values in (("run_uuid", [run]), ("name", names))
            for table in TABLES[column]
        }
        for copy in range(1, -(-versions // len(served))):
            other = f"study-{copy % studies}" if copy % studies else study
            new = {place: f"place-{copy}", study: other, run: uuid.uuid4().hex}
            new |= {n: n.replace(f"{study}.{place}.", f"{other}.place-{copy}.") for n in names}
            for table, originals in rows.items():
                marks = ", ".join("?" * len(originals[0]))
                copies = ([new.get(value, value) for value in row] for row in originals)
                connection.executemany(f"INSERT INTO {table} VALUES ({marks})", copies)


class Timing(NamedTuple):
    """Seconds of one request: on the clock, and of the server's CPU."""

    wall: float
    cpu: float

    def __str__(self) -> str:
        return f"{self.wall:.2f} ({self.cpu:.2f})"


def timed(client: httpx.Client, path: str, **query: int) -> Timing:
    """Return how long a request takes, to the last byte."""
    (server,) = (p for p in psutil.Process().children() if SERVER in p.cmdline())
    wall, cpu = time.perf_counter(), sum(server.cpu_times()[:2])
    reply = client.get(path, params=query).raise_for_status()
    assert "cannot be read" not in reply.text, reply.text
    return Timing(time.perf_counter() - wall, sum(server.cpu_times()[:2]) - cpu)


def measure(bundle: Path, versions: int, studies: int, repeats: int) -> list[Timing]:
    """Return the times of a first visit, of a later one, and of MLflow's list."""
    with tempfile.TemporaryDirectory() as home:
        os.environ["SWELTER_HOME"] = home
        swelter_flows.import_model(bundle)
        multiply(Path(home, "mlflow.db"), versions, studies)
        with (
            swelter_flows.open_ui(0) as pages,
            httpx.Client(trust_env=False, timeout=600) as client,
        ):
            client.base_url = pages.url.partition("/?")[0]
            client.headers["Authorization"] = f"Bearer {pages.token}"
            first = timed(client, "/", page=min(2, studies))
            later = sorted(timed(client, "/") for _ in range(repeats))[repeats // 2]
            timed(client, MLFLOW_LIST, max_results=1)
            return [first, later, timed(client, MLFLOW_LIST, max_results=10_000)]


def main(bundles: list[Path], versions: int, repeats: int) -> None:
    """Print the timings."""
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    columns = ("bundle", "studies", "first visit", "later", "MLflow's list", "MLflow / first")
    table = Table(*columns, title=f"Seconds (of CPU); the target is {TARGET_SECONDS}")
    for bundle in bundles:
        for studies in SPREADS:
            first, _, mlflow = times = measure(bundle, versions, studies, repeats)
            ratio = f"{mlflow.wall / first.wall:.1f}"
            table.add_row(bundle.stem, str(studies), *map(str, times), ratio)
    Console().print(table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("bundles", type=Path, nargs="+")
    parser.add_argument("--versions", type=int, default=5000)
    parser.add_argument("--repeats", type=int, default=5)
    main(**vars(parser.parse_args()))
