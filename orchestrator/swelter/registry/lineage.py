"""Where a version came from, and what became of it."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING, Any

from swelter.registry.aliases import decision_on
from swelter.registry.reading import versions_in
from swelter.registry.tags import IMPORTED, REPLACED_BY

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run
    from mlflow.entities.model_registry import ModelVersion


def lineage_of(version: ModelVersion, run: Run, client: MlflowClient) -> dict[str, Any]:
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
