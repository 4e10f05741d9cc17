"""The folder of downloads, which several processes may share."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from filelock import FileLock, Timeout

from swelter.data.downloads import clock, retries
from swelter.errors import DownloadError
from swelter.util.files import home

log = logging.getLogger(__name__)


def folder_for(name: str, *settings: str | None) -> Path:
    """Return a provider's folder. Settings other than None, such as a mirror, get another."""
    suffix = f"-{sha256(repr(settings).encode()).hexdigest()[:8]}" if any(settings) else ""
    return home() / "downloads" / f"{name}{suffix}"


@contextmanager
def exclusively(folder: Path) -> Iterator[None]:
    """Be the only process that writes in a folder. Reading needs no lock."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            log.info("Waiting for another process that is downloading into %s", folder)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
    except OSError as error:
        raise DownloadError(
            f"{folder}: cannot keep the download ({error.strerror or error}).",
            "Free some space, or set SWELTER_HOME to a folder that you may write in.",
        ) from error


@contextmanager
def optional_update(folder: Path) -> Iterator[None]:
    """Let an update fail with a warning, so that what is cached still serves without a network."""
    try:
        with retries.hurried():
            yield
    except DownloadError as error:
        log.warning("Going on without the latest days. %s", error)
        with suppress(OSError):  # the cache may be someone else's, and read-only
            (folder / ".failed").write_text(str(clock.today()))


def failed_today(folder: Path) -> bool:
    """Tell whether an update has failed today: trying on every read would only be slow."""
    marker = folder / ".failed"
    return marker.exists() and marker.read_text() == str(clock.today())
