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
    """The .dat file."""
    variable: Literal["tasmax", "tasmin", "tas", "pr"] = "tasmax"
    """What it holds: a temperature in degC, or rain in mm/day."""

    def files(self, request: Request) -> list[Path]:
        return expand([self.path])

    def read(self, request: Request) -> xr.Dataset:
        try:
            table = pd.read_csv(
                self.files(request)[0], sep=r"\s+", comment="#", header=None, encoding="latin-1"
            ).set_axis(["year", "month", "day", "value"], axis="columns")
            time = pd.to_datetime(table[["year", "month", "day"]]).to_numpy()
            values = xr.DataArray(table["value"].to_numpy(float), {"time": time})
        except ValueError as error:
            raise DataError(
                f"{self.path}: not lines of year, month, day and value. Save the daily raw data."
            ) from error
        units = "mm/day" if self.variable == "pr" else "degC"
        known = values.where(values > MISSING_BELOW).assign_attrs(units=units)
        return xr.Dataset({self.variable: known})


@hookimpl
def swelter_sources() -> list[type[Source]]:
    """Offer ``climate-explorer``."""
    return [ClimateExplorer]
