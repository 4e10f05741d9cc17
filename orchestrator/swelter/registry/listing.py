"""Searching the registry for versions and runs. MLflow's versions become swelter's here."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from swelter.registry import tags
from swelter.registry.runs import SERVED_ROLES, make_version
from swelter.registry.store import connect, exists, stored_versions
from swelter.versions import Version

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run
    from mlflow.entities.model_registry import ModelVersion
    from mlflow.store.entities import PagedList

FINISHED = f"tags.{tags.WRITER} != '' and attributes.status = 'FINISHED'"
"""Finds the runs without a parent that swelter has written in full."""
T = TypeVar("T")


def list_models(study: str | None = None) -> list[Version]:
    """Return every version of every registered model, by name and number.

    Parameters
    ----------
    study
        The name of the only study to list.
    """
    if not exists():
        return []
    stored = stored_versions(study)
    versions = _served_by_mlflow(study) if stored is None else stored
    # A copy that somebody has registered under another name is not swelter's to list.
    listed = (
        each
        for each in versions
        if not each.is_copy or each.name.split(".")[:3] == [each.study, each.place, each.variant]
    )
    return sorted(listed, key=lambda each: (each.name, each.version))


def from_mlflow(
    version: ModelVersion,
    client: MlflowClient,
    metrics: Mapping[str, float] | None = None,
    aliases: Iterable[str] = (),
) -> Version:
    """Return swelter's version of MLflow's, given its run's metrics and any further aliases."""
    source = str(version.source)
    if is_copy := source.startswith("models:"):
        source = client.get_model_version_download_uri(version.name, version.version)
    return make_version(
        version.name,
        int(version.version),
        version.creation_timestamp,
        str(version.run_id or ""),
        source,
        is_copy,
        {*version.aliases, *aliases},
        version.tags,
        metrics or {},
    )


def search_versions(query: str, client: MlflowClient) -> list[Version]:
    """Return the versions that one of MLflow's filters finds, without aliases or scores."""
    return [from_mlflow(each, client) for each in every(client.search_model_versions, query)]


def versions_in(run_id: str, client: MlflowClient) -> list[Version]:
    """Return the versions that a run and its children made."""
    return search_versions(f"tags.{tags.RUN} = '{run_id}'", client)


def every(search: Callable[..., PagedList[T]], *arguments: Any) -> Iterator[T]:
    """Yield the results on all pages of one of the client's searches."""
    page = search(*arguments, max_results=1000)
    yield from page
    while page.token:
        page = search(*arguments, max_results=1000, page_token=page.token)
        yield from page


def case_runs(
    client: MlflowClient, experiments: list[str], *conditions: str, deleted: bool = False
) -> list[Run]:
    """Return the finished runs of sites and regions that meet some conditions on their tags.

    ``deleted`` includes those that were deleted in MLflow's pages, which still serve their models.
    """
    from mlflow.entities import ViewType

    query = " and ".join([FINISHED, f"tags.{tags.KIND} != ''", *conditions])
    view = ViewType.ALL if deleted else ViewType.ACTIVE_ONLY
    return list(every(client.search_runs, experiments, query, view))


def children_of(parent: Run, client: MlflowClient) -> list[Run]:
    """Return the runs of a run's members and trials, in the order in which they were written."""
    query = f"tags.{tags.RUN} = '{parent.info.run_id}'"
    runs = every(client.search_runs, [parent.info.experiment_id], query)
    return sorted(runs, key=lambda run: run.info.start_time)


def _served_by_mlflow(study: str | None) -> Iterator[Version]:
    client = connect()
    from mlflow.entities import ViewType

    experiments = [each.experiment_id for each in every(client.search_experiments, ViewType.ALL)]
    runs = case_runs(client, experiments, deleted=True)
    metrics = {run.info.run_id: run.data.metrics for run in runs}
    aliases = defaultdict(list)
    for model in every(client.search_registered_models):
        for alias, number in model.aliases.items():
            aliases[model.name, int(number)].append(alias)
    for role in SERVED_ROLES:
        for each in every(client.search_model_versions, f"tags.{tags.ROLE} = '{role}'"):
            if each.run_id in metrics and study in (None, each.tags.get(tags.STUDY)):
                known_as = aliases[each.name, int(each.version)]
                yield from_mlflow(each, client, metrics[each.run_id], known_as)
