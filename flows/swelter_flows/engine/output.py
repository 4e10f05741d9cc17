"""Writing the results folder, which replaces an earlier run's files and nobody else's."""

import filecmp
import json
import shutil
from collections.abc import Iterable
from pathlib import Path

from swelter.errors import StudyError
from swelter.util.files import atomically

LISTING = ".swelter-{command}.json"


def check_folder(out: Path, command: str = "run") -> None:
    """Refuse, before any work, a folder that holds a user's files or another command's."""
    listing = out / LISTING.format(command=command)
    try:
        existing = next((folder for folder in (out, *out.parents) if folder.exists()), out)
        if not existing.is_dir():
            raise NotADirectoryError(0, f"{existing} is a file")
        foreign = out.is_dir() and any(out.iterdir()) and not listing.exists()
    except OSError as error:
        raise StudyError(f"{out}: {error.strerror}.", "Name another folder with --out.") from None
    if foreign:
        raise StudyError(
            f"{out} holds files that `swelter {command}` did not write, and could overwrite.",
            "Name a new or empty folder with --out.",
        )


def publish(sources: Iterable[Path], out: Path, command: str = "run") -> None:
    """Copy files and folders into ``out``, and remove what only an earlier run wrote there."""
    files = {
        file.relative_to(source.parent).as_posix(): file
        for source in sources
        for file in (sorted(source.rglob("*")) if source.is_dir() else [source])
        if file.is_file()
    }
    out.mkdir(parents=True, exist_ok=True)
    listing = out / LISTING.format(command=command)
    earlier = json.loads(listing.read_text() or "[]") if listing.exists() else []
    listing.touch()
    for leftover in list(out.rglob(".partial-*")):  # of a run that was killed here
        leftover.unlink()
    # What is right already stays, as another run of the same study may be about to read it.
    kept = {name for name in earlier if name in files and _same(files[name], out / name)}
    # The rest of the earlier run goes first, so that an interruption cannot leave a mixture of two.
    for name in set(earlier) - kept:
        if (out / name).parent.resolve().is_relative_to(out.resolve()):
            (out / name).unlink(missing_ok=True)
    with atomically(listing) as temporary:
        temporary.write_text(json.dumps(list(files)))
    for name in files.keys() - kept:
        with atomically(out / name) as temporary:
            shutil.copyfile(files[name], temporary)


def _same(file: Path, published: Path) -> bool:
    return published.is_file() and filecmp.cmp(file, published, shallow=False)
