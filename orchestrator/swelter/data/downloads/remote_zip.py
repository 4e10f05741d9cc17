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
        first = http.byte_range(session, url, 0, 0)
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
        block = http.byte_range(self.session, self.url, self.position, end - 1).content
        buffer[: len(block)] = block
        self.position += len(block)
        return len(block)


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
