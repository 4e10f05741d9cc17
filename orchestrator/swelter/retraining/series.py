"""A source's values as blocks of ``(time, place)``, and the statistics that limits are set on."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import xarray as xr

from swelter.climate.annual_cycle import Array
from swelter.climate.geometry import Area

BLOCK_VALUES = 10_000_000
OVERLAP_DAYS = 31
"""Blocks share so many days, so that no short run of equal values is cut in two."""
HALF_MONTHS = 24
STRETCH = 30
STORM_DAYS = 3
"""The wettest days are left out of a total of rain, so that no one storm can be refused."""


class Runs(NamedTuple):
    """Unbroken runs of days, each at one place."""

    place: Array
    first: Array
    """The row of the block at which each begins."""
    length: Array

    def longest(self, places: int) -> Array:
        """Return each place's longest run."""
        lengths = np.zeros(places)
        np.maximum.at(lengths, self.place, self.length)
        return lengths

    def days_of(self, chosen: Array, shape: tuple[int, ...]) -> Array:
        """Return a mask, ``(time, place)``, of the days in some of the runs."""
        mask = np.zeros(shape, bool)
        for place, first, length in zip(*(part[chosen] for part in self), strict=True):
            mask[first : first + length, place] = True
        return mask


@dataclass(frozen=True)
class Block:
    """Some days of one variable. Of outside forecasts, a row for each issue and lead."""

    values: Array
    """``(time, place)``, with NaN where missing."""
    days: Array
    """Each row's date, in days since 1970. A forecast's is the first day that it covers."""
    leads: int = 0
    """The rows of each issue, if these are forecasts."""

    @cached_property
    def half_months(self) -> Array:
        """Each row's half-month, from 0 to 23."""
        dates = self.days.astype("M8[D]")
        months = dates.astype("M8[M]")
        return 2 * (months.astype(int) % 12) + ((dates - months).astype(int) >= 15)

    @cached_property
    def known(self) -> Array:
        """Where there is a value."""
        return np.isfinite(self.values)

    @cached_property
    def repeated(self) -> Array:
        """Where a value is that of the day before."""
        same = np.zeros(self.values.shape, bool)
        np.equal(self.values[1:], self.values[:-1], out=same[1:])
        same[~self._follows] = False
        return same

    @cached_property
    def zero(self) -> Array:
        """Where a value is exactly zero."""
        return self.values == 0

    def last_days(self) -> Array:
        """Return each place's last day with a value; NaN if it has none."""
        last = self.days[::-1][self.known[::-1].argmax(axis=0)]
        return np.where(self.known.any(axis=0), last, np.nan)

    def in_months(self, months: Collection[int] | None) -> "Block":
        """Return the rows of some calendar months."""
        if not months or (rows := np.isin(self.half_months // 2 + 1, list(months))).all():
            return self
        return Block(self.values[rows], self.days[rows], self.leads)

    def runs(self, mask: Array) -> Runs:
        """Return the runs of consecutive days on which a mask, ``(time, place)``, holds."""
        place, row = np.nonzero(np.ascontiguousarray(mask.T))
        goes_on = (np.diff(row, prepend=-2) == 1) & (np.diff(place, prepend=-1) == 0)
        starts = np.flatnonzero(~(goes_on & self._follows[row]))
        return Runs(place[starts], row[starts], np.diff(starts, append=len(row)))

    def stuck_runs(self, *, everywhere: bool = False) -> Runs:
        """Return the runs of one value other than zero: at each place, or at all places at once."""
        same = self.repeated & ~self.zero
        if everywhere:
            same = (same.any(axis=1) & (self.repeated == self.known).all(axis=1))[:, None]
        place, first, length = self.runs(same)
        return Runs(place, first - 1, length + 1)

    def zero_alone_runs(self) -> Runs:
        """Return the runs of zeros, counting only days on which most other places are not zero."""
        rows = np.flatnonzero(self.zero.sum(axis=1) <= self.known.sum(axis=1) / 4)
        place, first, length = Block(self.values[rows], np.arange(len(rows))).runs(self.zero[rows])
        return Runs(place, rows[first], length)

    def flat_issues(self) -> Array:
        """Return where a forecast's issue has one value at all its leads, ``(time, place)``."""
        by_issue = self.values.reshape(-1, self.leads, self.values.shape[1])
        several = np.isfinite(by_issue).sum(axis=1) > 1
        equal = np.fmin.reduce(by_issue, axis=1) == np.fmax.reduce(by_issue, axis=1)
        return np.repeat(several & equal, self.leads, axis=0)

    def means(self, days: int, least_known: float = 0.8) -> Array:
        """Return the mean of so many days up to each row; NaN if too few of them are known.

        For forecasts, each issue's first row has the mean of all its leads, which varies little.
        """
        if days == 1:
            return self.values
        if self.leads:
            first = np.arange(0, len(self.days), self.leads)
            total, count = (sums[first + self.leads] - sums[first] for sums in self._cumulative)
            means = np.full(self.values.shape, np.nan)
            means[first] = total / np.where(count >= least_known * self.leads, count, np.nan)
            return means
        start = np.searchsorted(self.days, self.days - days + 1)
        total, count = (sums[1:] - sums[start] for sums in self._cumulative)
        return total / np.where(count >= math.ceil(least_known * days), count, np.nan)

    def wet_spells(self, days: int, above: Array | None = None) -> Array:
        """Return the total of so many days up to each row, less their wettest `STORM_DAYS`.

        Sorting every window is slow. So it is 0 where the plain total is not ``above`` a place's
        threshold, which by default is one that the place's wettest spell reaches.
        """
        start = np.searchsorted(self.days, self.days - days + 1)
        totals = self._cumulative[0][1:] - self._cumulative[0][start]

        def storms(rows: Array, places: Array) -> Array:
            window = rows[:, None] - np.arange(days)
            rain = np.nan_to_num(self.values[window.clip(0), places[:, None]])
            rain[window < start[rows, None]] = 0
            return np.partition(rain, -STORM_DAYS, axis=1)[:, -STORM_DAYS:].sum(axis=1)

        if above is None:
            rows, places = totals.argmax(axis=0), np.arange(totals.shape[1])
            above = totals[rows, places] - storms(rows, places) - 1e-6
        spells, (rows, places) = np.zeros(totals.shape), np.nonzero(totals > above.clip(0))
        for part in np.array_split(np.arange(len(rows)), 1 + len(rows) * days // BLOCK_VALUES):
            at = rows[part], places[part]
            spells[at] = totals[at] - storms(*at)
        return spells

    def changes(self) -> tuple[Array, Array]:
        """Return each value's change from the last known one, and the days between the two."""
        rows = np.where(self.known, np.arange(len(self.days))[:, None], 0)
        before = np.maximum.accumulate(np.r_[rows[:1] * 0, rows[:-1]], axis=0)
        change = self.values - np.take_along_axis(self.values, before, axis=0)
        return change, self.days[:, None] - self.days[before]

    def variability(self) -> Array:
        """Return the mean size of the last `STRETCH` changes from one row to the next."""
        sizes = abs(np.diff(self.values, axis=0, prepend=np.float32(np.nan)))
        return Block(sizes, np.arange(len(sizes))).means(STRETCH, 0.9)

    @cached_property
    def _follows(self) -> Array:
        return np.diff(self.days, prepend=self.days[:1]) == 1

    @cached_property
    def _cumulative(self) -> tuple[Array, Array]:
        """The running total of the values and their count, each after a row of zeros."""
        total, count = (np.zeros((len(self.days) + 1, self.values.shape[1]), t) for t in "di")
        np.cumsum(np.where(self.known, self.values, 0), axis=0, dtype=float, out=total[1:])
        np.cumsum(self.known, axis=0, out=count[1:])
        return total, count


def blocks_of(array: xr.DataArray, cells: Array | None = None) -> Iterator[Block]:
    """Yield a variable's values some days at a time, so that a large field need not fit in memory.

    Its sites, or its cells row by row, are the places. ``cells`` chooses among them.
    """
    array = array.transpose("time", "lead", "site", "lat", "lon", missing_dims="ignore")
    days = array["time"].to_numpy().astype("M8[D]").astype(np.int64)
    leads = array["lead"].to_numpy().astype(np.int64) if "lead" in array.dims else None
    size = max(2 * 366, BLOCK_VALUES * len(days) // max(array.size, 1))
    for first in range(0, max(len(days) - OVERLAP_DAYS, 1), size - OVERLAP_DAYS):
        rows = slice(first, first + size)
        dates = days[rows] if leads is None else (days[rows, None] + leads).ravel()
        if len(dates):
            values = array.variable[rows].to_numpy().reshape(len(dates), -1)
            values = values if cells is None else values[:, cells]
            yield Block(values, dates, 0 if leads is None else len(leads))


def within(field: xr.DataArray, area: Area | None) -> xr.DataArray:
    """Return the cells of a field that overlap an area."""
    if area is None:
        return field
    lat, lon = (field[name].to_numpy().astype(float) for name in ("lat", "lon"))
    north, east = (half_step(axis) for axis in (lat, lon))
    rows = (lat + north > area.south) & (lat - north < area.north)
    columns = (lon + east - area.west) % 360 <= area.east - area.west + 2 * east
    return field.isel(lat=_indexer(rows), lon=_indexer(columns))


def half_step(axis: Array) -> float:
    """Return half the usual distance between a grid's lines, in degrees."""
    return float(np.median(np.diff(axis))) / 2 if len(axis) > 1 else 0.01


def _indexer(chosen: Array) -> slice | Array:
    """Return a slice if one will do, which a file is read by much faster."""
    at = np.flatnonzero(chosen) if chosen.any() else np.arange(len(chosen))
    return slice(at[0], at[-1] + 1) if at[-1] - at[0] + 1 == len(at) else at
