"""Which days are extreme at a site."""

import numpy as np
import pandas as pd
import xarray as xr

from swelter.attribution.study import AttributionStudy
from swelter.climate.annual_cycle import on_dates, origin_of
from swelter.climate.calendar import calendar_of, days_before, season_year
from swelter.climate.climatology import anomalies, fit_climatology
from swelter.climate.extremes import fit_threshold, in_base_thresholds, window_percentiles
from swelter.errors import DataError
from swelter.util.years import format_years


def in_reference(data: xr.Dataset | xr.DataArray, study: AttributionStudy) -> xr.DataArray:
    """Mark the time steps of the reference years, refusing data that have none."""
    time = data.indexes["time"]
    inside = np.isin(season_year(time, study.target.months), study.years.reference)
    if not inside.any():
        raise DataError(
            f"{origin_of(data)}: there are no days in the reference years "
            f"{format_years(study.years.reference)}.",
            "Choose years that the data cover.",
        )
    return xr.DataArray(inside, {"time": time})


def fit_target(tasmax: xr.DataArray, study: AttributionStudy) -> xr.Dataset:
    """Return tasmax's ``mean``, ``sd`` and ``threshold`` in degC, on ``(calendar_day)``."""
    reference, target = tasmax.sel(time=in_reference(tasmax, study)), study.target
    threshold = fit_threshold(reference, target.percentile, remove_cycle=target.remove_cycle)
    return fit_climatology(reference).assign(threshold=threshold)


def label_days(
    tasmax: xr.DataArray, fitted: xr.Dataset, days: pd.DatetimeIndex, study: AttributionStudy
) -> xr.Dataset:
    """Return ``tasmax``, ``threshold``, ``tasmax_anomaly``, ``extreme`` and ``persistence``.

    ``extreme`` is 1, 0, or NaN where tasmax is missing. ``persistence`` is the latest anomaly
    known before the day, within its year.
    """
    target = study.target
    year = xr.DataArray(season_year(tasmax.indexes["time"], target.months), tasmax.time.coords)
    threshold = on_dates(fitted["threshold"], days)
    reference = year.isin(study.years.reference)
    if target.in_base_bootstrap and reference.any():
        own = in_base_thresholds(
            tasmax.sel(time=reference),
            target.percentile,
            remove_cycle=target.remove_cycle,
            year=year.sel(time=reference),
        )
        threshold = own.reindex(time=days).fillna(threshold)
    anomaly = anomalies(tasmax, fitted[["mean", "sd"]]).to_series()
    latest = anomaly.groupby(year.to_numpy()).ffill()
    value = tasmax.reindex(time=days).to_numpy()
    limit = threshold.to_numpy()
    columns = {
        "tasmax": value,
        "threshold": limit,
        "extreme": np.where(np.isnan(value - limit), np.nan, value > limit),
        "tasmax_anomaly": anomaly.reindex(days).to_numpy(),
        "persistence": latest.reindex(days_before(days, 1, calendar_of(tasmax))).fillna(0),
    }
    return xr.Dataset({k: ("time", np.asarray(v)) for k, v in columns.items()}, {"time": days})


def thresholds_table(
    tasmax: xr.DataArray, fitted: xr.Dataset, study: AttributionStudy
) -> pd.DataFrame:
    """Return the rows of ``thresholds.csv``."""
    reference = tasmax.sel(time=in_reference(tasmax, study))
    raw = fitted.assign(raw_threshold=window_percentiles(reference, study.target.percentile))
    year = pd.date_range("2001-01-01", "2001-12-31", name="time")
    table = pd.DataFrame({str(name): on_dates(raw[name], year).to_numpy() for name in raw})
    series = reference.to_series()
    means = series.groupby([reference.time.dt.month.values, reference.time.dt.day.values]).mean()
    raw_mean = means.reindex(pd.MultiIndex.from_arrays([year.month, year.day])).to_numpy()
    table = table.assign(month=year.month, day=year.day, raw_mean=raw_mean)
    columns = ["month", "day", "raw_mean", "mean", "sd", "raw_threshold", "threshold"]
    return table.dropna(subset="threshold")[columns]


def counts_table(labels: xr.Dataset, study: AttributionStudy) -> pd.DataFrame:
    """Return the rows of ``counts.csv``."""
    years = (
        labels["extreme"]
        .to_series()
        .groupby(season_year(labels.indexes["time"], study.target.months))
    )
    table = pd.DataFrame({"days": years.count(), "extremes": years.sum().astype(int)})
    table.insert(0, "reference", table.index.isin(study.years.reference).astype(int))
    return table[table.days > 0].rename_axis("year").reset_index()
