"""From daily fields to the lagged anomalies that a network sees."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import xarray as xr

from swelter.attribution.samples.labels import in_reference
from swelter.attribution.study import AttributionStudy, Circulation
from swelter.climate.annual_cycle import origin_of
from swelter.climate.calendar import calendar_of, days_before, season_days, season_year
from swelter.climate.climatology import anomalies, fit_climatology
from swelter.climate.grids import on_grid
from swelter.data.request import Request
from swelter.errors import DataError
from swelter.extension.inputs import Floats

# A variable is held with its anomalies and its reference years while it is prepared.
WORKING_COPIES = 3


@dataclass(frozen=True)
class Fields:
    """The field inputs of a run of days. Sites and variants share them."""

    anomaly: Floats
    """Standard deviations on ``(time, field, lat, lon)``; zero in masked cells."""
    index: xr.Dataset
    """Those four coordinates, ``missing(time, field)`` and ``masked(field, lat, lon)``."""

    def save(self, folder: Path) -> None:
        """Write the fields so that many processes can share one copy in memory."""
        np.save(folder / "anomaly.npy", self.anomaly)
        self.index.to_netcdf(folder / "index.nc")

    @classmethod
    def load(cls, folder: Path) -> "Fields":
        """Map what `save` wrote into memory."""
        anomaly = np.load(folder / "anomaly.npy", mmap_mode="r")
        return cls(anomaly, xr.load_dataset(folder / "index.nc"))


def field_names(circulation: Circulation) -> dict[str, tuple[str, int]]:
    """Return the variable and the lag of each field, by its name."""
    return {
        variable if lag == 1 else f"{variable}_lag{lag}": (variable, lag)
        for variable in circulation.variables
        for lag in circulation.lags
    }


def season_fields(data: xr.Dataset, request: Request) -> xr.Dataset:
    """Return the requested variables and months on the study's grid, lazily if the data are."""
    for name in request.variables:
        if not {"lat", "lon"} <= set(data[name].dims):
            raise DataError(
                f"{origin_of(data)}: {name} is not on a latitude-longitude grid.",
                "Point circulation.data at gridded files.",
            )
    wanted = data.indexes["time"].month.isin(request.months or range(1, 13))
    return on_grid(
        data[list(request.variables)].isel(time=wanted), request.area, request.resolution
    )


def prepare_fields(data: xr.Dataset, study: AttributionStudy) -> tuple[xr.Dataset, Fields]:
    """Fit on `season_fields`, and return what was fitted with the inputs of all the study's days.

    What was fitted is each variable's ``mean`` and ``sd`` by calendar day, and its ``trend``.
    """
    days = season_days(study.years.studied, study.target.months)
    _check_size(data, len(days), study.circulation)
    fields, fits = _empty(data, days, study.circulation), []
    for name in study.circulation.variables:
        values = data[name].compute()  # one variable at a time, and each is read only once
        fits.append(_fit(values, study))
        _fill(fields, values, fits[-1], study)
    names = pd.Index(study.circulation.variables, name="variable", dtype=object)
    return xr.concat(fits, names, combine_attrs="drop").drop_attrs(), fields


def field_inputs(
    data: xr.Dataset, fitted: xr.Dataset, days: pd.DatetimeIndex, study: AttributionStudy
) -> Fields:
    """Return the inputs of some days from `season_fields`, with what `prepare_fields` fitted."""
    fields = _empty(data, days, study.circulation)
    for name in study.circulation.variables:
        _fill(fields, data[name].compute(), fitted.sel(variable=name, drop=True), study)
    return fields


def _fit(values: xr.DataArray, study: AttributionStudy) -> xr.Dataset:
    time, months = values.indexes["time"], study.target.months
    year = season_year(time, months)
    fitted = fit_climatology(values.sel(time=in_reference(values, study)))
    if study.circulation.detrend:
        used = np.isin(year, study.years.train) & time.month.isin(months)
        seen = anomalies(values.isel(time=used), fitted).assign_coords(year=("time", year[used]))
        line = seen.groupby("year").mean().polyfit("year", 1, skipna=True)
        fitted["trend"] = line["polyfit_coefficients"].fillna(0)
    return fitted


def _empty(data: xr.Dataset, days: pd.DatetimeIndex, circulation: Circulation) -> Fields:
    names = list(field_names(circulation))
    shape = (len(days), len(names), data.sizes["lat"], data.sizes["lon"])
    index = xr.Dataset(
        {
            "missing": (("time", "field"), np.ones(shape[:2], bool)),
            "masked": (("field", "lat", "lon"), np.zeros(shape[1:], bool)),
        },
        {"time": days, "field": names, "lat": data.lat.to_numpy(), "lon": data.lon.to_numpy()},
    )
    return Fields(np.full(shape, np.nan, np.float32), index)


def _fill(
    fields: Fields, values: xr.DataArray, fitted: xr.Dataset, study: AttributionStudy
) -> None:
    """Write one variable's anomalies, at each lag, into the fields."""
    days = fields.index.indexes["time"]
    masked = fitted["mean"].isnull().all("calendar_day").transpose("lat", "lon").to_numpy()
    for position, (variable, lag) in enumerate(field_names(study.circulation).values()):
        if variable != values.name:
            continue
        steps = values.indexes["time"].get_indexer(days_before(days, lag, calendar_of(values)))
        known = steps >= 0
        if not known.any():
            continue
        lagged = anomalies(values.isel(time=steps[known]), fitted[["mean", "sd"]])
        if "trend" in fitted:
            year = xr.DataArray(season_year(days[known], study.target.months), dims="time")
            lagged -= xr.polyval(year, fitted["trend"])
        anomaly = lagged.transpose("time", "lat", "lon").to_numpy()
        anomaly[:, masked] = 0
        fields.anomaly[known, position] = anomaly
        fields.index["missing"][known, position] = np.isnan(anomaly).any(axis=(1, 2))
        fields.index["masked"][position] = masked


def _check_size(data: xr.Dataset, days: int, circulation: Circulation) -> None:
    maps = days * len(field_names(circulation)) + WORKING_COPIES * data.sizes["time"]
    needed = 4 * maps * data.sizes["lat"] * data.sizes["lon"]
    limit = psutil.virtual_memory().total
    if needed > limit:
        raise DataError(
            f"{origin_of(data)}: fields of {data.sizes['lat']} x {data.sizes['lon']} cells need "
            f"about {needed / 1e9:.0f} GB of memory, and this machine has {limit / 1e9:.0f} GB.",
            "Set a smaller circulation.domain or a coarser circulation.resolution.",
        )
