"""The runs that a study puts into the registry, and the versions that they become."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from swelter.errors import StudyError
from swelter.kinds import kind_named
from swelter.registry import tags
from swelter.versions import Version

SERVED_ROLES = ("ensemble", "forecaster", "model")
"""The roles of whole models, which get aliases. Members and SHAP values have others."""
STUDY_ROLE = "study"
"""The role of the run that holds the files of a whole study."""
PROVENANCE = "provenance.json"
SWEEP = "sweep"
"""The parameters under this key are the labels of a run's levels."""
SUPERSEDED = "superseded.txt"
"""Beside a model: the text of the tag `swelter.registry.tags.SUPERSEDED`."""
DATA_LIMITS = ("limits/*.safetensors", "limits.json")
"""Where the limits of the training data lie beside a model: now, and in format 2."""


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
    data_limits: Mapping[str, Path] = field(default_factory=dict)
    """The files with the limits of the training data, by their place beside each model."""

    @classmethod
    def of_trials(cls, path: Path) -> list["Run"]:
        """Return a child run for each trial that `swelter.search.write_trials` saved."""
        return [
            cls(
                f"trial {trial['number']}",
                trial["settings"],
                {"interim_score": [value for _, value in trial["reported"]]}
                | ({} if trial["score"] is None else {"score": trial["score"]}),
                {tags.TRIAL: "pruned" if trial["score"] is None else "complete"},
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


def make_version(
    name: str,
    number: int,
    created_ms: int,
    run_id: str,
    source: str,
    is_copy: bool,
    aliases: Iterable[str],
    labels: Mapping[str, str],
    metrics: Mapping[str, float],
) -> Version:
    """Return a version from what MLflow stores of it: its ``labels`` are its tags."""
    kind, role, scores = labels.get(tags.KIND, ""), labels.get(tags.ROLE, ""), {}
    if role in SERVED_ROLES and metrics:
        with suppress(StudyError):  # a kind that is not installed must not hide the others
            scores = kind_named(kind).scores(name, dict(sorted(metrics.items())))
    return Version(
        name,
        number,
        sorted(aliases),
        kind,
        labels.get(tags.STUDY, ""),
        labels.get(tags.SITE) or labels.get(tags.REGION, ""),
        labels.get(tags.VARIANT, ""),
        labels.get(tags.TEST_YEARS, ""),
        scores,
        run_id,
        datetime.fromtimestamp(created_ms / 1000, UTC),
        role,
        source,
        labels,
        is_copy,
    )
