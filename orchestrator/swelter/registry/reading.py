"""Finding a registered version, and its files."""

from __future__ import annotations

import functools
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from swelter.errors import RegistryError
from swelter.options import did_you_mean
from swelter.registry.artifacts import ARTIFACT_ROOT
from swelter.registry.database import StoredVersion, served_versions
from swelter.registry.records import SERVED_ROLES
from swelter.registry.shared_files import damaged
from swelter.registry.store import existing, exists, is_embedded, tracking_uri
from swelter.saved import verify
from swelter.util.files import home

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run
    from mlflow.entities.model_registry import ModelVersion
    from mlflow.store.entities import PagedList

DIGEST = "swelter.digest"
"""The tag with the SHA-256 of a version that is one file, such as a member's SHAP values."""
T = TypeVar("T")


def find_version(reference: str, client: MlflowClient | None = None) -> ModelVersion:
    """Return the version that ``NAME`` (its champion), ``NAME@ALIAS`` or ``NAME/3`` stands for."""
    from mlflow.exceptions import MlflowException

    client, (name, which) = client or existing(), _parsed(reference)
    try:
        if isinstance(which, str):
            return client.get_model_version_by_alias(name, which)
        version = client.get_model_version(name, str(which))
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise
        names = [model.name for model in client.search_registered_models(max_results=1000)]
        hint = "" if name in names else did_you_mean(name, names)
        raise RegistryError(
            f"the registry has no model '{reference}'.{hint}",
            "`swelter models list` shows what it has; SWELTER_HOME says which registry is meant.",
        ) from None
    # Aliases are set last, so only a number can name a version whose run did not finish.
    if (run := version.tags.get("swelter.run")) and client.get_run(run).info.status != "FINISHED":
        raise RegistryError(f"{reference} was never fully registered.", "Run its study again.")
    return version


def find_quickly(reference: str) -> StoredVersion | None:
    """Return a served version of the home's own registry, without importing MLflow."""
    name, which = _parsed(reference)
    found = served_versions() if is_embedded() and exists() else ()
    return next((v for v in found if v.name == name and which in (v.version, *v.aliases)), None)


def _parsed(reference: str) -> tuple[str, str | int]:
    parts = re.fullmatch(r"(?:models:/)?([^@/]+)(?:@([^@/]+)|/(\d{1,9}))?", reference)
    if not parts:
        raise RegistryError(
            f"'{reference}' is not a model.", "Write NAME, NAME@ALIAS or NAME/VERSION."
        )
    name, alias, number = parts.groups()
    return name, int(number) if number else alias or "champion"


def find_served(reference: str, client: MlflowClient) -> ModelVersion:
    """Return the version of an ensemble or a forecaster, and refuse one of its parts."""
    version = find_version(reference, client)
    if version.tags.get("swelter.role") not in SERVED_ROLES:
        raise RegistryError(
            f"{reference} is not an ensemble or a forecaster.", "`swelter models list` shows those."
        )
    return version


def every(search: Callable[..., PagedList[T]], *arguments: Any) -> Iterator[T]:
    """Yield the results on all pages of one of the client's searches."""
    page = search(*arguments, max_results=1000)
    yield from page
    while page.token:
        page = search(*arguments, max_results=1000, page_token=page.token)
        yield from page


def children_of(parent: Run, client: MlflowClient) -> list[Run]:
    """Return the runs of a case's members and trials, in the order in which they were written."""
    query = f"tags.swelter.run = '{parent.info.run_id}'"
    runs = every(client.search_runs, [parent.info.experiment_id], query)
    return sorted(runs, key=lambda run: run.info.start_time)


def versions_in(parent: Run, client: MlflowClient) -> list[ModelVersion]:
    """Return the versions that a run and its children made."""
    return list(every(client.search_model_versions, f"tags.swelter.run = '{parent.info.run_id}'"))


def artifact_folder(uri: str, client: MlflowClient | None = None) -> Path:
    """Return a local path with the artifacts at a URI. Those of a home are not copied."""
    if client is None and is_embedded() and uri.startswith(ARTIFACT_ROOT):
        local = home() / uri.partition(":/")[2]
        if local.is_dir():
            return local
    from mlflow.exceptions import MlflowException
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
    from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository

    registry = client.tracking_uri if client else tracking_uri()
    try:
        repository = get_artifact_repository(uri, registry)
        remote = not isinstance(repository, LocalArtifactRepository)
        copy = tempfile.mkdtemp(dir=_copies().name) if remote else None
        return Path(repository.download_artifacts("", copy))
    except (MlflowException, OSError):
        raise RegistryError(
            f"{uri}: the artifacts are missing.", "Restore them from a backup or a bundle."
        ) from None


@functools.cache
def _copies() -> tempfile.TemporaryDirectory[str]:
    """Return the folder for what is fetched from a server. It is removed as the process ends."""
    return tempfile.TemporaryDirectory(prefix="swelter-")


def model_folder(version: ModelVersion | StoredVersion, client: MlflowClient | None = None) -> Path:
    """Return the sealed folder of a version, for the installed loader to rebuild it from."""
    root = artifact_folder(str(version.source), client)
    folders = sorted((root / "data").glob("*/"))
    if len(folders) != 1:
        raise RegistryError(
            f"{version.name}/{version.version} holds no model that swelter can load.",
            "Name an ensemble or a forecaster, or restore its artifacts from a backup or a bundle.",
        )
    return folders[0]


def results_folder(version: ModelVersion, client: MlflowClient) -> Path:
    """Return the result files of the run that made a version, after checking them."""
    run = client.get_run(str(version.run_id))
    folder = artifact_folder(run.info.artifact_uri, client)
    verify(folder)
    if names := damaged(run, folder):
        raise RegistryError(
            f"{folder}: {', '.join(names)} is missing or damaged.",
            "Run its study again, or restore it from a backup or a bundle.",
        )
    return folder
