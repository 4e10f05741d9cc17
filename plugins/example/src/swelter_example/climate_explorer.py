"""A source: daily series in the text layout of the KNMI Climate Explorer."""

from pathlib import Path
from typing import ClassVar, Literal

import pandas as pd
import xarray as xr

from swelter.errors import DataError
from swelter.extension import Request, Source, expand, hookimpl

MISSING_BELOW = -900


class ClimateExplorer(Source):
    """Lines of year, month, day and value, under comments that begin with #."""

    name: ClassVar[str] = "climate-explorer"

    path: Path
    """The .dat file, or a glob of several."""
    variable: Literal["tasmax", "tasmin", "tas", "pr"] = "tasmax"
    """What it holds: a temperature in degC, or rain in mm/day."""

    def files(self, request: Request) -> list[Path]:
        return expand([self.path])

    def read(self, request: Request) -> xr.Dataset:
        values = xr.concat([_series(path) for path in self.files(request)], "time").sortby("time")
        units = "mm/day" if self.variable == "pr" else "degC"
        known = values.where(values > MISSING_BELOW).assign_attrs(units=units)
        return xr.Dataset({self.variable: known})


def _series(path: Path) -> xr.DataArray:
    try:
        table = pd.read_csv(path, sep=r"\s+", comment="#", header=None, encoding="latin-1")
        table = table.set_axis(["year", "month", "day", "value"], axis="columns")
        time = pd.to_datetime(table[["year", "month", "day"]]).to_numpy()
        return xr.DataArray(table["value"].to_numpy(float), {"time": time})
    except ValueError as error:
        raise DataError(
            f"{path}: not lines of year, month, day and value.", "Save the daily raw data."
        ) from error


@hookimpl
def swelter_sources() -> list[type[Source]]:
    """Offer ``climate-explorer``."""
    return [ClimateExplorer]
