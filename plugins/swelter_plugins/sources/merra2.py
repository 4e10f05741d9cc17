"""MERRA-2, the reanalysis of NASA's Global Modeling and Assimilation Office."""

from collections.abc import Mapping
from typing import ClassVar

from swelter.data.downloads.route import Route
from swelter.data.downloads.source import Routed
from swelter.data.sources import GriddedSource, Meaning
from swelter.extension import Source, hookimpl
from swelter.extension.source import Credit
from swelter_plugins.sources.downloads.merra2 import Merra2Route


class Merra2(Routed, GriddedSource):
    """MERRA-2 from 1980 at 0.5 x 0.625 degrees: files, or subsets with an Earthdata login."""

    name: ClassVar[str] = "merra2"
    credit: ClassVar[Credit] = Credit(
        "MERRA-2, from NASA's Global Modeling and Assimilation Office",
        "https://gmao.gsfc.nasa.gov/reanalysis/MERRA-2/",
        "NASA's data use guidance",
        "https://www.earthdata.nasa.gov/engage/open-data-services-software-policies/data-use-guidance",
    )
    meanings: ClassVar[Mapping[str, Meaning]] = {
        "T2MMEAN": Meaning("tas", "K"),
        "PRECTOTCORR": Meaning("pr", "kg m-2 s-1"),
    }

    def route(self) -> Route:
        return Merra2Route()


@hookimpl
def swelter_sources() -> list[type[Source]]:
    """Offer this source."""
    return [Merra2]
