"""Finding a saved study's files again, after they were moved together with the home."""

import os
from collections.abc import Sequence
from pathlib import Path

from swelter.errors import DataError
from swelter.files import expand
from swelter.study.given import S, with_data


def follow_move(study: S, old_home: Path, new_home: Path) -> S:
    """Return a study that looks beside the new home for files that are gone from their place."""
    moved = {}
    for name, source in study.data.items():
        paths = getattr(source, "path", None)
        if isinstance(paths, tuple) and not _exist(paths):
            beside = [
                Path(os.path.normpath(new_home / os.path.relpath(p, old_home))) for p in paths
            ]
            if _exist(beside):
                moved[name] = beside
    return with_data(study, moved)


def _exist(patterns: Sequence[Path]) -> bool:
    try:
        return bool(expand(patterns))
    except DataError:
        return False
