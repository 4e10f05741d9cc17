"""The served versions of a home's own registry."""

from swelter.registry.mlflow_internals import StoredVersion
from swelter.registry.store import connect, stored_versions


def served_versions() -> list[StoredVersion]:
    """Return the ensembles and forecasters whose runs were registered in full."""
    if (found := stored_versions()) is None:
        connect()
    return found or stored_versions() or []
