"""Taking one member out of a large zip on a server, without downloading the others."""

import io
import shutil
import zipfile
import zlib
from pathlib import Path
from typing import Any

import requests

from swelter.data.downloads import http
from swelter.errors import DownloadError
from swelter.util.files import atomically

BLOCK_BYTES = 1 << 18


class _RemoteFile(io.RawIOBase):
    """A file on a server, read by ranges of bytes."""

    def __init__(self, session: requests.Session, url: str) -> None:
        self.session, self.url, self.position = session, url, 0
        with self._range(0, 0) as first:
            self.size = int(first.headers["Content-Range"].rpartition("/")[2])
            self.version = http.version_of(first)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self.position, io.SEEK_END: self.size}
        self.position = max(origins[whence] + offset, 0)
        return self.position

    def readinto(self, buffer: Any) -> int:
        end = min(self.position + len(buffer), self.size)
        if end <= self.position:
            return 0
        with http.reaching(self.url):
            block = self._range(self.position, end - 1).content
        buffer[: len(block)] = block
        self.position += len(block)
        return len(block)

    def _range(self, first: int, last: int) -> requests.Response:
        headers = {"Range": f"bytes={first}-{last}", "Accept-Encoding": "identity"}
        reply = http.get(self.session, self.url, headers=headers, stream=True)
        if reply.status_code != requests.codes.partial_content:
            reply.close()
            raise DownloadError(
                f"{http.shown(self.url)} is not served in parts.",
                "Download it yourself, unpack the file that you need, and name that in `path`.",
            )
        return reply


def save_member(session: requests.Session, url: str, path: Path, unless: str = "") -> str | None:
    """Extract the member that has the name of ``path``. Returns what `http.save` does."""
    remote = _RemoteFile(session, url)
    if unless and remote.version == unless:
        return None
    try:
        with zipfile.ZipFile(io.BufferedReader(remote, BLOCK_BYTES)) as archive:
            if path.name not in archive.namelist():
                raise http.RefusedError(f"{http.shown(url)} has no {path.name}.", 404)
            with (
                archive.open(path.name) as member,
                atomically(path) as temporary,
                temporary.open("wb") as copy,
            ):
                shutil.copyfileobj(member, copy)
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise DownloadError(
            f"{http.shown(url)} is damaged, or was replaced while being read.", "Try again later."
        ) from None
    return remote.version
