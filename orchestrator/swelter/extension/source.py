"""The protocol of a data source."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from rich.filesize import decimal

from swelter.extension.plugin import Plugin

if TYPE_CHECKING:
    import xarray as xr

    from swelter.data.request import Request


@dataclass(frozen=True)
class Download:
    """A transfer that has been sized, but not begun."""

    provider: str
    contents: str
    size: int
    """About how many bytes will be transferred."""
    run: Callable[[], None]
    remark: str = ""

    def __str__(self) -> str:
        size = decimal(self.size)
        return f"{self.provider}: {self.contents}, about {size}. {self.remark}".strip()


class Source(Plugin):
    """Given variables, an area and a period, return a Dataset in the vocabulary."""

    kind: ClassVar[str] = "source"

    @abstractmethod
    def read(self, request: Request) -> xr.Dataset:
        """Return at least what is asked, as far as the record reaches; lazily if it is large.

        Returns
        -------
        xarray.Dataset
            Variables on ``(time, lat, lon)``, ``(time)`` or ``(time, site)``, each with a
            ``units`` attribute and NaN where missing. ``time`` holds distinct, ascending
            midnights; a monthly value stands on the first of its month. ``lat`` and ``lon``
            ascend. Data from a model calendar name it in ``attrs["source_calendar"]``.
        """

    def files(self, request: Request) -> list[Path] | None:
        """Return every file that `read` depends on, downloading what is not yet here.

        While their contents and the options are unchanged, the source is not read again.
        With the default, None, it is read on every run.
        """
        return None

    def downloads(self, requests: Sequence[Request], refresh: bool = False) -> list[Download]:
        """Return what must still be downloaded for some requests, without using the network.

        Seeing a study's requests together, a source can fetch once what several of them share.
        With ``refresh``, whatever may have been extended or revised is asked for again.
        """
        return []
