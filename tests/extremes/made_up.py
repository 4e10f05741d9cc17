"""Records whose truth is known."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import genextreme
from typer.testing import CliRunner

from swelter_flows.cli import app


def warming(first=1880, last=2024):
    """A global mean that is flat until 1950 and then rises by 1.2 degC up to 2024."""
    years = np.arange(first, last + 1)
    return pd.Series(1.2 * (np.clip(years - 1950, 0, None) / 74) ** 1.5, years)


def maxima(gmst, seed, slope=2.0, scale=1.2, shape=-0.2):
    drawn = genextreme.rvs(-shape, 35 + slope * gmst, scale, random_state=seed)
    return pd.Series(drawn, gmst.index)


def daily(seed, first=1955, last=2024, slope=2.0, warmest_day=200):
    """Persistent weather on a seasonal cycle, with every day shifted by the warming."""
    time = pd.date_range(f"{first}-01-01", f"{last}-12-31", name="time")
    weather = lfilter([2.0], [1, -0.75], np.random.default_rng(seed).normal(size=len(time)))
    cycle = 18 + 11 * np.cos(2 * np.pi * (time.day_of_year - warmest_day) / 365.25)
    shift = slope * warming(last=last)[time.year].to_numpy()
    return pd.Series(cycle + weather + shift, time)


def write_years(path, series, name):
    """Write a table by year or by date, and return its path."""
    label = "date" if isinstance(series.index, pd.DatetimeIndex) else "year"
    series.round(3).rename(name).rename_axis(label).to_csv(path)
    return str(path)


def table(path, series, name="tasmax"):
    variables = {name: {"units": "degC"}}
    return {"use": "table", "path": write_years(path, series, name), "variables": variables}


def study_of(folder, values, gmst=None, target=(), **settings):
    """A study of a station's daily or yearly values, whose files it writes."""
    data = {
        "station": table(folder / "station.csv", values),
        "gmst": table(folder / "gmst.csv", warming() if gmst is None else gmst, "gmst"),
    }
    blocks = {"target": {"data": "station", **dict(target)}, "warming": {"data": "gmst"}}
    return {"name": "heat", "kind": "extremes", "data": data, "resamples": 200} | blocks | settings


def command(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def cmip6_file(folder, array, model, label, experiment, table="day", **attrs):
    """Write a variable as ESGF names and labels it."""
    years = array["time"].dt.year.values
    name = f"{array.name}_{table}_{model}_{experiment}_{label}_gn_{years[0]}-{years[-1]}.nc"
    labels = {"source_id": model, "variant_label": label, "experiment_id": experiment}
    dataset = (array + 273.15).astype("float32").assign_attrs(units="K").to_dataset()
    dataset.assign_attrs(labels | attrs, table_id=table).to_netcdf(folder / name)
    return folder / name
