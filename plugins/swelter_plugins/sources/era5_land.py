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
        if "tp" in dataset:
            dataset["tp"].attrs["running_total"] = _is_running_total(dataset, path)
        return dataset

    def route(self) -> Route:
        from swelter_plugins.sources.downloads.cds import Era5LandRoute

        return Era5LandRoute()


def _is_running_total(dataset: xr.Dataset, path: Path) -> bool:
    """Tell the store's gridded precipitation from its point series, and from a user's own sums."""
    from swelter.data.gridded.axes import horizontal_axis, time_axis
    from swelter.data.gridded.ecmwf import as_sent

    time = time_axis(dataset)
    if time is None or horizontal_axis(dataset["tp"], "lat") is None:
        return False
    if len(set(time.stamps.astype("datetime64[D]"))) < len(time.stamps):
        return True
    # A value at each midnight is the day before's total only if it is as the store sent it.
    return time.at_midnights and as_sent(dataset, "tp", path)


@hookimpl
def swelter_sources() -> list[type[Source]]:
    """Offer this source."""
    return [Era5Land]
