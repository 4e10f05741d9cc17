"""What sources and land proxies promise."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from swelter.data.reading import read_source
from swelter.data.request import Request
from swelter.errors import DataError
from swelter.extension import LandProxy, Source
from swelter.extension.schemas import check_features, check_fitted

REFERENCE_END, DAY = "2010-12-31", 9000


def source_promises(source: Source) -> Iterator[tuple[str, object]]:
    """Read all that the source has, and then one variable for a few days."""
    everything = Request(daily=False)
    if source.downloads([everything]):
        raise DataError(f"'{source.name}' would download.", "Check it on files: --set path=FILE.")
    whole = read_source(source, everything, source.name)
    yield "it gives variables in the vocabulary's dimensions and units", whole.data_vars
    files = source.files(everything)
    yield "the files that it names exist", all(path.exists() for path in files or ())

    name, time = str(next(iter(whole.data_vars))), whole.indexes["time"]
    days = time[len(time) // 2 :][:40]
    request = Request(daily=False, variables=(name,), start=days[0].date(), end=days[-1].date())
    part = read_source(source, request, source.name)[name]
    same = part.variable.equals(whole[name].sel(time=days).variable)
    yield "a day's values do not depend on what else is asked for", same


def land_promises(proxy: LandProxy) -> Iterator[tuple[str, object]]:
    """Fit on twenty made-up years, then disturb the data around one later day."""
    cells = _cells(proxy.variables, seed=0)
    fitted = check_fitted(proxy, proxy.fit(cells.sel(time=slice(REFERENCE_END))))

    def features(data: xr.Dataset, parameters: xr.Dataset = fitted) -> np.ndarray:
        result = check_features(proxy, proxy.transform(data, parameters), data)
        return result.to_dataarray().to_numpy().T

    expected = features(cells)
    yield "it gives daily features", np.isfinite(expected[DAY]).all()
    yield "it leaves its input as it was", cells.identical(_cells(proxy.variables, seed=0))

    with tempfile.TemporaryDirectory() as folder:
        fitted.to_netcdf(Path(folder, "land.nc"))
        restored = xr.load_dataset(Path(folder, "land.nc"))
    same = np.allclose(features(cells, restored), expected, equal_nan=True)
    yield "what it fitted survives being saved", same

    step = xr.DataArray(np.arange(cells.sizes["time"]), dims="time")
    other_future = features(cells.where(step <= DAY, _cells(proxy.variables, seed=1)))
    same = np.allclose(other_future[: DAY + 1], expected[: DAY + 1], equal_nan=True)
    yield "a day's features do not depend on later days", same
    recent = cells.isel(time=slice(DAY - proxy.memory_days + 1, DAY + 1))
    yield (
        "`memory_days` of data are enough",
        np.allclose(features(recent)[-1], expected[DAY], atol=1e-4),
    )
    gap = (step > DAY - proxy.memory_days) & (step <= DAY)
    yield "a gap gives NaN, not a filled value", np.isnan(features(cells.where(~gap))[DAY]).all()


def _cells(variables: tuple[str, ...], seed: int) -> xr.Dataset:
    """Return plausible site data: two land cells and one at sea."""
    time = pd.date_range("1991", "2016", inclusive="left", unit="ns", name="time")
    rng, shape = np.random.default_rng(seed), (len(time), 3)
    season = -8 * np.cos(2 * np.pi * time.day_of_year.to_numpy()[:, None] / 365)
    tas = 12 + season + rng.normal(0, 3, shape)
    known = {
        "pr": rng.gamma(0.7, 6, shape) * (rng.random(shape) < 0.4),
        "tas": tas,
        "tasmax": tas + rng.uniform(2, 7, shape),
        "tasmin": tas - rng.uniform(2, 7, shape),
    }
    land = np.array([1, 1, np.nan])
    values = {name: known.get(name, rng.uniform(0.15, 0.35, shape)) * land for name in variables}
    place = {"lat": [46.0, 46.5, 47.0], "lon": [4.0, 4.0, 4.0], "weight": [0.5, 0.3, 0.2]}
    return xr.Dataset(
        {name: (("time", "cell"), each) for name, each in values.items()},
        {"time": time} | {name: ("cell", each) for name, each in place.items()},
    )
