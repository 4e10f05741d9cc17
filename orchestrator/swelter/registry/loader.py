"""What ``mlflow.pyfunc.load_model`` calls to rebuild a model from its data."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError

from swelter.errors import RegistryError
from swelter.kinds import kind_named, kind_names
from swelter.registry import tags
from swelter.registry.listing import search_versions
from swelter.registry.reading import model_folder
from swelter.registry.runs import DATA_LIMITS
from swelter.registry.serving import PyfuncModel
from swelter.retraining.limits import TrainingRange, load_limits
from swelter.saved import verify
from swelter.study.saved import require_same_code
from swelter.util.files import digest

if TYPE_CHECKING:
    from mlflow import MlflowClient


def load_folder(folder: Path, client: MlflowClient | None = None) -> Any:
    """Return the model in a sealed folder, after checking its files."""
    manifest = verify(folder)
    if manifest["kind"] == "member":
        from mlflow import MlflowClient  # without a client, it is MLflow that is loading

        return _ensemble_of(manifest, client or MlflowClient()).with_member(folder)
    # A saved model chooses among the installed kinds. It cannot name code of its own.
    for kind in map(kind_named, kind_names()):
        if kind.model_type == manifest["kind"]:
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
    try:
        return load_limits(paths) if (paths := limits_files(folder.parents[1])) else None
    except (SafetensorError, OSError, ValueError, KeyError, TypeError, IndexError):
        raise RegistryError(
            f"{folder.parents[1]}: the limits of the training data are damaged.",
            "Restore them from a backup, or run the study again.",
        ) from None


def limits_files(folder: Path) -> list[Path]:
    """Return the files in a folder that hold limits, in the newest format that it has."""
    return next(filter(None, (sorted(folder.glob(pattern)) for pattern in DATA_LIMITS)), [])


def _load_pyfunc(path: str) -> Any:
    """Return what MLflow wraps. Stored models name this function, through their loader module."""
    return PyfuncModel(Path(path), load_folder(Path(path)), stored_limits(Path(path)))
