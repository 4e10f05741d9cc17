"""Small made-up records for the tests of the climate arithmetic."""

import numpy as np
import pandas as pd
import xarray as xr


def dates(first, last):
    return pd.date_range(f"{first}-01-01", f"{last}-12-31", unit="ns", name="time")


def series(values, time, name="tasmax"):
    values = np.broadcast_to(values, len(time)).astype(float)
    return xr.DataArray(values, {"time": time}, name=name, attrs={"origin": "station.csv"})


def season(time):
    """Return a cosine of month and day: 1 in mid-July, and alike in leap and common years."""
    day = time.day_of_year - (time.is_leap_year & (time.month > 2))
    return np.cos(2 * np.pi * (np.asarray(day) - 196) / 365)


def temperature(first=1961, last=1990, *, amplitude=10, sd=3, seed=0):
    time = dates(first, last)
    noise = np.random.default_rng(seed).normal(0, sd, len(time))
    return series(20 + amplitude * season(time) + noise, time)


def weather(first=1961, last=1990, *, cells=1, wet_days=0.4, lat=45.0, seed=0):
    """Return a site's pr, tasmax and tasmin on (time, cell)."""
    time, rng = dates(first, last), np.random.default_rng(seed)
    shape = (len(time), cells)
    tasmax = 18 + 10 * season(time)[:, None] + rng.normal(0, 3, shape)
    variables = {
        "pr": (0.1 + rng.gamma(0.8, 6, shape)) * (rng.random(shape) < wet_days),
        "tasmax": tasmax,
        "tasmin": tasmax - rng.uniform(4, 12, shape),
    }
    place = {"lat": [lat] * cells, "lon": np.arange(cells) / 10, "weight": [1 / cells] * cells}
    return xr.Dataset(
        {name: (("time", "cell"), values) for name, values in variables.items()},
        {"time": time, **{name: ("cell", values) for name, values in place.items()}},
        {"origin": "station.csv"},
    )


def field(function, lat, lon, days=2):
    """Return a Dataset whose ``z`` is function(lat, lon) on every day."""
    lat, lon = np.asarray(lat, float), np.asarray(lon, float)
    values = function(lat[:, None], lon[None, :]) + np.zeros((days, len(lat), len(lon)))
    return xr.Dataset(
        {"z": (("time", "lat", "lon"), values, {"units": "m"})},
        {"time": dates(2000, 2000)[:days], "lat": lat, "lon": lon},
        {"origin": "grid.nc", "source_calendar": "standard"},
    )


def trier(real_data):
    """Return the E-OBS files for Trier in the vocabulary, read with xarray alone."""
    files = sorted((real_data / "trier").glob("*.nc"))
    names = {"latitude": "lat", "longitude": "lon", "rr": "pr", "tx": "tasmax", "tn": "tasmin"}
    return xr.merge([xr.load_dataset(file) for file in files]).rename(names)
