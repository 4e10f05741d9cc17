"""From time stamps of any spacing to days. An incomplete day is missing, never approximate."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from swelter.data.stamps import (
    DAY,
    Stamps,
    coarser_than_daily,
    period_starts,
    spacing_of,
    spans_the_day,
    times_of_day,
)
from swelter.data.vocabulary import Statistic, quantity
from swelter.errors import DataError

ABSENT = -1

_NOISE_MM = 0.05  # packed precipitation falls by less than this through rounding alone


@dataclass(frozen=True)
class Sampling:
    """What one value of a record stands for."""

    name: str
    amount: bool = False
    """A depth of precipitation for each step, rather than a rate."""
    running_total: bool = False
    ends_interval: bool = False
    """The value covers the step before its stamp, so that midnight's belongs to the day before."""
    bounded: bool = False
    """The stamps are the middles of intervals that the file states."""
    may_cover_one_hour: bool = False
    """The value may be one hour's amount or extreme, as in ERA5, whatever the steps between."""


@dataclass(frozen=True)
class DailyPlan:
    """Which steps of a record make each day, and how."""

    days: Stamps
    rows: NDArray[np.intp]
    """On ``(day, step of the day)``: positions in the record, or `ABSENT`."""
    sampling: Sampling
    spacing: str
    """The spacing of the record itself, such as ``6-hourly``, ``daily`` or ``monthly``."""
    origin: str

    def on(self, days: Stamps) -> "DailyPlan":
        """Return the plan for other days. Those that the record lacks will be NaN."""
        at = np.searchsorted(self.days, days).clip(max=len(self.days) - 1)
        rows = np.where((self.days[at] == days)[:, None], self.rows[at], ABSENT)
        return replace(self, days=days, rows=rows)

    def reduce(self, steps: NDArray[np.float32]) -> NDArray[np.float32]:
        """Reduce values on ``(day, step of the day, ...)`` to ``(day, ...)``."""
        known = quantity(self.sampling.name)
        statistic: Statistic = known.statistic if known else "mean"
        if self.sampling.running_total:
            if (np.diff(steps, axis=1) < -_NOISE_MM).any():
                raise DataError(
                    f"{self.origin} was taken for a running total since 00 UTC, but falls during "
                    "a day.",
                    "If each value is one step's own amount, say so with "
                    "`variables: {pr: {name: ..., running_total: false}}`.",
                )
            daily = steps[:, -1]
        elif steps.shape[1] == 1:
            daily = steps[:, 0]
        elif statistic in ("max", "min"):
            daily = steps.max(axis=1) if statistic == "max" else steps.min(axis=1)
        elif self.sampling.amount:
            self._refuse_running_total(steps)
            daily = steps.sum(axis=1, dtype=np.float64)
        else:
            daily = steps.mean(axis=1, dtype=np.float64)
        if known and statistic == "sum":
            daily = np.where((daily < 0) & (daily >= known.low), 0, daily)
        return daily.astype(np.float32, copy=False)

    def _refuse_running_total(self, steps: NDArray[np.float32]) -> None:
        noon, midnight = steps[:, steps.shape[1] // 2 - 1], steps[:, -1]
        wet_all_day = (noon > 2 * _NOISE_MM) & (midnight >= noon) & (midnight > steps[:, 0])
        if wet_all_day.any() and not (np.diff(steps, axis=1) < -_NOISE_MM).any():
            raise DataError(
                f"{self.origin} never falls during a day, so it is a running total since 00 UTC, "
                "as in ERA5-Land, and its sum would be far too large.",
                "Read it with "
                "`use: era5-land`, or add `variables: {pr: {name: ..., running_total: true}}`.",
            )


def plan_days(stamps: Stamps, sampling: Sampling, origin: str) -> DailyPlan:
    """Group a record's distinct stamps, which may come in any order, into days."""
    if sampling.running_total:
        return _plan_running_total(stamps, sampling, origin)
    times = times_of_day(stamps)
    _require_whole_days(times, sampling, origin)
    if len(times) == 1:
        order = np.argsort(stamps)
        days = stamps[order].astype("datetime64[D]")
        spacing = spacing_of(days)
        if sampling.amount and coarser_than_daily(spacing):
            raise DataError(
                f"{origin} is {spacing}, and does not say how long each amount took to fall.",
                "Give daily data or, where a study takes others, state the units as a rate, "
                "such as `mm/day` or `mm/month`.",
            )
        return DailyPlan(period_starts(days, spacing), order[:, None], sampling, spacing, origin)

    spacing = _spacing_within_day(times)
    if sampling.ends_interval and not sampling.bounded:
        stamps, times = stamps - np.timedelta64(1, "s"), np.sort((times - 1) % DAY)
    days = np.unique(stamps.astype("datetime64[D]"))
    rows = _positions(stamps, days[:, None] + times.astype("timedelta64[s]"))
    if sampling.amount and len(stray := np.delete(stamps, rows[rows != ABSENT])):
        raise DataError(
            f"{origin} is mostly {spacing}, but has other steps on "
            f"{stray.min().astype('datetime64[D]')}, whose rain would be left out.",
            "Sum the record to one spacing, or to days.",
        )
    rows[(rows == ABSENT).any(axis=1)] = ABSENT
    return DailyPlan(days, rows, sampling, spacing, origin)


def _spacing_within_day(times: NDArray[np.int64]) -> str:
    if not spans_the_day(times):
        return f"{len(times)} times a day"
    return {1: "daily", 24: "hourly"}.get(len(times), f"{24 / len(times):g}-hourly")


def _require_whole_days(times: NDArray[np.int64], sampling: Sampling, origin: str) -> None:
    """Refuse steps that leave out some of a day's rain, or may miss its extreme."""
    spacing, hours = _spacing_within_day(times), 24 / len(times)
    if sampling.name == "pr" and not spans_the_day(times):
        raise DataError(
            f"{origin} holds only part of each day ({spacing}), which gives no daily total.",
            "Download every hour, or daily sums.",
        )
    unknown_length = sampling.may_cover_one_hour or (hours < 24 and not sampling.bounded)
    if sampling.amount and hours > 1 and unknown_length:
        raise DataError(
            f"{origin} is {spacing}, and does not say whether an amount covers one hour, as in "
            f"ERA5 and its daily means, or all {hours:g}.",
            "State its units as a rate, such as `m/h` "
            f"or `m/{hours:g}h`, under `variables`; "
            "for ERA5-Land, set `running_total: true` there.",
        )
    far_apart = np.diff(times).min(initial=DAY) > 3 * 3600
    if sampling.name in ("tasmax", "tasmin") and sampling.may_cover_one_hour and far_apart:
        raise DataError(
            f"{origin} is {spacing}, and each value seems to be the extreme of one hour, or a mean "
            "of those, rather than the day's.",
            "Download every hour, or the daily extreme. If it is "
            f"the day's, rename the variable to {sampling.name} in the file.",
        )


def _plan_running_total(stamps: Stamps, sampling: Sampling, origin: str) -> DailyPlan:
    ordered = np.sort(stamps)
    at_midnight = np.flatnonzero(ordered == ordered.astype("datetime64[D]"))
    if len(at_midnight) == 0:
        raise DataError(
            f"{origin} is a running total, so a day's sum is its value at the next 00 UTC, "
            "which the file does not hold.",
            "Download 00:00 as well.",
        )
    midnight, before = ordered[at_midnight], ordered[(at_midnight - 1).clip(min=0)]
    # The step before midnight, where there is one, shows whether the values do add up.
    before = np.where(midnight - before < np.timedelta64(DAY, "s"), before, midnight)
    days = midnight.astype("datetime64[D]") - 1
    rows = _positions(stamps, np.stack([before, midnight], axis=1))
    return DailyPlan(days, rows, sampling, spacing_of(days), origin)


def _positions(stamps: Stamps, wanted: Stamps) -> NDArray[np.intp]:
    order = np.argsort(stamps)
    found = order[np.searchsorted(stamps[order], wanted).clip(max=len(stamps) - 1)]
    return np.where(stamps[found] == wanted, found, ABSENT)
