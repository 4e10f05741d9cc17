"""Your own gridded files."""

from typing import ClassVar

from swelter.data.sources import GriddedSource
from swelter.extension import Paths, Source, hookimpl


class Gridded(GriddedSource):
    """NetCDF, GRIB or Zarr files on a latitude-longitude grid, daily or finer."""

    name: ClassVar[str] = "gridded"

    path: Paths
    """A file, a pattern such as ``data/*.nc``, or a list of either."""


@hookimpl
def swelter_sources() -> list[type[Source]]:
    """Offer this source."""
    return [Gridded]
