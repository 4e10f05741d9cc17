"""The list of ensembles and forecasters."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

from swelter.kinds import kind_named
from swelter.registry.database import served_versions
from swelter.registry.reading import every
from swelter.registry.records import SERVED_ROLES
from swelter.registry.store import connect, exists, is_embedded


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
        tags, kind = version.tags, kind_named(version.tags["swelter.kind"])
        return cls(
            version.name,
            int(version.version),
            sorted(aliases),
            tags["swelter.kind"],
            tags["swelter.study"],
            tags[f"swelter.{kind.place}"],
            tags["swelter.variant"],
            f"{datetime.fromtimestamp(version.creation_timestamp / 1000, UTC):%Y-%m-%dT%H:%M:%SZ}",
            tags.get("swelter.test_years", ""),
            kind.scores(version.name, dict(sorted(metrics.items()))),
            version.run_id,
        )


def list_models(study: str | None = None) -> list[Entry]:
    """Return every version of every ensemble and forecaster, or those of one study."""
    if not exists():
        return []
    if is_embedded():
        found = [Entry.of(each, each.aliases, each.metrics) for each in served_versions()]
    else:
        found = list(_on_server(study))
    return sorted((e for e in found if study in (None, e.study)), key=lambda e: (e.name, e.version))


def _on_server(study: str | None) -> Iterator[Entry]:
    from mlflow.entities import ViewType

    # A run that was deleted in MLflow's pages still serves its models.
    client, query = connect(), "tags.swelter.writer != '' and attributes.status = 'FINISHED'"
    studies = every(client.search_experiments, ViewType.ALL)
    experiments = [each.experiment_id for each in studies if study in (None, each.name)]
    runs = every(client.search_runs, experiments, query, ViewType.ALL)
    metrics = {run.info.run_id: run.data.metrics for run in runs}
    aliases = defaultdict(list)
    for model in every(client.search_registered_models):
        for alias, number in model.aliases.items():
            aliases[model.name, int(number)].append(alias)
    for role in SERVED_ROLES:
        for each in every(client.search_model_versions, f"tags.swelter.role = '{role}'"):
            if each.run_id in metrics:
                yield Entry.of(each, aliases[each.name, int(each.version)], metrics[each.run_id])
