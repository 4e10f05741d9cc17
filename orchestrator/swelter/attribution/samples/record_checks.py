"""Faults of a temperature record that only the fields can reveal: a step, and misdated days."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from swelter.attribution.samples.circulation import Fields, field_names
from swelter.attribution.samples.scalars import Note
from swelter.attribution.study import AttributionStudy
from swelter.extension.inputs import Layout
from swelter.util.reductions import one_blas_thread

NEAR_DEGREES, CELLS_A_SIDE, MOST_FIELDS = 10, 5, 6
"""The fields are sampled on so many cells, within so many degrees of the site."""
RIDGE = 0.01
LEAST_DAYS = 500

LEAST_YEARS, LEAST_YEARS_A_SIDE = 15, 3
STEP_T = 4
"""The limit for the largest t over all years. Chance passes it in about one record in a hundred."""
LEAST_STEP_SD = 0.2

SHIFTS = range(-2, 3)
USUAL_SHIFTS = {"tasmax": (0,), "tas": (0, 1), "tasmin": (0, 1)}
"""A dawn minimum may well follow the day before. Other variables lag the flow by any time."""
LEAST_GAIN = 0.02
"""In the fraction of the variance that is explained."""
LEAST_NEWS = 0.18
"""What a day's own fields add to the two days before, as a fraction of what earlier days add to
theirs. It is 0.3 or more in a sound record, and under 0.1 in one that is dated late."""
LEAST_MEMORY = 0.01
"""What the two days before add to the best day's fields. Real heat has twice this or more."""


class _Step(NamedTuple):
    size: float
    t: float
    squares: float
    """The residual sum of squares."""


def record_notes(
    days: xr.Dataset, fields: Fields, layout: Layout, study: AttributionStudy, *, planted: bool
) -> list[Note]:
    """Return a note on a step in the target, and one on its dates, if there is cause for them.

    Parameters
    ----------
    days
        The site's samples, with ``anomaly``, ``trend`` and ``scaled``.
    planted
        Whether the data are known to be synthetic, with heat that follows the day before.
    """
    lag = min(study.circulation.lags)
    names = field_names(study.circulation)
    nearest = [
        position for position, (_, days_back) in enumerate(names.values()) if days_back == lag
    ]
    rows, columns = map(_cells_near, (layout.lat, layout.lon), layout.site)
    every_day = np.arange(days.sizes["time"])
    cells = fields.anomaly[np.ix_(every_day, np.array(nearest[:MOST_FIELDS]), rows, columns)]
    flow = pd.DataFrame(cells.reshape(len(cells), -1).astype(float), days.indexes["time"]).dropna()
    anomaly, year = days["anomaly"].to_series().dropna(), days["year"].to_series()
    if len(flow.index.intersection(anomaly.index)) < LEAST_DAYS:
        return []
    with one_blas_thread():
        dated = flow.shift(int(planted) - lag, freq="D")
        two_days = pd.concat([dated, dated.shift(1, freq="D")], axis=1, join="inner")
        expected, _ = _expected(two_days, anomaly, year)
        usual = USUAL_SHIFTS.get(study.target.variable)
        misdated = _misdated(dated, anomaly, year, usual, planted=planted) if usual else ()
        return [*_step(days, expected), *misdated]


def _cells_near(centres: tuple[float, ...], site: float) -> NDArray[np.intp]:
    wanted = site + np.linspace(-NEAR_DEGREES, NEAR_DEGREES, CELLS_A_SIDE)
    return np.unique(np.abs(np.subtract.outer(wanted, centres)).argmin(axis=1))


def _expected(flow: pd.DataFrame, anomaly: pd.Series, year: pd.Series) -> tuple[pd.Series, float]:
    """Return the anomaly that the fields lead one to expect, and the variance that it explains.

    The regression compares only days of one season, so it learns nothing from a trend or a step.
    """
    both = flow.index.intersection(anomaly.index)
    x, y = (each - each.groupby(year).transform("mean") for each in (flow.loc[both], anomaly[both]))
    products = x.T.to_numpy() @ x.to_numpy() + RIDGE * len(x) * np.eye(x.shape[1])
    slopes = np.linalg.solve(products, y.to_numpy() @ x.to_numpy())
    return flow.loc[both].dot(slopes), 1 - (y - x.dot(slopes)).var() / y.var()


def _misdated(
    flow: pd.DataFrame,
    anomaly: pd.Series,
    year: pd.Series,
    usual: tuple[int, ...],
    *,
    planted: bool,
) -> Iterator[Note]:
    @functools.cache
    def explained_by(*shifts: int) -> float:
        days = pd.concat([flow.shift(n, freq="D") for n in shifts], axis=1, join="inner")
        return _expected(days, anomaly, year)[1]

    def news(day: int) -> float:
        return explained_by(day, day + 1, day + 2) - explained_by(day + 1, day + 2)

    explained = {n: explained_by(n) for n in SHIFTS}
    best, latest = max(explained, key=explained.__getitem__), max(usual)
    if explained[best] > max(explained[shift] for shift in usual) + LEAST_GAIN:
        if best > latest:
            # Heat that builds up slowly follows earlier fields best, but its own day's too. And
            # heat that follows one day alone is no weather: some model made it so.
            builds_up = news(latest) > LEAST_NEWS * max(news(latest + 1), news(latest + 2))
            memory = explained_by(best, best + 1, best + 2) - explained[best]
            if builds_up or (best == 1 and memory < LEAST_MEMORY and not planted):
                return
        shift = "a day" if abs(best) == 1 else f"{abs(best)} days"
        cause = (
            "as when a maximum that is read next morning keeps that date, or " if best == 1 else ""
        )
        yield (
            "shift",
            f"The target follows the fields better when shifted {shift} "
            f"{'earlier' if best > 0 else 'later'}: they then explain {explained[best]:.0%} of its "
            f"variance, against {explained[0]:.0%} on its own dates. One of the records may be "
            f"misdated, {cause}as when the two count days on different clocks.",
        )


def _step(days: xr.Dataset, expected: pd.Series) -> Iterator[Note]:
    """Find the year from which the seasons' means lie furthest off what the drivers give."""
    inputs = days["scaled"].isel(scalar=days["driver"] == "land").sum("scalar")
    daily = pd.DataFrame(
        {
            "anomaly": days["anomaly"].to_series(),
            "flow": expected,
            "trend": days["trend"].to_series(),
        }
    ).join(inputs.to_series().rename("land"))
    by_year = daily.dropna().groupby(days["year"].to_series())
    seasons = by_year.mean()[by_year.size() >= by_year.size().max() / 2]
    if len(seasons) < LEAST_YEARS:
        return
    observed = seasons.pop("anomaly").to_numpy()
    known = np.column_stack([np.ones(len(seasons)), seasons - seasons.mean()])
    years = seasons.index[LEAST_YEARS_A_SIDE : 1 - LEAST_YEARS_A_SIDE]
    tests = {year: _fit_step(observed, known, seasons.index >= year) for year in years}
    year = min(tests, key=lambda year: tests[year].squares)
    size, t = tests[year].size, max(abs(each.t) for each in tests.values())
    if t > STEP_T and abs(size) > LEAST_STEP_SD * daily["anomaly"].std():
        units = days.attrs["units"]
        yield (
            "break",
            f"From about {year} on, {days.attrs['variable']} is {abs(size):.1f} {units} "
            f"{'higher' if size > 0 else 'lower'} than before, in a step that neither the fields "
            f"nor a steady trend explain ({t:.1f} standard errors). If the station was moved "
            "or changed then, the step passes for a change of climate, and the part of warming and "
            "the counts of extreme days are wrong. Homogenise the record, or study one side of it.",
        )


def _fit_step(observed: np.ndarray, known: np.ndarray, after: np.ndarray) -> _Step:
    """Fit a step, allowing in its t for the autocorrelation of the yearly residuals."""
    design = np.column_stack([after, known])
    solver = np.linalg.pinv(design)
    coefficients = solver @ observed
    residual = observed - design @ coefficients
    squares = max(residual @ residual, np.finfo(float).tiny)
    autocorrelation = np.clip(residual[1:] @ residual[:-1] / squares, 0, 0.9)
    variance = (
        squares / (len(design) - design.shape[1]) * (1 + autocorrelation) / (1 - autocorrelation)
    )
    size = coefficients[0]
    return _Step(size, size / np.sqrt(variance * solver[0] @ solver[0]), squares)
