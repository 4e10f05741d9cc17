"""Another centre's forecasts: as residuals, with a bias that follows their errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from swelter.climate.annual_cycle import Array
from swelter.forecast.data.trend import running_sums

MIN_DAYS_COVERED = 4
"""How many days of a week an outside forecast must cover."""
USUAL_GAP = 7
"""Days between issues, until a feed has shown its own schedule."""
MAX_GAP = 14
"""A longer gap is a break in the record, and says nothing of the schedule."""
FAST_HALF_LIFE, FAST_PRIOR = 0.4, 1.0
"""For the bias that all leads share: in years, and in weeks that count as having no error."""
SLOW_HALF_LIFE, SLOW_PRIOR = 8.0, 6.0
"""The same for what is left at each lead and season. Its prior is per K² of error variance."""

Ages = tuple[int, int]
"""The fewest and the most days since an issue arrived."""


@dataclass(frozen=True)
class OutsideForecasts:
    """One centre's ensemble means. Days count from 1970, and values are in K."""

    issues: xr.Dataset
    """``residual(issued, lead, cell)`` from the fixed trend, where ``lead`` is the days to the
    first of the ``days`` that a value covers; its ``error(issued, week, cell)`` in each week from
    the issue; and the ``bias`` on those dimensions, from the errors known when the issue came."""
    latency: int

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read what `save` wrote."""
        issues = xr.load_dataset(path)
        return cls(issues, int(issues.attrs["latency"]))

    def save(self, path: Path) -> None:
        """Write it as NetCDF."""
        self.issues.assign_attrs(latency=self.latency).to_netcdf(path)

    def weeks(
        self, cells: Sequence[str], days: Array, starts: Array, ages: Ages, *, raw: bool = False
    ) -> tuple[Array, Array]:
        """Return the forecasts of some weeks, as they stood on some days.

        Each day of a week takes the newest issue of those ages that covers it.

        Returns
        -------
        numpy.ndarray
            The residuals, ``(week, cell)``; NaN where too few days are covered.
        numpy.ndarray
            The day of the newest issue in each; NaN where there is none.
        """
        issued, daily = self.issues["issued"].to_numpy(), self._daily[raw]
        columns = self.issues.indexes["cell"].get_indexer(cells)
        values = np.full((len(days), 7, len(cells)), np.nan, np.float32)
        used = np.full(len(days), np.nan)
        newest = issued.searchsorted(days - self.latency - ages[0], "right") - 1
        oldest = issued.searchsorted(days - self.latency - ages[1])
        for back in range((newest - oldest).max(initial=-1), -1, -1):
            rows = np.flatnonzero(newest - back >= oldest)
            issue = newest[rows, None] - back
            offset = (starts[rows, None] - issued[issue] + np.arange(7)).clip(
                max=daily.shape[1] - 1
            )
            theirs = daily[issue[..., None], offset[..., None], columns]
            values[rows] = np.where(np.isnan(theirs), values[rows], theirs)
            covers = np.isfinite(theirs).any(axis=(1, 2))
            used[rows[covers]] = issued[issue[covers, 0]]
        means = _week_means(values)
        return means, np.where(np.isnan(means).all(axis=1), np.nan, used)

    def is_late(self, cells: Sequence[str], days: Array) -> Array:
        """Say whether, on some days, an issue was overdue by the feed's recent schedule."""
        issues = self.issues[["residual", "error"]].sel(cell=list(cells)).notnull()
        # An issue of which a model has only stored the errors shows the schedule, but is not here.
        here = issues["residual"].any(["lead", "cell"]).to_numpy()
        known = here | issues["error"].any(["week", "cell"]).to_numpy()
        issued = pd.Series(self.issues["issued"].to_numpy()[known])
        gaps = issued.shift(-1) - issued
        by_weekday = gaps.where(gaps <= MAX_GAP).groupby(issued % 7)
        usual = by_weekday.transform(lambda gap: gap.shift().rolling(5, min_periods=1).median())
        due = np.r_[-np.inf, (issued + usual.fillna(USUAL_GAP))[here[known]]]
        arrived = days - self.latency
        return np.asarray(arrived >= due[issued[here[known]].searchsorted(arrived, "right")])

    @cached_property
    def _daily(self) -> dict[bool, Array]:
        """By whether it is raw: each day's residual, ``(issue, day from the issue, cell)``."""
        raw, bias = daily_values(self.issues["residual"]), self.issues["bias"].to_numpy()
        week = (np.arange(raw.shape[1]) // 7).clip(max=bias.shape[1] - 1)
        return {True: raw, False: raw - bias[:, week]}


def daily_values(residual: xr.DataArray) -> Array:
    """Give each day the value that covers it, ``(issue, day, cell)``. The last day has none."""
    leads, days = residual["lead"].to_numpy(), int(residual.attrs["days"])
    issues, _, cells = residual.shape
    daily = np.full((issues, leads.max(initial=0) + days + 1, cells), np.nan, np.float32)
    for lead, values in zip(leads, residual.to_numpy().transpose(1, 0, 2), strict=True):
        np.copyto(daily[:, lead : lead + days], values[:, None], where=np.isfinite(values[:, None]))
    return daily


def weekly_values(residual: xr.DataArray, weeks: int) -> Array:
    """Return the means of so many weeks from each issue, ``(issue, week, cell)``."""
    daily = daily_values(residual)
    return np.stack([_week_means(daily[:, 7 * n : 7 * n + 7]) for n in range(weeks)], axis=1)


def running_bias(errors: xr.DataArray, latency: int) -> Array:
    """Return each issue's bias in each week, from the errors that had arrived by its day.

    A new model version shifts every lead alike, and shows soonest in the first week, whose errors
    are small. So one part, shared by all leads, follows mostly those errors, and quickly. What
    that leaves is regressed on the season at each lead, over years.

    Parameters
    ----------
    errors
        ``(issued, week, cell)`` in K, with NaN where unknown.
    latency
        Days by which the observations arrive late.
    """
    issued, values = errors["issued"].to_numpy(), errors.to_numpy().astype(float)
    known, years = np.isfinite(values), issued / 365.25
    # A week of issues counts alike, however many there are in it.
    weights = known * (np.diff(issued, prepend=issued[:1] - 7).clip(max=7) / 7)[:, None, None]
    values, weeks = np.nan_to_num(values), range(values.shape[1])

    def arrived(terms: Array, week: int, half_life: float) -> Array:
        """Return the discounted sums of the terms whose week had been observed at each issue."""
        sums = running_sums(terms, years, half_life)
        last = issued.searchsorted(issued - 7 * (week + 1) - latency, "right") - 1
        fading = (last >= 0) * 0.5 ** ((years - years[last]).clip(0) / half_life)
        return (sums[last].T * fading).T

    total, count = (
        sum(arrived(each[:, week], week, FAST_HALF_LIFE) / (week + 1) ** 3 for week in weeks)
        for each in (weights * values, weights)
    )
    shared = total / (count + FAST_PRIOR)
    bias = np.empty(values.shape, np.float32)
    for week in weeks:
        angle = 2 * np.pi * (issued + 7 * week) / 365.25
        season = np.column_stack([np.ones(len(angle)), np.cos(angle), np.sin(angle)])[:, None]
        weighted, left = weights[:, week, :, None] * season, values[:, week] - shared
        gram = arrived(weighted[..., None] * season[..., None, :], week, SLOW_HALF_LIFE)
        moments = arrived(weighted * left[..., None], week, SLOW_HALF_LIFE)
        squares = arrived(weights[:, week] * left**2, week, SLOW_HALF_LIFE)
        variance = (squares + 1) / (gram[..., 0, 0] + 1)
        prior = SLOW_PRIOR * variance[..., None, None] * np.eye(3)
        coefficients = np.linalg.solve(gram + prior, moments[..., None])[..., 0]
        bias[:, week] = shared + (coefficients * season).sum(axis=-1)
    return bias


def _week_means(days: Array) -> Array:
    """Return the means over axis 1, where enough days are known."""
    count = np.isfinite(days).sum(axis=1)
    return np.nansum(days, axis=1, dtype=float) / np.where(count >= MIN_DAYS_COVERED, count, np.nan)
