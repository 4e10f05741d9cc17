"""A made-up weather that is known at every hour and place, so that any mix-up shows."""

import numpy as np
import pandas as pd
import xarray as xr

GRAVITY = 9.80665

# Mean and amplitude in SI units.
SCALES = {"t2m": (290, 8), "msl": (101_300, 900), "swvl": (0.25, 0.05), "rain": (1e-4, 5e-5)}


def hourly(name, times, lat, lon):
    """Return `t2m`, `msl`, `swvl1`, `rain` (m in the hour before) or a geopotential like `z500`."""
    hours = (pd.DatetimeIndex(times) - pd.Timestamp("2000-01-01")) / pd.Timedelta(hours=1)
    t, y, x = np.ix_(hours.to_numpy(), np.radians(lat), np.radians(lon))
    if name.startswith("z"):
        mean, amplitude = 72_000 * np.log(1030 / int(name[1:])), 600
    else:
        mean, amplitude = SCALES[name.rstrip("123")]
    phase = int(name[-1]) if name.startswith("swvl") else 0
    waves = np.sin(t / 53 + 5 * x + phase) * np.cos(7 * y + 1) + 0.5 * np.sin(t * np.pi / 12 - 2)
    coords = {"time": pd.DatetimeIndex(times), "lat": lat, "lon": lon}
    return xr.DataArray(mean + amplitude * waves, coords, list(coords))


def daily(name, days, lat, lon, how="mean", hours=range(24)):
    """Return a statistic of each day's hours."""
    days = pd.DatetimeIndex(days)
    times = days.to_numpy()[:, None] + pd.to_timedelta(list(hours), "h").to_numpy()
    steps = hourly(name, times.ravel(), lat, lon).to_numpy()
    values = getattr(np, how)(steps.reshape(*times.shape, len(lat), len(lon)), axis=1)
    return xr.DataArray(values, {"time": days, "lat": lat, "lon": lon}, ("time", "lat", "lon"))


def expected(like, name, how="mean", hours=range(24)):
    """Return the truth on the days and cells of some data."""
    where = (like[axis].to_numpy() for axis in ("time", "lat", "lon"))
    return daily(name, *where, how, hours).to_numpy()


def netcdf(data, **options):
    return bytes(data.to_netcdf(engine="netcdf4", **options))
