"""ERA5-Land at a point, from Open-Meteo's historical weather API, or its weather forecast."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Self

import xarray as xr
from pydantic import model_validator

from swelter.data.downloads.source import Mirror, Routed
from swelter.data.options import TimeZone
from swelter.data.request import Request
from swelter.data.sources import Meaning, TableSource
from swelter.extension import Source, hookimpl
from swelter.extension.source import Credit, Download
from swelter_plugins.sources.downloads.open_meteo import FORECAST_URL, OpenMeteoRoute


class OpenMeteo(Routed, TableSource):
    """The ERA5-Land cell at each site from 1950, without a login; or Open-Meteo's CSV files."""

    name: ClassVar[str] = "open-meteo"
    credit: ClassVar[Credit] = Credit(
        "Weather data by Open-Meteo.com",
        "https://open-meteo.com/",
        "CC BY 4.0",
        "https://creativecommons.org/licenses/by/4.0/",
    )
    meanings: ClassVar[Mapping[str, Meaning]] = {
        f"soil_moisture_{depths}cm{statistic}": Meaning(f"swvl{layer}")
        for layer, depths in enumerate(("0_to_7", "7_to_28", "28_to_100"), 1)
        for statistic in ("", "_mean")
    }

    only_with_path: ClassVar[tuple[str, ...]] = tuple(
        option for option in Routed.only_with_path if option != "timezone"
    )

    timezone: TimeZone | None = None
    """Whose days to download, always in standard time: ``auto`` for each site's own, ``GMT`` as in
    the papers, or a name such as ``Australia/Sydney``. By default GMT or, if the site is 3 hours
    or more from Greenwich, its own."""
    url: Mirror | None = None
    """Another server of the archive API or, with `forecast`, of the forecast API."""
    forecast: bool = False
    """Give the last 60 days and the next 14 from the weather forecast, for ``target.extend``. They
    are asked for on every run, and never kept."""

    @model_validator(mode="after")
    def _forecast_is_live(self) -> Self:
        if self.forecast and self.path:
            raise ValueError("`forecast` is downloaded. Remove it to read the files in `path`")
        return self

    def downloads(self, requests: Sequence[Request], refresh: bool = False) -> list[Download]:
        return [] if self.forecast else super().downloads(requests, refresh)

    def files(self, request: Request) -> list[Path] | None:  # type: ignore[override]
        return None if self.forecast else super().files(request)

    def read(self, request: Request) -> xr.Dataset:
        if self.forecast:
            return OpenMeteoRoute(self.timezone, self.url or FORECAST_URL).forecast(request)
        # Open-Meteo's files are in the time zone that was asked of it already. GMT moves no time,
        # and keeps hours far from Greenwich from being regrouped into the site's own days.
        if self.path and self.timezone not in ("GMT", "UTC"):
            written_in = self.written_in or ("local" if self.timezone else None)
            as_written = self.model_copy(update={"timezone": None, "written_in": written_in})
            return TableSource.read(as_written, request)
        return super().read(request)

    def route(self) -> OpenMeteoRoute:
        return OpenMeteoRoute(self.timezone, self.url)


@hookimpl
def swelter_sources() -> list[type[Source]]:
    """Offer this source."""
    return [OpenMeteo]
