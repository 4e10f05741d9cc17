"""Reading a public Zarr store through the session that retries."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import requests
import xarray as xr
from zarr.abc.store import ByteRequest
from zarr.core.buffer import Buffer, BufferPrototype
from zarr.storage import MemoryStore

from swelter.data.downloads import http
from swelter.data.formats import forbid_pickled_chunks
from swelter.errors import DownloadError

CHUNKS_REMEMBERED = 10  # a year's: the next year starts in the last of them


class HttpStore(MemoryStore):
    """A store of Zarr format 2 whose keys are fetched on demand.

    Zarr reads an absent chunk as fill values, so through fsspec a failed request could become a
    silent gap in the record. Here only metadata may be absent.
    """

    def __init__(self, session: requests.Session, url: str) -> None:
        super().__init__(read_only=True)
        self.session = session
        self.url = url.rstrip("/")
        self.fetch = lru_cache(CHUNKS_REMEMBERED)(self._fetch)

    async def get(
        self,
        key: str,
        prototype: BufferPrototype | None = None,
        byte_range: ByteRequest | None = None,
    ) -> Buffer | None:
        assert prototype is not None
        assert byte_range is None  # only the shards of format 3 are read in parts
        content = await asyncio.to_thread(self.fetch, key)
        return None if content is None else prototype.buffer.from_bytes(content)

    def _fetch(self, key: str) -> bytes | None:
        try:
            return http.content(self.session, f"{self.url}/{key}")
        except http.RefusedError as refusal:
            if refusal.status in http.ABSENT and key.rpartition("/")[2].startswith(".z"):
                return None
            raise


@contextmanager
def open_store(url: str) -> Iterator[xr.Dataset]:
    """Yield a store's Dataset, of which only the coordinates have been read."""
    forbid_pickled_chunks()
    with http.patient() as session:
        try:
            data = xr.open_zarr(
                HttpStore(session, url), consolidated=True, zarr_format=2, chunks=None
            )
        except (FileNotFoundError, ValueError):
            raise DownloadError(
                f"{http.shown(url)} is not a Zarr store with consolidated metadata.", "Check `url`."
            ) from None
        yield data
