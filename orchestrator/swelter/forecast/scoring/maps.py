"""The results that are maps: a grid's ``maps.nc``, and the predictors' patterns in ``eofs.nc``."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd
import xarray as xr

from swelter.climate.axes import extent
from swelter.forecast.data.reduction import Reduction, predictor_name
from swelter.forecast.fitting.blend import PROBABILITIES
from swelter.forecast.grid import Grid

LATEST = ["forecast", "forecast_temperature", "lower", "upper", *PROBABILITIES, "skilful"]
IN_KELVIN = ("forecast", "lower", "upper", "observed", "below", "above", "hot", "rmse", "crps")
UNITS = dict.fromkeys((*IN_KELVIN, "climatology_rmse"), "K")
UNITS |= dict.fromkeys(("normal", "forecast_temperature"), "degC")
MAX_PATTERNS = 6


def with_latest(maps: xr.Dataset, grid: Grid, latest: pd.DataFrame) -> xr.Dataset:
    """Add one issue of the blend, as ``latest_forecast`` and so on, on ``(lead, lat, lon)``."""
    issue = grid.on_map(latest[["lead", *grid.where, *LATEST]], ["lead"])
    return maps.assign({f"latest_{name}": each for name, each in issue.items()})


def write_maps(maps: Mapping[str, xr.Dataset], folder: Path) -> None:
    """Write the first variant's maps at the root of the file, and each other's as a group."""
    for number, (variant, dataset) in enumerate(maps.items()):
        dataset = dataset.assign_attrs(variant=variant)
        for name, each in dataset.items():
            each.attrs["units"] = UNITS.get(str(name).removeprefix("latest_"), "1")
        dataset.to_netcdf(
            folder / "maps.nc",
            mode="a" if number else "w",
            group=variant if number else None,
            encoding={name: {"zlib": True, "complevel": 1} for name in dataset},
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


def by_predictor(importance: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each ``predictor`` of each group, which shares its importance equally."""
    members = importance["features"].str.split(";")
    shared = importance.assign(
        predictor=members, importance=importance["importance"] / members.str.len()
    )
    return shared.explode("predictor", ignore_index=True)


def leading_patterns(reductions: Iterable[Reduction], importance: pd.DataFrame) -> list[xr.Dataset]:
    """Return ``pattern(lat, lon)`` of the components with the greatest mean importance.

    Each is the anomaly, in the variable's units, that goes with one standard deviation of it.
    """
    ranking = pd.Series(dtype=float)
    if len(importance):
        ranking = by_predictor(importance).groupby("predictor")["importance"].mean()
    chosen: list[tuple[float, xr.Dataset]] = []
    for reduction in reductions:  # one at a time: together they can be large
        for region, eofs in reduction.regions.items():
            for component in eofs["component"].to_numpy()[1:]:
                name = predictor_name(reduction.series.variable, region, component)
                one = eofs[["pattern", "variance", "explained"]].sel(component=component, drop=True)
                chosen.append((ranking.get(name, 0.0), one.assign_attrs(predictor=name)))
        chosen = sorted(chosen, key=lambda each: -each[0])[:MAX_PATTERNS]
    return [_on_map(eof) for _, eof in chosen]


def _on_map(eof: xr.Dataset) -> xr.Dataset:
    west = extent(eof).west - 1e-3
    eof = eof.assign_coords(lon=(eof["lon"].astype(float) - west) % 360 + west)
    pattern = (eof["pattern"] * eof["variance"] ** 0.5).drop_vars("area")
    pattern = pattern.set_index(cell=["lat", "lon"]).unstack().sortby(["lat", "lon"])
    attrs = {"predictor": eof.attrs["predictor"], "explained": float(eof["explained"])}
    return xr.Dataset({"pattern": pattern.assign_attrs(units=eof.attrs["units"])}, attrs=attrs)


def write_patterns(patterns: Mapping[str, Iterable[xr.Dataset]], folder: Path) -> None:
    """Write each variant's `leading_patterns` into a folder of results."""
    groups = {
        f"{variant}/{number}": pattern
        for variant, leading in patterns.items()
        for number, pattern in enumerate(leading)
    }
    xr.DataTree.from_dict(groups).to_netcdf(folder / "eofs.nc")


def read_patterns(folder: Path, variant: str) -> list[xr.Dataset]:
    """Return the maps of a variant's most important EOFs, the most important first."""
    maps = xr.load_datatree(folder / "eofs.nc").children.get(variant, xr.DataTree())
    return [maps[str(number)].to_dataset() for number in range(len(maps.children))]
