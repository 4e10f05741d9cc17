"""ERA5 and ERA5-Land from the Copernicus Climate Data Store."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from statistics import fmean
from typing import Any

import xarray as xr

from swelter.data.downloads import areas, clock
from swelter.data.downloads.folder import folder_for
from swelter.data.downloads.http import patient
from swelter.data.downloads.order import DAY, DownloadOrder
from swelter.data.downloads.route import Deliveries, require_extra
from swelter.data.vocabulary import Variable
from swelter_plugins.sources.downloads.cds_account import find_account
from swelter_plugins.sources.downloads.cds_client import CdsClient
from swelter_plugins.sources.downloads.cds_queue import CdsQueue, JobRoute
from swelter_plugins.sources.downloads.decoding import decoded

# As users found the queue in 2026. The store promises neither figure.
JOBS_AT_ONCE = 3  # for each dataset
HOURS_A_JOB = (3, 6)

LEVELS = (
    *(1, 2, 3, 5, 7, 10, 20, 30, 50, 70),
    *range(100, 250, 25),
    *range(250, 750, 50),
    *range(750, 1001, 25),
)


@dataclass(frozen=True)
class Field:
    """A variable as the store's forms and files call it."""

    in_form: str
    in_file: str
    statistic: str = "daily_mean"
    level: int | None = None


SURFACE = {
    "tas": Field("2m_temperature", "t2m"),
    "tasmax": Field("2m_temperature", "t2m", "daily_maximum"),
    "tasmin": Field("2m_temperature", "t2m", "daily_minimum"),
    "ts": Field("skin_temperature", "skt"),
    "pr": Field("total_precipitation", "tp", "daily_sum"),
    **{f"swvl{n}": Field(f"volumetric_soil_water_layer_{n}", f"swvl{n}") for n in (1, 2, 3)},
}
ATMOSPHERE = {
    "psl": Field("mean_sea_level_pressure", "msl"),
    **{f"g{level}": Field("geopotential", "z", level=level) for level in LEVELS},
    **{f"t{level}": Field("temperature", "t", level=level) for level in LEVELS},
}


class CdsRoute(JobRoute):
    """Daily statistics of all 24 hours in UTC, on the native grid, one variable to a job."""

    variables: Mapping[str, Field]
    delay_days = 6
    provisional_days = 120  # the final version follows two to three months after a month ends

    def forms(self, order: DownloadOrder) -> tuple[str, list[dict[str, Any]]]:
        field = self.variables[order.variables[0]]
        dataset, keys = self.dataset(order.variables[0])
        daily = {"daily_statistic": field.statistic, "time_zone": "utc+00:00"}
        form = self._form(order, order.first, order.last)
        return dataset, [form | daily | {"frequency": "1_hourly"} | keys]

    def decode(self, order: DownloadOrder, replies: Sequence[Path]) -> xr.Dataset:
        name = order.variables[0]
        return decoded(replies, {name: self.variables[name].in_file})

    def check(self) -> None:
        require_extra("ecmwf.datastores", "the Climate Data Store")
        find_account()

    def deliver(self, orders: Sequence[DownloadOrder]) -> Deliveries:
        with patient() as session:
            yield from CdsQueue(self, CdsClient(session), orders, JOBS_AT_ONCE)

    def joins(self, order: DownloadOrder, other: DownloadOrder) -> bool:
        # The store queues and charges by the field, whatever its area: sites had better share.
        return order.variables == other.variables and self.are_near(order, other)

    def seconds(self, orders: Sequence[DownloadOrder]) -> float:
        return self._turns(orders) * fmean(HOURS_A_JOB) * 3600

    def remark(self, orders: Sequence[DownloadOrder]) -> str:
        least, most = (clock.format_duration(self._turns(orders) * h * 3600) for h in HOURS_A_JOB)
        return (
            f"Jobs in the Climate Data Store's queue: {self._jobs(orders)}. Expect {least} to "
            f"{most}, if as in 2026 it takes {JOBS_AT_ONCE} at a time and {HOURS_A_JOB[0]} to "
            f"{HOURS_A_JOB[1]} hours for each."
        )

    def _jobs(self, orders: Sequence[DownloadOrder]) -> int:
        return sum(len(self.forms(order)[1]) for order in orders)

    def _turns(self, orders: Sequence[DownloadOrder]) -> int:
        # Whether the store works on two datasets' jobs at once is unknown, so not counted on.
        return math.ceil(self._jobs(orders) / JOBS_AT_ONCE)

    def _form(self, order: DownloadOrder, first: date, last: date) -> dict[str, Any]:
        days, area = [first + n * DAY for n in range((last - first).days + 1)], order.area
        east = min(area.east, round(area.west + 360 - self.spacing, areas.DECIMALS))
        return {
            "variable": [self.variables[order.variables[0]].in_form],
            "year": str(first.year),
            "month": sorted({f"{day.month:02}" for day in days}),
            "day": sorted({f"{day.day:02}" for day in days}),
            "area": [area.north, area.west, area.south, east],
        }


class Era5Route(CdsRoute):
    """ERA5 at 0.25 degrees."""

    provider = "ERA5"
    variables = SURFACE | ATMOSPHERE
    spacing = 0.25
    first_day = date(1940, 1, 2)  # the first day's precipitation lacks its first hours

    def __init__(self) -> None:
        self.folder = folder_for("era5")

    def dataset(self, variable: str) -> tuple[str, dict[str, Any]]:
        field = self.variables[variable]
        keys: dict[str, Any] = {"product_type": "reanalysis"}
        if field.level is None:
            return "derived-era5-single-levels-daily-statistics", keys
        keys["pressure_level"] = [str(field.level)]
        return "derived-era5-pressure-levels-daily-statistics", keys


class Era5LandRoute(CdsRoute):
    """ERA5-Land at 0.1 degrees."""

    provider = "ERA5-Land"
    variables = SURFACE
    spacing = 0.1
    first_day = date(1950, 1, 2)  # the first day lacks its first hour

    def __init__(self) -> None:
        self.folder = folder_for("era5-land")

    def dataset(self, variable: str) -> tuple[str, dict[str, Any]]:
        if variable != "pr":
            return "derived-era5-land-daily-statistics", {}
        keys = {"time": ["00:00"], "data_format": "netcdf", "download_format": "unarchived"}
        return "reanalysis-era5-land", keys  # the daily statistics leave precipitation out

    def forms(self, order: DownloadOrder) -> tuple[str, list[dict[str, Any]]]:
        if order.variables != ("pr",):
            return super().forms(order)
        # A day's total is the running total at the next midnight, and a form is a product of
        # months and days: the last midnight takes its own.
        dataset, keys = self.dataset("pr")
        spans = ((order.first, order.last), (order.last + DAY, order.last + DAY))
        return dataset, [self._form(order, *span) | keys for span in spans]

    def decode(self, order: DownloadOrder, replies: Sequence[Path]) -> xr.Dataset:
        if order.variables != ("pr",):
            return super().decode(order, replies)
        return decoded(replies, {"pr": Variable(name="tp", running_total=True)})
