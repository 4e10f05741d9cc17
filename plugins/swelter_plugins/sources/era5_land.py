"""ERA5-Land, ECMWF's reanalysis of the land surface, from the Copernicus Climate Change Service."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from swelter.data.downloads.source import Routed
from swelter.data.sources import GriddedSource
from swelter.extension import Source, hookimpl

if TYPE_CHECKING:
    import xarray as xr

    from swelter.data.downloads.route import Route


class Era5Land(Routed, GriddedSource):
    """ERA5-Land from 1950 at 0.1 degrees: files, or downloaded from the Climate Data Store."""

    name: ClassVar[str] = "era5-land"

    def mend(self, dataset: xr.Dataset, path: Path) -> xr.Dataset:
        from swelter.data.gridded.ecmwf import is_running_total

        if "tp" in dataset:
            dataset["tp"].attrs["running_total"] = is_running_total(dataset, path)
        return dataset

    def route(self) -> Route:
        from swelter_plugins.sources.downloads.cds import Era5LandRoute

        return Era5LandRoute()


@hookimpl
def swelter_sources() -> list[type[Source]]:
    """Offer this source."""
    return [Era5Land]
