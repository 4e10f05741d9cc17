"""Removing runs that no alias needs."""

from collections.abc import Collection
from dataclasses import dataclass

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.store.artifact.artifact_repo import ArtifactRepository
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from swelter.errors import RegistryError
from swelter.options import did_you_mean
from swelter.registry.reading import children_of, every, versions_in
from swelter.registry.records import SERVED_ROLES
from swelter.registry.store import existing, writer_lock


@dataclass(frozen=True)
class Removal:
    """What pruning takes out of the registry."""

    versions: list[str]
    """The ensembles and forecasters, as ``NAME/VERSION``. Their members and SHAP go with them."""
    size: int
    """Of their artifacts, in bytes."""
    kept_runs: Collection[str]


def prune(study: str | None, *, dry_run: bool) -> Removal:
    """Remove each run of swelter's in which no version, member or SHAP artifact has an alias."""
    client = existing()
    with writer_lock():
        aliases = {m.name: m.aliases for m in every(client.search_registered_models)}
        # By run, as a user may have registered one of its artifacts under a name of their own.
        aliased = {
            client.get_model_version(name, number).run_id
            for name, each in aliases.items()
            for number in each.values()
        }
        experiments = {e.experiment_id: e.name for e in every(client.search_experiments)}
        if study is not None and study not in experiments.values():
            raise RegistryError(
                f"the registry has no study '{study}'.{did_you_mean(study, experiments.values())}",
                "`swelter models list` shows what it has.",
            )
        query = "tags.swelter.writer != '' and attributes.status = 'FINISHED'"
        removed, size, kept = [], 0, set()
        for parent in list(every(client.search_runs, list(experiments), query)):
            family, versions = [parent, *children_of(parent, client)], versions_in(parent, client)
            served = [each for each in versions if each.tags.get("swelter.role") in SERVED_ROLES]
            if (
                study not in (None, experiments[parent.info.experiment_id])
                or any(run.info.run_id in aliased for run in family)
                or any(not aliases[each.name] for each in served)  # its writer was interrupted
            ):
                kept.add(parent.info.run_id)
                continue
            removed += [f"{each.name}/{each.version}" for each in served]
            size += sum(_size(_artifacts(run, client)) for run in family)
            if not dry_run:
                remove_run(client, parent)
    return Removal(sorted(removed), size, kept)


def remove_run(client: MlflowClient, parent: Run) -> None:
    """Remove a run with its children, versions and artifacts. If interrupted, call it again."""
    versions = versions_in(parent, client)
    for each in sorted(versions, key=lambda v: v.tags.get("swelter.role") not in SERVED_ROLES):
        client.delete_model_version(each.name, each.version)
    for run in [*children_of(parent, client), parent]:
        _artifacts(run, client).delete_artifacts()
        if run.info.status == "RUNNING":
            client.set_terminated(run.info.run_id, "KILLED")
        client.delete_run(run.info.run_id)


def _artifacts(run: Run, client: MlflowClient) -> ArtifactRepository:
    return get_artifact_repository(run.info.artifact_uri, client.tracking_uri)


def _size(artifacts: ArtifactRepository, path: str | None = None) -> int:
    entries = artifacts.list_artifacts(path)
    return sum(_size(artifacts, e.path) if e.is_dir else e.file_size or 0 for e in entries)
