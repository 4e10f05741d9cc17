"""A file that a provider serves only whole, and extends from time to time."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from swelter.data.downloads import clock, http, remote_zip
from swelter.data.downloads.folder import exclusively, failed_today, optional_update
from swelter.data.request import Request
from swelter.errors import DownloadError
from swelter.extension.source import Download
from swelter.util.files import atomically

log = logging.getLogger(__name__)

PROVISIONAL = timedelta(days=120)


class _Receipt(BaseModel):
    version: str
    checked: date


@dataclass(frozen=True)
class WholeFile:
    """A file at an address, and its copy in the cache."""

    provider: str
    url: str
    path: Path
    size: int
    """About how many bytes it has."""
    every_days: int = 1
    """How often the provider extends it."""
    if_absent: str = "Check the source's options."
    """The remedy when the provider has no such file."""
    zipped: bool = False
    """Whether the address is that of a zip, of which the file is one member."""

    def downloads(self, requests: Sequence[Request], refresh: bool = False) -> list[Download]:
        """Return the download if the copy is missing, or may lack days that are asked for."""
        if not self._is_due(requests, refresh):
            return []
        remark = "Only if it has changed." if self._receipt() else ""
        run = partial(self._fill, requests, refresh)
        return [Download(self.provider, self.path.name, self.size, run, remark)]

    def local(self, request: Request) -> Path:
        """Return the copy, downloading it if need be."""
        for download in self.downloads([request]):
            log.info("Downloading %s", download)
            download.run()
        return self.path

    @property
    def _receipt_path(self) -> Path:
        return self.path.with_name(f"{self.path.name}.json")

    def _receipt(self) -> _Receipt | None:
        if self.path.exists() and self._receipt_path.exists():
            return _Receipt.model_validate_json(self._receipt_path.read_bytes())
        return None

    def _is_due(self, requests: Sequence[Request], refresh: bool) -> bool:
        receipt = self._receipt()
        if receipt is None:
            return True
        if all(r.end and r.end < receipt.checked - PROVISIONAL for r in requests):
            return False
        stale = (clock.today() - receipt.checked).days >= self.every_days
        return refresh or (stale and not failed_today(self.path.parent))

    def _fill(self, requests: Sequence[Request], refresh: bool) -> None:
        folder = self.path.parent
        optional = not refresh and self._receipt() is not None
        with optional_update(folder) if optional else nullcontext(), exclusively(folder):
            if not self._is_due(requests, refresh):  # whoever held the lock fetched it
                return
            held = receipt.version if (receipt := self._receipt()) else ""
            try:
                with http.patient() as session:
                    save = remote_zip.save_member if self.zipped else http.save
                    version = save(session, self.url, self.path, unless=held)
            except http.RefusedError as refusal:
                if refusal.status not in http.ABSENT:
                    raise
                raise DownloadError(
                    f"{self.provider} has no {self.path.name} at {http.shown(self.url)}. "
                    f"{self.if_absent}"
                ) from None
            receipt = _Receipt(version=held if version is None else version, checked=clock.today())
            with atomically(self._receipt_path) as path:
                path.write_text(receipt.model_dump_json())
