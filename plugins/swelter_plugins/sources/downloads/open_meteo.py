"""ERA5-Land at a point, from Open-Meteo's archive."""

from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from swelter.climate.geometry import Area
from swelter.data.downloads import areas, clock
from swelter.data.downloads.folder import folder_for
from swelter.data.downloads.order import Order
from swelter.data.downloads.route import Deliveries, Route
from swelter.data.request import Request
from swelter.errors import DownloadError

if TYPE_CHECKING:
    import requests

URL = "https://archive-api.open-meteo.com/v1/archive"
CALLS_PER_SECONDS = {60: 600, 3600: 5000, 86400: 10_000}
BYTES_PER_NUMBER, BYTES_PER_DATE = 6, 13

# A refusal names the allowance that ran out, which others at this address may have used.
WAIT_SECONDS = {"Minutely": 60, "Hourly": 3600}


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


def calls(order: Order) -> float:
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

    def __init__(self, timezone: str, url: str | None = None) -> None:
        self.timezone = timezone
        self.url = url or URL
        self.folder = folder_for("open-meteo", timezone, url)

    def area_for(self, request: Request) -> Area:
        if request.site is None:
            raise DownloadError(
                "Open-Meteo serves single places, not fields or regions.",
                "Use it for `target` and `land`, and `ncep` or `era5` for the rest.",
            )
        return areas.rectangle(request.site.lat, request.site.lat, request.site.lon, 0)

    def deliver(self, orders: Sequence[Order]) -> Deliveries:
        from swelter.data.downloads import http
        from swelter.data.downloads.budget import Budget

        ledger = folder_for("open-meteo-calls", self.url) / "ledger.json"
        budget = Budget(self.provider, ledger, CALLS_PER_SECONDS)
        with http.patient(passing=http.PASSING - {429}) as session:
            for order in orders:
                budget.spend(calls(order))
                yield order, self._decode(order, self._ask(session, order))

    def joins(self, order: Order, other: Order) -> bool:
        models = {COLUMNS[name].model for name in order.variables + other.variables}
        return order.area == other.area and len(models) == 1

    def size(self, orders: Sequence[Order]) -> int:
        return sum(o.days * (BYTES_PER_DATE + BYTES_PER_NUMBER * len(o.variables)) for o in orders)

    def remark(self, orders: Sequence[Order]) -> str:
        return (
            f"It takes {sum(map(calls, orders)):,.0f} of the {CALLS_PER_SECONDS[86400]:,} calls a "
            "day that are free for non-commercial use."
        )

    def _ask(self, session: "requests.Session", order: Order) -> "requests.Response":
        from swelter.data.downloads import http

        query: dict[str, Any] = {
            "latitude": order.area.south,
            "longitude": order.area.west,
            "start_date": order.first,
            "end_date": order.last,
            "daily": ",".join(COLUMNS[name].name for name in order.variables),
            "models": COLUMNS[order.variables[0]].model,
            "timezone": self.timezone,
            "elevation": "nan",  # the cell's own values, not corrected to the point's height
            "cell_selection": "land",
        }
        for tries_left in reversed(range(http.TRIES)):
            try:
                return http.get(session, self.url, params=query)
            except http.RefusedError as refusal:
                if refusal.status != 429:
                    raise
                wait = next((s for word, s in WAIT_SECONDS.items() if word in refusal.text), 0)
            if not (wait and tries_left):
                break
            clock.pause(wait, "Open-Meteo's allowance for this address is used up")
        raise DownloadError(
            "Open-Meteo's allowance is used up.", f"Try again tomorrow. {http.RESUMES}"
        )

    def _decode(self, order: Order, reply: "requests.Response") -> xr.Dataset:
        try:
            answer = reply.json()
            data = xr.Dataset(
                coords={"time": pd.to_datetime(answer["daily"]["time"]).as_unit("ns")}
            )
            for name in order.variables:
                column = COLUMNS[name]
                if (sent := answer["daily_units"][column.name]) != column.sent_as:
                    raise ValueError(f"{column.name} is in {sent}, not {column.sent_as}")
                values = np.array(answer["daily"][column.name], dtype=float)
                data[name] = ("time", values, {"units": column.units})
        except (KeyError, TypeError, ValueError) as error:
            raise DownloadError(
                f"Open-Meteo's reply for {order} cannot be read ({error!r:.100}).",
                "Try again later.",
            ) from None
        empty = [name for name in order.variables if data[name].isnull().all()]
        if empty and self.is_final(order.last):
            raise DownloadError(
                f"Open-Meteo has no {empty[0]} at lat {order.area.south}, lon {order.area.west} "
                f"from {order.first} to {order.last}.",
                "ERA5-Land covers land only: check the signs, or move the site a little inland.",
            )
        return data
