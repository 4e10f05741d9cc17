"""MERRA-2 from NASA's OPeNDAP service, which cuts each daily file before it is sent."""

import math
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

import xarray as xr

from swelter.data.downloads import areas
from swelter.data.downloads.folder import folder_for
from swelter.data.downloads.order import DownloadOrder
from swelter.data.downloads.retries import in_parallel
from swelter.data.downloads.route import (
    BYTES_PER_VALUE,
    Deliveries,
    Route,
    discarding,
    require_extra,
)
from swelter_plugins.sources.downloads.decoding import decoded, side_by_side
from swelter_plugins.sources.downloads.earthdata import Earthdata

VERSION = "5.12.4"
LAT_STEP, LON_STEP, COLUMNS = 0.5, 0.625, 576
LEVELS = (*range(1000, 700, -25), *range(700, 50, -50), 70, 50, 40, 30, 20, 10)
TRANSFERS_AT_ONCE = 4


class Field(NamedTuple):
    """Where a variable is kept."""

    collection: str
    steps_a_day: int
    name: str
    level_index: int | None = None


def _hourly(name: str) -> Field:
    return Field("M2T1NXSLV", 24, name)


# The hourly collection has a few levels only. They come last, and replace the 6-hourly ones.
FIELDS = {
    **{name: _hourly("T2M") for name in ("tas", "tasmax", "tasmin")},
    "ts": _hourly("TS"),
    "psl": _hourly("SLP"),
    **{f"g{level}": Field("M2I6NPANA", 4, "H", index) for index, level in enumerate(LEVELS)},
    **{f"t{level}": Field("M2I6NPANA", 4, "T", index) for index, level in enumerate(LEVELS)},
    **{f"g{level}": _hourly(f"H{level}") for level in (1000, 850, 500, 250)},
    **{f"t{level}": _hourly(f"T{level}") for level in (850, 500, 250)},
}


class Merra2Route(Route):
    """One request a day for each collection, level and side of the date line."""

    provider = "MERRA-2"
    variables = FIELDS
    spacing = LON_STEP
    first_day = date(1980, 1, 1)
    delay_days = 15  # a month comes out whole, about three weeks after its end
    provisional_days = 90
    months_per_order = 1

    def __init__(self) -> None:
        self.folder = folder_for("merra2")

    def deliver(self, orders: Sequence[DownloadOrder]) -> Deliveries:
        earthdata = Earthdata()
        with earthdata.session:
            for order in orders:
                sides = self._download(earthdata, order)
                names = {name: FIELDS[name].name for name in order.variables}
                with discarding(self.scratch(order)):
                    # Day by day: a month of hours over a wide area would not fit in memory.
                    days = [side_by_side([decoded([p], names) for p in day]) for day in sides]
                    yield order, xr.concat(days, "time", join="exact") if days else None

    def check(self) -> None:
        require_extra("earthaccess", "NASA Earthdata")

    def latency(self) -> int:
        return 52  # of a month's first day

    def joins(self, order: DownloadOrder, other: DownloadOrder) -> bool:
        one, two = (FIELDS[each.variables[0]] for each in (order, other))
        alike = (one.collection, one.level_index) == (two.collection, two.level_index)
        return alike and order.area == other.area

    def size(self, orders: Sequence[DownloadOrder]) -> int:
        values = sum(
            field.steps_a_day * order.days * self.cells(order.area) * LON_STEP / LAT_STEP
            for order in orders
            for field in {FIELDS[name] for name in order.variables}
        )
        return round(values * BYTES_PER_VALUE)

    def _download(self, earthdata: Earthdata, order: DownloadOrder) -> list[list[Path]]:
        """Return each published day's files, one for each side of the date line."""
        collection = FIELDS[order.variables[0]].collection
        urls = earthdata.subsetting_urls(collection, VERSION, order.first, order.last)
        constraints = [constraint(order, *side) for side in areas.either_side(order.area, -180)]
        folder = self.scratch(order)
        paths = {day: [folder / f"{day}-{n}.nc" for n in range(len(constraints))] for day in urls}
        transfers = [
            (urls[day], each, path)
            for day in urls
            for each, path in zip(constraints, paths[day], strict=True)
            if not path.exists()
        ]
        in_parallel(lambda transfer: earthdata.save(*transfer), transfers, TRANSFERS_AT_ONCE)
        return [paths[day] for day in sorted(urls)]


def constraint(order: DownloadOrder, west: float, east: float) -> str:
    """Return the DAP4 expression for an order's variables between two longitudes."""
    south, north = (order.area.south + 90) / LAT_STEP, (order.area.north + 90) / LAT_STEP
    last_column = min(math.ceil((east + 180) / LON_STEP), COLUMNS - 1)
    rows = f"[{math.floor(south)}:{math.ceil(north)}]"
    columns = f"[{math.floor((west + 180) / LON_STEP)}:{last_column}]"
    clauses = ["/time", f"/lat{rows}", f"/lon{columns}"]
    for field in (FIELDS[name] for name in order.variables):
        level = "" if field.level_index is None else f"[{field.level_index}]"
        clauses += [f"/lev{level}"] * bool(level)
        clauses += [f"/{field.name}[0:{field.steps_a_day - 1}]{level}{rows}{columns}"]
    return ";".join(dict.fromkeys(clauses))
