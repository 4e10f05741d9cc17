"""The list of ensembles and forecasters.

A home's own file is read with SQL, as importing MLflow takes ten times as long as the listing.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

from swelter.registry.records import SERVED_ROLES
from swelter.registry.store import connect, exists, is_embedded, open_database

SERVED = f"""
    FROM model_version_tags AS role
    JOIN model_versions AS served USING (workspace, name, version)
    JOIN runs ON runs.run_uuid = served.run_id
    {{join}}
    WHERE role.workspace = 'default' AND role.key = 'swelter.role' AND role.value IN {SERVED_ROLES}
        AND runs.status = 'FINISHED' AND served.current_stage != 'Deleted_Internal'
"""


@dataclass(frozen=True)
class Entry:
    """One version of an ensemble or a forecaster."""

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
    """Test AUC and driver shares in percent; or RMSE in K and skill, by lead."""
    run_id: str

    @classmethod
    def of(
        cls,
        version: Any,
        aliases: Iterable[str],
        tags: Mapping[str, str],
        metrics: Mapping[str, float],
    ) -> Self:
        """Return the entry of a version, given its run's metrics."""
        scores = dict(sorted(metrics.items()))
        if tags["swelter.role"] == "forecaster":  # a region's forecasters share one run
            own = f".{version.name.rpartition('.')[2]}."
            scores = {key.replace(own, "."): value for key, value in scores.items() if own in key}
        return cls(
            version.name,
            int(version.version),
            sorted(aliases),
            tags["swelter.kind"],
            tags["swelter.study"],
            tags.get("swelter.site") or tags["swelter.region"],
            tags["swelter.variant"],
            f"{datetime.fromtimestamp(version.creation_timestamp / 1000, UTC):%Y-%m-%dT%H:%M:%SZ}",
            tags.get("swelter.test_years", ""),
            scores,
            version.run_id,
        )


class _Version(NamedTuple):
    name: str
    version: int
    creation_timestamp: int
    run_id: str


def list_models(study: str | None = None) -> list[Entry]:
    """Return every version of every ensemble and forecaster, or those of one study."""
    if not exists():
        return []
    found = _in_file() if is_embedded() else _on_server()
    return sorted((e for e in found if study in (None, e.study)), key=lambda e: (e.name, e.version))


def _in_file() -> list[Entry]:
    with open_database() as database:

        def pairs(columns: str, join: str) -> dict[tuple[str, int], dict[str, Any]]:
            query = f"SELECT served.name, served.version, {columns} {SERVED.format(join=join)}"
            found: dict[tuple[str, int], dict[str, Any]] = defaultdict(dict)
            for name, version, key, value in database.execute(query):
                found[name, version][key] = value
            return found

        own = "USING (workspace, name, version)"
        database.execute("BEGIN")  # so that all four see the registry at one moment
        tags = pairs("t.key, t.value", f"JOIN model_version_tags AS t {own}")
        aliases = pairs("alias, NULL", f"JOIN registered_model_aliases {own}")
        metrics = pairs("m.key, m.value", "JOIN latest_metrics AS m ON m.run_uuid = served.run_id")
        columns = "served.name, served.version, served.creation_time, served.run_id"
        versions = database.execute(f"SELECT {columns} {SERVED.format(join='')}").fetchall()
    return [Entry.of(_Version(*v), aliases[v[:2]], tags[v[:2]], metrics[v[:2]]) for v in versions]


def _on_server() -> Iterator[Entry]:
    from mlflow.entities import ViewType

    from swelter.registry.reading import every

    # A run that was deleted in MLflow's pages still serves its models.
    client, query = connect(), "tags.swelter.writer != '' and attributes.status = 'FINISHED'"
    experiments = [each.experiment_id for each in every(client.search_experiments, ViewType.ALL)]
    runs = every(client.search_runs, experiments, query, ViewType.ALL)
    metrics = {run.info.run_id: run.data.metrics for run in runs}
    aliases = defaultdict(list)
    for model in every(client.search_registered_models):
        for alias, number in model.aliases.items():
            aliases[model.name, int(number)].append(alias)
    for role in SERVED_ROLES:
        for each in every(client.search_model_versions, f"tags.swelter.role = '{role}'"):
            if each.run_id in metrics:
                own = aliases[each.name, int(each.version)]
                yield Entry.of(each, own, each.tags, metrics[each.run_id])
