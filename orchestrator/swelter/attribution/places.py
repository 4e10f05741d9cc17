"""Many sites, or a grid's cells, side by side: one row of results for each."""

from collections.abc import Mapping

import pandas as pd
import xarray as xr

from swelter.attribution.explain.claims import DRY_SOIL_HEATS

BOUNDS = {"value": "", "low": "_low", "high": "_high"}


def maps_name(variant: str) -> str:
    """Return what the file of a variant's maps is called."""
    return "maps.nc" if variant == "base" else f"maps.{variant}.nc"


def by_place(tables: Mapping[str, pd.DataFrame], keys: list[str]) -> pd.DataFrame:
    """Return a row for each place, which the ``keys`` tell apart, from one variant's tables.

    The columns are the variables of ``maps.nc``: the latest decade's ``anomaly`` and its parts on
    extreme days, ``change_<part>`` on all days, ``soil_slope``, each with ``_low`` and ``_high``;
    ``share_<driver>``; ``auc`` and ``auc_persistence``.
    """

    def wide(table: pd.DataFrame, by: str, value: str) -> pd.DataFrame:
        columns = table.pivot(index=keys, columns=by, values=value)
        return columns[table[by].unique()].rename_axis(columns=None)

    parts = []
    if len(decades := tables["decades"]):
        latest = decades[decades["years"] == decades.groupby(keys)["years"].transform("last")]
        for days, prefix in (("extreme", ""), ("all", "change_")):
            rows = latest[latest["days"] == days]
            parts += [
                wide(rows, "quantity", value).add_prefix(prefix).add_suffix(suffix)
                for value, suffix in BOUNDS.items()
            ]
        claims = tables["claims"].rename(columns={"margin": "value"})
        soil = claims[claims["claim"] == DRY_SOIL_HEATS]
        if len(soil):
            names = {value: f"soil_slope{suffix}" for value, suffix in BOUNDS.items()}
            parts.append(soil.set_index(keys)[list(BOUNDS)].rename(columns=names))
    parts.append(
        wide(tables["shares"].query("level == 'driver'"), "name", "share").add_prefix("share_")
    )
    areas = wide(tables["skill"].query("coverage == 100"), "model", "auc").add_prefix("auc_")
    return pd.concat([*parts, areas.rename(columns={"auc_ensemble": "auc"})], axis=1, sort=False)


def claim_counts(claims: pd.DataFrame) -> pd.DataFrame:
    """Return, for each ``claim``, at how many places it has each status."""
    counts = pd.crosstab(claims["claim"], claims["status"]).reindex(claims["claim"].unique())
    statuses = ["holds", "unclear", "reversed", "withheld"]
    return (
        counts.reindex(columns=statuses, fill_value=0)
        .rename_axis(index="claim", columns=None)
        .reset_index()
    )


def as_maps(cells: pd.DataFrame, like: xr.Dataset, units: str) -> xr.Dataset:
    """Put the rows of `by_place`, by ``lat`` and ``lon``, on the grid of some data."""
    maps = (
        cells.astype("float32").to_xarray().reindex(lat=like["lat"].values, lon=like["lon"].values)
    )
    for name in map(str, maps):
        unit = "percent" if name.startswith("share_") else "1" if name.startswith("auc") else units
        maps[name].attrs["units"] = unit
    maps["lat"].attrs = {"standard_name": "latitude", "units": "degrees_north"}
    maps["lon"].attrs = {"standard_name": "longitude", "units": "degrees_east"}
    return maps
