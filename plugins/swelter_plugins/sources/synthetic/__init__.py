"""A made-up climate whose drivers are planted, and which carries its own truth."""

from pathlib import Path
from typing import ClassVar

import xarray as xr

from swelter.data.request import Request
from swelter.extension import Source, hookimpl
from swelter_plugins.sources.synthetic.atmosphere import ridge
from swelter_plugins.sources.synthetic.dataset import generate
from swelter_plugins.sources.synthetic.settings import PlantedSite, World

__all__ = ["PlantedSite", "Synthetic"]


class Synthetic(World, Source):
    """A seeded, made-up climate with planted drivers of heat. It needs no files."""

    name: ClassVar[str] = "synthetic"

    def read(self, request: Request) -> xr.Dataset:
        return generate(self, request)

    def files(self, request: Request) -> list[Path]:
        return []  # the options alone decide the values

    def pattern(self, site: str) -> xr.DataArray:
        """Return where g500 acts on a site: weights on ``(lat, lon)`` that sum to one.

        The site's circulation term is proportional to the weighted sum of the previous day's
        standardised g500 anomalies. With ``buildup``, that day's sum drives it.
        """
        return ridge(self, self.sites[site])


@hookimpl
def swelter_sources() -> list[type[Source]]:
    """Register the source."""
    return [Synthetic]
