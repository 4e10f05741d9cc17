"""A swelter land proxy."""

from typing import ClassVar

import xarray as xr
from pydantic import Field

from swelter.climate.boxes import box_mean
from swelter.climate.climatology import anomalies, fit_climatology
from swelter.climate.windows import trailing_mean
from swelter.extension import LandProxy, hookimpl


class NewPlugin(LandProxy):
    """The standardised anomaly of recent rainfall."""

    name: ClassVar[str] = "new-plugin"

    days: int = Field(14, ge=1)
    """How many days of rain are averaged."""

    @property
    def variables(self) -> tuple[str, ...]:
        """What to read from the source."""
        return ("pr",)

    @property
    def memory_days(self) -> int:
        """How many days a feature depends on."""
        return self.days

    def fit(self, reference: xr.Dataset) -> xr.Dataset:
        """Return what is learnt from the reference years. It is saved with the model."""
        return fit_climatology(self._rain(reference))

    def transform(self, cells: xr.Dataset, fitted: xr.Dataset) -> xr.Dataset:
        """Return daily features, higher when wetter. swelter lags them by a day."""
        return xr.Dataset({f"rain{self.days}": anomalies(self._rain(cells), fitted)})

    def _rain(self, cells: xr.Dataset) -> xr.DataArray:
        return trailing_mean(box_mean(cells["pr"]), self.days)


@hookimpl
def swelter_land_proxies() -> list[type[LandProxy]]:
    """Offer this module's land proxies."""
    return [NewPlugin]
