"""Time and peak memory of preparing fields and SPEI, beside plain xarray and xclim.

    python benchmarks/prepare.py [fields] [streaming] [spei] [--years 75]

All inputs are synthetic, written to a temporary folder and deleted afterwards: 2.4 GB for
``fields``, and for ``streaming`` 37 GB of sparse files that take no disk space (so its time leaves
out waiting for a disk). Every timing runs in a fresh process and leaves out imports.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import pandas as pd
import xarray as xr
from rich.console import Console
from rich.table import Table

FIELDS = {"g500": ("m2 s-2", 55e3, 900), "g200": ("m2 s-2", 117e3, 1500), "psl": ("Pa", 101e3, 700)}
"""Units, mean and standard deviation."""
DOMAIN = {"lat": (14, 71), "lon": (-54, 70)}
FIRST_YEAR = 1950
LOESS_CELLS = 100
"""Per-cell LOESS is timed on so many cells of each field, and scaled to all of them."""
XCLIM_CELLS = 2
"""Likewise for xclim's SPEI."""
BOX_CELLS = 100


@dataclass(frozen=True)
class Timing:
    """One row of the table."""

    way: str
    seconds: float
    peak_gb: float


def timing(way: str, seconds: float) -> Timing:
    """Record a time with this process's peak memory."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Timing(way, seconds, peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024))


def last_reference_year(years: int) -> int:
    """Return the end of the reference years: 2000 for the paper's 75."""
    return FIRST_YEAR + 2 * years // 3


def write_fields(folder: Path, years: int, spacing: float, *, sparse: bool) -> None:
    """Write a file for each variable and year, north to south as ERA5 is."""
    lat = np.arange(DOMAIN["lat"][1], DOMAIN["lat"][0] - spacing / 2, -spacing)
    lon = np.arange(DOMAIN["lon"][0], DOMAIN["lon"][1] + spacing / 2, spacing)
    rng = np.random.default_rng(0)
    for year in range(FIRST_YEAR, FIRST_YEAR + years):
        axes = {
            "time": (np.arange(pd.Timestamp(year, 12, 31).day_of_year), f"days since {year}-01-01"),
            "lat": (lat, "degrees_north"),
            "lon": (lon, "degrees_east"),
        }
        for name, (units, mean, sd) in FIELDS.items():
            path = folder / f"{name}_{year}.nc"
            with netCDF4.Dataset(path, "w") as file:
                for axis, (values, axis_units) in axes.items():
                    file.createDimension(axis, len(values))
                    file.createVariable(axis, "f8", axis).units = axis_units
                    file[axis][:] = values
                field = file.createVariable(name, "f4", tuple(axes), fill_value=False)
                field.units = units
                if sparse:
                    field.add_offset = np.float32(mean)  # what is never written reads as this
                    field[0] = mean + sd * rng.standard_normal(field.shape[1:], "f4")
                else:
                    field[:] = mean + sd * rng.standard_normal(field.shape, "f4")


def swelter_fields(folder: Path, years: int) -> list[Timing]:
    """Read, regrid, fit and standardise as a study does."""
    from swelter.attribution.samples.circulation import prepare_fields, season_fields
    from swelter.attribution.study import AttributionStudy
    from swelter.data.reading import read_source

    fitted_on = f"{FIRST_YEAR}-{last_reference_year(years)}"
    tested_on = f"{last_reference_year(years) + 1}-{FIRST_YEAR + years - 1}"
    study = AttributionStudy.model_validate(
        {
            "name": "benchmark",
            "data": {"files": {"use": "gridded", "path": folder / "*.nc"}},
            "sites": {"cordoba": {"lat": 37.84, "lon": -4.85}},
            "years": {"reference": fitted_on, "train": fitted_on, "test": tested_on},
            "target": {"data": "files"},
            "circulation": {"data": "files", "domain": DOMAIN, "resolution": 1},
        }
    )
    start = time.perf_counter()
    request = study.circulation_need().request
    data = season_fields(read_source(study.data["files"], request, "files"), request)
    _, fields = prepare_fields(data, study)
    seconds = time.perf_counter() - start
    assert fields.anomaly.shape == (92 * years, 3, 58, 125)
    assert not fields.index["missing"].any()
    return [timing("swelter", seconds)]


def xarray_fields(folder: Path, years: int) -> list[Timing]:
    """Do the same with groupby and statsmodels, on the same months."""
    from statsmodels.nonparametric.smoothers_lowess import lowess

    xr.set_options(use_numbagg=False)  # its compilation would count against xarray
    start, smoothing, scale = time.perf_counter(), 0.0, 0.0
    results = []
    for name in FIELDS:
        with xr.open_mfdataset(sorted(folder.glob(f"{name}_*.nc"))) as data:
            field = data[name].sel(time=data["time.month"].isin([5, 6, 7, 8, 9])).compute()
        field = field.assign_coords(day=field["time.month"] * 100 + field["time.day"])
        by_day = field.sel(time=slice(str(last_reference_year(years)))).groupby("day")
        mean, sd = by_day.mean(), by_day.std(ddof=1)
        before = time.perf_counter()
        for table in (mean, sd):
            cells = table.to_numpy().reshape(len(table), -1).T
            for cell in cells[:LOESS_CELLS]:
                cell[:] = lowess(cell, np.arange(len(cell)), 31 / len(cell), 0, return_sorted=False)
        smoothing += time.perf_counter() - before
        scale = len(cells) / LOESS_CELLS
        lagged = field.shift(time=1).sel(time=field["time.month"].isin([6, 7, 8]))
        results.append((lagged.groupby("day") - mean).groupby("day") / sd)
    rest = time.perf_counter() - start - smoothing
    return [
        timing(f"xarray, LOESS scaled from {LOESS_CELLS} cells", rest + smoothing * scale),
        timing("xarray, with no smoothing at all", rest),
    ]


def box_weather(years: int) -> xr.Dataset:
    """Return daily weather for a 10 x 10 box."""
    days = pd.date_range(str(FIRST_YEAR), f"{FIRST_YEAR + years - 1}-12-31")
    rng, shape = np.random.default_rng(0), (len(days), BOX_CELLS)
    summer = -np.cos(2 * np.pi * days.day_of_year.to_numpy() / 365)[:, None]
    tasmax = 16 + 10 * summer + rng.normal(0, 3, shape)
    variables = {
        "pr": (rng.gamma(0.8, 6, shape) * (rng.random(shape) < 0.4), "mm/day"),
        "tasmax": (tasmax, "degC"),
        "tasmin": (tasmax - rng.uniform(4, 12, shape), "degC"),
    }
    return xr.Dataset(
        {name: (("time", "cell"), v, {"units": units}) for name, (v, units) in variables.items()},
        {
            "time": days,
            "lat": ("cell", np.linspace(45, 46, BOX_CELLS), {"units": "degrees_north"}),
            "weight": ("cell", np.full(BOX_CELLS, 1 / BOX_CELLS)),
        },
    )


def swelter_spei(years: int) -> list[Timing]:
    """Fit and apply the ``spei`` land proxy."""
    import swelter.climate.drought  # noqa: F401 - imported before the clock starts
    from swelter_plugins.land.spei import Spei

    cells, proxy = box_weather(years), Spei()
    start = time.perf_counter()
    proxy.transform(cells, proxy.fit(cells.sel(time=slice(str(last_reference_year(years))))))
    return [timing("swelter", time.perf_counter() - start)]


def xclim_spei(years: int) -> list[Timing]:
    """Compute SPEI with xclim's fit of three parameters, and with its quickest, of two."""
    from xclim.compute import standardized_precipitation_evapotranspiration_index as spei
    from xclim.compute.converters import potential_evapotranspiration

    def seconds(cells: xr.Dataset, **fit: Any) -> float:
        start = time.perf_counter()
        pet = potential_evapotranspiration(cells.tasmin, cells.tasmax, lat=cells.lat, method="HG85")
        balance = (cells.pr - 86400 * pet).assign_attrs(units="mm/day")
        spei(balance, None, 30, "gamma", cal_end=f"{last_reference_year(years)}-12-31", **fit)
        return time.perf_counter() - start

    box = box_weather(years)
    approximate = {"method": "APP", "fitkwargs": {"floc": -10}}
    seconds(box.isel(cell=[0]), **approximate)  # compiles and caches
    quickest = seconds(box, **approximate)
    likelihood = seconds(box.isel(cell=slice(XCLIM_CELLS)), method="ML") * BOX_CELLS / XCLIM_CELLS
    return [
        timing(f"xclim, maximum likelihood, scaled from {XCLIM_CELLS} cells", likelihood),
        timing("xclim, approximate, with a fixed location", quickest),
    ]


def afresh(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Call a function in a new process, which gives it a peak of memory of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments, **options).result()


def timings(case: str, years: int) -> Iterator[Timing]:
    """Yield swelter's timing of a case, and then its peers'."""
    if case == "spei":
        yield from afresh(swelter_spei, years) + afresh(xclim_spei, years)
        return
    with tempfile.TemporaryDirectory() as name:
        streaming = case == "streaming"
        afresh(write_fields, Path(name), years, 0.25 if streaming else 1, sparse=streaming)
        yield from afresh(swelter_fields, Path(name), years)
        if not streaming:
            yield from afresh(xarray_fields, Path(name), years)


def main() -> None:
    """Print the table."""
    cases = ["fields", "streaming", "spei"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", choices=[*cases, []], default=[])
    parser.add_argument("--years", type=int, default=75)
    arguments = parser.parse_args()
    table = Table("case", "way", "seconds", "times swelter's", "peak GB")
    for case in arguments.cases or cases:
        rows = list(timings(case, arguments.years))
        for row in rows:
            ratio = row.seconds / rows[0].seconds
            table.add_row(case, row.way, f"{row.seconds:.1f}", f"{ratio:.1f}", f"{row.peak_gb:.2f}")
    Console(width=110).print(table)


if __name__ == "__main__":
    main()
