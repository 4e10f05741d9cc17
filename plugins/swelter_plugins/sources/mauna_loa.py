"""Carbon dioxide at Mauna Loa, from NOAA GML and Scripps."""

from typing import ClassVar

from swelter.data.downloads.folder import folder_for
from swelter.data.downloads.source import Mirror, Whole
from swelter.data.downloads.whole import WholeFile
from swelter.data.request import Request
from swelter.data.sources import TableSource
from swelter.extension import Source, hookimpl
from swelter.extension.source import Credit

URL = "https://gml.noaa.gov/webdata/ccgg/trends/co2"
FILE = "co2_mm_mlo.csv"


class MaunaLoa(Whole, TableSource):
    """Monthly mean CO2 since March 1958: ``co2_mm_mlo.csv`` or ``.txt``, or else downloaded."""

    name: ClassVar[str] = "mauna-loa"
    credit: ClassVar[Credit] = Credit(
        "CO2 at Mauna Loa, from NOAA GML and the Scripps Institution of Oceanography",
        "https://gml.noaa.gov/ccgg/trends/",
        "NOAA GML's terms of use",
        "https://gml.noaa.gov/about/disclaimer.html",
    )
    latency_days: ClassVar[int] = 10

    url: Mirror | None = None
    """A mirror of the folder that holds ``co2_mm_mlo.csv``."""

    def whole_files(self, request: Request) -> list[WholeFile]:
        path = folder_for("mauna-loa", self.url) / FILE
        return [WholeFile("NOAA GML", f"{self.url or URL}/{FILE}", path, 40_000, every_days=30)]


@hookimpl
def swelter_sources() -> list[type[Source]]:
    """Offer this source."""
    return [MaunaLoa]
