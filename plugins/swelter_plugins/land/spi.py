"""The Standardised Precipitation Index as a land proxy."""

from typing import ClassVar

import xarray as xr
from pydantic import Field

from swelter.climate.drought import USUAL_SCALES, fit_index, rainfall, site_index
from swelter.extension import LandProxy, hookimpl


class Spi(LandProxy):
    """The Standardised Precipitation Index: how unusual the recent rainfall is."""

    name: ClassVar[str] = "spi"

    days: int = Field(30, ge=1, le=1461)
    """The time scale: how many days of rainfall are summed."""
    pool_days: int = Field(0, ge=0, le=15)
    """Calendar days on each side that join a day's fit. Steadies it against one very dry year."""

    @property
    def variables(self) -> tuple[str, ...]:
        return ("pr",)

    @property
    def memory_days(self) -> int:
        return self.days

    def over(self, windows: tuple[int, ...] | None) -> list[LandProxy]:
        scales = sorted(windows or {self.days, *USUAL_SCALES})
        return [self.model_copy(update={"days": days}) for days in scales]

    def fit(self, reference: xr.Dataset) -> xr.Dataset:
        return fit_index(rainfall(reference), self.days, "gamma", pool_days=self.pool_days)

    def transform(self, cells: xr.Dataset, fitted: xr.Dataset) -> xr.Dataset:
        return site_index(rainfall(cells), fitted).to_dataset(name=f"spi{self.days}")


@hookimpl
def swelter_land_proxies() -> list[type[LandProxy]]:
    """Offer ``spi``."""
    return [Spi]
