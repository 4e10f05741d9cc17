"""From a provider's reply to days in the vocabulary, through the shared gridded reader."""

import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import xarray as xr

from swelter.data.gridded.reader import contents_of, read_gridded
from swelter.data.gridded.variables import fields_of
from swelter.data.request import Request
from swelter.data.sources import GriddedSource, Variable
from swelter.errors import DataError, DownloadError

Names = Mapping[str, str | Variable]
"""For each name of the vocabulary, what a reply calls it."""


def decoded(paths: Sequence[Path], names: Names, part: Request | None = None) -> xr.Dataset:
    """Return some variables of some replies, or a part of them, in memory."""
    try:
        files = [file for path in paths for file in _unzipped(path)]
        reader = GriddedSource.model_validate({"path": files, "variables": names})
        return reader.read((part or Request()).replace(variables=tuple(names))).load()
    except (DataError, zipfile.BadZipFile) as error:
        # The reader's remedy is for files of the user's own.
        cause = error.cause.rstrip(".") if isinstance(error, DataError) else error
        raise DownloadError(
            f"The provider's reply for {', '.join(names)} is unusable and was not kept: {cause}.",
            "Try again later.",
        ) from None


def translated(data: xr.Dataset, names: Names, origin: str) -> xr.Dataset:
    """Return some variables of a Dataset that is already open."""
    variables = {name: Variable.model_validate(each) for name, each in names.items()}
    contents = contents_of(fields_of(data, Path(origin), variables, {}))
    return read_gridded(contents, Request(variables=tuple(names))).load()


def side_by_side(sides: Sequence[xr.Dataset]) -> xr.Dataset:
    """Join the parts of an area on either side of a grid's seam."""
    return xr.concat(sides, "lon", join="exact")


def _unzipped(path: Path) -> list[Path]:
    # The reader would keep what it unpacks until the process ends: here, the whole download.
    if not zipfile.is_zipfile(path):
        return [path]
    with zipfile.ZipFile(path) as archive:
        return [Path(archive.extract(name, path.with_suffix(""))) for name in archive.namelist()]
