"""Cold-start time of ``swelter models list`` and of ``swelter predict``, beside their targets.

    python benchmarks/registry.py [--folder DIR] [--repeats 3]

An ensemble of the paper's size (20 ConvNeXt members, three fields of 58 x 125 cells, 200 draws) is
trained for one epoch on a few synthetic Julys, and predicts one day from NetCDF files. Its rows in
the registry are copied until there are 5,000 member versions. With ``--folder`` all that is kept
for the next time. Every timing is of a fresh process, imports included; the best is shown.
"""

import argparse
import os
import sqlite3
import tempfile
import uuid
from contextlib import closing
from pathlib import Path

from measuring import measure
from rich.console import Console
from rich.table import Table

MEMBERS, MEMBER_VERSIONS = 20, 5000
MODEL, DAY = "large.here.base", "2006-07-04"
VARIABLES = {"fields": ("g500", "g200", "psl"), "station": ("tasmax", "swvl1", "co2")}
STUDY = f"""
name: large
data:
  fields: {{use: gridded, path: fields.nc}}
  station: {{use: gridded, path: station.nc}}
sites: {{here: {{lat: 46.5, lon: 3.5}}}}
years: {{reference: 2001-2005, train: 2001-2005, test: 2006}}
target: {{data: station, percentile: 60, months: [7]}}
circulation: {{data: fields}}
land: {{use: soil-moisture, data: station, layers: [swvl1]}}
forcing: {{data: station}}
training: {{members: {MEMBERS}, refits: 0, epochs: 1}}
tuning: {{trials: 0}}
"""
TABLES = (
    *("runs", "tags", "params", "metrics", "latest_metrics", "registered_models"),
    *("model_versions", "model_version_tags", "registered_model_aliases"),
)
SWELTER = ("-m", "swelter_flows")
# What a user of MLflow alone would write for the same list.
PLAIN_LIST = """
import mlflow
client = mlflow.MlflowClient("sqlite:///mlruns/mlflow.db")
for version in client.search_model_versions("tags.swelter.role = 'ensemble'"):
    print(version.name, version.version, client.get_run(version.run_id).data.metrics)
"""


def train() -> None:
    """Write the data and the study, and run it. Few test days keep their explanation short."""
    from swelter.data.request import Request
    from swelter_plugins.sources.synthetic import Synthetic

    domain, sites = {"lat": [14, 71], "lon": [-54, 70]}, {"here": {"lat": 46.5, "lon": 3.5}}
    world = Synthetic(years="2001-2006", domain=domain, resolution=1, sites=sites)
    for file, names in VARIABLES.items():
        data = world.read(Request(variables=names))[list(names)].sel(time=slice("2006-07-08"))
        data.sel(time=data.time.dt.month.isin([6, 7, 8])).to_netcdf(f"{file}.nc")
    Path("study.yaml").write_text(STUDY)
    measure(*SWELTER, "run", "study.yaml", cwd=Path.cwd())


def multiply(database: Path) -> None:
    """Copy the one site's runs and versions under other sites' names."""
    with closing(sqlite3.connect(database)) as connection, connection:
        rows = {table: connection.execute(f"SELECT * FROM {table}").fetchall() for table in TABLES}
        names = [name for (name,) in connection.execute("SELECT name FROM registered_models")]
        for copy in range(1, MEMBER_VERSIONS // MEMBERS):
            new = {run[0]: uuid.uuid4().hex for run in rows["runs"]}
            new |= {name: name.replace("here", f"site-{copy}") for name in names}
            for table, originals in rows.items():
                marks = ", ".join("?" * len(originals[0]))
                copies = ([new.get(value, value) for value in row] for row in originals)
                connection.executemany(f"INSERT INTO {table} VALUES ({marks})", copies)


def main(folder: Path, repeats: int) -> None:
    """Make the registry unless it is there, and print the timings."""
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    os.environ.update(SWELTER_HOME=str(folder / "mlruns"), MLFLOW_DISABLE_TELEMETRY="true")
    if not Path("ready").exists():
        train()
        multiply(Path("mlruns", "mlflow.db"))
        Path("ready").touch()
    commands = {
        f"models list, {MEMBER_VERSIONS:,} member versions": (3, *SWELTER, "models", "list"),
        "the same with MLflow's client": (None, "-c", PLAIN_LIST),
        "models show": (None, *SWELTER, "models", "show", MODEL),
        "predict, one day": (10, *SWELTER, "predict", MODEL, "--start", DAY, "--end", DAY),
    }
    table = Table("command", "seconds", "target", "target / seconds")
    for label, (target, *command) in commands.items():
        seconds = min(measure(*command, cwd=folder).seconds for _ in range(repeats))
        against = (str(target), f"{target / seconds:.1f}") if target else ()
        table.add_row(label, f"{seconds:.2f}", *against)
    Console().print(table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main((arguments.folder or Path(scratch)).absolute(), arguments.repeats)
