"""CORe, the Conventional Observation Reanalysis with which NOAA replaced NCEP/NCAR in 2026."""

from collections.abc import Mapping
from typing import ClassVar, Literal

from swelter.data.downloads.route import Route
from swelter.data.downloads.source import Mirror, Routed
from swelter.data.sources import GriddedSource, Meaning
from swelter.extension import Source, hookimpl
from swelter.extension.source import Credit
from swelter_plugins.sources.downloads.core import CoreRoute


class Core(Routed, GriddedSource):
    """NOAA's CORe from 1950 to days ago at 0.7 degrees: files, or downloaded without a login."""

    name: ClassVar[str] = "core"
    credit: ClassVar[Credit] = Credit(
        "CORe, from NOAA's Climate Prediction Center",
        "https://www.cpc.ncep.noaa.gov",
        "NOAA's terms of use",
        "https://www.weather.gov/disclaimer",
    )
    meanings: ClassVar[Mapping[str, Meaning]] = {"mslet": Meaning("psl", "Pa")}

    coarsen: Literal[1, 2, 4] = 1
    """Keep downloads as means of so many cells each way: 2 gives 1.4 degrees, and 4 gives 2.8."""
    url: Mirror | None = None
    """A mirror of the folder ``grib/day``."""

    def route(self) -> Route:
        return CoreRoute(self.coarsen, self.url)


@hookimpl
def swelter_sources() -> list[type[Source]]:
    """Offer this source."""
    return [Core]
