"""ERA5-Land at a point, from Open-Meteo's archive, and the forecast that continues it."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import requests
import xarray as xr
from pydantic import BaseModel

from swelter.climate.geometry import Area
from swelter.data.downloads import areas, clock, http
from swelter.data.downloads.budget import Budget
from swelter.data.downloads.folder import folder_for
from swelter.data.downloads.order import DownloadOrder
from swelter.data.downloads.retries import RESUMES, Backoff
from swelter.data.downloads.route import Deliveries, Route
from swelter.data.options import time_zone
from swelter.data.request import Request
from swelter.data.timing import LOCAL_DAY_OFFSET
from swelter.errors import DataError, DownloadError
from swelter.util.files import atomically

log = logging.getLogger(__name__)

URL = "https://archive-api.open-meteo.com/v1/archive"
FORECAST_URL = "https://api.open-meteo.com/v1/forecast"
DAYS_BACK, DAYS_AHEAD = 60, 14
CALLS_PER_SECONDS = {60: 600, 3600: 5000, 86400: 10_000}
BYTES_PER_NUMBER, BYTES_PER_DATE = 6, 13

# A refusal names the allowance that ran out, which others at this address may have used.
WAIT_SECONDS = {"Minutely": 60, "Hourly": 3600}
PATIENCE_SECONDS = 2 * 3600


class Column(NamedTuple):
    """A daily variable of the archive."""

    name: str
    units: str
    """In the vocabulary; the archive spells them as `sent_as`."""
    sent_as: str
    model: str = "era5_land"


def _soil(depths: str) -> Column:
    return Column(f"soil_moisture_{depths}cm_mean", "m3 m-3", "m³/m³")


COLUMNS = {
    "tas": Column("temperature_2m_mean", "degC", "°C"),
    "tasmax": Column("temperature_2m_max", "degC", "°C"),
    "tasmin": Column("temperature_2m_min", "degC", "°C"),
    "pr": Column("precipitation_sum", "mm/day", "mm", "era5"),  # its ERA5-Land has none
    "swvl1": _soil("0_to_7"),
    "swvl2": _soil("7_to_28"),
    "swvl3": _soil("28_to_100"),
}

FORECAST_VARIABLES = "tas", "tasmax", "tasmin", "pr"

# A cell without a temperature in this week is sea.
PROBE: dict[str, Any] = {
    "start_date": "2000-01-10",
    "end_date": "2000-01-16",
    "daily": COLUMNS["tasmax"].name,
    "models": "era5_land",
}
# The nearest cell's own values, not corrected to the point's height.
UNCORRECTED = {"elevation": "nan", "cell_selection": "nearest"}


class Place(BaseModel):
    """The cell and the clock of a site. They are kept, so that its whole record has the same."""

    land: tuple[float, float] | None
    """The latitude and longitude to ask ERA5-Land for. None in the open sea."""
    timezone: str


def standard_time(timezone: str) -> str:
    """Return a zone that is always at another's standard time, in whole hours.

    The archive cuts the days of every year at the offset that a zone has on the day of the request,
    so summer time would make a record depend on when each part of it was fetched.
    """
    try:
        zone = time_zone(timezone) or UTC
    except ValueError:  # the archive's list of zones may be newer than this machine's
        raise DownloadError(
            f"Open-Meteo puts the site in the time zone {timezone}, which is unknown here.",
            "Set `timezone` to its standard time, such as UTC-3.",
        ) from None
    offset = min(zone.utcoffset(datetime(2025, month, 15)) or timedelta() for month in (1, 7))
    hours = int(offset / timedelta(hours=1))
    return f"Etc/GMT{-hours:+}" if hours else "GMT"  # these names count westward


def calls(order: DownloadOrder) -> float:
    """Return what an order counts for: a call is two weeks of ten variables."""
    return max(1, order.days / 14 * len(order.variables) / 10)


class OpenMeteoRoute(Route):
    """One request for each site, model and run of months, within the free allowance."""

    provider = "Open-Meteo"
    variables = COLUMNS
    spacing = 0.1
    first_day = date(1950, 1, 1)
    delay_days = 6
    provisional_days = 120
    has_gaps = True

    def __init__(self, timezone: str | None, url: str | None = None) -> None:
        self.timezone = timezone
        self.url = url or URL
        # Version 0.1 kept local days that were in summer time or not, as they happened to come.
        days = timezone if timezone == "GMT" else f"{timezone}, standard time"
        self.folder = folder_for("open-meteo", days, url)
        ledger = folder_for("open-meteo-calls", self.url) / "ledger.json"
        self.budget = Budget(self.provider, ledger, CALLS_PER_SECONDS)

    def area_for(self, request: Request) -> Area:
        if request.site is None:
            raise DownloadError(
                "Open-Meteo serves single places, not fields or regions.",
                "Use it for `target` and `land`, and `core` or `era5` for the rest.",
            )
        return areas.rectangle(request.site.lat, request.site.lat, request.site.lon, 0)

    def deliver(self, orders: Sequence[DownloadOrder]) -> Deliveries:
        with http.patient(passing=http.PASSING - {429}) as session:
            place_at = cache(partial(self._place, session))
            for order in orders:
                query = _query(order, place_at(order.area.south, order.area.west))
                yield order, _decoded(order, self._ask(session, query, calls(order)))

    def forecast(self, request: Request) -> xr.Dataset:
        """Return the days around today from the forecast API, which keeps revising them."""
        area, today = self.area_for(request), clock.today()
        if unknown := [name for name in request.variables if name not in FORECAST_VARIABLES]:
            raise DataError(
                f"Open-Meteo's forecast gives no {unknown[0]}.",
                f"Use one of: {', '.join(FORECAST_VARIABLES)}.",
            )
        first, last = today - timedelta(DAYS_BACK), today + timedelta(DAYS_AHEAD)
        parts = tuple((name, area) for name in request.variables or FORECAST_VARIABLES)
        order = DownloadOrder(parts=parts, first=first, last=last)
        zone = self._wanted_zone(area.west)
        query: dict[str, Any] = {
            "latitude": area.south,
            "longitude": area.west,
            "models": "best_match",
        }
        query |= {"timezone": zone if zone == "auto" else standard_time(zone), **_days_of(order)}
        with http.patient(passing=http.PASSING - {429}) as session:
            return _decoded(order, self._ask(session, query, calls(order)))

    def joins(self, order: DownloadOrder, other: DownloadOrder) -> bool:
        models = {COLUMNS[name].model for name in order.variables + other.variables}
        return order.area == other.area and len(models) == 1

    def size(self, orders: Sequence[DownloadOrder]) -> int:
        return sum(o.days * (BYTES_PER_DATE + BYTES_PER_NUMBER * len(o.variables)) for o in orders)

    def remark(self, orders: Sequence[DownloadOrder]) -> str:
        return (
            f"It takes {sum(map(calls, orders)):,.0f} of the {CALLS_PER_SECONDS[86400]:,} calls a "
            "day that are free for non-commercial use."
        )

    def _place(self, session: requests.Session, lat: float, lon: float) -> Place:
        path = self.folder / "places" / f"{lat}_{lon}.json"
        if path.exists():
            return Place.model_validate_json(path.read_bytes())
        place = self._find_place(session, lat, lon)
        if place.land:
            with atomically(path) as temporary:
                temporary.write_text(place.model_dump_json())
        return place

    def _wanted_zone(self, lon: float) -> str:
        far = abs(round(lon / 15)) * 3600 >= LOCAL_DAY_OFFSET
        return self.timezone or ("auto" if far else "GMT")

    def _find_place(self, session: requests.Session, lat: float, lon: float) -> Place:
        """Return the site itself if its cell is land, and otherwise a land cell beside it."""
        wanted = self._wanted_zone(lon)
        query = PROBE | {"latitude": lat, "longitude": lon}
        query["timezone"] = "auto" if wanted == "auto" else "GMT"
        answer = self._ask(session, query | UNCORRECTED, 1)
        timezone = standard_time(answer["timezone"] if wanted == "auto" else wanted)
        if _is_land(answer):
            return Place(land=(lat, lon), timezone=timezone)
        # The archive looks for land only while it matches heights, which `UNCORRECTED` stops.
        answer = self._ask(session, query | {"cell_selection": "land"}, 1)
        if not _is_land(answer):
            return Place(land=None, timezone=timezone)
        land = round(answer["latitude"], 2), round(answer["longitude"], 2)
        log.info(
            "Open-Meteo: lat %g, lon %g is in a sea cell. Using the land at lat %g, lon %g.",
            *(lat, lon, *land),
        )
        return Place(land=land, timezone=timezone)

    def _ask(self, session: requests.Session, query: dict[str, Any], cost: float) -> Any:
        """Return the archive's JSON, waiting out the faults that its session cannot tell."""
        self.budget.spend(cost)
        backoff = Backoff()
        while True:
            try:
                reply = http.get(session, self.url, params=query)
                http.refuse_web_page(reply)
                # An error that arises once the status has been sent takes the place of the JSON.
                with suppress(ValueError):
                    if isinstance(answer := reply.json(), dict) and "daily" in answer:
                        return answer
                said = http.brief(reply.text)
            except http.RefusedError as refusal:
                if refusal.status != 429:
                    raise
                said = refusal.text
            if "Daily" in said:
                raise DownloadError(
                    "Open-Meteo's allowance is used up.", f"Try again tomorrow. {RESUMES}"
                )
            wait = next((seconds for word, seconds in WAIT_SECONDS.items() if word in said), None)
            failure = f"Open-Meteo sent no data ({said})"
            if not backoff.wait(failure, PATIENCE_SECONDS, asked=wait):
                raise DownloadError(f"{failure}.", f"Try again later. {RESUMES}")


def _query(order: DownloadOrder, place: Place) -> dict[str, Any]:
    site, model = (order.area.south, order.area.west), COLUMNS[order.variables[0]].model
    point = place.land if model == "era5_land" else site  # ERA5 covers the sea too
    if point is None:
        raise DownloadError(
            f"Open-Meteo has no land at lat {site[0]}, lon {site[1]}, or in the cells around it.",
            "ERA5-Land covers land only: check the signs, or move the site inland.",
        )
    return UNCORRECTED | {
        "latitude": point[0],
        "longitude": point[1],
        **_days_of(order),
        "models": model,
        "timezone": place.timezone,
    }


def _days_of(order: DownloadOrder) -> dict[str, Any]:
    names = ",".join(COLUMNS[name].name for name in order.variables)
    return {"start_date": order.first, "end_date": order.last, "daily": names}


def _is_land(answer: Any) -> bool:
    return any(value is not None for value in answer["daily"].get(PROBE["daily"], ()))


def _decoded(order: DownloadOrder, answer: Any) -> xr.Dataset:
    try:
        data = xr.Dataset(coords={"time": pd.to_datetime(answer["daily"]["time"]).as_unit("ns")})
        for name in order.variables:
            column = COLUMNS[name]
            if (sent := answer["daily_units"][column.name]) != column.sent_as:
                raise ValueError(f"{column.name} is in {sent}, not {column.sent_as}")
            values = np.array(answer["daily"][column.name], dtype=float)
            data[name] = ("time", values, {"units": column.units})
    except (KeyError, TypeError, ValueError) as error:
        raise DownloadError(
            f"Open-Meteo's reply for {order} cannot be read ({error!r:.100}).", "Try again later."
        ) from None
    return data
