"""The protocol of a land proxy."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

from swelter.extension.plugin import Plugin

if TYPE_CHECKING:
    import xarray as xr


class LandProxy(Plugin):
    """Fit on the reference years, then turn a site's data into daily land features.

    Site data are on ``(time, cell)``, with the coordinates ``lat``, ``lon`` and ``weight`` along
    ``cell``; a table is one cell. ``time`` holds every day of the source's calendar, with NaN
    where there is no value, so one step is one day. A sea cell is NaN throughout;
    `swelter.climate.boxes.box_mean` averages over the others.
    """

    kind: ClassVar[str] = "land proxy"

    data: str = ""
    """Which of the study's `data` entries to read."""

    @property
    @abstractmethod
    def variables(self) -> tuple[str, ...]:
        """The vocabulary names that the proxy reads."""

    @property
    @abstractmethod
    def memory_days(self) -> int:
        """How many days, its own included, a day's features depend on."""

    def over(self, windows: tuple[int, ...] | None) -> list[LandProxy]:
        """Return proxies that describe the land over so many days, or over its usual windows.

        The degrees weigh all their features, whose names must differ. By default there is only
        this proxy.
        """
        return [self]

    @abstractmethod
    def fit(self, reference: xr.Dataset) -> xr.Dataset:
        """Return the parameters fitted on site data, which are NaN outside the reference years.

        They are saved with the model as NetCDF.
        """

    @abstractmethod
    def transform(self, cells: xr.Dataset, fitted: xr.Dataset) -> xr.Dataset:
        """Return features on ``(time)``, higher when wetter, NaN where they cannot be known.

        A day's value may use that day and earlier ones. The core lags it by one day. A line
        for the report, such as a count of bounded values, goes in a feature's ``note`` attribute.
        """
