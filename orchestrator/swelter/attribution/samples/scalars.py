"""A site's scalar inputs: the land, the forcing and any controls."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr

from swelter.attribution.samples.forcing import season_co2
from swelter.attribution.samples.labels import in_reference
from swelter.attribution.study import AttributionStudy
from swelter.climate.boxes import box_mean
from swelter.climate.calendar import calendar_of, days_before, season_year
from swelter.climate.climatology import anomalies
from swelter.extension import LandProxy
from swelter.extension.schemas import check_features, check_fitted
from swelter.util.seeds import derive_seed

Note = tuple[str, str]
"""A topic, and a sentence for the report."""
SiteData = Mapping[str, xr.Dataset]
"""What `at_site` gave for each role: ``target``, ``land`` and ``forcing``."""


def fit_land(proxy: LandProxy, cells: xr.Dataset, study: AttributionStudy) -> xr.Dataset:
    """Fit the land proxy, which is shown nothing but the reference years."""
    reference = in_reference(cells, study)
    span = reference.time[reference].to_numpy()[[0, -1]]
    return check_fitted(proxy, proxy.fit(cells.where(reference).sel(time=slice(*span))))


def scalar_inputs(
    data: SiteData,
    fitted: Mapping[str, xr.Dataset],
    days: pd.DatetimeIndex,
    study: AttributionStudy,
) -> tuple[xr.DataArray, list[Note]]:
    """Return the unscaled inputs on ``(time, scalar)``, with ``driver(scalar)``, and notes on them.

    Nothing from the day itself goes in: the land and yesterday's temperature end the day before.
    """
    columns: dict[str, tuple[str, np.ndarray]] = {}
    notes: list[Note] = []

    def of_day_before(series: xr.DataArray, role: str) -> np.ndarray:
        return series.to_series().reindex(days_before(days, 1, calendar_of(data[role]))).to_numpy()

    if study.land:
        features = study.land.transform(data["land"], fitted["land"])
        for name, feature in check_features(study.land, features, data["land"]).items():
            columns[str(name)] = "land", of_day_before(feature, "land")
            notes += [("land", feature.attrs["note"])] if feature.attrs.get("note") else []
    year = season_year(days, study.target.months)
    if study.forcing and study.forcing.variable == "year":
        columns["year"] = "forcing", year
    elif study.forcing:
        co2, estimates = season_co2(data["forcing"]["co2"], set(year), study.target.months)
        columns["co2"] = "forcing", co2[year].to_numpy()
        notes += [("forcing", sentence) for sentence in estimates]
    if study.extras.noise:
        columns["noise"] = "noise", _noise(days, study.seed)
    if study.extras.yesterday:
        anomaly = anomalies(box_mean(data["target"]["tasmax"]), fitted["target"][["mean", "sd"]])
        columns["yesterday"] = "yesterday", of_day_before(anomaly, "target")

    values = np.reshape([values for _, values in columns.values()], (len(columns), len(days)))
    coords = {
        "time": days,
        "scalar": np.array(list(columns), str),
        "driver": ("scalar", np.array([driver for driver, _ in columns.values()], str)),
    }
    return xr.DataArray(values.T.astype(float), coords, ("time", "scalar")), notes


def fit_scaling(training: xr.DataArray) -> xr.Dataset:
    """Return each scalar's ``mean``, ``sd``, ``least`` and ``most`` over the training days."""
    values = training.to_numpy()
    measures = {"mean": values.mean(0), "sd": values.std(0)}
    measures |= {"least": values.min(0), "most": values.max(0)}
    return xr.Dataset({k: ("scalar", v) for k, v in measures.items()}, training["scalar"].coords)


def standardise(values: xr.DataArray, scaling: xr.Dataset) -> np.ndarray:
    """Return float32 ``(time, scalar)``. An input that never varied in training is zero."""
    sd = scaling["sd"].where(scaling["most"] > scaling["least"], np.inf)
    return ((values - scaling["mean"]) / sd).to_numpy().astype(np.float32)


def _noise(days: pd.DatetimeIndex, seed: int) -> np.ndarray:
    """Return a standard normal number that depends only on the seed and the date."""
    position = days.to_julian_date().to_numpy().astype(int) - 2_341_000  # from the year 1697
    return np.random.default_rng(derive_seed(seed, "noise")).normal(size=position.max() + 1)[
        position
    ]
