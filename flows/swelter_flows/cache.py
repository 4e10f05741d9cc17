"""Which of the stage cache is still needed. Registered models need none of it to be used.

It is what lets an interrupted run resume, and an unchanged study run again without training.
"""

import logging
import time
import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from swelter.files import atomically, remove
from swelter.home import home

RESUME_DAYS = 7
"""How long the results of a run that never finished are kept."""

log = logging.getLogger(__name__)


@contextmanager
def in_use() -> Iterator[None]:
    """Keep `sweep` away while a flow runs. The lock ends with the process, however that ends."""
    path = _folder("users") / f"{uuid.uuid4().hex}.lock"
    with _gate():
        (lock := FileLock(path)).acquire()
    try:
        yield
    finally:
        lock.release()
        remove(path)


def remember(run_ids: Iterable[str], results: Collection[str]) -> None:
    """Note the digests of the stage results that some registered runs were made from."""
    for run_id in run_ids:
        with atomically(_folder("needs") / run_id) as temporary:
            temporary.write_text("\n".join(sorted(results)))


def sweep(kept_runs: Collection[str], *, dry_run: bool) -> int:
    """Remove the results that no kept run was made from, and return their size in bytes."""
    with _gate():
        if any(map(_is_held, _folder("users").iterdir())):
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
            pass
    except Timeout:
        return True
    remove(path)
    return False


def _gate() -> FileLock:
    return FileLock(_folder("") / "sweep.lock")


def _folder(name: str) -> Path:
    (folder := home() / "cache" / name).mkdir(parents=True, exist_ok=True)
    return folder
