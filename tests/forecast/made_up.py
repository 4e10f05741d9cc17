"""Small made-up data with known truth, and the method run on them without a flow."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

from swelter.forecasting.blend import mixtures
from swelter.forecasting.problem import Problem
from swelter.forecasting.reduction import Reduction, weekly_values
from swelter.forecasting.refit import refit
from swelter.forecasting.selection import correlation_groups, select
from swelter.forecasting.trend import Trend
from swelter.forecasting.tuning import tune
from swelter.forecasting.weekly_data import WeeklyData
from swelter.study.load import parse_study
from swelter.study.overlay import merge

STUDY = {
    "name": "weeks",
    "kind": "forecast",
    "data": {"world": {"use": "synthetic", "years": "1990-2006"}},
    "years": {"train": "1990-2000", "validation": "2001-2003", "test": "2004-2005"},
    "leads": [1, 3],
    "response": {"data": "world", "regions": ["humid"]},
    "predictors": [
        {
            "data": "world",
            "variables": ["ts"],
            "components": 2,
            "regions": {"sea": {"lat": [35, 47.5], "lon": [-27.5, -15]}},
        }
    ],
    "forecasters": [
        {"use": "eesn", "members": 2, "units": 12, "lags": [0, 1]},
        {"use": "random-forest", "trees": 10},
        "ridge",
        "damped-persistence",
    ],
    "tuning": {"trials": 2},
}


def study(**changes):
    return parse_study(merge(STUDY, changes), "test")


def red_noise(random, shape, memory):
    """Return unit-variance noise that keeps ``memory`` of itself from one step to the next."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=shape), axis=0)


def daily_world(seed=0):
    """Return a warming site whose temperature follows the sea's of 10 days before."""
    random, time = np.random.default_rng(seed), pd.date_range("1990", "2005-12-31", unit="ns")
    slow = red_noise(random, len(time), 0.98)
    ts = 15 + slow[:, None, None] + 0.5 * random.normal(size=(len(time), 4, 4))
    season = 10 - 8 * np.cos(2 * np.pi * time.day_of_year.to_numpy() / 365.25)
    tas = season + 1e-4 * np.arange(len(time)) + 2 * np.roll(slow, 10)
    tas += 2 * red_noise(random, len(time), 0.7)
    return xr.Dataset(
        {
            "ts": (("time", "lat", "lon"), ts, {"units": "degC"}),
            "tas": (("time", "site"), tas[:, None], {"units": "degC"}),
        },
        {"time": time, "lat": [36, 40, 44, 48], "lon": [-27, -23, -19, -15], "site": ["humid"]},
    )


def record_of(study, dailies):
    """Return the weekly record from one daily Dataset for each of the study's series."""
    weekly = [weekly_values(d, s) for d, s in zip(dailies, study.series(), strict=True)]
    fitted = [
        Reduction.fit(w, s, study.years.train) for w, s in zip(weekly, study.series(), strict=True)
    ]
    temperature = fitted[0].means(weekly[0])
    trend = Trend.fit(temperature, study.years.train, study.response.harmonics)
    others = [each.predictors(w) for each, w in zip(fitted[1:], weekly[1:], strict=True)]
    return WeeklyData.of(trend, temperature, others)


def weekly_record(study, residual, **predictors):
    """Return a record of the region ``humid`` from series that start with the training years."""
    weeks = study.years.train[0] * 52 + np.arange(len(residual))
    temperature = pd.DataFrame({"humid": residual}, weeks)
    trend = Trend.fit(temperature, study.years.train, study.response.harmonics)
    return WeeklyData.of(trend, temperature, [pd.DataFrame(predictors, weeks)])


def problem_of(study, record, region="humid"):
    return Problem(record, region, study.years, study.extreme_weight, study.seed)


def forecasts_of(study, record, region="humid"):
    """Run every step of the method, and return every model's forecasts."""
    problem, fits = problem_of(study, record, region), []
    groups = correlation_groups(problem, study.selection.cut)
    for forecaster in study.forecasters:
        settings = tune(problem, forecaster, study.leads, study.tuning.trials).settings
        for lead in study.leads:
            tuned, columns = forecaster.replace(**settings[lead]), None
            if not forecaster.baseline:
                columns = select(problem, tuned, lead, groups, study.selection.tolerance).columns
            fits.append(refit(problem, tuned, lead, columns))
    made = [each.forecast(record) for each in mixtures(problem, fits, study.intervals.level)]
    return pd.concat(made, ignore_index=True)
