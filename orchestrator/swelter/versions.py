"""A version in the registry, as plain data. `swelter.registry` makes it from MLflow's."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

CHAMPION, CHALLENGER, PREVIOUS = "champion", "challenger", "previous"
LISTED = (
    *("name", "version", "aliases", "kind", "study", "place", "variant"),
    *("registered", "test_years", "scores", "run_id"),
)


@dataclass(frozen=True)
class Version:
    """One version of a registered model, of a member, or of a file of SHAP values."""

    name: str
    version: int
    aliases: list[str]
    kind: str
    study: str
    place: str
    """The site or the region."""
    variant: str
    test_years: str
    scores: Mapping[str, float]
    """A whole model's, by kind: such as test AUC and shares in percent, or RMSE in K by lead."""
    run_id: str
    created: datetime = field(repr=False)
    role: str = field(repr=False)
    """Such as ``ensemble``, ``member`` or ``shap``. Empty if swelter did not register it."""
    source: str = field(repr=False)
    """The URI of its files. For a copy, that of the original's."""
    tags: Mapping[str, str] = field(repr=False)
    is_copy: bool = field(default=False, repr=False)
    """Whether it was made from another version, as by *Promote model* in MLflow's pages."""
    new: bool = field(default=False, compare=False)
    """Whether the call that returned it registered or promoted it."""

    @property
    def reference(self) -> str:
        """``NAME/VERSION``, as commands take it."""
        return f"{self.name}/{self.version}"

    @property
    def uri(self) -> str:
        """What ``mlflow.pyfunc.load_model`` takes."""
        return f"models:/{self.reference}"

    @property
    def alias(self) -> str:
        """``champion`` or ``challenger`` if it is one, and else any other alias or ``""``."""
        known = (alias for alias in (CHAMPION, CHALLENGER) if alias in self.aliases)
        return next(known, min(self.aliases, default=""))

    @property
    def registered(self) -> str:
        """When it was registered, in ISO 8601 and UTC."""
        return f"{self.created:%Y-%m-%dT%H:%M:%SZ}"

    def as_dict(self) -> dict[str, Any]:
        """Return what ``swelter models list --json`` gives of it."""
        return {name: getattr(self, name) for name in LISTED}
