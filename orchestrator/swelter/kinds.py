"""A kind of study, as one object. Shared code asks that object, and never tests a kind's name.

A kind is registered by an entry point in the group ``swelter.kinds``. Commands such as
``swelter models list`` load it, so its module imports the science only inside its methods.
"""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from swelter.errors import StudyError

if TYPE_CHECKING:
    from datetime import date

    import pandas as pd

    from swelter.data.request import DataRequest
    from swelter.model import Model
    from swelter.report.page import Block, Page
    from swelter.results import Case, Results
    from swelter.retraining.decision import ChampionEvaluator
    from swelter.study.base import Study
    from swelter.study.load import StudySource
    from swelter.study.new_data import DataOverride
    from swelter.study.overlay import Overrides
    from swelter_flows.engine.job import Job

ENTRY_POINT_GROUP = "swelter.kinds"
DEFAULT_KIND = "attribution"
"""The kind of a study file with no ``kind``."""
_loaded: dict[str, StudyKind] = {}


class StudyKind(ABC):
    """The study file, stages, results, report, saved model and retraining rule of one question.

    Four files lie beside a kind's module: ``template.yaml`` for ``swelter init``, ``demo.yaml``,
    and the Jinja templates ``methods.md.j2`` and ``citations.bib.j2`` for a bundle.
    """

    name: ClassVar[str]
    """What a study file writes after ``kind``, and the name of the entry point."""
    place: ClassVar[Literal["site", "region"]] = "site"
    """What a model is for. It names the first column of the tables, and a tag in the registry."""
    stages: ClassVar[tuple[str, ...]]
    """In order. They are the rows of ``timings.csv``, before ``register`` and ``report``."""
    model_type: ClassVar[str]
    """The ``kind`` in the manifest of a saved model (`swelter.saved.seal`)."""
    preload: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """For ``run`` and for ``report``, slow modules to import while something else is awaited."""
    uses_workers: ClassVar[bool] = True
    """If not, its stages are so quick that they run in the command's own process."""
    predict_options: ClassVar[tuple[str, ...]] = ()
    """The further arguments that `predict` takes."""

    @abstractmethod
    def study_class(self) -> type[Study]:
        """Return the model of the study file."""

    @abstractmethod
    def run(self, job: Job) -> Results:
        """Run the stages for every place and variant, and end with ``job.finish``."""

    @abstractmethod
    def check(self, job: Job) -> Mapping[Case, str]:
        """Prepare the data and fit nothing. Describe what each case would learn from."""

    @abstractmethod
    def page(self, results: Results) -> Page:
        """Return the report, from the result files alone."""

    @abstractmethod
    def summary(self, results: Results) -> str:
        """Return what ``swelter run`` prints, from the result files alone: it is cached."""

    @abstractmethod
    def load_model(self, folder: Path) -> Model:
        """Rebuild a saved model from its sealed folder."""

    @abstractmethod
    def evaluator(self) -> type[ChampionEvaluator]:
        """Return the class that sets a champion beside its challenger."""

    @abstractmethod
    def format_scores(self, scores: Mapping[str, float]) -> str:
        """Return the few words that ``swelter models list`` prints of a model's `scores`."""

    def scores(self, model: str, metrics: Mapping[str, float]) -> dict[str, float]:
        """Return those of a run's metrics that belong to one of its registered models."""
        return dict(metrics)

    def model_tables(self, model: str, results: Results) -> dict[str, pd.DataFrame]:
        """Return the tables that ``swelter models show`` gives for a registered model."""
        return {}

    def format_model_table(self, name: str, table: pd.DataFrame) -> str:
        """Return one of `model_tables` as text."""
        from swelter.tables import format_table

        return format_table(table)

    def score_label(self, score: str) -> str:
        """Return what the front page calls one of a model's or a member's scores, with its unit."""
        return score

    def is_main(self, model: str) -> bool:
        """Say whether a registered model is the one to use, of those for its place and variant."""
        return True

    def compare(self, models: Sequence[str], folder: Path) -> Results | None:
        """Judge the claims over some registered versions, if this kind makes claims.

        The results, with their page, go into ``folder``.
        """
        return None

    def latest(self, study: str) -> list[Block]:
        """Return what a study's champions last issued, for the front page. It must be quick."""
        return []

    def predict(
        self, model: Any, start: date | None, end: date | None, **options: Any
    ) -> pd.DataFrame:
        """Return what ``swelter predict`` gives, once the model's data have been fetched."""
        table: pd.DataFrame = model.predict(None, start, end, **options)
        return table

    def format_prediction(self, table: pd.DataFrame) -> str:
        """Return what ``swelter predict`` prints of the table that `predict` returned."""
        from swelter.tables import format_table

        return format_table(table)

    def event_requests(self, model: Any, start: date, end: date) -> list[DataRequest]:
        """Return what ``swelter event`` reads. Nothing, if the model makes no case studies."""
        return []

    def write_event(
        self,
        reference: str,
        version: Any,
        model: Any,
        start: date,
        end: date,
        data: DataOverride,
        folder: Path,
    ) -> Path:
        """Write the case study of some days into ``folder``, and return its page."""
        raise NotImplementedError

    def after_retraining(self, study: StudySource, overrides: Overrides) -> list[str]:
        """Do whatever else a scheduled run does for this kind, and return a sentence on each."""
        return []

    def file(self, name: str) -> Path:
        """Return the path of one of the files beside the kind's module."""
        return Path(inspect.getfile(type(self))).with_name(name)


def kind_names() -> list[str]:
    """Return the names of the installed kinds of study."""
    return sorted(entry_points(group=ENTRY_POINT_GROUP).names)


def kind_named(name: object) -> StudyKind:
    """Return the installed kind of study of this name."""
    if not (isinstance(name, str) and name in _loaded):
        points = entry_points(group=ENTRY_POINT_GROUP)  # which reads every package's metadata
        if not (isinstance(name, str) and name in points.names):
            raise StudyError(
                f"{name!r} is not a kind of study.", f"Use one of: {', '.join(kind_names())}."
            )
        _loaded[name] = points[name].load()()
    return _loaded[name]
