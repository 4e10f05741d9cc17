"""Your own gridded files."""

from typing import ClassVar

from swelter.data.sources import GriddedSource
from swelter.extension import Paths, Source, hookimpl


class Gridded(GriddedSource):
    """NetCDF, GRIB or Zarr files of fields on any grid, or of stations."""

    name: ClassVar[str] = "gridded"

    path: Paths
    """A file, a pattern such as ``data/*.nc``, or a list of either."""


@hookimpl
def swelter_sources() -> list[type[Source]]:
    """Offer this source."""
    return [Gridded]
