"""Registering a record, so that a half-written one is never served and is cleared next time."""

import logging
import math
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version as package_version
from pathlib import Path
from typing import Any

import mlflow.pyfunc
from mlflow import MlflowClient
from mlflow.entities import Metric, Param
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from swelter.errors import RegistryError
from swelter.registry.aliases import enter
from swelter.registry.artifacts import ARTIFACT_ROOT
from swelter.registry.pruning import remove_run
from swelter.registry.reading import DIGEST, artifact_folder, model_folder
from swelter.registry.records import SERVED_ROLES, Registered, Run, RunToRegister
from swelter.registry.shared_files import is_outdated, log_places, share
from swelter.registry.store import connect, is_embedded, tracking_uri, writer_lock
from swelter.saved import MANIFEST, verify
from swelter.util.files import atomically, digest, home

MAX_PARAM_LENGTH = 6000
DATABASES = ("sqlite", "postgresql", "mysql", "mssql")

log = logging.getLogger(__name__)


def register(record: RunToRegister) -> list[Registered]:
    """Put a record into the registry, unless it is there, and return its served models."""
    client = connect()
    with writer_lock():
        experiment = _experiment(client, record.study)
        _clear_unfinished(client, experiment)
        run_id = _already_there(client, experiment, record)
        new = run_id is None
        run_id = run_id or _write(client, experiment, record)
        served = [record.parent.versions[place][0] for place in record.parent.models]
        return [
            Registered(each.name, int(each.version), enter(client, each), run_id, new)
            for each in client.search_model_versions(f"run_id = '{run_id}'")
            if each.name in served
        ]


def log_files(run_ids: Iterable[str], path: Path) -> None:
    """Add a file to some runs' artifacts."""
    client = connect()
    for run_id in run_ids:
        uri = client.get_run(run_id).info.artifact_uri
        get_artifact_repository(uri, client.tracking_uri).log_artifact(str(path))


def _write(client: MlflowClient, experiment: str, record: RunToRegister) -> str:
    links = {"swelter.study": record.study, "swelter.fingerprint": record.fingerprint}
    parent = _start(client, experiment, record.parent, links | {"swelter.writer": _writer()})
    links |= {**record.parent.tags, "swelter.run": parent.run_id, "swelter.home": str(home())}
    share(client, client.get_run(parent.run_id), record.shared)
    client.set_tag(parent.run_id, "mlflow.note.content", _signposts(experiment, parent.run_id))
    for name in {
        name for run in (record.parent, *record.children) for name, _ in run.versions.values()
    }:
        _registered_model(client, name, record.study)
    for run in record.children:
        child = _start(client, experiment, run, links | {"mlflow.parentRunId": parent.run_id})
        _add_versions(client, child, run, links)
        client.set_terminated(child.run_id)
    _add_versions(client, parent, record.parent, links)
    client.set_terminated(parent.run_id)
    return str(parent.run_id)


def _signposts(experiment: str, run_id: str) -> str:
    """Return a run's description in MLflow's pages, as Markdown."""
    files = f"#/experiments/{experiment}/runs/{run_id}/artifacts"
    return f"[Read the report]({files}/report.html), or see [all result files]({files})."


def _start(client: MlflowClient, experiment: str, run: Run, tags: dict[str, str]) -> Any:
    """Create a run with its values and artifacts, and return its ``RunInfo``."""
    info = client.create_run(experiment, run_name=run.name, tags={**tags, **run.tags}).info
    now = round(time.time() * 1000)
    metrics = [
        Metric(name, float(value), now, step)
        for name, values in run.metrics.items()
        for step, value in enumerate(values if isinstance(values, Sequence) else [values])
        if math.isfinite(value)
    ]
    params = [Param(name, str(value)[:MAX_PARAM_LENGTH]) for name, value in _flat(run.params)]
    client.log_batch(info.run_id, metrics, params)

    artifacts = get_artifact_repository(info.artifact_uri, client.tracking_uri)
    log_places(artifacts, run.files)
    # Last, so that no file of a bundle can take the place of one through which MLflow loads.
    with tempfile.TemporaryDirectory() as staging:
        for place, folder in run.models.items():
            _save_pyfunc(folder, Path(staging, place))
        artifacts.log_artifacts(staging)
    return info


def _save_pyfunc(folder: Path, destination: Path) -> None:
    # The model names the installed loader and carries no code. Inferring requirements takes 7 s.
    mlflow.pyfunc.save_model(
        str(destination),
        loader_module="swelter.registry.loader",
        data_path=str(folder),
        pip_requirements=[f"swelter>={package_version('swelter')}"],
    )


def _add_versions(client: MlflowClient, info: Any, run: Run, links: dict[str, str]) -> None:
    # Models last: by the time one has a version, everything that belongs to it is there.
    for place in sorted(run.versions, key=lambda place: place in run.models):
        source = f"{info.artifact_uri}/{place}"
        name, role = run.versions[place]
        tags = {**links, **run.tags, "swelter.role": role}
        if place in run.files:  # a single file, which has no manifest
            tags[DIGEST] = digest(run.files[place])
        client.create_model_version(name, source, info.run_id, tags)


def _already_there(client: MlflowClient, experiment: str, record: RunToRegister) -> str | None:
    """Return this record's finished run, with current study files, if its versions are sound."""
    query = f"tags.swelter.fingerprint = '{record.fingerprint}' and attributes.status = 'FINISHED'"
    for run in client.search_runs([experiment], f"{query} and tags.swelter.writer != ''"):
        versions = client.search_model_versions(f"run_id = '{run.info.run_id}'")
        if {each.name for each in versions} >= {n for n, _ in record.parent.versions.values()}:
            try:
                folder = artifact_folder(run.info.artifact_uri, client)
                _verify(client, folder, versions, record)
            except RegistryError as error:
                log.warning("A new version is registered in place of a damaged one. %s", error)
            else:
                if is_outdated(run, folder, record.shared):
                    share(client, run, record.shared)
                return str(run.info.run_id)
    return None


def _verify(
    client: MlflowClient, folder: Path, versions: Sequence[Any], record: RunToRegister
) -> None:
    if MANIFEST in record.parent.files:
        verify(folder)
    for each in versions:
        if each.tags.get("swelter.role") in SERVED_ROLES:
            verify(model_folder(each, client))


def _clear_unfinished(client: MlflowClient, experiment: str) -> None:
    """Remove what this home's earlier writers left half done. The lock shows that they are gone."""
    query = f"tags.swelter.writer = '{_writer()}' and attributes.status = 'RUNNING'"
    for parent in client.search_runs([experiment], query):
        remove_run(client, parent)


def _writer() -> str:
    """Return this home's name among all that write to one server."""
    path = home() / "writer"
    if not path.exists():
        with atomically(path) as temporary:
            temporary.write_text(uuid.uuid4().hex)
    return uuid.UUID(path.read_text()).hex


def _experiment(client: MlflowClient, name: str) -> str:
    found = client.get_experiment_by_name(name)
    if found is None:
        tags = {"mlflow.experimentKind": "custom_model_development"}
        return str(client.create_experiment(name, _artifact_root(), tags))
    if found.lifecycle_stage == "deleted":
        client.restore_experiment(found.experiment_id)
    return str(found.experiment_id)


def _artifact_root() -> str | None:
    """Return where new artifacts go. Given a bare database, MLflow would use the working folder."""
    if is_embedded():
        return ARTIFACT_ROOT
    return (home() / "artifacts").as_uri() if tracking_uri().startswith(DATABASES) else None


def _registered_model(client: MlflowClient, name: str, study: str) -> None:
    try:
        client.create_registered_model(name, tags={"swelter.study": study})
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
