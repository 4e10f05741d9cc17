"""The Standardised Precipitation-Evapotranspiration Index as a land proxy."""

from typing import ClassVar, Literal

import xarray as xr
from pydantic import Field

from swelter.climate.drought import USUAL_SCALES, fit_index, site_index, water_balance
from swelter.extension import LandProxy, hookimpl


class Spei(LandProxy):
    """The SPEI: how unusual the recent rainfall less Hargreaves evapotranspiration is."""

    name: ClassVar[str] = "spei"

    days: int = Field(30, ge=1, le=1461)
    """The time scale: how many days of the water balance are summed."""
    distribution: Literal["pearson3", "log-logistic"] = "pearson3"
    """Fitted by L-moments. Pearson III is the three-parameter gamma, of either skew."""

    @property
    def variables(self) -> tuple[str, ...]:
        return ("pr", "tasmax", "tasmin")

    @property
    def memory_days(self) -> int:
        return self.days

    def over(self, windows: tuple[int, ...] | None) -> list[LandProxy]:
        scales = sorted(windows or {self.days, *USUAL_SCALES})
        return [self.model_copy(update={"days": days}) for days in scales]

    def fit(self, reference: xr.Dataset) -> xr.Dataset:
        return fit_index(water_balance(reference), self.days, self.distribution)

    def transform(self, cells: xr.Dataset, fitted: xr.Dataset) -> xr.Dataset:
        return site_index(water_balance(cells), fitted).to_dataset(name=f"spei{self.days}")


@hookimpl
def swelter_land_proxies() -> list[type[LandProxy]]:
    """Offer ``spei``."""
    return [Spei]
