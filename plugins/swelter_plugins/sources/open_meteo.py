"""ERA5-Land at a point, from Open-Meteo's historical weather API."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

from swelter.data.downloads.source import Mirror, Routed
from swelter.data.options import TimeZone
from swelter.data.sources import Meaning, TableSource
from swelter.extension import Source, hookimpl

if TYPE_CHECKING:
    import xarray as xr

    from swelter.data.downloads.route import Route
    from swelter.data.request import Request


class OpenMeteo(Routed, TableSource):
    """The ERA5-Land cell at each site from 1950, without a login; or Open-Meteo's CSV files."""

    name: ClassVar[str] = "open-meteo"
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
    """Another server of the archive API, such as one that you host."""

    def read(self, request: Request) -> xr.Dataset:
        # Open-Meteo's files are in the time zone that was asked of it already. GMT moves no time,
        # and keeps hours far from Greenwich from being regrouped into the site's own days.
        if self.path and self.timezone not in ("GMT", "UTC"):
            return TableSource.read(self.model_copy(update={"timezone": None}), request)
        return super().read(request)

    def route(self) -> Route:
        from swelter_plugins.sources.downloads.open_meteo import OpenMeteoRoute

        return OpenMeteoRoute(self.timezone, self.url)


@hookimpl
def swelter_sources() -> list[type[Source]]:
    """Offer this source."""
    return [OpenMeteo]
