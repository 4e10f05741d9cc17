"""Knowing files by what they hold, whatever they are called."""

import zipfile
from contextlib import suppress
from pathlib import Path

from swelter.errors import DataError

_SIGNATURES = {
    b"CDF": "NetCDF",
    b"\x89HDF": "NetCDF",
    b"GRIB": "GRIB",
    b"PK\x03\x04": "zip",
    b"\x1f\x8b": "gzip",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"PAR1": "Parquet",
}
ZARR_MARKERS = ("zarr.json", ".zgroup", ".zmetadata")
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
GRIDDED_FORMATS = ("NetCDF", "GRIB", "Zarr")


def format_of(path: Path) -> str:
    """Return one of `GRIDDED_FORMATS`, or zip, gzip, workbook, Parquet or text."""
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
    kind = next((name for mark, name in _SIGNATURES.items() if start.startswith(mark)), "text")
    if kind == "zip" and zipfile.is_zipfile(path):
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            return "workbook" if _WORKBOOK_PARTS & set(archive.namelist()) else kind
    return kind


def forbid_pickled_chunks() -> None:
    """Withdraw the one Zarr codec that would run code from a store."""
    from numcodecs.registry import codec_registry

    codec_registry.pop("pickle", None)


def damaged(path: Path, error: Exception) -> DataError:
    """Return the error for a file that its library cannot read."""
    cause = str(error).partition("\n")[0].partition(". Try ")[0]
    return DataError(
        f"{path} cannot be read ({cause}).", "It may be cut short or damaged: download it again."
    )
