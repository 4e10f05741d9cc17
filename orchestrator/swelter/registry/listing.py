"""The list of registered models."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

from swelter.kinds import kind_named
from swelter.registry import tags
from swelter.registry.mlflow_internals import StoredVersion
from swelter.registry.reading import case_runs, every, is_copy
from swelter.registry.runs import SERVED_ROLES
from swelter.registry.store import connect, exists, stored_versions


@dataclass(frozen=True)
class Entry:
    """One version of a registered model."""

    name: str
    version: int
    aliases: list[str]
    kind: str
    study: str
    place: str
    """The site or the region."""
    variant: str
    registered: str
    """In ISO 8601, UTC."""
    test_years: str
    scores: dict[str, float]
    """By kind: such as test AUC and driver shares in percent, or RMSE in K by lead."""
    run_id: str

    @classmethod
    def of(cls, version: Any, aliases: Iterable[str], metrics: Mapping[str, float]) -> Self:
        """Return the entry of a version, given its run's metrics."""
        own, kind = version.tags, kind_named(version.tags[tags.KIND])
        return cls(
            version.name,
            int(version.version),
            sorted(aliases),
            own[tags.KIND],
            own[tags.STUDY],
            own[tags.PLACES[kind.place]],
            own[tags.VARIANT],
            f"{datetime.fromtimestamp(version.creation_timestamp / 1000, UTC):%Y-%m-%dT%H:%M:%SZ}",
            own.get(tags.TEST_YEARS, ""),
            kind.scores(version.name, dict(sorted(metrics.items()))),
            version.run_id,
        )


def list_models(study: str | None = None) -> list[Entry]:
    """Return every version of every registered model, by name and number.

    Parameters
    ----------
    study
        The name of the only study to list.
    """
    return [Entry.of(each, each.aliases, each.metrics) for each in list_versions(study)]


def list_versions(study: str | None = None) -> list[StoredVersion]:
    """Return the versions behind `list_models`, with their tags."""
    if not exists():
        return []
    found = stored_versions(study)
    versions = filter(_has_its_own_name, _from_mlflow(study) if found is None else found)
    return sorted(versions, key=lambda each: (each.name, each.version))


def _has_its_own_name(version: StoredVersion) -> bool:
    """Say whether a version is not a copy that somebody has registered under another name."""
    own = version.tags
    case = own[tags.STUDY], own.get(tags.SITE) or own.get(tags.REGION), own[tags.VARIANT]
    return not version.is_copy or tuple(version.name.split(".")[:3]) == case


def _from_mlflow(study: str | None) -> Iterator[StoredVersion]:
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
            name, number, run_id = each.name, int(each.version), str(each.run_id)
            if run_id in metrics and study in (None, each.tags.get(tags.STUDY)):
                source = str(each.source)
                if is_copy(each):
                    source = client.get_model_version_download_uri(name, each.version)
                made, known_as = each.creation_timestamp, aliases[name, number]
                yield StoredVersion(
                    name,
                    number,
                    made,
                    run_id,
                    source,
                    known_as,
                    each.tags,
                    metrics[run_id],
                    is_copy(each),
                )
