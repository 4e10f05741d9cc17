"""One variable as its source gave it, and the time from which each of its values is known."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from swelter.climate.annual_cycle import Array, origin_of
from swelter.climate.calendar import calendar_of
from swelter.climate.grids import on_grid
from swelter.climate.weekly import (
    BLOCK_VALUES,
    WEEKS_A_YEAR,
    first_day,
    harmonic_weights,
    week_of,
    weekly_means,
)
from swelter.data.stamps import coarser_than_daily, days_covered
from swelter.forecast.blocks import Series
from swelter.forecast.data.size import check_field
from swelter.forecast.steps import DAYS, WEEKS

CALENDAR_PERIODS = {"monthly": 31, "yearly": 366}
"""The most days that each has."""


class SourceValues:
    """Daily, weekly or monthly values on ``(time, lat, lon)``, ``(time, site)`` or ``(time)``."""

    def __init__(self, dataset: xr.Dataset, series: Series) -> None:
        self.series, self.calendar = series, calendar_of(dataset)
        self.spacing: str = dataset[series.variable].attrs.get("spacing", "daily")
        attrs = {"origin": origin_of(dataset)}
        if "lat" in dataset[series.variable].dims:
            check_field(dataset, series.resolution)
            if series.resolution:
                lazy = dataset if dataset.chunks else dataset.chunk(time=364)
                dataset = on_grid(lazy[[series.variable]], None, series.resolution)
        array = dataset[series.variable].transpose("time", "lat", "lon", ..., missing_dims="ignore")
        self.coarse = coarser_than_daily(self.spacing)
        # In a table beside daily columns, it has empty rows between its own.
        self.array = (array.dropna("time", how="all") if self.coarse else array).assign_attrs(attrs)

    @cached_property
    def weekly(self) -> xr.DataArray:
        """The means of weeks counted from 1 January, to which climatologies and EOFs are fitted."""
        if not self.coarse:
            return weekly_means(self.array, self.calendar)
        first, last = self._periods
        span = week_of(DAYS.first_day([first.min(), last.max()])) if first.size else (0, -1)
        weeks = np.arange(span[0], span[1] + 1)
        middle = DAYS.of(first_day(weeks)) + 3
        rows = np.searchsorted(last, middle).clip(max=len(last) - 1)
        inside = (first[rows] <= middle) & (middle <= last[rows])
        values = self.array.isel(time=rows[inside]).load()
        return values.assign_coords(time=weeks[inside]).rename(time="week")

    def blocks(self) -> Iterator[tuple[Array, Array]]:
        """Yield some rows at a time, as ``(time, cell)``.

        With them come the weights, ``(time, week of the year)``, that give their climatology.
        """
        if self._by_week:
            array = self.weekly
            seasons = np.eye(WEEKS_A_YEAR, dtype=np.float32)[array["week"] % WEEKS_A_YEAR]
        else:
            array = self.array
            seasons = harmonic_weights(DAYS.first_day(np.add(*self._periods) // 2))
        cells = int(np.prod(array.shape[1:]))
        size = max(BLOCK_VALUES // cells, 1)
        for first in range(0, max(len(array), 1), size):
            part = slice(first, first + size)
            yield array[part].to_numpy().reshape(-1, cells), seasons[part]

    def on_steps(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a table with a row for each row of the `blocks`, on consecutive steps.

        A weekly or monthly value stands from the last day of its period until the next is due.
        """
        if self._by_week:
            return table.set_axis(self.weekly["week"].to_numpy())
        first, last = self._periods
        if not last.size:
            return table
        held = CALENDAR_PERIODS.get(self.spacing, last[0] - first[0] + 1)
        days = np.arange(last[0], last[-1] + held)
        daily = table.set_axis(last).reindex(days, method="ffill", tolerance=held - 1)
        eves = DAYS.regular(days, None) if self.series.steps == WEEKS else days
        return daily.loc[eves].set_axis(self.series.steps.of(DAYS.first_day(eves)))

    @property
    def _by_week(self) -> bool:
        return self.series.steps == WEEKS and not self.coarse

    @cached_property
    def _periods(self) -> tuple[Array, Array]:
        """The first and the last day that each value covers, as steps of `DAYS`."""
        dates = self.array["time"].to_numpy()
        first, last = (each.astype(np.int64) for each in days_covered(dates, self.spacing))
        if self.spacing in CALENDAR_PERIODS:
            return first, last
        stamps = DAYS.of(dates)  # `days_covered` takes them for the middles
        shift = stamps - {"start": first, "middle": stamps, "end": last}[self.series.dated]
        return first + shift, last + shift
