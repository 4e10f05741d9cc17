"""Retraining a study as its data grow, and deciding whether the new models are served."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from swelter.study.overlay import Overrides


def retrain(
    study: str | Path, overrides: Overrides = (), out: str | Path | None = None
) -> list[Any]:
    """Refresh the data, train challengers if they changed, and return a decision for each model."""
    raise NotImplementedError
