"""Reading the served versions from a home's own SQLite file.

Importing MLflow takes two seconds, which listing models and predicting can do without.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from swelter.registry.records import SERVED_ROLES
from swelter.registry.store import open_database

SERVED = f"""
    SELECT served.name, served.version, {{columns}}
    FROM model_version_tags AS role
    JOIN model_versions AS served USING (workspace, name, version)
    JOIN runs ON runs.run_uuid = served.run_id
    {{join}}
    WHERE role.workspace = 'default' AND role.key = 'swelter.role' AND role.value IN {SERVED_ROLES}
        AND runs.status = 'FINISHED' AND served.current_stage != 'Deleted_Internal'
"""


@dataclass(frozen=True)
class StoredVersion:
    """What MLflow's ``ModelVersion`` has under the same names, and its run's metrics."""

    name: str
    version: int
    creation_timestamp: int
    run_id: str
    source: str
    aliases: list[str]
    tags: dict[str, str]
    metrics: dict[str, float]


def served_versions() -> list[StoredVersion]:
    """Return the ensembles and forecasters whose runs were registered in full."""
    with open_database() as database:

        def select(columns: str, join: str = "") -> list[Any]:
            return database.execute(SERVED.format(columns=columns, join=join)).fetchall()

        def by_version(columns: str, join: str) -> dict[tuple[str, int], dict[str, Any]]:
            found: dict[tuple[str, int], dict[str, Any]] = defaultdict(dict)
            for name, version, key, value in select(columns, f"JOIN {join}"):
                found[name, version][key] = value
            return found

        own = "USING (workspace, name, version)"
        database.execute("BEGIN")  # so that all four see the registry at one moment
        rows = select("served.creation_time, served.run_id, served.source")
        aliases = by_version("alias, NULL", f"registered_model_aliases {own}")
        tags = by_version("t.key, t.value", f"model_version_tags AS t {own}")
        metrics = by_version("m.key, m.value", "latest_metrics AS m ON m.run_uuid = served.run_id")
    return [
        StoredVersion(name, n, made, run, at, [*aliases[name, n]], tags[name, n], metrics[name, n])
        for name, n, made, run, at in rows
    ]
