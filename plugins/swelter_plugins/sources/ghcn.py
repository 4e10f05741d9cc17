"""Station records of NOAA's Global Historical Climatology Network."""

from typing import ClassVar

from swelter.data.sources import TableSource
from swelter.extension import Source, hookimpl


class Ghcn(TableSource):
    """GHCN-Daily, as ``.dly`` or either CSV. Values that failed a quality check are missing."""

    name: ClassVar[str] = "ghcn"


@hookimpl
def swelter_sources() -> list[type[Source]]:
    """Offer this source."""
    return [Ghcn]
