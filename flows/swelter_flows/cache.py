"""The stage cache, and which of it is still needed.

It is what lets an interrupted run resume, and an unchanged study run again without training.
Registered models need none of it.
"""

import filecmp
import json
import logging
import shutil
import time
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from swelter.provenance import installed_version
from swelter.util.files import atomically, digest, home, link_or_copy, remove

SHARED_FROM_BYTES = 20_000
RESUME_DAYS = 7
"""How long the results of a run that never finished are kept."""

log = logging.getLogger(__name__)
_scratch: ContextVar[Path] = ContextVar("scratch")


@contextmanager
def in_use(name: str = "run") -> Iterator[Path]:
    """Yield a run's scratch folder, and keep `sweep` away. The lock ends with the process.

    After an error the emptied folder stays, to tell the next flow what to mark as crashed.
    """
    folder = _folder("runs") / f"{name}-{uuid.uuid4().hex[:12]}"
    with home_lock():
        folder.mkdir()
        (lock := FileLock(folder / "lock")).acquire()
    token = _scratch.set(folder)
    try:
        yield folder
    finally:
        _scratch.reset(token)
        for path in folder.iterdir():
            shutil.rmtree(path, ignore_errors=True)  # which spares the lock's file
        lock.release()
    with home_lock():
        shutil.rmtree(folder, ignore_errors=True)


def scratch() -> Path:
    """Return the folder in which the current run's stages write until they have finished."""
    return _scratch.get()


def was_interrupted() -> bool:
    """Say whether a run has left something that only the next flow can clear."""
    with list_runs() as (_, ended):
        return bool(ended)


class Entry(NamedTuple):
    """What the cache holds under a call's key."""

    digest: str
    """The name of its folder in `store`."""
    libraries: Mapping[str, str | None]
    """The versions of the libraries that it used."""


def result_of(key: str) -> Path | None:
    """Return the folder that the call with this key gave, with the libraries that are installed.

    The folder may be damaged.
    """
    try:
        entry = Entry(*json.loads((home() / "cache" / "keys" / key).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
    current = all(installed_version(name) == used for name, used in entry.libraries.items())
    return store() / entry.digest if current and entry.digest.isalnum() else None


def note_result(key: str, entry: Entry) -> None:
    """Note what the call with this key gave."""
    with atomically(_folder("keys") / key) as temporary:
        temporary.write_text(json.dumps(entry))


def share_files(draft: Path, result: Path) -> None:
    """Make each large file that is to become a ``result`` a hard link to any equal one in `store`.

    Variants often differ in a few of a stage's files, and agree in the largest.
    """
    index = result.parent.with_name("files")
    for file in sorted(draft.rglob("*")):
        if file.is_file() and file.stat().st_size >= SHARED_FROM_BYTES:
            note = index / digest(file)
            with suppress(OSError):  # no such file was noted, or it has been swept since
                twin = result.parent / note.read_text(encoding="utf-8")
                if filecmp.cmp(twin, file, shallow=False):
                    link_or_copy(twin, file)
                    continue
            with atomically(note) as temporary:
                place = Path(result.name, file.relative_to(draft))
                temporary.write_text(place.as_posix(), encoding="utf-8")


def store() -> Path:
    """Return the folder of the stages' results, each of which is named by its digest."""
    return home() / "cache" / "results"


@contextmanager
def list_runs() -> Iterator[tuple[list[Path], list[Path]]]:
    """Yield the scratch folders of live runs and of ended ones. No run starts meanwhile."""
    with home_lock():
        folders = list(_folder("runs").glob("*/"))
        alive = [folder for folder in folders if _is_held(folder / "lock")]
        yield alive, [folder for folder in folders if folder not in alive]


def remember(run_ids: Iterable[str], results: Collection[str]) -> None:
    """Note the digests of the stage results that some registered runs were made from."""
    for run_id in run_ids:
        with atomically(_folder("needs") / run_id) as temporary:
            temporary.write_text("\n".join(sorted(results)))


def sweep(kept_runs: Collection[str], *, dry_run: bool) -> int:
    """Remove the results that no kept run was made from, and return their size in bytes."""
    with list_runs() as (alive, _):
        if alive:
            log.warning("A study is running in this home, so its stage cache is left alone.")
            return 0
        lists = {path: set(path.read_text().split()) for path in _folder("needs").iterdir()}
        finished = set().union(*lists.values())
        needed = set().union(*(lists[path] for path in lists if path.name in kept_runs))
        stale = time.time() - RESUME_DAYS * 86_400
        unneeded = [
            path
            for path in _folder("results").iterdir()
            if path.name not in needed and (path.name in finished or path.stat().st_mtime < stale)
        ]
        unneeded += [path for path in lists if path.name not in kept_runs]
        freed = sum(f.stat().st_size for path in unneeded for f in (path, *path.rglob("*")))
        for path in () if dry_run else unneeded:
            remove(path)
    return freed


def _is_held(path: Path) -> bool:
    try:
        with FileLock(path, blocking=False):
            return False
    except Timeout:
        return True


def home_lock() -> FileLock:
    """Return the lock that a home's runs take in turn to start, publish and end."""
    return FileLock(_folder("") / "sweep.lock")


def _folder(name: str) -> Path:
    (folder := home() / "cache" / name).mkdir(parents=True, exist_ok=True)
    return folder
