"""What a study last registered in the home, so that an unchanged rerun need not open MLflow."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from swelter.errors import RegistryError
from swelter.registry.reading import artifact_folder, damaged, model_folder
from swelter.registry.runs import Registered
from swelter.registry.store import is_embedded, stored_versions
from swelter.saved import verify
from swelter.util.files import atomically, home


def save_receipt(
    study: str, key: str, models: Sequence[Registered], reports: Mapping[str, Mapping[str, str]]
) -> None:
    """Note what registering some results came to.

    ``reports`` has the digests of the files of the whole study, by their artifact URI.
    """
    if is_embedded():
        rows = [dataclasses.asdict(model) | {"new": False} for model in models]
        with atomically(_path(study)) as temporary:
            temporary.write_text(json.dumps({"key": key, "models": rows, "reports": reports}))


def drop_receipt(study: str) -> None:
    """Forget the last registration, as another begins."""
    _path(study).unlink(missing_ok=True)


def still_registered(study: str, key: str) -> list[Registered] | None:
    """Return the models that the same results gave last time, if all is as it was then."""
    try:
        receipt = json.loads(_path(study).read_bytes())
        if receipt["key"] != key or (stored := stored_versions(study)) is None:
            return None
        versions = {(each.name, each.version): each for each in stored}
        models = [Registered(**row) for row in receipt["models"]]
        runs = set()
        for model in models:
            version = versions[model.name, model.version]
            if version.run_id != model.run_id or model.alias not in (version.aliases or [""]):
                return None
            verify(folder := model_folder(version))
            runs.add(folder.parents[2])
        for folder in runs:
            verify(folder)
        if any(damaged(noted, artifact_folder(uri)) for uri, noted in receipt["reports"].items()):
            return None
    except (OSError, ValueError, KeyError, TypeError, RegistryError):
        return None
    return models


def _path(study: str) -> Path:
    return home() / "cache" / "receipts" / f"{study}.json"
