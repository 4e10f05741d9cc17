"""Station records of NOAA's Global Historical Climatology Network."""

from typing import Annotated, ClassVar

from pydantic import StringConstraints

from swelter.data.downloads.folder import folder_for
from swelter.data.downloads.source import Mirror
from swelter.data.downloads.whole import WholeFile
from swelter.data.request import Request
from swelter.extension import Source, hookimpl
from swelter.extension.source import Credit
from swelter_plugins.sources.stations import StationSource

URL = "https://www.ncei.noaa.gov/data/global-historical-climatology-network-daily/access"
LIST = "https://www.ncei.noaa.gov/pub/data/ghcn/daily/ghcnd-stations.txt"

Id = Annotated[str, StringConstraints(pattern=r"^[A-Za-z]{2}[A-Za-z0-9_-]{9}$", to_upper=True)]


class Ghcn(StationSource):
    """GHCN-Daily, as ``.dly`` or either CSV. Values that failed a quality check are missing."""

    name: ClassVar[str] = "ghcn"
    credit: ClassVar[Credit] = Credit(
        "GHCN-Daily, from NOAA's National Centers for Environmental Information",
        "https://doi.org/10.7289/V5D21VHZ",
        "NOAA's terms of use",
        "https://www.weather.gov/disclaimer",
    )
    latency_days: ClassVar[int] = 3

    station: Id | dict[str, Id] | None = None
    """The station to download, such as ``USW00094728``; or one for each site, under its name."""
    url: Mirror | None = None
    """A mirror of the folder of the stations' CSV files."""

    def whole_files(self, request: Request) -> list[WholeFile]:
        file = f"{self.station_for(request)}.csv"
        path, remedy = folder_for("ghcn", self.url) / file, f"Look the station up in {LIST}"
        url = f"{self.url or URL}/{file}"
        return [WholeFile("GHCN-Daily", url, path, 5_000_000, if_absent=remedy)]


@hookimpl
def swelter_sources() -> list[type[Source]]:
    """Offer this source."""
    return [Ghcn]
