"""From steps of any spacing to days. An incomplete day is missing, never approximate."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from swelter.data.codes import extremes
from swelter.data.messages import listed
from swelter.data.stamps import (
    DAY,
    HOUR,
    Stamps,
    clock_time,
    coarser_than_daily,
    period_starts,
    seconds,
    seconds_of_day,
    spacing_of,
    spans_the_day,
    stamped_month,
    times_of_day,
)
from swelter.data.timing import Clock, Times, hours_apart
from swelter.data.vocabulary import Statistic, quantity
from swelter.errors import DataError

ABSENT = -1
"""In place of a step that a day needs and the record lacks."""
UNUSED = -2
"""In place of a step that a day does not need, as when the clocks go forward."""

_NOISE_MM = 0.05  # packed precipitation falls by less than this through rounding alone


@dataclass(frozen=True)
class Sampling:
    """What one value of a record stands for, beyond what its `Times` say."""

    name: str
    origin: str
    """The variable and its files, for messages."""
    amount: bool = False
    """A depth of precipitation for each step, rather than a rate."""
    running_total: bool = False
    """The amounts add up from the start of their bounds or, without any, from 00 UTC."""
    ends_interval: bool = False
    """A value covers the hours before its stamp, so that midnight's belongs to the day before."""
    may_cover_one_hour: bool = False
    """The value may be one hour's amount or extreme, as in ERA5, whatever the steps between."""

    @property
    def statistic(self) -> Statistic:
        """How the steps of one day become that day's value."""
        known = quantity(self.name)
        return known.statistic if known else "mean"


@dataclass(frozen=True)
class DailyPlan:
    """Which steps of a record make each day, and how."""

    days: Stamps
    rows: NDArray[np.intp]
    """On ``(day, step of the day)``: positions in the record, `ABSENT` or `UNUSED`. For running
    totals, the second half of a row holds the steps to subtract from those in the first."""
    sampling: Sampling
    spacing: str
    """The spacing of the record itself, such as ``6-hourly``, ``daily`` or ``monthly``."""
    stamped_month: int | None = None
    """The one month in which yearly values are dated, if nothing says what time they cover."""
    fault: str | None = None
    """Why no day has a value, if that is so."""

    @property
    def attrs(self) -> dict[str, str | int]:
        """What the daily variable's attributes say of the record."""
        facts = {"spacing": self.spacing, "stamped_month": self.stamped_month, "fault": self.fault}
        return {name: fact for name, fact in facts.items() if fact is not None}

    def on(self, days: Stamps) -> "DailyPlan":
        """Return the plan for other days. Those that the record lacks will be NaN."""
        at = np.searchsorted(self.days, days).clip(max=len(self.days) - 1)
        rows = np.where((self.days[at] == days)[:, None], self.rows[at], ABSENT)
        return replace(self, days=days, rows=rows)

    def reduce(self, steps: NDArray[np.float32], rows: NDArray[np.intp]) -> NDArray[np.float32]:
        """Reduce the values of some of `rows`, on ``(day, step of the day, ...)``, to days."""
        statistic, unused = self.sampling.statistic, rows == UNUSED
        if unused.any():
            steps[unused] = {"max": -np.inf, "min": np.inf}.get(statistic, 0)
        daily: NDArray[np.floating]
        if self.sampling.running_total:
            daily = self._sum_of_differences(steps)
        elif steps.shape[1] == 1:
            daily = steps[:, 0]
        elif statistic in ("max", "min"):
            daily = steps.max(axis=1) if statistic == "max" else steps.min(axis=1)
        elif self.sampling.amount:
            self._refuse_running_total(steps)
            daily = steps.sum(axis=1, dtype=np.float64)
        else:
            counts = (~unused).sum(axis=1).reshape(-1, *[1] * (steps.ndim - 2))
            daily = steps.sum(axis=1, dtype=np.float64) / counts
        if statistic == "sum" and steps.shape[1] > 1 and extremes(steps)[0] < 0:
            # A negative code must not hide in a wet day's sum: it stays, and is refused by name.
            daily = np.where(steps.min(axis=1) < 0, steps.min(axis=1), daily)
        return daily.astype(np.float32, copy=False)

    def _sum_of_differences(self, steps: NDArray[np.float32]) -> NDArray[np.float64]:
        totals, before = np.split(steps.astype(np.float64), 2, axis=1)
        amounts, origin = totals - before, self.sampling.origin
        if (amounts < -_NOISE_MM).any():
            raise DataError(
                f"{origin} was taken for a running total, but falls from one step to the next.",
                "If each value is one step's own amount, say so with "
                "`variables: {pr: {name: ..., running_total: false}}`.",
            )
        daily = amounts.sum(axis=1).clip(min=0)
        rises = np.diff(daily, axis=0)
        if (rises > 1).sum(axis=0).max(initial=0) >= 4 and not (rises < -_NOISE_MM).any():
            raise DataError(
                f"{origin} was taken for a total that starts anew each day, but never does.",
                "Take the differences between its steps first, as with `cdo deltat`.",
            )
        return np.asarray(daily)

    def _refuse_running_total(self, steps: NDArray[np.float32]) -> None:
        noon, midnight = steps[:, steps.shape[1] // 2 - 1], steps[:, -1]
        wet_all_day = (noon > 2 * _NOISE_MM) & (midnight >= noon) & (midnight > steps[:, 0])
        changes, others = np.diff(steps, axis=1), (0, *range(2, steps.ndim))
        falls, rises = (changes < -_NOISE_MM).any(axis=others), (changes > 0).any(axis=others)
        # On another clock than UTC it falls once a day, always at the same time.
        resets = 1 <= falls.sum() <= (steps.shape[1] - 1) // 7 and rises.mean() > 0.75
        # One shower among drizzle falls once too, but a total stays up for hours.
        resets = resets and (steps > 2 * _NOISE_MM).mean(axis=1).max() > 0.25
        if (wet_all_day.any() and not falls.any()) or resets:
            raise DataError(
                f"{self.sampling.origin} never falls during a day in UTC, so it is a running "
                "total, as in ERA5-Land, and its sum would be far too large.",
                "Read it with `use: era5-land`, or add "
                "`variables: {pr: {name: ..., running_total: true}}`.",
            )


def plan_days(times: Times, sampling: Sampling, clock: Clock) -> DailyPlan:
    """Group a record's distinct steps, which may come in any order, into days."""
    if sampling.running_total and times.bounds is None:
        utc = times.in_utc(times.stamps)
        since_midnight = seconds((seconds_of_day(utc) - 1) % DAY + 1)
        times = times.covering(times.stamps - since_midnight, times.stamps)
    lengths = times.lengths
    uneven = lengths is not None and np.ptp(lengths) > HOUR and lengths.min() < 0.7 * DAY
    adds_up = sampling.amount or sampling.statistic in ("max", "min")
    if sampling.running_total or times.share_starts or (uneven and adds_up):
        return _plan_intervals(times, sampling, clock)
    if times.once_a_day:
        return _plan_whole_days(times, sampling, clock)
    return _plan_steps(times, sampling, clock)


def _plan_whole_days(times: Times, sampling: Sampling, clock: Clock) -> DailyPlan:
    """Date a record that has one value a day, or fewer."""
    spacing, lengths = spacing_of(np.sort(times.middles)), times.lengths
    if lengths is not None and lengths.min() >= 27 * DAY and spacing == "daily":
        spacing = "yearly" if lengths.min() >= 360 * DAY else "monthly"  # too few to show a rhythm
    _require_whole_days(np.array([0]), times, sampling)
    if sampling.amount and coarser_than_daily(spacing):
        raise DataError(
            f"{sampling.origin} is {spacing}, and does not say how long each amount took to fall.",
            "Give daily data or, where a study takes others, state the units as a rate, such as "
            "`mm/day` or `mm/month`.",
        )
    if times.bounds is None:
        times = _with_stated_bounds(times, sampling, clock, spacing)
    if times.bounds is None:
        days = _local_stamps(times, clock).astype("datetime64[D]")
    elif spacing == "yearly":
        # A season or a year counts to the year in which it ends, bar its last few days.
        days = np.maximum(times.middles, times.bounds[:, 1] - seconds(15 * DAY))
        days = days.astype("datetime64[D]")
    else:
        start, end = times.bounds.T
        if _follow_the_clock(times, clock):
            start, end = clock.shows(times, start), clock.shows(times, end)
        days = clock.day_covered(start, end, sampling.name)
        if sampling.name == "tasmin" and clock.day_starts is None and spacing == "daily":
            # A minimum that is read at 09:00 came at that day's dawn.
            read = (times.stamps >= times.bounds[:, 1]) & (end - start > seconds(DAY - 6 * HOUR))
            days = np.where(read, clock.day_of(end - seconds(6 * HOUR)), days)
    order = np.argsort(days, kind="stable")
    days = days[order]
    if len(twice := days[1:][days[1:] == days[:-1]]):
        raise DataError(
            f"duplicate dates: {sampling.origin} has one value for most days, but two for "
            f"{twice[0]}.",
            "Remove one of them.",
        )
    month = stamped_month(days) if spacing == "yearly" and times.bounds is None else None
    return DailyPlan(period_starts(days, spacing), order[:, None], sampling, spacing, month)


def _follow_the_clock(times: Times, clock: Clock) -> bool:
    """Tell whether the bounds of daily values are moments, which another clock shows otherwise."""
    assert times.bounds is not None
    start, end = times.bounds.T
    # A calendar day stays that day. So does a date, around which a program has guessed bounds.
    midnight = start.astype("datetime64[D]") + 1
    if ((midnight >= end) | (midnight == times.stamps)).mean() >= 0.5:
        return False
    # No eastern day begins in the morning of UTC: that is an observer's day, in local time.
    eastern = clock.zone is None and (clock.site_offset or 0) > 0
    return not (eastern and _in_the_morning(seconds_of_day(start)))


def _in_the_morning(of_day: NDArray[np.int64]) -> bool:
    return bool(np.mean((of_day >= 4 * HOUR) & (of_day <= 10 * HOUR)) > 0.5)


def _local_stamps(times: Times, clock: Clock) -> Stamps:
    """Return daily stamps on a clock that was named. Midnight is only a date, on any clock."""
    if clock.zone is None or not seconds_of_day(times.stamps).any():
        return times.stamps
    return clock.shows(times, times.stamps)


def _with_stated_bounds(times: Times, sampling: Sampling, clock: Clock, spacing: str) -> Times:
    """Give daily stamps the bounds that the options imply, or refuse if the day is in doubt."""
    of_day, stamped = seconds_of_day(_local_stamps(times, clock)), clock.stamped
    usual = int(np.median(of_day))
    if stamped is None and clock.day_starts:
        if not of_day.any():
            raise DataError(
                f"{sampling.origin} has dates without a time of day, which `day_starts` cannot "
                "regroup.",
                "Remove it. If each value is dated the day after the weather, add `stamped: end`.",
            )
        read_then = hours_apart(usual / HOUR, clock.day_starts) <= 2
        stamped = "end" if read_then else None
    if stamped:
        whole_years = clock.stamped and spacing == "yearly" and stamped_month(times.stamps)
        length = seconds(365 * DAY if whole_years else DAY)
        start = times.stamps - length if stamped == "end" else times.stamps
        return times.covering(start, start + length)
    accumulates = sampling.statistic in ("max", "sum") and not sampling.may_cover_one_hour
    if _in_the_morning(of_day) and accumulates and clock.day_starts is None and spacing == "daily":
        raise DataError(
            f"{sampling.origin} has one value a day, at {clock_time(usual)}, and does not say "
            "whether that covers the 24 hours before or after.",
            f"If it was read then, and so is the day before's, add `day_starts: {usual / HOUR:g}` "
            "to the source (or `stamped: end`, which leaves a minimum on its morning). If it is "
            "that date's, add `stamped: start`.",
        )
    return times


def _plan_steps(times: Times, sampling: Sampling, clock: Clock) -> DailyPlan:
    """Group steps that come at the same times on every day."""
    # Where the clocks change, steps keep their rhythm either in UTC or on the wall.
    moments = min(
        (times.in_utc(times.middles), times.middles),
        key=lambda moments: len(np.unique(seconds_of_day(moments))),
    )
    of_day = times_of_day(moments)
    _require_whole_days(of_day, times, sampling)
    dates = np.unique(moments.astype("datetime64[D]"))
    dates = np.unique(dates[:, None] + np.arange(-2, 3))
    expected = (dates[:, None] + seconds(of_day)).ravel()
    order = np.argsort(moments)
    nearest = order[np.searchsorted(moments[order], expected).clip(max=len(order) - 1)]
    steps = np.where(moments[nearest] == expected, nearest, ABSENT)
    spacing = _spacing_within_day(of_day)
    if sampling.amount and len(stray := np.delete(moments, steps[steps != ABSENT])):
        raise DataError(
            f"{sampling.origin} is mostly {spacing}, but has other steps on "
            f"{stray.min().astype('datetime64[D]')}, whose rain would be left out.",
            "Sum the record to one spacing, or to days.",
        )

    def day_of(local: Stamps) -> Stamps:
        step = seconds(DAY // len(of_day))
        if times.bounds is not None:
            half = seconds(int(np.median(np.diff(times.bounds).astype(np.int64))) // 2)
            return clock.day_covered(local - half, local + half, sampling.name)
        if clock.stamped == "end" or (sampling.ends_interval and not clock.stamped):
            return clock.day_covered(local - step, local, sampling.name)
        return clock.day_of(local)

    local = clock.shows(times, times.middles)
    days, rows = _by_day(day_of(expected + (local - moments)[nearest]), steps)
    rows[(rows == ABSENT).any(axis=1)] = ABSENT
    begun = np.isin(days, day_of(local))
    fault = None
    if begun.sum() > 3 and (rows == ABSENT).all():
        fault = (
            f"{sampling.origin} is read at hours that change ({listed(map(clock_time, of_day))}). "
            "No day has them all, and means of different hours would make false steps, so there "
            "are no daily values."
        )
    return DailyPlan(days[begun], rows[begun], sampling, spacing, fault=fault)


def _plan_intervals(times: Times, sampling: Sampling, clock: Clock) -> DailyPlan:
    """Group steps of uneven lengths, or totals since one start, into the days that they fill."""
    assert times.bounds is not None
    order = np.argsort(times.in_utc(times.bounds[:, 1]))
    start, end = times.bounds[order].T
    times, longest = times[order], (end - start).max()
    continues = np.r_[False, np.diff(times.in_utc(start)) == np.timedelta64(0)]
    extreme = sampling.statistic in ("max", "min") and longest <= seconds(DAY)
    if continues.any() and not (sampling.running_total or extreme):
        raise DataError(
            f"{sampling.origin} is a mean or an extreme over all the time since a forecast's "
            "start, which gives no single day's.",
            "Download the values of each step or each day.",
        )
    end = clock.shows(times, end)
    start = np.where(continues, np.roll(end, 1), clock.shows(times, start))
    labels = clock.day_covered(start, end, sampling.name)
    days, rows = _by_day(labels, order)
    if sampling.running_total:
        _, before = _by_day(labels, np.where(continues, np.roll(order, 1), UNUSED))
        rows = np.hstack([rows, before])
    covered = np.bincount(np.searchsorted(days, labels), (end - start).astype(np.int64))
    # A value for 24 hours stands for its day, though the clocks changed in it.
    whole = (covered == DAY) | ((np.abs(covered - DAY) == HOUR) & ((rows >= 0).sum(axis=1) == 1))
    if not whole.any():
        raise DataError(
            f"{sampling.origin} has steps that fill no whole day. A running total's day ends at "
            "the next 00 UTC.",
            "Download every step, and 00:00 as well.",
        )
    spacing = _spacing_within_day(times_of_day(np.unique(times.in_utc(times.stamps))))
    if spacing == "daily":
        spacing = spacing_of(days[whole])
    return DailyPlan(days[whole], rows[whole], sampling, spacing)


def _by_day(labels: Stamps, steps: NDArray[np.intp]) -> tuple[Stamps, NDArray[np.intp]]:
    """Return the distinct days among the steps' labels, and a row of steps for each."""
    order = np.argsort(labels, kind="stable")
    days, first, counts = np.unique(labels[order], return_index=True, return_counts=True)
    rows = np.full((len(days), counts.max()), UNUSED, np.intp)
    place = np.arange(len(order)) - np.repeat(first, counts)
    rows[np.repeat(np.arange(len(days)), counts), place] = steps[order]
    return days, rows


def _spacing_within_day(of_day: NDArray[np.int64]) -> str:
    if not spans_the_day(of_day):
        return f"{len(of_day)} times a day"
    return {1: "daily", 24: "hourly"}.get(len(of_day), f"{24 / len(of_day):g}-hourly")


def _require_whole_days(of_day: NDArray[np.int64], times: Times, sampling: Sampling) -> None:
    """Refuse steps that leave out some of a day's rain, or may miss its extreme."""
    spacing, hours, origin = _spacing_within_day(of_day), 24 / len(of_day), sampling.origin
    if sampling.name == "pr" and not spans_the_day(of_day):
        raise DataError(
            f"{origin} holds only part of each day ({spacing}), which gives no daily total.",
            "Download every hour, or daily sums.",
        )
    lengths = times.lengths
    length = None if lengths is None else float(np.median(lengths)) / HOUR
    # CDO's bounds run from a day's first stamp to its last, so they fall short of the day.
    least = hours * (0.51 if sampling.amount else 0.49)
    brief = sampling.may_cover_one_hour or (length is not None and length < least)
    if sampling.amount and hours > 1 and (brief or (hours < 24 and length is None)):
        unsaid = (
            f"does not say whether an amount covers one hour, as in ERA5 and its daily means, or "
            f"all {hours:g}"
        )
        stated = not sampling.may_cover_one_hour and length is not None
        raise DataError(
            f"{origin} is {spacing}, and "
            f"{f'each amount covers only {length:g} of {hours:g} hours' if stated else unsaid}.",
            f"State its units as a rate, such as `m/h` or `m/{hours:g}h`, under `variables`; "
            "for ERA5-Land, set `running_total: true` there.",
        )
    far_apart = np.diff(of_day).min(initial=DAY) > 3 * HOUR
    if sampling.statistic in ("max", "min") and brief and far_apart:
        overrule = (
            f"rename the variable to {sampling.name} in the file"
            if sampling.may_cover_one_hour
            else "correct the time that the file says each value covers"
        )
        raise DataError(
            f"{origin} is {spacing}, and each value seems to be the extreme of one hour or a few, "
            "or a mean of those, rather than the day's.",
            f"Download every hour, or the daily extreme. If it is the day's, {overrule}.",
        )
