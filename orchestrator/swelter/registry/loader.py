"""What ``mlflow.pyfunc.load_model`` calls to rebuild a model from its data."""

from __future__ import annotations

import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from swelter.errors import RegistryError
from swelter.kinds import kind_named, kind_names
from swelter.registry import tags
from swelter.registry.listing import search_versions
from swelter.registry.reading import model_folder
from swelter.registry.runs import DATA_LIMITS
from swelter.saved import verify
from swelter.util.files import digest
from swelter.util.reductions import numpy_reductions

if TYPE_CHECKING:
    from mlflow import MlflowClient

    from swelter.extension import Source
    from swelter.retraining.limits import TrainingRange

log = logging.getLogger(__name__)


def load_folder(folder: Path, client: MlflowClient | None = None) -> Any:
    """Return the model in a sealed folder, after checking its files."""
    manifest = verify(folder)
    if manifest["kind"] == "member":
        from mlflow import MlflowClient  # without a client, it is MLflow that is loading

        return _ensemble_of(manifest, client or MlflowClient()).with_member(folder)
    # A saved model chooses among the installed kinds. It cannot name code of its own.
    for kind in map(kind_named, kind_names()):
        if kind.model_type == manifest["kind"]:
            from swelter.study.saved import require_same_code

            model = kind.load_model(folder)
            require_same_code(model.name, manifest["plugins"])
            return model
    raise RegistryError(f"{folder}: no loader for a '{manifest['kind']}'.", "Upgrade swelter.")


def _ensemble_of(member: dict[str, Any], client: MlflowClient) -> Any:
    """Return the ensemble that holds a member's preprocessing, which is stored only once."""
    if str(member["ensemble"]).isalnum():
        query = f"tags.{tags.MODEL} = '{member['ensemble']}' and tags.{tags.ROLE} = 'ensemble'"
        for version in search_versions(query, client):
            # Another bundle could claim the same tag, but cannot have the same content.
            if digest(folder := model_folder(version, client)) == member["ensemble"]:
                return load_folder(folder)
    raise RegistryError(
        "this member's ensemble, which holds its preprocessing, is damaged or not in the registry.",
        "Point mlflow.set_tracking_uri at the registry that the member came from.",
    )


def stored_limits(folder: Path) -> list[TrainingRange] | None:
    """Return the limits of the training data of a registered model's folder, if it has them."""
    from swelter.retraining.limits import LIMITS

    path = folder.parents[1] / DATA_LIMITS
    try:
        return LIMITS.validate_json(path.read_bytes()) if path.exists() else None
    except ValueError:
        raise RegistryError(
            f"{path} is damaged.", "Restore it from a backup, or run the study again."
        ) from None


def describe_source(name: str, source: Source) -> str:
    """Say what reading a source touches, in one line whatever its options hold."""
    options = source.model_dump(mode="json", exclude_defaults=True)
    return f"data.{name}: {json.dumps(options, ensure_ascii=False)}"


class _Pyfunc:
    def __init__(self, folder: Path) -> None:
        self._model, self._limits = load_folder(folder), stored_limits(folder)

    @numpy_reductions()
    def predict(self, data: Any) -> Any:
        from swelter.retraining.limits import screen
        from swelter.study.new_data import with_data

        sources = self._model.study.data
        if data is None or isinstance(data, Mapping):
            # These were chosen by whoever trained the model, which may have come in a bundle.
            for name in sources.keys() - set(data or ()):
                log.warning("Reading the model's own %s.", describe_source(name, sources[name]))
        study = with_data(self._model.study, data, self._model.variant)
        for need in self._model.requests(None, None) if self._limits else ():
            screen(study.data[need.data], need, self._limits or ())
        return self._model.predict(data)

    def get_raw_model(self) -> Any:
        return self._model


def _load_pyfunc(path: str) -> _Pyfunc:
    return _Pyfunc(Path(path))
