"""A swelter source."""

from pathlib import Path
from typing import ClassVar

import pandas as pd
import xarray as xr

from swelter.extension import Paths, Request, Source, expand, hookimpl


class NewPlugin(Source):
    """Daily maximum temperature from CSV files with the columns date and tasmax, in degC."""

    name: ClassVar[str] = "new-plugin"

    path: Paths
    """A file, a glob, or a list of either."""

    def files(self, request: Request) -> list[Path]:
        """Name what `read` depends on, so that unchanged data are not read again."""
        return expand(self.path)

    def read(self, request: Request) -> xr.Dataset:
        """Return at least what is asked. swelter trims the rest, and checks units and dates."""
        table = pd.concat(pd.read_csv(file) for file in self.files(request))
        time = pd.to_datetime(table["date"], format="%Y-%m-%d")
        tasmax = xr.DataArray(table["tasmax"].to_numpy(float), {"time": time.to_numpy()})
        return xr.Dataset({"tasmax": tasmax.assign_attrs(units="degC")}).sortby("time")


@hookimpl
def swelter_sources() -> list[type[Source]]:
    """Offer this module's sources."""
    return [NewPlugin]
