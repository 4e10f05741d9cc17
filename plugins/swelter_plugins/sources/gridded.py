"""Your own gridded files."""

from typing import ClassVar

from swelter.data.model_runs import ModelRuns
from swelter.data.sources import GriddedSource
from swelter.extension import Paths, Source, hookimpl


class Gridded(ModelRuns, GriddedSource):
    """NetCDF, GRIB or Zarr files of fields on any grid, or of stations."""

    name: ClassVar[str] = "gridded"

    path: Paths
    """A file, a pattern such as ``data/*.nc``, or a list of either. ``{model}`` stands for the name
    of each climate-model run."""


@hookimpl
def swelter_sources() -> list[type[Source]]:
    """Offer this source."""
    return [Gridded]
