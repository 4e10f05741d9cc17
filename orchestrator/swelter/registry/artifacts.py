"""The ``swelter:`` artifact scheme, whose paths are relative to the SQLite file.

MLflow stores absolute artifact paths, and after a move it finds empty folders without a word.
With this scheme a home can be moved or copied.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlparse

from swelter.errors import RegistryError
from swelter.registry.mlflow_internals import artifacts_in

if TYPE_CHECKING:
    from mlflow.store.artifact.artifact_repo import ArtifactRepository

ARTIFACT_ROOT = "swelter:/artifacts"


def beside_database(
    artifact_uri: str, tracking_uri: str | None = None, registry_uri: str | None = None
) -> ArtifactRepository:
    """Return the repository of a ``swelter:`` URI. MLflow calls this through an entry point."""
    # MLflow loads this module while it is itself being imported.
    import mlflow
    from sqlalchemy import make_url

    candidates = (tracking_uri, registry_uri, mlflow.get_tracking_uri())
    database = next((uri for uri in candidates if uri and uri.startswith("sqlite:")), None)
    if database is None:
        raise RegistryError(
            f"{artifact_uri} lies beside a swelter home's database.",
            "Call mlflow.set_tracking_uri('sqlite:///<home>/mlflow.db') first.",
        )
    folder = Path(make_url(database).database or "").resolve().parent
    location = (folder / urlparse(artifact_uri).path.lstrip("/")).resolve()
    return artifacts_in(location, tracking_uri, registry_uri)
