"""Files: the home folder, and finding, digesting and safely writing them."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from swelter.errors import DataError


def expand(patterns: Iterable[Path]) -> list[Path]:
    """Return the files that the paths or globs name, refusing one that matches nothing."""
    files: list[Path] = []
    for pattern in patterns:
        # Globbing starts below the deepest real folder, whose name may itself hold brackets.
        root = next(folder for folder in (pattern, *pattern.parents) if folder.exists())
        glob = str(pattern.relative_to(root)).replace("{model}", "*")  # any climate-model run
        matches = [root] if root == pattern else sorted(root.glob(glob), key=lambda p: p.parts)
        if not matches:
            raise DataError(
                f"{pattern}: no such file.", "Check `path`, which is relative to the study file."
            )
        files += matches
    return list(dict.fromkeys(files))


def digest(path: Path) -> str:
    """Return the SHA-256 of a file, or of the names and contents of a folder's files."""
    if path.is_file():
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    files = sorted(file for file in path.rglob("*") if file.is_file())
    listing = "\n".join(f"{file.relative_to(path).as_posix()} {digest(file)}" for file in files)
    return hashlib.sha256(listing.encode()).hexdigest()


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary name that becomes ``path`` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        remove(temporary)


def link_or_copy(source: Path, target: Path) -> None:
    """Give a file that nothing will write to a second name, in place of any file there.

    Where the file system has no hard links, it is copied.
    """
    if not (target.exists() and target.samefile(source)):
        with atomically(target) as temporary:
            try:
                temporary.hardlink_to(source)
            except OSError:
                shutil.copyfile(source, temporary)


def home() -> Path:
    """Return ``SWELTER_HOME``, by default ``./mlruns``, as an absolute path."""
    return Path(os.environ.get("SWELTER_HOME") or "mlruns").expanduser().resolve()
