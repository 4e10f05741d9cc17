"""Opening files by what they hold, whatever they are called."""

import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from swelter.errors import DataError, PluginError

_SIGNATURES = {
    b"CDF": "NetCDF",
    b"\x89HDF": "NetCDF",
    b"GRIB": "GRIB",
    b"PK\x03\x04": "zip",
    b"\x1f\x8b": "gzip",
    b"\xd0\xcf\x11\xe0": "spreadsheet",
}
ZARR_MARKERS = ("zarr.json", ".zgroup", ".zmetadata")
_EXTRAS = {"GRIB": ("cfgrib", "grib"), "Zarr": ("zarr", "download")}
GRIDDED_FORMATS = ("NetCDF", "GRIB", "Zarr")


def format_of(path: Path) -> str:
    """Return ``NetCDF``, ``GRIB``, ``Zarr``, ``zip``, ``gzip``, ``spreadsheet`` or ``text``."""
    if path.is_dir():
        if any((path / marker).exists() for marker in ZARR_MARKERS):
            return "Zarr"
        raise DataError(
            f"{path} is a folder.", f"Name its files with a pattern, as in {path}/*.nc."
        )
    try:
        with path.open("rb") as stream:
            start = stream.read(8)
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.", "Check `path`.") from error
    if not start:
        raise DataError(f"{path} is empty.", "Download or save it again.")
    return next((name for mark, name in _SIGNATURES.items() if start.startswith(mark)), "text")


def not_text(path: Path) -> DataError:
    """Return the error for a workbook, or another file that is no table in UTF-8."""
    return DataError(
        f"{path} is a workbook, UTF-16 text or some other binary file.", "Save it as CSV UTF-8."
    )


def open_datasets(path: Path) -> list[xr.Dataset]:
    """Open a gridded file without reading its values. GRIB may hold several Datasets."""
    kind = format_of(path)
    if kind not in GRIDDED_FORMATS:
        raise DataError(
            f"{path} is not NetCDF, GRIB or Zarr.",
            "If it is a table, read it with `use: table`; "
            "if it is a provider's error page, download it again.",
        )
    if kind in _EXTRAS and find_spec(_EXTRAS[kind][0]) is None:
        raise PluginError(
            f"{path} is {kind}, which needs an extra: pip install 'swelter[{_EXTRAS[kind][1]}]'."
        )
    if kind == "Zarr":
        forbid_pickled_chunks()
    options: dict[str, Any] = {"cache": False, "decode_timedelta": False}
    try:
        with warnings.catch_warnings():
            # On two fill values, dates beyond 2262 and the like, all of which are dealt with.
            warnings.simplefilter("ignore")
            if kind == "GRIB":
                import cfgrib

                grib = {"indexpath": "", "time_dims": ("valid_time",), "errors": "raise"}
                return list(cfgrib.open_datasets(str(path), backend_kwargs=grib, **options))
            engine = "zarr" if kind == "Zarr" else "netcdf4"
            dataset = xr.open_dataset(path, engine=engine, **options)
            if kind == "NetCDF":
                _require_whole(dataset, path)
            return [dataset]
    except Exception as error:  # each backend has its own errors for a damaged file
        raise damaged(path, error) from error


def forbid_pickled_chunks() -> None:
    """Withdraw the one Zarr codec that would run code from a store."""
    from numcodecs.registry import codec_registry

    codec_registry.pop("pickle", None)


def _require_whole(dataset: xr.Dataset, path: Path) -> None:
    """Refuse a classic NetCDF file that is cut short: its library reads the rest as zeros."""
    with path.open("rb") as stream:
        classic = stream.read(3) == b"CDF"
    numbers = (array for array in dataset.variables.values() if "dtype" in array.encoding)
    size = sum(array.size * np.dtype(array.encoding["dtype"]).itemsize for array in numbers)
    if classic and path.stat().st_size < size:
        dataset.close()
        raise EOFError(f"it has {path.stat().st_size} bytes, but declares {size}")


def damaged(path: Path, error: Exception) -> DataError:
    """Return the error for a file that its library cannot read."""
    cause = str(error).partition("\n")[0].partition(". Try ")[0]
    return DataError(
        f"{path} cannot be read ({cause}). It may be cut short or damaged: download it again."
    )
