"""A response on a grid. The forecasters learn its leading components, not its cells."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from swelter.climate.annual_cycle import Array
from swelter.climate.eofs import MIN_KNOWN_AREA, leading_eofs

GRID = "grid"
"""The name of the one region that a grid is."""


@dataclass(frozen=True)
class Grid:
    """The cells that are forecast, and the EOFs of their weekly residuals."""

    fitted: xr.Dataset
    """``lat, lon, area`` on ``cell``; ``pattern(component, cell)``; in K, each component's
    ``scale`` and that of what they leave, ``remainder``; and the ``rows`` and ``columns`` of a
    map that holds the cells."""

    @classmethod
    def fit(cls, cells: xr.Dataset, residuals: pd.DataFrame, components: int) -> Self:
        """Fit to the training years' residuals, ``(week, cell)``."""
        area, values = cells["area"].to_numpy(), residuals.fillna(0).to_numpy(np.float32)
        patterns = leading_eofs(values, area, components)
        variance = np.mean((values @ (patterns * area).T) ** 2, axis=0)
        remainder = max(np.mean(values**2 @ area) - variance.sum(), 0)
        return cls(
            xr.Dataset(coords=cells.coords).assign(
                pattern=(("component", "cell"), patterns),
                scale=("component", np.sqrt(variance)),
                remainder=np.sqrt(remainder),
            )
        )

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """Read a folder's ``grid.nc``, which a study of regions does not write."""
        return cls(xr.load_dataset(path)) if (path := folder / "grid.nc").exists() else None

    @property
    def where(self) -> dict[str, Array]:
        """Each cell's ``lat`` and ``lon``."""
        return {name: self.fitted[name].to_numpy() for name in ("lat", "lon")}

    def components(self, residuals: Array) -> Array:
        """Return standardised ``(time, component)``; NaN where too little of the grid is known."""
        area, patterns, scale = (self.fitted[n].to_numpy() for n in ("area", "pattern", "scale"))
        scores = np.nan_to_num(residuals) @ (patterns * area).T / scale
        return np.where((np.isfinite(residuals) @ area)[:, None] < MIN_KNOWN_AREA, np.nan, scores)

    def field(self, components: Array) -> Array:
        """Return the residuals in K, ``(time, cell)``, that standardised components stand for."""
        return (components * self.fitted["scale"].to_numpy()) @ self.fitted["pattern"].to_numpy()

    def on_map(self, table: pd.DataFrame, dimensions: list[str]) -> xr.Dataset:
        """Return a table with ``lat`` and ``lon`` columns as maps, with NaN in the other cells."""
        maps = table.set_index([*dimensions, "lat", "lon"]).astype(np.float32).to_xarray()
        axes = {"lat": self.fitted["rows"].to_numpy(), "lon": self.fitted["columns"].to_numpy()}
        mapped: xr.Dataset = maps.reindex(axes)
        mapped["lat"].attrs["units"], mapped["lon"].attrs["units"] = "degrees_north", "degrees_east"
        return mapped


def long_table(columns: Mapping[str, Any], kept: Array) -> pd.DataFrame:
    """Return a row for each ``(week, cell)`` that is ``kept``. The values broadcast to those."""
    rows = slice(None) if kept.all() else np.flatnonzero(kept)
    flat = {
        name: np.array(np.broadcast_to(each, kept.shape), order="C").ravel()[rows]
        if np.ndim(each)
        else each
        for name, each in columns.items()
    }
    return pd.DataFrame(flat, copy=False)


def mean_over_cells(forecasts: pd.DataFrame) -> pd.DataFrame:
    """Return a grid's forecasts as one region's, with each number the mean of its cells'.

    It adds the cells' ``rmse`` and ``climatology_rmse`` in that week, and the ``skilful_share``.
    """
    if "lat" not in forecasts or forecasts["lat"].isna().all():
        return forecasts.drop(columns=["lat", "lon"], errors="ignore")
    observed = forecasts["observed"]
    squares = {"rmse": (forecasts["forecast"] - observed) ** 2, "climatology_rmse": observed**2}
    table = forecasts.drop(columns=["lat", "lon"]).assign(**squares)
    if "skilful" in table:
        table["skilful_share"] = table.pop("skilful").astype(float)
    keys = [name for name in ("region", "variant", "lead", "model", "issued") if name in table]
    how = {name: "mean" if table[name].dtype == float else "first" for name in table}
    means = table.groupby(keys, sort=False).agg({n: h for n, h in how.items() if n not in keys})
    means[list(squares)] **= 0.5
    return means.reset_index()
