"""What the sources of station records share: choosing a station to download."""

from collections.abc import Sequence
from typing import Self

from pydantic import model_validator

from swelter.data.downloads.source import Whole
from swelter.data.request import Request
from swelter.data.sources import TableSource
from swelter.errors import StudyError
from swelter.extension.source import Download


class StationSource(Whole, TableSource):
    """Reads the files in `path`, or downloads the record of a `station`."""

    station: str | dict[str, str] | None = None

    @model_validator(mode="after")
    def _path_or_station(self) -> Self:
        if (self.path is None) == (self.station is None):
            raise ValueError("give either `path`, to read files, or `station`, to download one")
        return self

    def downloads(self, requests: Sequence[Request], refresh: bool = False) -> list[Download]:
        """Return the stations' files that are due, unless one id would stand for several sites."""
        sites = sorted({request.site_name for request in requests if request.site_name})
        if isinstance(self.station, str) and len(sites) > 1:
            raise StudyError(
                f"The source {self.name} has one station, but serves the sites {', '.join(sites)}.",
                f"Give each its own, as in `station: {{{sites[0]}: ID, {sites[1]}: ID}}`.",
            )
        return super().downloads(requests, refresh)

    def station_for(self, request: Request) -> str:
        """Return the id of the station that stands for a request's site."""
        if isinstance(self.station, str):
            return self.station
        if not self.station or request.site_name not in self.station:
            raise StudyError(
                f"The source {self.name} has no station for the site {request.site_name}.",
                f"Add it under `station`, as in {{{request.site_name}: ID}}.",
            )
        return self.station[request.site_name]
