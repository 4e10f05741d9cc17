"""Small made-up data with known truth, and the method run on them without a flow."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

from swelter.data.reading import read_source
from swelter.forecast.data.outside_regions import outside_forecasts
from swelter.forecast.data.reduction import Reduction
from swelter.forecast.data.series import ForecastData
from swelter.forecast.data.trend import Trend
from swelter.forecast.data.values import SourceValues
from swelter.forecast.fitting.refit import refit
from swelter.forecast.fitting.selection import correlation_groups, select
from swelter.forecast.fitting.training_data import FitSettings, TrainingData
from swelter.forecast.fitting.tuning import tune
from swelter.forecast.fitting.weighting import ModelBuilder
from swelter.forecast.scoring.evaluation import evaluate
from swelter.forecast.steps import WEEKS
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


def paper(**changes):
    return study(method="paper", **changes)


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


def data_of(study, dailies):
    """Return the study's data from one Dataset for each of its series."""
    values = [SourceValues(d, s) for d, s in zip(dailies, study.series(), strict=True)]
    response, *others = (Reduction.fit(each, study.years.train) for each in values)
    series = [each.predictors(v) for each, v in zip(others, values[1:], strict=True)]
    temperature = response.means(values[0])
    years, lag = study.years.train, study.drift_lag
    data = ForecastData.fit(response, temperature, series, study.response, years, lag)
    sources = {name: read(study, study.outside_need(name)) for name in study.outside}
    outside = {name: outside_forecasts(name, each, study, data) for name, each in sources.items()}
    return replace(data, outside=outside)


def read(study, need):
    return read_source(study.data[need.data], need.request, need.data)


def read_data(study):
    """Return the study's data from its own sources."""
    return data_of(study, [read(study, study.need(each)) for each in study.series()])


def weekly_data(study, residual, **predictors):
    """Return the region ``humid`` on the paper's weeks, from the first training year on."""
    weeks = study.years.train[0] * 52 + np.arange(len(residual))
    temperature = pd.DataFrame({"humid": residual}, weeks)
    trend = Trend.fit(temperature, study.years.train, study.response.harmonics, study.drift_lag)
    return ForecastData.of(WEEKS, 0, trend, None, temperature, [pd.DataFrame(predictors, weeks)])


def training_of(study, data, place="humid"):
    return TrainingData(data, place, FitSettings.of(study))


def fits_of(study, data, place="humid"):
    """Tune, select and fit every forecaster."""
    training, fits = training_of(study, data, place), []
    groups = correlation_groups(training, study.selection)
    for forecaster in study.forecasters:
        settings = tune(training, forecaster, study.leads, study.tuning.trials).settings
        for lead in study.leads:
            tuned, columns = forecaster.replace(**settings[lead]), None
            if not forecaster.baseline:
                columns = select(training, tuned, lead, groups, study.selection).columns
            fits.append(refit(training, tuned, lead, columns, daily=bool(study.outside)))
    return fits


def forecasts_of(study, data, place="humid"):
    """Run every step of the method, and return every model's weekly forecasts."""
    builder = ModelBuilder(data, place, fits_of(study, data, place), study)
    mixed = [builder.blend(), *(builder.forecaster(each.name) for each in study.forecasters)]
    return pd.concat([each.forecast(data)[0] for each in mixed], ignore_index=True)


def evaluation_of(study, data, place="humid"):
    return evaluate(data, place, fits_of(study, data, place), study)
