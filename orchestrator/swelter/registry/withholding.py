"""Taking out of a bundle the results from which its input data could be read.

The rule goes by the shape of a file, so that it also covers the tables of any new kind of study.
"""

import json
from pathlib import Path

import pandas as pd
import xarray as xr

from swelter.saved import MANIFEST
from swelter.tables import DATE_COLUMNS
from swelter.util.files import atomically, digest

WITHHELD = "withheld"
"""The fact in the manifest of a run's results that lists the files which its bundle left out."""
TIME_AXES = {"time", "year", "step", *DATE_COLUMNS}
SHAP_VALUES = {"totals", "local_totals", "maps", "log_odds", "explained"}
"""The variables on a time axis that stay. They are the model's, and not observed."""


def withhold_observations(bundle: Path) -> None:
    """Remove what has a value for each day, week or year, but for SHAP values and the models."""
    results = bundle / "results"
    models = {path.parent for path in bundle.rglob(MANIFEST)} - {results}
    for path in sorted(bundle.rglob("*")):
        if not models.isdisjoint(path.parents):
            continue
        # A vector figure holds the exact value of each point.
        if path.suffix == ".pdf" or (path.suffix == ".csv" and _is_series(path)):
            path.unlink()
        elif path.suffix == ".nc":
            _drop_series(path)
    manifest = json.loads((results / MANIFEST).read_bytes())
    kept = {name: digest(results / name) for name in manifest["files"] if (results / name).exists()}
    withheld = sorted({*manifest.get(WITHHELD, ()), *manifest["files"]} - kept.keys())
    (results / MANIFEST).write_text(
        json.dumps(manifest | {"files": kept, WITHHELD: withheld}, indent=2)
    )


def _is_series(table: Path) -> bool:
    columns = set(pd.read_csv(table, nrows=0))
    return not columns.isdisjoint(DATE_COLUMNS) or {"year", "value"} <= columns


def _drop_series(path: Path) -> None:
    with xr.open_dataset(path, decode_cf=False) as data:
        series = {name for name, values in data.items() if TIME_AXES.intersection(values.dims)}
        if not series - SHAP_VALUES:
            return
        kept = data.drop_vars(series - SHAP_VALUES).load()
    with atomically(path) as temporary:
        kept.to_netcdf(temporary)
