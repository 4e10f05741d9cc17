"""ERA5-Land at a point, from Open-Meteo's historical weather API."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from swelter.data.downloads.source import Mirror, Routed
from swelter.data.sources import Meaning, TableSource
from swelter.extension import Source, hookimpl

if TYPE_CHECKING:
    from swelter.data.downloads.route import Route


class OpenMeteo(Routed, TableSource):
    """The ERA5-Land cell at each site from 1950, without a login; or Open-Meteo's CSV files."""

    name: ClassVar[str] = "open-meteo"
    meanings: ClassVar[Mapping[str, Meaning]] = {
        f"soil_moisture_{depths}cm{statistic}": Meaning(f"swvl{layer}")
        for layer, depths in enumerate(("0_to_7", "7_to_28", "28_to_100"), 1)
        for statistic in ("", "_mean")
    }

    timezone: str = Field("GMT", pattern=r"^[\w/+-]{1,40}$")
    """Whose days to download: ``GMT`` as in the papers, ``auto`` for each site's own, or a name
    such as ``Australia/Sydney``, always in standard time. Far from Greenwich, a day in GMT splits
    the afternoon."""
    url: Mirror | None = None
    """Another server of the archive API, such as one that you host."""

    def route(self) -> Route:
        from swelter_plugins.sources.downloads.open_meteo import OpenMeteoRoute

        return OpenMeteoRoute(self.timezone, self.url)


@hookimpl
def swelter_sources() -> list[type[Source]]:
    """Offer this source."""
    return [OpenMeteo]
