"""The threshold that a day must exceed to be extreme: a percentile for each calendar day."""

from typing import Literal

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from swelter.climate.annual_cycle import (
    Array,
    by_calendar_day,
    check_reference,
    loess,
    on_dates,
    samples_by_day,
)
from swelter.climate.calendar import every_day
from swelter.climate.climatology import fit_climatology

Tail = Literal["hot", "cold"]
WINDOW_DAYS = 5


def sign_of(tail: Tail) -> int:
    """Return the factor that turns a tail's extremes into maxima."""
    return 1 if tail == "hot" else -1


def window_samples(reference: xr.DataArray) -> Array:
    """Return the values of each calendar day's centred 5-day window, over all years.

    The result is on ``(calendar_day, ..., sample)``, padded with NaN. A calendar day that never
    has a value of its own has no samples, so a season does not leak past its edges.
    """
    reference = reference.transpose("time", ...)
    other_axes = tuple(range(1, reference.ndim))
    check_reference(reference, _has_value(reference))
    daily = every_day(reference)
    half = WINDOW_DAYS // 2
    margins = [(half, half)] + [(0, 0)] * len(other_axes)
    padded = np.pad(daily.to_numpy().astype(float), margins, constant_values=np.nan)
    windows = sliding_window_view(padded, WINDOW_DAYS, axis=0)
    samples = np.moveaxis(samples_by_day(windows, daily.indexes["time"]), 1, -2)
    samples[np.isnan(samples[..., half]).all(axis=-1)] = np.nan
    return samples.reshape(*samples.shape[:-2], -1)


def window_percentiles(reference: xr.DataArray, percentile: float) -> xr.DataArray:
    """Return the unsmoothed percentile of `window_samples`, on ``(calendar_day, ...)``.

    It is interpolated linearly between order statistics, as NumPy does by default.
    """
    if not 0 <= percentile <= 100:
        raise ValueError(f"percentile must be from 0 to 100, not {percentile}")
    # numpy.nanpercentile would loop over the calendar days in Python.
    ordered = np.sort(window_samples(reference), axis=-1)
    last = np.maximum(np.isfinite(ordered).sum(axis=-1, keepdims=True) - 1, 0)
    rank = last * percentile / 100
    below, above = (
        np.take_along_axis(ordered, nearest(rank).astype(int), axis=-1)
        for nearest in (np.floor, np.ceil)
    )
    return by_calendar_day((below + (above - below) * (rank % 1))[..., 0], reference)


def fit_threshold(
    reference: xr.DataArray, percentile: float, *, remove_cycle: bool = False
) -> xr.DataArray:
    """Fit the threshold of each calendar day: `window_percentiles`, smoothed by LOESS.

    Parameters
    ----------
    reference
        Daily values of the reference years on ``(time, ...)``. Give whole years where the record
        has them, and select the season afterwards.
    percentile
        From 0 to 100.
    remove_cycle
        Take the percentile of departures from the smoothed mean, and add that mean back. The
        seasonal rise or fall within a window then no longer widens its sample.

    Returns
    -------
    xarray.DataArray
        On ``(calendar_day, ...)`` in the data's units, NaN on calendar days without data.
    """
    if remove_cycle:
        cycle = fit_climatology(reference)["mean"]
        departures = (reference - on_dates(cycle, reference["time"])).rename(reference.name)
        threshold = fit_threshold(departures.assign_attrs(reference.attrs), percentile) + cycle
    else:
        raw = window_percentiles(reference, percentile)
        threshold = raw.copy(data=loess(raw.to_numpy())).where(raw.notnull())
    units = {key: value for key, value in reference.attrs.items() if key == "units"}
    return threshold.rename("threshold").assign_attrs(units, percentile=percentile)


def in_base_thresholds(
    reference: xr.DataArray, percentile: float, *, remove_cycle: bool = False, year: ArrayLike
) -> xr.DataArray:
    """Return for each reference day a threshold that was fitted without that day's year.

    A day that helped to set its own threshold exceeds it less often than a later day does, which
    makes a false step in the count of extremes where the reference years end. The bootstrap of
    Zhang et al. (2005) withholds each year and averages exceedance rates over every year that could
    stand in for it. A label needs one threshold, so here the withheld year is not replaced.

    ``year`` gives the year of each time step; the other arguments are those of `fit_threshold`.
    """
    years = xr.DataArray(np.asarray(year), dims="time")
    withheld = xr.DataArray(np.unique(years), dims="withheld")
    check_reference(reference, (years != withheld[0]).to_numpy() & _has_value(reference))
    fitted = fit_threshold(
        reference.where(years != withheld), percentile, remove_cycle=remove_cycle
    )
    position = xr.DataArray(np.searchsorted(withheld, years), dims="time")
    return on_dates(fitted, reference["time"]).isel(withheld=position)


def _has_value(reference: xr.DataArray) -> Array:
    """Return whether any cell has a value, on ``(time)``."""
    return reference.notnull().any([dim for dim in reference.dims if dim != "time"]).to_numpy()
