"""Laying another centre's files on a study's regions or cells, and refusing what is wrong."""

import logging
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from swelter.climate.annual_cycle import Array, origin_of
from swelter.climate.regions import region_shares
from swelter.data.messages import listed
from swelter.data.tables.text import key
from swelter.errors import DataError
from swelter.forecast.data.outside import OutsideForecasts, running_bias, weekly_values
from swelter.forecast.data.reduction import MIN_COVERED
from swelter.forecast.data.series import ForecastData
from swelter.forecast.regions import BUILT_IN, shape_of
from swelter.forecast.steps import DAYS, WEEKS, rows_at
from swelter.forecast.study import ForecastStudy

MAX_RESIDUAL = 40
"""In K. A forecast further than this from the normal is in other units."""
MIN_ANOMALY_OFFSET = 5
"""In K. Where the normal is nearer to freezing, anomalies cannot be told from temperatures."""
SPARE_WEEKS = 3
"""Beyond the study's last lead, so that an old issue still covers it."""
MIN_ALIGNMENT_ISSUES = 26
MISALIGNED_RATIO = 0.5
"""The dates are wrong if other days leave under this share of the variance unexplained."""

log = logging.getLogger(__name__)


def outside_forecasts(
    name: str,
    source: xr.Dataset,
    study: ForecastStudy,
    data: ForecastData,
    place: str | None = None,
    past_errors: xr.DataArray | None = None,
) -> OutsideForecasts:
    """Return what a source gave as forecasts of the study's places, or of one ``place``.

    ``past_errors`` are those that a model stored. They serve where today's data give none.
    """
    (array,) = source.values()
    cells, weeks = data.cells(place) if place else list(data.temperature), study.leads[-1]
    weeks += SPARE_WEEKS
    values = _on_cells(array.sel(lead=slice(0, 7 * weeks)), name, study, data, cells)
    if not place and values.isnull().all():
        raise DataError(
            f"{origin_of(array)}: no forecast is for the regions {listed(data.places)}, up to the "
            "end of the test years.",
            "Check the names of its regions, and its dates.",
        )
    residual = _residuals(values, array, data)
    if array.attrs.get("issues_inferred") and data.steps == WEEKS:
        residual = _issued_by_calendar_week(residual)
    errors = _errors(residual, data, weeks)
    if data.steps == DAYS and not array.attrs.get("stamps_stated"):
        _refuse_misaligned(residual, data, origin_of(array))
    if past_errors is not None:
        errors = errors.combine_first(past_errors)
    bias = np.zeros(errors.shape, np.float32)
    if study.drift and study.outside[name].correct and errors.size:
        bias = running_bias(errors, data.latency)
    issues = {"residual": residual.reindex(issued=errors["issued"]), "error": errors}
    return OutsideForecasts(
        xr.Dataset(issues | {"bias": errors.copy(data=bias)}), study.outside[name].latency
    )


def _on_cells(
    array: xr.DataArray, name: str, study: ForecastStudy, data: ForecastData, cells: list[str]
) -> xr.DataArray:
    """Return ``(time, lead, cell)``, with NaN for a region that the files lack."""
    origin = origin_of(array)
    if data.grid:
        if "lat" not in array.dims:
            raise DataError(f"{origin} is not gridded, and the response is.", "Give gridded files.")
        return _interpolated(array, data.grid.where).assign_coords(cell=cells)
    if "lat" in array.dims:
        means = [_area_mean(array, name, region, study) for region in cells]
        return xr.concat(means, "cell").transpose(..., "cell").assign_coords(cell=cells)
    if "site" not in array.dims:
        if len(data.places) > 1:
            raise DataError(
                f"{origin} names no region, and the study has {len(data.places)}.",
                "Give it a column or a dimension `region`.",
            )
        return array.expand_dims(cell=cells, axis=-1)
    spellings, sites = {_plain(each): each for each in data.places}, array["site"].values.tolist()
    regions = [each if each in data.places else spellings.get(_plain(each), each) for each in sites]
    if strangers := sorted(set(regions) - set(data.places)):
        log.warning("%s: left out, as the study has no such region: %s", origin, listed(strangers))
    by_region = array.assign_coords(site=regions).rename(site="cell")
    if by_region.indexes["cell"].has_duplicates:  # one region in two spellings
        by_region = by_region.groupby("cell").mean()
    return by_region.reindex(cell=cells)


def _area_mean(array: xr.DataArray, name: str, region: str, study: ForecastStudy) -> xr.DataArray:
    area = study.outside_regions(name).get(region, region)
    if isinstance(area, str) and area not in BUILT_IN:
        raise DataError(
            f"{origin_of(array)} is gridded, and the study does not say where '{region}' lies.",
            f"Add `regions: {{{region}: {{lat: [..], lon: [..]}}}}` under `outside.{name}`.",
        )
    shares = xr.DataArray(region_shares(array.to_dataset(), shape_of(area)), dims=("lat", "lon"))
    covered = xr.dot(array.notnull(), shares)
    if covered.size and 0 <= covered.max() < MIN_COVERED:
        raise DataError(
            f"{origin_of(array)} covers {covered.max().item():.0%} of region '{region}', and "
            f"{MIN_COVERED:.0%} is needed.",
            "Give files that cover it.",
        )
    return xr.dot(array.fillna(0), shares) / covered.where(covered >= MIN_COVERED)


def _interpolated(array: xr.DataArray, where: dict[str, Array]) -> xr.DataArray:
    """Interpolate linearly to some cells; beside a gap or the edge, take the nearest value."""
    west = where["lon"][0] - 180
    array = array.assign_coords(lon=(array["lon"] - west) % 360 + west).sortby("lon")
    array = array.drop_duplicates("lon")
    lat, lon = where["lat"], (where["lon"] - west) % 360 + west
    points = {"lat": xr.DataArray(lat, dims="cell"), "lon": xr.DataArray(lon, dims="cell")}
    nearest = array.sel(points, method="nearest")
    spacing = max(np.diff(array[name]).min(initial=360) % 360 for name in points)
    near = (abs(nearest["lat"] - lat) <= spacing) & (abs(nearest["lon"] - lon) <= spacing)
    linear = array.interp(points).drop_vars(points) if array.size else np.nan
    return (0 * nearest.drop_vars(points) + linear).fillna(nearest.where(near).drop_vars(points))


def _residuals(values: xr.DataArray, array: xr.DataArray, data: ForecastData) -> xr.DataArray:
    """Return ``(issued, lead, cell)`` in K from the fixed trend."""
    issued, days, origin = DAYS.of(values["time"].values), array.attrs["days"], origin_of(array)
    coords = {"issued": issued, "lead": values["lead"].values, "cell": values["cell"].values}
    attrs = {"days": days, "anomaly": int(array.name == "anomaly")}
    residual = xr.DataArray(values.values, coords, tuple(coords), attrs=attrs)
    if attrs["anomaly"] or residual.isnull().all():
        return residual
    centred = np.add.outer(issued, coords["lead"]) + (days - 7) // 2
    normal = data.trend.fixed_normal(coords["cell"].tolist(), DAYS.first_day(centred.ravel()))
    residual = residual.copy(data=residual.values - normal.reshape(residual.shape))
    if abs(residual).max() > MAX_RESIDUAL:
        raise DataError(
            f"{origin}: a forecast is {abs(residual).max().item():.0f} K from the normal.",
            "Check `units`.",
        )
    if (distance := abs(residual).mean().item()) > max(2 * abs(values).mean(), MIN_ANOMALY_OFFSET):
        raise DataError(
            f"{origin}: the temperatures lie around zero, {distance:.0f} K from the normal, so "
            "they look like anomalies.",
            "If they are, name their column or variable under `anomaly`.",
        )
    return residual


def _issued_by_calendar_week(residual: xr.DataArray) -> xr.DataArray:
    """Count leads back in the paper's weeks, of which each year's last is longer than 7 days."""
    rows = residual.rename("residual").to_dataframe().dropna().reset_index()
    valid = rows["issued"] + rows["lead"]
    week = WEEKS.of(DAYS.first_day(valid))
    rows["lead"] = (WEEKS.first_day(week) - WEEKS.first_day(week - rows["lead"] // 7)).days
    by_issue = rows.assign(issued=valid - rows["lead"]).groupby(list(residual.dims))["residual"]
    array: xr.DataArray = by_issue.last().to_xarray().reindex(cell=residual["cell"])
    return array.assign_attrs(residual.attrs)


def _observed(data: ForecastData, cells: Sequence[str], first_days: Array) -> Array:
    """Return the residuals from the fixed trend of the weeks from some days, ``(week, cell)``."""
    days = DAYS.first_day(first_days)
    last_steps = data.steps.of(DAYS.first_day(first_days + 6 * (data.steps == DAYS)))
    temperature = rows_at(data.weekly_temperature[list(cells)], last_steps)
    temperature[last_steps < data.index[0] + data.steps.per_week] = np.nan  # began before the data
    return temperature - data.trend.fixed_normal(cells, days)


def _errors(residual: xr.DataArray, data: ForecastData, weeks: int) -> xr.DataArray:
    issued, cells = residual["issued"].to_numpy(), residual["cell"].values.tolist()
    observed = np.stack([_observed(data, cells, issued + 7 * n) for n in range(weeks)], axis=1)
    coords = {"issued": issued, "week": np.arange(1, weeks + 1), "cell": cells}
    errors = (weekly_values(residual, weeks) - observed).astype(np.float32)
    return xr.DataArray(errors, coords, tuple(coords))


def _refuse_misaligned(residual: xr.DataArray, data: ForecastData, origin: str) -> None:
    """Refuse forecasts whose first values fit other days far better than those they are dated."""
    if not residual.size:
        return
    lead, cells = int(residual["lead"][0]), residual["cell"].values.tolist()[:20]
    later = residual.sel(cell=cells).assign_coords(lead=residual["lead"] - lead)
    theirs, unexplained = pd.Series(weekly_values(later, 1).ravel()), {}
    for shift in range(-7, 8):
        observed = _observed(data, cells, residual["issued"].to_numpy() + lead + shift)
        correlation = theirs.corr(pd.Series(observed.ravel()), min_periods=MIN_ALIGNMENT_ISSUES)
        unexplained[shift] = np.nan_to_num(1 - correlation**2, nan=1)
    best = min(unexplained, key=unexplained.__getitem__)
    if abs(best) > 2 and unexplained[best] < MISALIGNED_RATIO * unexplained[0]:
        raise DataError(
            f"{origin}: the forecasts fit the observations {abs(best)} days "
            f"{'before' if best < 0 else 'after'} their dates far better than on them.",
            "If a date or lead marks the end of its period, add `stamped: end`. If the dates are "
            "right, add `stamped: start`. Check `lead_units` too.",
        )


def _plain(name: str) -> str:
    return key(unicodedata.normalize("NFKC", name))
