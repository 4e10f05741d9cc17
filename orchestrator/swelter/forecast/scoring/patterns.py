"""Maps of the components that the forecasts lean on most."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd
import xarray as xr

from swelter.climate.axes import extent
from swelter.forecast.data.reduction import Reduction, predictor_name

MAPS = 6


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
        chosen = sorted(chosen, key=lambda each: -each[0])[:MAPS]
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
        for variant, own in patterns.items()
        for number, pattern in enumerate(own)
    }
    xr.DataTree.from_dict(groups).to_netcdf(folder / "eofs.nc")


def read_patterns(folder: Path, variant: str) -> list[xr.Dataset]:
    """Return the maps of a variant's most important EOFs, the most important first."""
    maps = xr.load_datatree(folder / "eofs.nc").children.get(variant, xr.DataTree())
    return [maps[str(number)].to_dataset() for number in range(len(maps.children))]
