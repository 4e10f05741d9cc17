"""What a study last registered in the home, so that an unchanged rerun need not open MLflow."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from swelter.errors import RegistryError
from swelter.registry.reading import artifact_folder, damaged, model_folder
from swelter.registry.store import is_embedded, stored_versions
from swelter.saved import verify
from swelter.util.files import atomically, home
from swelter.versions import Version


def save_receipt(
    study: str, key: str, models: Sequence[Version], reports: Mapping[str, Mapping[str, str]]
) -> None:
    """Store which versions some results became.

    ``reports`` has the digests of the files of the whole study, by their artifact URI.
    """
    if is_embedded():
        rows = {model.reference: [model.run_id, model.aliases] for model in models}
        with atomically(_path(study)) as temporary:
            temporary.write_text(json.dumps({"key": key, "versions": rows, "reports": reports}))


def drop_receipt(study: str) -> None:
    """Forget the last registration, as another begins."""
    _path(study).unlink(missing_ok=True)


def still_registered(study: str, key: str) -> list[Version] | None:
    """Return the versions that the same results gave last time, if they are unchanged."""
    try:
        receipt = json.loads(_path(study).read_bytes())
        if receipt["key"] != key or (stored := stored_versions(study)) is None:
            return None
        by_reference = {each.reference: each for each in stored}
        models = [by_reference[reference] for reference in receipt["versions"]]
        if [[model.run_id, model.aliases] for model in models] != [*receipt["versions"].values()]:
            return None
        folders = [model_folder(model) for model in models]
        for folder in {*folders, *(folder.parents[2] for folder in folders)}:
            verify(folder)
        if any(damaged(noted, artifact_folder(uri)) for uri, noted in receipt["reports"].items()):
            return None
    except (OSError, ValueError, KeyError, TypeError, RegistryError):
        return None
    return models


def _path(study: str) -> Path:
    return home() / "cache" / "receipts" / f"{study}.json"
