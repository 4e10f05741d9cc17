"""NCEP/NCAR Reanalysis 1 from the subsetting service of NOAA's Physical Sciences Laboratory."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from swelter.data.downloads import areas, http
from swelter.data.downloads.folder import folder_for
from swelter.data.downloads.order import DownloadOrder
from swelter.data.downloads.route import Deliveries, Route, discarding
from swelter_plugins.sources.downloads.decoding import decoded, side_by_side

URL = "https://psl.noaa.gov/thredds/ncss/grid/Datasets/ncep.reanalysis/Dailies"
LEVELS = (10, 20, 30, 50, 70, 100, 150, 200, 250, 300, 400, 500, 600, 700, 850, 925, 1000)

# Each variable's files, less the year. A file's name starts with the name of its variable.
FILES = {
    "psl": "surface/slp",
    "tas": "surface_gauss/air.2m.gauss",
    "tasmax": "surface_gauss/tmax.2m.gauss",
    "tasmin": "surface_gauss/tmin.2m.gauss",
    "ts": "surface_gauss/skt.sfc.gauss",
    "pr": "surface_gauss/prate.sfc.gauss",
    **{f"g{level}": "pressure/hgt" for level in LEVELS},
    **{f"t{level}": "pressure/air" for level in LEVELS},
}
LAST_LONGITUDE = 359.9  # the service reads 360 as 0
SECONDS_A_REQUEST = 2  # PSL states no limit, but answers bursts with 429


class PslRoute(Route):
    """One request for each variable, year and side of Greenwich."""

    provider = "NCEP/NCAR Reanalysis 1"
    variables = FILES
    spacing = 2.5
    first_day = date(1948, 1, 1)
    last_day = date(2026, 3, 17)
    successor = "For later days use `core` instead, for all of the study's years."

    def __init__(self, url: str | None = None) -> None:
        self.url = url or URL
        self.folder = folder_for("ncep", url)

    def deliver(self, orders: Sequence[DownloadOrder]) -> Deliveries:
        # Under load the service answers 403, and then serves the same request.
        with http.patient(passing=http.PASSING | {403}, pace=SECONDS_A_REQUEST) as session:
            for order in orders:
                (name,) = order.variables
                url = f"{self.url}/{FILES[name]}.{order.first.year}.nc"
                folder, queries = self.scratch(order), self._queries(order)
                replies = [folder / f"side-{number}.nc" for number in range(len(queries))]
                for reply, query in zip(replies, queries, strict=True):
                    if not reply.exists():
                        http.save(session, url, reply, params=query)
                with discarding(folder):
                    names = {name: queries[0]["var"]}
                    yield order, side_by_side([decoded([path], names) for path in replies])

    def seconds(self, orders: Sequence[DownloadOrder]) -> float:
        return sum(len(self._queries(order)) for order in orders) * SECONDS_A_REQUEST

    def _queries(self, order: DownloadOrder) -> list[dict[str, Any]]:
        (name,) = order.variables
        group, _, file = FILES[name].partition("/")
        shared = {
            "var": file.partition(".")[0],
            "north": order.area.north,
            "south": order.area.south,
            "time_start": f"{order.first}T00:00:00Z",
            "time_end": f"{order.last}T00:00:00Z",
            "accept": "netcdf",
        } | ({"vertCoord": name[1:]} if group == "pressure" else {})
        # Edges go between the cells: the service has refused one at the grid's last longitude.
        half = self.spacing / 2
        return [
            shared | {"west": max(west - half, 0), "east": min(east + half, LAST_LONGITUDE)}
            for west, east in areas.either_side(order.area, seam=0)
        ]
