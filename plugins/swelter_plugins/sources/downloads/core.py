"""CORe's daily files in NOAA's open bucket, from which single fields are taken by byte range."""

import re
from collections.abc import Sequence
from datetime import date
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import requests
import xarray as xr
from numpy.typing import NDArray

from swelter.climate.geometry import Area
from swelter.data.downloads import areas, http
from swelter.data.downloads.folder import folder_for
from swelter.data.downloads.order import DownloadOrder
from swelter.data.downloads.retries import in_parallel
from swelter.data.downloads.route import Deliveries, Route, require_extra
from swelter.errors import DownloadError
from swelter_plugins.sources.downloads.decoding import translated

URL = "https://storage.googleapis.com/noaa-nws-ncep-core/grib/day"
LEVELS = (10, 20, 30, 50, 70, 100, 150, 200, 250, 300, 400, 500, 600, 700, 850, 925, 1000)
ROWS, COLUMNS = 256, 512
BYTES_A_FIELD, BYTES_AN_INDEX = 85_000, 30_000
TRANSFERS_AT_ONCE = 8
SECONDS_A_REQUEST = 0.2  # a guess: the time goes on round trips, not on bytes


class Field(NamedTuple):
    """A variable as CORe's files have it."""

    file: str
    """``pgb`` holds the pressure levels, and ``flx`` the surface."""
    title: str
    """Its name, level and statistic, as a line of the file's index starts them."""
    code: tuple[int, int, int]
    """Its GRIB category, number and level."""
    units: str


def _on_level(name: str, code: tuple[int, int], units: str, level: int) -> Field:
    return Field("pgb", f"{name}:{level} mb:8@3 hour ave(", (*code, level), units)


FIELDS = {
    # Of CORe's two reductions to sea level, this one keeps the heat lows over high ground.
    "psl": Field("pgb", "MSLET:mean sea level:8@3 hour ave(", (3, 192, 0), "Pa"),
    **{
        name: Field("flx", f"TMP:2 m above ground:8@3 hour {statistic}(", (0, 0, 2), "K")
        for name, statistic in {"tas": "ave", "tasmax": "max", "tasmin": "min"}.items()
    },
    **{f"g{level}": _on_level("HGT", (3, 5), "m", level) for level in LEVELS},
    **{f"t{level}": _on_level("TMP", (0, 0), "K", level) for level in LEVELS},
}


class CoreRoute(Route):
    """One request a day for a file's index, and one for each field, which spans the globe."""

    provider = "NOAA CORe"
    variables = FIELDS
    first_day = date(1950, 1, 1)
    delay_days = 2
    provisional_days = 14
    has_gaps = True
    months_per_order = 3  # an order's fields are only in memory until it is whole

    def __init__(self, coarsen: int = 1, url: str | None = None) -> None:
        self.coarsen = coarsen
        self.spacing = 360 / COLUMNS * coarsen
        self.url = url or URL
        self.folder = folder_for(f"core-{self.spacing:.1f}", url)

    def check(self) -> None:
        require_extra("eccodes", self.provider)

    def deliver(self, orders: Sequence[DownloadOrder]) -> Deliveries:
        with http.patient() as session:
            for order in orders:
                days = pd.date_range(order.first, order.last)
                fetch_day = partial(self._messages, session, order.variables)
                messages = in_parallel(fetch_day, days.date, TRANSFERS_AT_ONCE)
                yield order, self._decoded(order, days, messages)

    def joins(self, order: DownloadOrder, other: DownloadOrder) -> bool:
        return FIELDS[order.variables[0]].file == FIELDS[other.variables[0]].file

    def area_to_keep(self, area: Area) -> Area:
        # Every field arrives whole. At 2.8 degrees the globe takes less room than its transfer,
        # and keeping it spares the next place the same download.
        return areas.GLOBE if self.coarsen == 4 else area

    def if_absent(self, variable: str) -> str:
        if variable != "psl":
            return super().if_absent(variable)
        return (
            "Its files may lack sea-level pressure in those years. Drop `psl` from the study's "
            "variables, or begin in a later year. What has arrived is kept."
        )

    def size(self, orders: Sequence[DownloadOrder]) -> int:
        return sum(o.days * (BYTES_AN_INDEX + BYTES_A_FIELD * len(o.variables)) for o in orders)

    def seconds(self, orders: Sequence[DownloadOrder]) -> float:
        requests = sum(order.days * (1 + len(order.variables)) for order in orders)
        return requests * SECONDS_A_REQUEST / TRANSFERS_AT_ONCE

    def latency(self) -> int:
        return 2  # a day's file comes during the second day after it

    def _messages(
        self, session: requests.Session, variables: Sequence[str], day: date
    ) -> dict[str, bytes]:
        """Return a day's GRIB message for each variable that the archive has whole."""
        file = FIELDS[variables[0]].file
        stem = f"{self.url}/{file}/{day:%Y/%m}/{file}.{day:%Y%m%d}"
        try:
            index = http.get(session, f"{stem}.idx").text
            if index.strip() and not re.match(r"1:0:d=", index):
                raise DownloadError(
                    f"{http.shown(stem)}.idx is not an index of fields ({http.brief(index)}).",
                    "Check whether the network wants a login, or try again later.",
                )
            spans = {name: _span(index, FIELDS[name]) for name in variables}
            return {
                name: http.byte_range(session, f"{stem}.grb", *span).content
                for name, span in spans.items()
                if span
            }
        except http.RefusedError as refusal:
            if refusal.status != 404:
                raise
            return {}

    def _decoded(
        self, order: DownloadOrder, days: pd.DatetimeIndex, messages: Sequence[dict[str, bytes]]
    ) -> xr.Dataset:
        """Return an order's area on every one of its days, with NaN where a field is lacking."""
        lat, lon, _ = _grid(self.coarsen)
        positions = xr.Dataset(
            {"row": ("lat", np.arange(lat.size)), "column": ("lon", np.arange(lon.size))},
            {"lat": lat, "lon": lon},
        )
        inside = areas.cut(positions, order.area)
        cells = np.ix_(inside["row"].to_numpy(), inside["column"].to_numpy())
        data = xr.Dataset(coords={"time": days, "lat": inside["lat"], "lon": inside["lon"]})
        for name in order.variables:
            values = np.full((len(days), inside["lat"].size, inside["lon"].size), np.nan, "float32")
            for position, (day, of_day) in enumerate(zip(days.date, messages, strict=True)):
                if name in of_day:
                    globe = _unpacked(of_day[name], name, day)
                    values[position] = _coarsened(globe, self.coarsen)[cells]
            data[name] = (("time", "lat", "lon"), values, {"units": FIELDS[name].units})
        return translated(data, {name: name for name in order.variables}, self.provider)


def _span(index: str, field: Field) -> tuple[int, int | None] | None:
    """Return a field's first and last byte, unless it is absent or lacks some of its eight steps.

    A line is like ``71:6663669:d=2026050500:HGT:500 mb:8@3 hour ave(anl),missing=0:ens mean``.
    """
    lines = re.findall(r"(?m)^[\d.]+:(\d+):d=\d+:(.*)$", index)
    starts = [int(start) for start, _ in lines]
    for start, (_, title) in zip(starts, lines, strict=True):
        if title.startswith(field.title) and ",missing=0" in title:
            return start, min((later - 1 for later in starts if later > start), default=None)
    return None


def _unpacked(message: bytes, name: str, day: date) -> NDArray[np.float64]:
    """Return a message's values from south to north and from Greenwich eastward.

    Through cfgrib, each of a study's 30,000 messages would have to be a file, and be indexed.
    """
    import eccodes

    category, number, level = FIELDS[name].code
    expected = {
        "dataDate": int(f"{day:%Y%m%d}"),
        "parameterCategory": category,
        "parameterNumber": number,
        "level": level,
        "Nj": ROWS,
        "Ni": COLUMNS,
        "longitudeOfFirstGridPoint": 0,
        "iScansNegatively": 0,
    }
    try:
        if not (message.startswith(b"GRIB") and message.endswith(b"7777")):
            raise ValueError("it is no whole GRIB message")
        handle = eccodes.codes_new_from_message(message)
        try:
            # An index that is older than its file would point at some other field.
            for key, value in expected.items():
                if (actual := eccodes.codes_get_long(handle, key)) != value:
                    raise ValueError(f"its {key} is {actual}, not {value}")
            eccodes.codes_set(handle, "missingValue", 1e30)
            values = eccodes.codes_get_values(handle).reshape(ROWS, COLUMNS)
            north_first = eccodes.codes_get_long(handle, "latitudeOfFirstGridPoint") > 0
        finally:
            eccodes.codes_release(handle)
    except (ValueError, eccodes.GribInternalError) as error:
        raise DownloadError(
            f"NOAA CORe's {name} for {day} is unusable and was not kept: {error}.",
            "Try again later.",
        ) from None
    values[values == 1e30] = np.nan
    return values[::-1] if north_first else values


@cache
def _grid(coarsen: int) -> tuple[NDArray[np.float64], ...]:
    """Return the blocks' latitudes and longitudes, and each Gaussian row's weight in its block.

    They are computed, since the two kinds of file round the same grid's corners differently.
    """
    sines, weights = (each.reshape(-1, coarsen) for each in np.polynomial.legendre.leggauss(ROWS))
    weights = weights / weights.sum(axis=1, keepdims=True)
    lon = (np.arange(COLUMNS) * 360 / COLUMNS).reshape(-1, coarsen).mean(axis=1)
    return np.degrees(np.arcsin(sines)).mean(axis=1), lon, weights


def _coarsened(globe: NDArray[np.float64], coarsen: int) -> NDArray[np.float64]:
    """Return the area-weighted mean of each block of cells."""
    blocks = globe.reshape(ROWS // coarsen, coarsen, COLUMNS // coarsen, coarsen)
    return np.einsum("yjxi,yj->yx", blocks, _grid(coarsen)[2]) / coarsen
