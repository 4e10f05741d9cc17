"""Opening NetCDF, GRIB and Zarr without reading their values."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from swelter.data.archives import unpacked
from swelter.data.formats import GRIDDED_FORMATS, damaged, forbid_pickled_chunks, format_of
from swelter.data.gridded.time import START, decodable
from swelter.data.stamps import DAY, HOUR, dates_from, seconds
from swelter.errors import DataError, PluginError

OVERLAPS = "overlapping_forecasts"
"""The attribute of a variable from GRIB that has several messages for one place and time."""

_EXTRAS = {"GRIB": ("cfgrib", "grib"), "Zarr": ("zarr", "download")}
_GRIB_KIND = ("paramId", "stepType", "typeOfLevel")
# GRIB's code table 4.4, as ecCodes gives it for either edition.
_STEP_SECONDS = {0: 60, 1: HOUR, 2: DAY, 10: 3 * HOUR, 11: 6 * HOUR, 12: 12 * HOUR, 13: 1}


def gridded_among(paths: Iterable[Path]) -> Iterator[Path]:
    """Yield some files and the members of archives, but not the notes and pictures beside those."""
    for path in paths:
        members = list(unpacked([path]))
        yield from [one for one in members if format_of(one) in GRIDDED_FORMATS] or members


def open_datasets(path: Path, *, by_issue: bool = False) -> list[xr.Dataset]:
    """Open a gridded file, with its times decoded. GRIB may hold several Datasets.

    GRIB's messages are laid out by their valid time or, with ``by_issue``, by issue and lead.
    """
    kind = format_of(path)
    if kind not in GRIDDED_FORMATS:
        raise DataError(
            f"{path} is not NetCDF, GRIB or Zarr.",
            "If it is a table, read it with `use: table`; "
            "if it is a provider's error page, download it again.",
        )
    if kind in _EXTRAS and find_spec(_EXTRAS[kind][0]) is None:
        raise PluginError(
            f"{path} is {kind}, which needs an extra.",
            f"Run pip install 'swelter[{_EXTRAS[kind][1]}]'.",
        )
    if kind == "Zarr":
        forbid_pickled_chunks()
    with warnings.catch_warnings():
        # On two fill values, dates beyond 2262 and the like, all of which are dealt with.
        warnings.simplefilter("ignore")
        try:
            if kind == "GRIB":
                return _open_grib_forecasts(path) if by_issue else _open_grib(path)
            engine = "zarr" if kind == "Zarr" else "netcdf4"
            raw = xr.open_dataset(path, engine=engine, cache=False, decode_cf=False)
            if kind == "NetCDF":
                _require_whole(raw, path)
        except Exception as error:  # each backend has its own errors for a damaged file
            raise damaged(path, error) from error
        try:
            dataset = xr.decode_cf(decodable(raw), decode_timedelta=False)
        except (ValueError, OverflowError) as error:
            raw.close()
            cause = str(error).partition("\n")[0].partition(". Try ")[0]
            raise DataError(
                f"{path} has times or attributes that cannot be decoded ({cause}).",
                "Time needs units such as 'days since 1950-01-01', and no missing value.",
            ) from error
    dataset.set_close(raw.close)
    return [dataset]


def _require_whole(raw: xr.Dataset, path: Path) -> None:
    """Refuse a classic NetCDF file that is cut short: its library reads the rest as zeros."""
    with path.open("rb") as stream:
        classic = stream.read(3) == b"CDF"
    if classic and path.stat().st_size < raw.nbytes:
        raw.close()
        raise EOFError(f"it has {path.stat().st_size} bytes, but declares {raw.nbytes}")


def _open_grib_forecasts(path: Path) -> list[xr.Dataset]:
    import cfgrib

    options = {"indexpath": "", "errors": "raise"}
    return list(cfgrib.open_datasets(str(path), backend_kwargs=options, decode_timedelta=False))


def _open_grib(path: Path) -> list[xr.Dataset]:
    """Lay GRIB's messages out by the time at which they are valid, and keep when each began."""
    import cfgrib

    options: dict[str, Any] = {"indexpath": "", "time_dims": ("valid_time",), "errors": "raise"}
    datasets = cfgrib.open_datasets(
        str(path), backend_kwargs=options, cache=False, decode_timedelta=False
    )
    steps = _grib_steps(path)
    for dataset in datasets:
        valid = dataset["valid_time"]
        for name, array in list(dataset.data_vars.items()):
            kind = tuple(array.attrs[f"GRIB_{key}"] for key in _GRIB_KIND)
            messages = [steps[kind, end] for end in valid.values.astype("datetime64[s]").ravel()]
            dataset[name].attrs[OVERLAPS] = any(len(each) > 1 for each in messages)
            lengths = seconds([max(each, default=(0, 0))[0] for each in messages])
            start = valid.values - lengths.reshape(valid.shape)
            dataset.coords[START.format(name)] = valid.dims, start
    return list(datasets)


def _grib_steps(path: Path) -> dict[tuple[Any, np.datetime64], set[tuple[int, int]]]:
    """Return, by variable and valid time, the length and the lead of its messages in seconds."""
    from cfgrib.messages import FileStream

    steps: dict[Any, set[tuple[int, int]]] = defaultdict(set)
    for _, message in FileStream(str(path), errors="raise").items():
        day, time, start, end, units = (
            message.message_get(key, int)
            for key in ("validityDate", "validityTime", "startStep", "endStep", "stepUnits")
        )
        date = dates_from(day // 10000, day // 100 % 100, day % 100)
        valid = date + seconds(time // 100 * HOUR + time % 100 * 60)
        unit = _STEP_SECONDS.get(units, 0)
        kind = tuple(message[key] for key in _GRIB_KIND)
        steps[kind, valid[()]].add(((end - start) * unit, end * unit))
    return steps
