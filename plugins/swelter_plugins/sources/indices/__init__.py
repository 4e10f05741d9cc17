"""Climate indices: El Niño, the Madden-Julian Oscillation and the teleconnection patterns."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, Self

from pydantic import model_validator

from swelter.data.downloads.folder import folder_for
from swelter.data.downloads.source import Mirror, Whole
from swelter.data.downloads.whole import WholeFile
from swelter.data.request import Request
from swelter.data.sources import TableSource
from swelter.data.tables.providers import Layout
from swelter.data.tables.text import read_text
from swelter.errors import DataError
from swelter.extension import Source, hookimpl
from swelter.extension.source import Credit
from swelter.options import OneOrMany
from swelter_plugins.sources.indices.layouts import LAYOUTS, ONI, PSL_FILES


@dataclass(frozen=True)
class Index:
    """Where an index is published, and how promptly."""

    provider: str
    url: str
    size: int
    """About how many bytes its file has."""
    latency: int
    """Days from the end of the day, week or month that a value stands for."""
    every_days: int = 1
    if_absent: str = "Download it in a browser, and name it in `path`."


def _cpc_daily(name: str, level: int, since: int) -> Index:
    file = f"norm.daily.{name}.cdas.z{level}.{since}0101_current.csv"
    return Index("NOAA CPC", f"https://ftp.cpc.ncep.noaa.gov/cwlinks/{file}", 800_000, 2)


CPC = "https://www.cpc.ncep.noaa.gov/data/indices"
LOOK_AHEAD_DAYS = 31
"""A mean of three months is known only when the month after its middle one has ended."""
INDICES = {
    "nao": _cpc_daily("nao", 500, 1950),
    "pna": _cpc_daily("pna", 500, 1950),
    "ao": _cpc_daily("ao", 1000, 1950),
    "aao": _cpc_daily("aao", 700, 1979),
    "nino": Index("NOAA CPC", f"{CPC}/wksst9120.for", 150_000, 3),
    "oni": Index("NOAA CPC", f"{CPC}/oni.ascii.txt", 25_000, LOOK_AHEAD_DAYS + 10, 7),
    "romi": Index("NOAA PSL", "https://psl.noaa.gov/mjo/mjoindex/romi.cpcolr.1x.txt", 900_000, 4),
    "rmm": Index(
        "The Bureau of Meteorology",
        "https://www.bom.gov.au/clim_data/IDCKGEM000/rmm.74toRealtime.txt",
        3_000_000,
        3,
        if_absent="It often refuses programs: use `index: romi`, or download it in a browser.",
    ),
    **{
        name: Index("NOAA PSL", f"https://psl.noaa.gov/data/correlation/{file}", 10_000, 30, 7)
        for name, file in PSL_FILES.items()
    },
}
IndexName = Literal["nao", "pna", "ao", "aao", "nino", "oni", "romi", "rmm", "pdo", "soi"]


class Indices(Whole, TableSource):
    """Climate indices as NOAA's PSL and CPC and Australia's BoM publish them, or downloaded."""

    name: ClassVar[str] = "indices"
    layouts: ClassVar[tuple[Layout, ...]] = LAYOUTS
    credit: ClassVar[Credit] = Credit(
        "Climate indices from NOAA's CPC and PSL or, for RMM, the Australian Bureau of Meteorology",
        "https://psl.noaa.gov/data/climateindices/list/",
        "NOAA's terms of use",
        "https://www.weather.gov/disclaimer",
    )

    index: Annotated[tuple[IndexName, ...], OneOrMany] = ()
    """What to download: any of ``nao``, ``pna``, ``ao``, ``aao``, ``nino``, ``oni``, ``romi``,
    ``rmm``, ``pdo`` and ``soi``. Each variable's name begins with that of its index."""
    url: Mirror | None = None
    """A mirror: one folder that holds the providers' files under their own names."""

    @model_validator(mode="after")
    def _path_or_index(self) -> Self:
        if (self.path is None) == (not self.index):
            raise ValueError("give either `path`, to read files, or `index`, to download some")
        return self

    def whole_files(self, request: Request) -> list[WholeFile]:
        asked = [name for name in self.index if any(v.startswith(name) for v in request.variables)]
        renamed = self.variables.keys() & set(request.variables)
        names = self.index if renamed or not asked else asked
        return [self._whole_file(INDICES[name]) for name in dict.fromkeys(names)]

    def _whole_file(self, index: Index) -> WholeFile:
        file = index.url.rpartition("/")[2]
        url = f"{self.url}/{file}" if self.url else index.url
        path = folder_for("indices", self.url) / file
        return WholeFile(index.provider, url, path, index.size, index.every_days, index.if_absent)

    def latency(self) -> int:
        """Return the delay of the slowest index. ONI is late even in a file of one's own."""
        if self.index:
            return max(INDICES[name].latency for name in self.index)
        with suppress(DataError):  # reading will say what is wrong with the files
            if any(ONI.fits(read_text(path, self.encoding)) for path in self.files(Request())):
                return LOOK_AHEAD_DAYS
        return 0


@hookimpl
def swelter_sources() -> list[type[Source]]:
    """Offer this source."""
    return [Indices]
