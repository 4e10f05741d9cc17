"""Station records of the European Climate Assessment & Dataset."""

from typing import ClassVar

from swelter.data.sources import TableSource
from swelter.extension import Source, hookimpl


class Ecad(TableSource):
    """ECA&D station files such as ``TX_STAID002207.txt``. Suspect values count as missing."""

    name: ClassVar[str] = "ecad"


@hookimpl
def swelter_sources() -> list[type[Source]]:
    """Offer this source."""
    return [Ecad]
