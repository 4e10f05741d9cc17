"""Your own tables."""

from typing import ClassVar

from swelter.data.sources import TableSource
from swelter.extension import Paths, Source, hookimpl


class Table(TableSource):
    """A station's or some regions' series, as text, a workbook or Parquet."""

    name: ClassVar[str] = "table"

    path: Paths
    """A file, a pattern such as ``data/*.csv``, or a list of either."""


@hookimpl
def swelter_sources() -> list[type[Source]]:
    """Offer this source."""
    return [Table]
