"""Small files in the providers' layouts, made for the readers' tests."""

import numpy as np
import pandas as pd
import xarray as xr

from swelter.data.reading import read_source
from swelter.data.request import Request
from swelter_plugins.sources.gridded import Gridded
from swelter_plugins.sources.table import Table


def field(name, units, time, values=280.0, lat=(40.0, 41.0), lon=(0.0, 1.0, 2.0), **attrs):
    """Return a Dataset of one variable. A series of values is the same in every cell."""
    values = np.asarray(values, float)
    values = values[:, None, None] if values.ndim == 1 else values
    values = np.broadcast_to(values, (len(time), len(lat), len(lon))).copy()
    attrs |= {"units": units} if units else {}
    return xr.Dataset(
        {name: (("time", "latitude", "longitude"), values, attrs)},
        {"time": time, "latitude": np.asarray(lat), "longitude": np.asarray(lon)},
    )


def days(count, start="2000-01-01"):
    return pd.date_range(start, periods=count)


def hours(count, start="2000-01-01", step=1):
    return pd.date_range(start, periods=count, freq=f"{step}h")


def read_grids(folder, *datasets, request=None, **options):
    """Write each Dataset to its own file, and read them as one source."""
    paths = [folder / f"part{number}.nc" for number in range(len(datasets))]
    for dataset, path in zip(datasets, paths, strict=True):
        dataset.to_netcdf(path)
    return read_source(Gridded(path=paths, **options), request or Request(), "grids")


def read_text(folder, text, *names, request=None, **options):
    """Write a table, and read some variables of it, or all."""
    path = folder / "station.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_source(Table(path=path, **options), request or Request(variables=names), "station")


def corner(array):
    return array.isel(lat=0, lon=0).values
