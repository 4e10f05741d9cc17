"""A land proxy: the antecedent precipitation index of Kohler and Linsley (1951)."""

import math
from typing import ClassVar

import numpy as np
import xarray as xr
from pydantic import Field

from swelter.climate.boxes import box_mean
from swelter.climate.climatology import anomalies, fit_climatology
from swelter.extension import LandProxy, hookimpl

NEGLIGIBLE = 0.01


class AntecedentRain(LandProxy):
    """Past rain that fades day by day, as from a leaking bucket, as a standardised anomaly."""

    name: ClassVar[str] = "antecedent-rain"

    retention: float = Field(0.9, gt=0, le=0.99)
    """The share of yesterday's water that is left today."""

    @property
    def variables(self) -> tuple[str, ...]:
        return ("pr",)

    @property
    def memory_days(self) -> int:
        return math.ceil(math.log(NEGLIGIBLE, self.retention))

    def fit(self, reference: xr.Dataset) -> xr.Dataset:
        return fit_climatology(self.index(reference))

    def transform(self, cells: xr.Dataset, fitted: xr.Dataset) -> xr.Dataset:
        return xr.Dataset({"api": anomalies(self.index(cells), fitted)})

    def index(self, cells: xr.Dataset) -> xr.DataArray:
        """Return the water in the bucket in mm on ``(time)``; NaN while it holds a missing day."""
        rain = box_mean(cells["pr"])
        padded = np.pad(rain.to_numpy(), (self.memory_days - 1, 0), constant_values=np.nan)
        fading = self.retention ** np.arange(self.memory_days)
        return rain.copy(data=np.convolve(padded, fading, "valid"))


@hookimpl
def swelter_land_proxies() -> list[type[LandProxy]]:
    """Offer ``antecedent-rain``."""
    return [AntecedentRain]
