"""Reference evapotranspiration from the day's temperatures, as in FAO paper 56."""

import numpy as np
import xarray as xr

SOLAR_CONSTANT = 0.0820 * 24 * 60
"""MJ m-2 a day."""
MM_PER_MJ = 0.408
"""The depth of water that 1 MJ m-2 evaporates."""


def extraterrestrial_radiation(time: xr.DataArray, lat: xr.DataArray) -> xr.DataArray:
    """Return the day's sunlight at the top of the atmosphere in MJ m-2; ``lat`` is in degrees."""
    orbit = 2 * np.pi * time.dt.dayofyear / 365
    declination = 0.409 * np.sin(orbit - 1.39)
    phi = np.radians(lat)
    # Past the polar circles there are days when the sun does not set, or does not rise.
    sunset = np.arccos(np.clip(-np.tan(declination) * np.tan(phi), -1, 1))
    height = sunset * np.sin(declination) * np.sin(phi)
    height = height + np.cos(declination) * np.cos(phi) * np.sin(sunset)
    return SOLAR_CONSTANT / np.pi * (1 + 0.033 * np.cos(orbit)) * height


def hargreaves(tasmax: xr.DataArray, tasmin: xr.DataArray) -> xr.DataArray:
    """Return Hargreaves evapotranspiration in mm/day, from degC with ``time`` and ``lat``.

    It is never negative. A day whose minimum is above its maximum, as happens where the two are
    interpolated apart, has no range and so gets zero.
    """
    radiation = extraterrestrial_radiation(tasmax["time"], tasmax["lat"])
    warmth = ((tasmax + tasmin) / 2 + 17.8).clip(min=0)
    demand = 0.0023 * warmth * (tasmax - tasmin).clip(min=0) ** 0.5 * MM_PER_MJ * radiation
    return demand.rename("pet").drop_attrs(deep=False).assign_attrs(units="mm/day")
