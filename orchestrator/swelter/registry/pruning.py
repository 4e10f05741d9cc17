"""Removing the runs that nothing needs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from swelter.errors import RegistryError
from swelter.options import did_you_mean
from swelter.registry import tags
from swelter.registry.listing import (
    FINISHED,
    case_runs,
    children_of,
    every,
    search_versions,
    versions_in,
)
from swelter.registry.mlflow_internals import artifacts_at
from swelter.registry.reading import noted_digests
from swelter.registry.runs import PROVENANCE, SERVED_ROLES, STUDY_ROLE
from swelter.registry.store import existing, writer_lock
from swelter.versions import Version

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run
    from mlflow.store.artifact.artifact_repo import ArtifactRepository


@dataclass
class Removal:
    """What pruning takes out of the registry, and what it spares."""

    versions: list[str] = field(default_factory=list)
    """The served models, as ``NAME/VERSION``. Their members and SHAP values go with them."""
    spared: dict[str, str] = field(default_factory=dict)
    """Why each that has no alias stays."""
    size: int = 0
    """The bytes of the artifacts that are removed."""
    kept_runs: set[str] = field(default_factory=set)


def prune(
    study: str | None,
    referrer: Callable[[Iterable[str]], str | None],
    *,
    dry_run: bool,
    only: Collection[str] | None = None,
) -> Removal:
    """Remove each run of swelter's in which no version has an alias, a pin or a copy.

    Parameters
    ----------
    study
        The name of the only study to prune.
    referrer
        Says what outside the registry refers to a run, given what the run is known by: its id,
        its models as ``NAME/VERSION``, and the digest of any provenance that it holds.
    only
        Remove no version but these.
    """
    client, removal = existing(), Removal()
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
        chosen = [key for key, name in experiments.items() if study in (None, name)]
        gone = set()
        for parent in case_runs(client, list(experiments)):
            removal.kept_runs.add(run_id := parent.info.run_id)
            if parent.info.experiment_id not in chosen or run_id in aliased:
                continue
            family, versions = [parent, *children_of(parent, client)], versions_in(run_id, client)
            served = [each for each in versions if each.role in SERVED_ROLES]
            names = [each.reference for each in served]
            if any(run.info.run_id in aliased for run in family):
                continue
            known_as = [run_id, *names, noted_digests(parent).get(PROVENANCE) or run_id]
            # A user's own registration of one of its artifacts has none of swelter's tags.
            ids = (run.info.run_id for run in family)
            others = (v for one in ids for v in search_versions(f"run_id = '{one}'", client))
            if reason := referrer(known_as) or _reason_to_keep(others):
                removal.spared |= dict.fromkeys(names, reason)
            # A name with no alias at all is one whose writer was interrupted.
            elif all(aliases[v.name] for v in served) and (only is None or {*names} <= {*only}):
                gone.add(run_id)
                removal.versions += names
                removal.size += sum(_size(_artifacts(run, client)) for run in family)
                if not dry_run:
                    remove_run(client, parent)
        query = f"{FINISHED} and tags.{tags.ROLE} = '{STUDY_ROLE}'"
        for run in list(every(client.search_runs, chosen, query)):
            if _users_of(run, client) <= gone:
                removal.size += _size(_artifacts(run, client))
                if not dry_run:
                    remove_run(client, run)
    removal.versions.sort()
    removal.kept_runs -= gone
    return removal


def remove_unused_study_runs(client: MlflowClient, runs: Iterable[Run]) -> None:
    """Remove each of these runs with a study's files that no site's run refers to any more."""
    for run in runs:
        if not _users_of(run, client):
            remove_run(client, run)


def remove_run(client: MlflowClient, parent: Run) -> None:
    """Remove a run with its children, versions and artifacts. If interrupted, call it again."""
    versions = versions_in(parent.info.run_id, client)
    for each in sorted(versions, key=lambda v: v.role not in SERVED_ROLES):
        client.delete_model_version(each.name, str(each.version))
    for run in [*children_of(parent, client), parent]:
        _artifacts(run, client).delete_artifacts()
        if run.info.status == "RUNNING":
            client.set_terminated(run.info.run_id, "KILLED")
        client.delete_run(run.info.run_id)


def _reason_to_keep(versions: Iterable[Version]) -> str | None:
    for each in versions:
        if tags.PINNED in each.tags:
            return f"pinned ({each.tags[tags.PINNED]})"
        if each.is_copy or not each.role:
            return f"also registered as {each.reference}"
    return None


def _users_of(study_run: Run, client: MlflowClient) -> set[str]:
    """Return the runs that refer to a study's run, including deleted ones that still serve."""
    naming = f"tags.{tags.STUDY_RUN} = '{study_run.info.run_id}'"
    return {
        run.info.run_id
        for run in case_runs(client, [study_run.info.experiment_id], naming, deleted=True)
        if run.info.lifecycle_stage == "active" or versions_in(run.info.run_id, client)
    }


def _artifacts(run: Run, client: MlflowClient) -> ArtifactRepository:
    return artifacts_at(run.info.artifact_uri, client.tracking_uri)


def _size(artifacts: ArtifactRepository, path: str | None = None) -> int:
    entries = artifacts.list_artifacts(path)
    return sum(_size(artifacts, e.path) if e.is_dir else e.file_size or 0 for e in entries)
