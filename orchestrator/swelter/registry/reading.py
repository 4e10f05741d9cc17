"""Finding a registered version, and its files."""

import re
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from swelter.errors import RegistryError
from swelter.options import did_you_mean
from swelter.registry.store import connect


def find_version(reference: str, client: MlflowClient | None = None) -> ModelVersion:
    """Return the version that ``NAME`` (its champion), ``NAME@ALIAS`` or ``NAME/3`` stands for."""
    client = client or connect()
    parts = re.fullmatch(r"(?:models:/)?([^@/]+)(?:@([^@/]+)|/(\d{1,9}))?", reference)
    if not parts:
        raise RegistryError(
            f"'{reference}' is not a model. Write NAME, NAME@ALIAS or NAME/VERSION."
        )
    name, alias, number = parts.groups()
    try:
        if number:
            return client.get_model_version(name, number)
        return client.get_model_version_by_alias(name, alias or "champion")
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise
        names = [model.name for model in client.search_registered_models(max_results=1000)]
        hint = "" if name in names else did_you_mean(name, names)
        raise RegistryError(
            f"the registry has no model '{reference}'.{hint} `swelter models list` shows what it "
            "has; SWELTER_HOME says which registry is meant."
        ) from None


def artifact_folder(uri: str, client: MlflowClient) -> Path:
    """Return a local path with the artifacts at a URI. Those of a home are not copied."""
    try:
        return Path(get_artifact_repository(uri, client.tracking_uri).download_artifacts(""))
    except (MlflowException, OSError):
        raise RegistryError(
            f"{uri}: the artifacts are missing. Restore them from a backup or a bundle."
        ) from None


def model_folder(version: ModelVersion, client: MlflowClient | None = None) -> Path:
    """Return the sealed folder of a version, for the installed loader to rebuild it from."""
    root = artifact_folder(str(version.source), client or connect())
    folders = sorted((root / "data").glob("*/"))
    if len(folders) != 1:
        raise RegistryError(
            f"{version.name}/{version.version} holds no model that swelter can load. Name an "
            "ensemble or a forecaster, or restore its artifacts from a backup or a bundle."
        )
    return folders[0]


def run_folder(reference: str) -> tuple[str, Path]:
    """Return a version as ``NAME/VERSION``, and the artifacts of the run that made it."""
    client = connect()
    version = find_version(reference, client)
    uri = client.get_run(str(version.run_id)).info.artifact_uri
    return f"{version.name}/{version.version}", artifact_folder(uri, client)
