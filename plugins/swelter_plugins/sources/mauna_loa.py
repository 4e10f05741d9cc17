"""Carbon dioxide at Mauna Loa, from NOAA GML and Scripps."""

from typing import ClassVar

from swelter.data.sources import TableSource
from swelter.extension import Source, hookimpl


class MaunaLoa(TableSource):
    """Monthly mean CO2 since March 1958, from ``co2_mm_mlo.csv`` or its ``.txt`` twin."""

    name: ClassVar[str] = "mauna-loa"


@hookimpl
def swelter_sources() -> list[type[Source]]:
    """Offer this source."""
    return [MaunaLoa]
