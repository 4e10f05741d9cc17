"""What the registry holds, as plain values."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.entities.model_registry import ModelVersion

from swelter.registry.aliases import REPLACED_BY, decision_on
from swelter.registry.reading import SERVED_ROLES, every, versions_in

IMPORTED = "swelter.imported"
"""The tag with the name of the bundle that a version came in."""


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


def entries(client: MlflowClient, study: str | None = None) -> list[Entry]:
    """Return each ensemble and forecaster by name and version. Their parts are never read."""
    experiments = [
        e.experiment_id for e in every(client.search_experiments) if study in (None, e.name)
    ]
    query = "tags.swelter.writer != '' and attributes.status = 'FINISHED'"
    runs = {run.info.run_id: run for run in every(client.search_runs, experiments, query)}
    aliases = defaultdict(list)
    for model in every(client.search_registered_models):
        for alias, number in sorted(model.aliases.items()):
            aliases[model.name, int(number)].append(alias)
    found = [
        entry_of(each, runs[each.run_id], aliases[each.name, int(each.version)])
        for role in SERVED_ROLES
        for each in every(client.search_model_versions, f"tags.swelter.role = '{role}'")
        if each.run_id in runs
    ]
    return sorted(found, key=lambda entry: (entry.name, entry.version))


def entry_of(version: ModelVersion, run: Run, aliases: list[str]) -> Entry:
    """Return the entry of a version."""
    tags, scores = version.tags, dict(sorted(run.data.metrics.items()))
    if tags["swelter.role"] == "forecaster":  # a region's forecasters share one run
        own = f".{forecaster_of(version)}."
        scores = {name.replace(own, "."): value for name, value in scores.items() if own in name}
    return Entry(
        version.name,
        int(version.version),
        aliases,
        tags["swelter.kind"],
        tags["swelter.study"],
        place_of(version),
        tags["swelter.variant"],
        f"{datetime.fromtimestamp(version.creation_timestamp / 1000, UTC):%Y-%m-%dT%H:%M:%SZ}",
        tags.get("swelter.test_years", ""),
        scores,
        run.info.run_id,
    )


def place_of(version: ModelVersion) -> str:
    """Return a version's site or region."""
    return str(version.tags.get("swelter.site") or version.tags.get("swelter.region"))


def forecaster_of(version: ModelVersion) -> str:
    """Return the name of a forecast model's forecaster."""
    return str(version.name.rpartition(".")[2])


def lineage(version: ModelVersion, run: Run, client: MlflowClient) -> dict[str, Any]:
    """Return where a version came from, what belongs to it, and what became of it."""
    parts = defaultdict(list)
    for each in versions_in(run, client):
        if each.name.startswith(f"{version.name}."):
            parts[each.name].append(int(each.version))
    return {
        "parts": {name: sorted(numbers) for name, numbers in sorted(parts.items())},
        "imported_from": version.tags.get(IMPORTED),
        "decision": decision_on(version) or None,
        "replaced_by": None if "champion" in version.aliases else version.tags.get(REPLACED_BY),
    }
