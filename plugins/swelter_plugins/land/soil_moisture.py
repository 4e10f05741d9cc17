"""Soil-moisture anomalies as a land proxy."""

from typing import Annotated, ClassVar

import xarray as xr
from pydantic import Field, field_validator

from swelter.climate.soil import fit_soil, soil_anomalies
from swelter.climate.windows import trailing_mean
from swelter.extension import LandProxy, hookimpl
from swelter.options import OneOrMany

USUAL_WINDOWS = (1, 3, 7, 30, 90)


class SoilMoisture(LandProxy):
    """Standardised soil-moisture anomalies of each layer, averaged over the recent days."""

    name: ClassVar[str] = "soil-moisture"

    layers: Annotated[tuple[str, ...], OneOrMany] = Field(("swvl1", "swvl2", "swvl3"), min_length=1)
    """The variables to read. Each becomes a feature of the same name."""
    days: int = Field(7, ge=1, le=366)
    """How many days of anomalies are averaged."""

    @field_validator("layers")
    @classmethod
    def _each_once(cls, layers: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(layers))

    @property
    def variables(self) -> tuple[str, ...]:
        return self.layers

    @property
    def memory_days(self) -> int:
        return self.days

    def over(self, windows: tuple[int, ...] | None) -> list[LandProxy]:
        lengths = tuple(sorted(windows or {self.days, *USUAL_WINDOWS}))
        return [SoilWindows(data=self.data, layers=self.layers, windows=lengths)]

    def fit(self, reference: xr.Dataset) -> xr.Dataset:
        return fit_soil(reference, self.layers)

    def transform(self, cells: xr.Dataset, fitted: xr.Dataset) -> xr.Dataset:
        daily = {layer: soil_anomalies(cells, layer, fitted) for layer in self.layers}
        return xr.Dataset({layer: trailing_mean(daily[layer], self.days) for layer in daily})


class SoilWindows(SoilMoisture):
    """The same anomalies over several windows at once, which share one fit."""

    windows: tuple[int, ...]

    @property
    def memory_days(self) -> int:
        return max(self.windows)

    def transform(self, cells: xr.Dataset, fitted: xr.Dataset) -> xr.Dataset:
        daily = {layer: soil_anomalies(cells, layer, fitted) for layer in self.layers}
        return xr.Dataset(
            {
                f"{layer}_{days}": trailing_mean(daily[layer], days)
                for layer in daily
                for days in self.windows
            }
        )


@hookimpl
def swelter_land_proxies() -> list[type[LandProxy]]:
    """Offer ``soil-moisture``."""
    return [SoilMoisture]
