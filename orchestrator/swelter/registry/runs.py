"""The runs that a study puts into the registry, and the versions that they become."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from swelter.registry.tags import TRIAL

SERVED_ROLES = ("ensemble", "forecaster", "model")
"""The roles of whole models, which get aliases. Members and SHAP values have others."""
STUDY_ROLE = "study"
"""The role of the run that holds the files of a whole study."""
PROVENANCE = "provenance.json"
DATA_LIMITS = "limits.json"


@dataclass(frozen=True)
class Run:
    """The contents of an MLflow run."""

    name: str
    params: Mapping[str, Any] = field(default_factory=dict)
    """Nested mappings are flattened with dots."""
    metrics: Mapping[str, float | Sequence[float]] = field(default_factory=dict)
    """A sequence is a curve, with one value a step."""
    tags: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, Path] = field(default_factory=dict)
    """Files or folders, by their place among the run's artifacts."""
    models: Mapping[str, Path] = field(default_factory=dict)
    """Sealed folders (see `swelter.saved`), each logged at its place as a pyfunc model."""
    versions: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """The registered name, and the role, of the version that the artifact at each place becomes."""
    data_limits: Path | None = None
    """The limits of its models' training data (see `swelter.retraining.limits`)."""

    @classmethod
    def of_trials(cls, path: Path) -> list["Run"]:
        """Return a child run for each trial that `swelter.search.write_trials` saved."""
        return [
            cls(
                f"trial {trial['number']}",
                trial["settings"],
                {"interim_score": [value for _, value in trial["reported"]]}
                | ({} if trial["score"] is None else {"score": trial["score"]}),
                {TRIAL: "pruned" if trial["score"] is None else "complete"},
            )
            for trial in json.loads(path.read_text())
        ]


@dataclass(frozen=True)
class RunToRegister:
    """A run with its children, such as members and trials.

    The parent's `Run.models` are the ones that are served: they get the aliases.
    """

    study: str
    fingerprint: str
    """A digest of the results. The same results are not registered twice."""
    parent: Run
    children: Sequence[Run] = ()


@dataclass(frozen=True)
class Registered:
    """A served model's place in the registry."""

    name: str
    version: int
    alias: str
    """``champion`` for a name's first version, and ``challenger`` for later ones. A version that
    was served or judged before keeps what it has: perhaps ``previous``, or none."""
    run_id: str
    new: bool

    @property
    def uri(self) -> str:
        """What ``mlflow.pyfunc.load_model`` takes."""
        return f"models:/{self.name}/{self.version}"
