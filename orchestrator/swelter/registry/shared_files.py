"""The files of a whole study, such as its report and verdicts, that each of its runs holds.

Other sites and variants change them, so they are in no manifest. A tag has their digests.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from swelter.util.files import digest

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run
    from mlflow.store.artifact.artifact_repo import ArtifactRepository

SHARED = "swelter.shared"
PROVENANCE = "provenance.json"


def log_places(artifacts: ArtifactRepository, files: Mapping[str, Path]) -> None:
    """Store files and folders, each at its place among a run's artifacts."""
    for place, path in files.items():
        if path.is_dir():
            artifacts.log_artifacts(str(path), place)
        else:
            artifacts.log_artifact(str(path), place.rpartition("/")[0] or None)


def share(client: MlflowClient, run: Run, files: Mapping[str, Path]) -> None:
    """Give a run these files in place of those that it had."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    earlier, tops = _noted(run), {place.partition("/")[0] for place in files}
    # Until the end it names all that may be there, so that an interruption is made good next time.
    client.set_tag(run.info.run_id, SHARED, json.dumps(dict.fromkeys([*earlier, *tops])))
    artifacts = get_artifact_repository(run.info.artifact_uri, client.tracking_uri)
    for each in artifacts.list_artifacts():
        if each.path in earlier and (each.is_dir or each.path not in tops):
            artifacts.delete_artifacts(each.path)
    log_places(artifacts, files)
    client.set_tag(run.info.run_id, SHARED, json.dumps(_digests(files)))


def is_outdated(run: Run, folder: Path, files: Mapping[str, Path]) -> bool:
    """Say whether the copy in a run's folder should give way to these files.

    It stays if it covers all their sites and variants and more: a quick run without the variant
    that broke a claim must not make that claim robust.
    """
    noted = _noted(run)
    if None in noted.values() or damaged(run, folder):
        return True
    return noted != _digests(files) and not _cells(files[PROVENANCE]) < _cells(folder / PROVENANCE)


def damaged(run: Run, folder: Path) -> list[str]:
    """Return those of the files in a run's folder that are not as they were stored."""
    noted = {name: value for name, value in _noted(run).items() if value}
    found = _digests({name: folder / name for name in noted if (folder / name).is_file()})
    return [name for name in noted if found.get(name) != noted[name]]


def _noted(run: Run) -> dict[str, str | None]:
    return json.loads(run.data.tags.get(SHARED, "{}"))


def _digests(files: Mapping[str, Path]) -> dict[str, str]:
    """Return a short digest of each file at the top. A folder, of figures, is only named."""
    folders = {place.partition("/")[0]: "" for place in files if "/" in place}
    return folders | {place: digest(path)[:16] for place, path in files.items() if "/" not in place}


def _cells(provenance: Path) -> set[str]:
    return set(json.loads(provenance.read_bytes())["read"])
