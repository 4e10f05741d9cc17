"""``maps.nc``: each cell's results, for a study on a grid."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import xarray as xr

from swelter.forecast.fitting.blend import PROBABILITIES
from swelter.forecast.grid import Grid

LATEST = ["forecast", "forecast_temperature", "lower", "upper", *PROBABILITIES, "skilful"]
IN_KELVIN = ("forecast", "lower", "upper", "observed", "below", "above", "hot", "rmse", "crps")
UNITS = dict.fromkeys((*IN_KELVIN, "climatology_rmse"), "K")
UNITS |= dict.fromkeys(("normal", "forecast_temperature"), "degC")


def with_latest(maps: xr.Dataset, grid: Grid, latest: pd.DataFrame) -> xr.Dataset:
    """Add one issue of the blend, as ``latest_forecast`` and so on, on ``(lead, lat, lon)``."""
    issue = grid.on_map(latest[["lead", *grid.where, *LATEST]], ["lead"])
    return maps.assign({f"latest_{name}": each for name, each in issue.items()})


def write_maps(maps: Mapping[str, xr.Dataset], folder: Path) -> None:
    """Write the first variant's maps at the root of the file, and each other's as a group."""
    for number, (variant, own) in enumerate(maps.items()):
        own = own.assign_attrs(variant=variant)
        for name, each in own.items():
            each.attrs["units"] = UNITS.get(str(name).removeprefix("latest_"), "1")
        own.to_netcdf(
            folder / "maps.nc",
            mode="a" if number else "w",
            group=variant if number else None,
            encoding={name: {"zlib": True, "complevel": 1} for name in own},
        )


def read_maps(folder: Path, variant: str) -> xr.Dataset | None:
    """Return a variant's maps; None if it is not on a grid."""
    if not (path := folder / "maps.nc").exists():
        return None
    groups = xr.open_groups(path)
    try:
        return next((e.load() for e in groups.values() if e.attrs["variant"] == variant), None)
    finally:
        for each in groups.values():
            each.close()
