"""Opening files by what they hold, whatever they are called."""

import gzip
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np
import xarray as xr

from swelter.data.messages import UNPACKED
from swelter.errors import DataError, PluginError

MAX_UNPACKED_BYTES = 32 * 2**30
MAX_MEMBERS = 50_000

_SIGNATURES = {
    b"CDF": "NetCDF",
    b"\x89HDF": "NetCDF",
    b"GRIB": "GRIB",
    b"PK\x03\x04": "zip",
    b"\x1f\x8b": "gzip",
    b"\xd0\xcf\x11\xe0": "spreadsheet",
}
_ZARR_MARKERS = ("zarr.json", ".zgroup", ".zmetadata")
_EXTRAS = {"GRIB": ("cfgrib", "grib"), "Zarr": ("zarr", "download")}
GRIDDED_FORMATS = ("NetCDF", "GRIB", "Zarr")


def format_of(path: Path) -> str:
    """Return ``NetCDF``, ``GRIB``, ``Zarr``, ``zip``, ``gzip``, ``spreadsheet`` or ``text``."""
    if path.is_dir():
        if any((path / marker).exists() for marker in _ZARR_MARKERS):
            return "Zarr"
        raise DataError(f"{path} is a folder. Name its files with a pattern, as in {path}/*.nc.")
    try:
        with path.open("rb") as stream:
            start = stream.read(8)
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}. Check `path`.") from error
    if not start:
        raise DataError(f"{path} is empty. Download or save it again.")
    return next((name for mark, name in _SIGNATURES.items() if start.startswith(mark)), "text")


def unpacked(paths: Iterable[Path]) -> Iterator[Path]:
    """Yield the files themselves, and in place of each zip or gzip the files that it holds."""
    for path in paths:
        if format_of(path) in ("zip", "gzip"):
            status = path.stat()
            yield from _members(path.absolute(), status.st_size, status.st_mtime_ns)
        else:
            yield path


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    """Return a folder that lasts as long as the process, since lazy arrays read from it late."""
    return tempfile.TemporaryDirectory(prefix="swelter-unpacked-")


@cache
def _members(archive: Path, _size: int, _changed: int) -> list[Path]:
    folder = Path(tempfile.mkdtemp(dir=_scratch().name), archive.name + UNPACKED)
    folder.mkdir()
    try:
        if format_of(archive) == "gzip":
            member = folder / archive.name.removesuffix(".gz")
            with gzip.open(archive) as packed, member.open("wb") as plain:
                _copy_within_limit(packed, plain, archive)
            members = [member]
        else:
            members = _extract(archive, folder)
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"{archive} cannot be unpacked ({error}). Download it again.") from error
    if any(format_of(member) in ("zip", "gzip") for member in members):
        raise DataError(f"{archive} holds further archives. Unpack it, and name those in `path`.")
    return members


def _copy_within_limit(packed: gzip.GzipFile, plain: IO[bytes], archive: Path) -> None:
    while block := packed.read(2**24):
        _refuse_large(archive, plain.tell() + len(block), 1)
        plain.write(block)


def _extract(archive: Path, folder: Path) -> list[Path]:
    with zipfile.ZipFile(archive) as packed:
        entries = [entry for entry in packed.infolist() if entry.file_size]
        names = {entry.filename for entry in entries}
        if names & {"xl/workbook.xml", "content.xml"}:
            raise not_text(archive)
        _refuse_large(archive, sum(entry.file_size for entry in entries), len(entries))
        if names & set(_ZARR_MARKERS):
            packed.extractall(folder / archive.name)
            return [folder / archive.name]
        # macOS adds a hidden twin of each file.
        visible = (e for e in entries if not PurePosixPath(e.filename).name.startswith("."))
        return sorted(Path(packed.extract(entry, folder)) for entry in visible)


def _refuse_large(archive: Path, size: int, members: int) -> None:
    if size > MAX_UNPACKED_BYTES or members > MAX_MEMBERS:
        raise DataError(
            f"{archive} holds more than {MAX_UNPACKED_BYTES // 2**30} GiB or {MAX_MEMBERS} files. "
            "Unpack it, and name the files that you need in `path`."
        )


def not_text(path: Path) -> DataError:
    """Return the error for a workbook, or another file that is no table in UTF-8."""
    return DataError(
        f"{path} is a workbook, UTF-16 text or some other binary file. Save it as CSV UTF-8."
    )


def open_datasets(path: Path) -> list[xr.Dataset]:
    """Open a gridded file without reading its values. GRIB may hold several Datasets."""
    kind = format_of(path)
    if kind not in GRIDDED_FORMATS:
        raise DataError(
            f"{path} is not NetCDF, GRIB or Zarr. If it is a table, read it with `use: table`; "
            "if it is a provider's error page, download it again."
        )
    if kind in _EXTRAS and find_spec(_EXTRAS[kind][0]) is None:
        raise PluginError(
            f"{path} is {kind}, which needs an extra: pip install 'swelter[{_EXTRAS[kind][1]}]'."
        )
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
