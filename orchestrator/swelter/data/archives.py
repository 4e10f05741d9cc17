"""The files inside a zip or a gzip."""

import gzip
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path, PurePosixPath
from typing import IO

from swelter.data.formats import ZARR_MARKERS, format_of
from swelter.data.messages import UNPACKED
from swelter.errors import DataError

MAX_UNPACKED_BYTES = 32 * 2**30
MAX_MEMBERS = 50_000


def unpacked(paths: Iterable[Path]) -> Iterator[Path]:
    """Yield the files themselves, and in place of each zip or gzip the files that it holds."""
    for path in paths:
        if format_of(path) in ("zip", "gzip"):
            status = path.stat()
            yield from _members(path.absolute(), status.st_size, status.st_mtime_ns)
        else:
            yield path


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    """Return a folder that lasts as long as the process, since lazy arrays read from it late."""
    return tempfile.TemporaryDirectory(prefix="swelter-unpacked-")


@cache
def _members(archive: Path, _size: int, _changed: int) -> list[Path]:
    folder = Path(tempfile.mkdtemp(dir=_scratch().name), archive.name + UNPACKED)
    folder.mkdir()
    try:
        if format_of(archive) == "gzip":
            member = folder / archive.name.removesuffix(".gz")
            with gzip.open(archive) as packed, member.open("wb") as plain:
                _copy_within_limit(packed, plain, archive)
            members = [member]
        else:
            members = _extract(archive, folder)
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"{archive} cannot be unpacked ({error}).", "Download it again.") from error
    if any(format_of(member) in ("zip", "gzip") for member in members):
        raise DataError(
            f"{archive} holds further archives.", "Unpack it, and name those in `path`."
        )
    return members


def _copy_within_limit(packed: gzip.GzipFile, plain: IO[bytes], archive: Path) -> None:
    while block := packed.read(2**24):
        _refuse_large(archive, plain.tell() + len(block), 1)
        plain.write(block)


def _extract(archive: Path, folder: Path) -> list[Path]:
    with zipfile.ZipFile(archive) as packed:
        entries = [entry for entry in packed.infolist() if entry.file_size]
        names = {entry.filename for entry in entries}
        _refuse_large(archive, sum(entry.file_size for entry in entries), len(entries))
        if names & set(ZARR_MARKERS):
            packed.extractall(folder / archive.name)
            return [folder / archive.name]
        # macOS adds a hidden twin of each file.
        visible = (e for e in entries if not PurePosixPath(e.filename).name.startswith("."))
        return sorted(Path(packed.extract(entry, folder)) for entry in visible)


def _refuse_large(archive: Path, size: int, members: int) -> None:
    if size > MAX_UNPACKED_BYTES or members > MAX_MEMBERS:
        raise DataError(
            f"{archive} holds more than {MAX_UNPACKED_BYTES // 2**30} GiB or {MAX_MEMBERS} files.",
            "Unpack it, and name the files that you need in `path`.",
        )
