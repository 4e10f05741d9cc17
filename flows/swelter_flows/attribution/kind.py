"""Attribution as a kind of study."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

from swelter.kinds import StudyKind

if TYPE_CHECKING:
    from datetime import date
    from pathlib import Path
    from typing import Any

    import pandas as pd

    from swelter.model import Model
    from swelter.report.page import Page
    from swelter.results import Case, Results
    from swelter.retraining.decision import ChampionEvaluator
    from swelter.study.base import Study
    from swelter_flows.engine.job import Job

SHOWN = {
    "skill": "model auc auc_low auc_high balanced_accuracy brier_skill",
    "shares": "level name share sem low high",
}


class Attribution(StudyKind):
    """What drove the hot days at a site: circulation, dry soil or warming."""

    name = "attribution"
    place = "site"
    stages = ("prepare", "tune", "train", "explain", "refit")
    model_type = "ensemble"
    preload: ClassVar = {
        "check": ("swelter_flows.attribution.preparing",),
        "run": ("swelter_flows.attribution.preparing", "swelter.attribution.training"),
    }

    def study_class(self) -> type[Study]:
        from swelter.attribution.study import AttributionStudy

        return AttributionStudy

    def run(self, job: Job) -> Results:
        from swelter_flows.attribution import flow

        return flow.run(job)

    def check(self, job: Job) -> Mapping[Case, str]:
        from swelter_flows.attribution import flow

        return flow.check(job)

    def page(self, results: Results) -> Page:
        from swelter.report.attribution.pages import comparison_page, report_page

        compared = results.report.name == "comparison.html"
        return comparison_page(results) if compared else report_page(results)

    def summary(self, results: Results) -> str:
        from swelter.tables import format_table

        skill = results.table("skill").query("coverage == 100")
        columns = ["site", "variant", "model", "auc", "balanced_accuracy"]
        return f"{format_table(skill[columns], 3)}\n{format_shares(results)}"

    def load_model(self, folder: Path) -> Model:
        from swelter.attribution.model import Ensemble

        return Ensemble.load(folder)

    def evaluator(self) -> type[ChampionEvaluator]:
        from swelter.attribution.retraining import EnsembleEvaluator

        return EnsembleEvaluator

    def format_scores(self, scores: Mapping[str, float]) -> str:
        return f"AUC {scores.get('auc', 0):.3f}"

    def model_tables(self, model: str, results: Results) -> dict[str, pd.DataFrame]:
        skill = results.table("skill").query("coverage == 100")
        return {"skill": skill, "shares": results.table("shares")}

    def format_model_table(self, name: str, table: pd.DataFrame) -> str:
        from swelter.tables import format_table

        shown = table[SHOWN[name].split()].dropna(axis="columns", how="all")
        return format_table(shown, 3 if name == "skill" else 1)

    def predict(
        self, model: Any, start: date | None, end: date | None, **options: Any
    ) -> pd.DataFrame:
        from swelter.attribution.prediction import predict_days

        return predict_days(model, start, end)

    def format_prediction(self, table: pd.DataFrame) -> str:
        from swelter.tables import format_table

        units = "The drivers are in log-odds: with base_value they add up to about log_odds."
        return f"{format_table(table, 3)}\n{units}"


def format_shares(results: Results) -> str:
    """Return the drivers' shares in percent, and the verdicts, as text."""
    from swelter.tables import format_table

    columns = ["site", "variant", "name", "share", "sem", "low", "high", "true_share"]
    drivers = results.table("shares").query("level == 'driver'")[columns]
    drivers = drivers.rename(columns={"name": "driver"}).dropna(axis="columns", how="all")
    verdicts = results.table("verdicts")[["site", "claim", "verdict", "broken_by"]]
    return format_table(drivers, 1) + (f"\n{format_table(verdicts)}" if len(verdicts) else "")
