"""The zip file of a bundle: data files under plain names, within limits of size."""

import re
import shutil
import zipfile
import zlib
from pathlib import Path

from rich.filesize import decimal

from swelter.errors import RegistryError
from swelter.util.files import atomically

MAX_FILES = 100_000
MAX_BYTES = 20_000_000_000
MAX_TEXT_BYTES = 100_000_000
"""The limit for one JSON, YAML or HTML file, which is read whole."""
TEXT = (".json", ".yaml", ".html")
# Nothing here is code to Python or MLflow, whose MLmodel file names what it imports.
SUFFIXES = (*TEXT, ".csv", ".md", ".bib", ".nc", ".safetensors", ".png", ".pdf")
# Data are read by their content, whatever their name, and a zipped Zarr store can hold pickles.
ARCHIVES = (b"PK\x03\x04", b"\x1f\x8b")
PLACE = r"\w[\w .-]{0,200}(/\w[\w .-]{0,200}){0,9}"
"""A relative path of which no part starts with a dot."""


def pack(folder: Path, path: Path) -> None:
    """Write a folder's files into a zip file."""
    files = {f.relative_to(folder).as_posix(): f for f in sorted(folder.rglob("*")) if f.is_file()}
    with atomically(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, file in files.items():
            archive.write(file, name, zipfile.ZIP_DEFLATED, compresslevel=1)
        _check(archive.infolist(), path)


def unpack(path: Path, folder: Path) -> None:
    """Write a bundle's files into an empty folder, or refuse it before writing any."""
    try:
        with zipfile.ZipFile(path) as archive:
            entries = [entry for entry in archive.infolist() if not entry.is_dir()]
            # No entry yields more than the size that it declares.
            size, free = _check(entries, path), shutil.disk_usage(folder).free
            if 3 * size > free:
                raise RegistryError(
                    f"{path}: importing it needs {decimal(3 * size)}, and the disk has "
                    f"{decimal(free)} free.",
                    "Make room, as with `swelter models prune`.",
                )
            for entry in entries:
                with archive.open(entry) as stream:
                    if stream.read(4).startswith(ARCHIVES):
                        raise _unwanted(path, entry.filename, "it is an archive itself")
            archive.extractall(folder, entries)
    except OSError as error:
        raise RegistryError(
            f"{path}: {error.strerror}.", "Name a bundle that can be read."
        ) from None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise RegistryError(
            f"{path} is not a bundle, or is damaged ({error}).",
            "Copy it again, or write one with `swelter models export`.",
        ) from None


def _check(entries: list[zipfile.ZipInfo], path: Path) -> int:
    size = sum(entry.file_size for entry in entries)
    if len(entries) > MAX_FILES or size > MAX_BYTES:
        raise RegistryError(
            f"{path} holds {len(entries):,} files of {decimal(size)}; the limits are "
            f"{MAX_FILES:,} and {decimal(MAX_BYTES)}.",
            "Export a model without `member_maps`.",
        )
    for entry in entries:
        name = entry.filename
        if not (re.fullmatch(PLACE, name) and name.endswith(SUFFIXES)):
            fault = f"a bundle holds only data files ({' '.join(SUFFIXES)}) under plain names"
        elif entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            fault = "it is not compressed as swelter does"
        elif name.endswith(TEXT) and entry.file_size > MAX_TEXT_BYTES:
            fault = f"it is larger than {decimal(MAX_TEXT_BYTES)}"
        else:
            continue
        raise _unwanted(path, name, fault)
    return size


def _unwanted(path: Path, name: str, fault: str) -> RegistryError:
    return RegistryError(f"{path} cannot hold {name[:200]!r}: {fault}.", "Do not use this bundle.")
