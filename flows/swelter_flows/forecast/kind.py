"""Forecasting as a kind of study."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

from swelter.kinds import StudyKind

if TYPE_CHECKING:
    from pathlib import Path

    import pandas as pd

    from swelter.model import Model
    from swelter.report.page import Block, Page
    from swelter.results import Case, Results
    from swelter.retraining.decision import ChampionEvaluator
    from swelter.study.base import Study
    from swelter.study.load import StudySource
    from swelter.study.overlay import Overrides
    from swelter_flows.engine.job import Job

SKILL_COLUMNS = "model lead rmse rmse_extreme skill skill_low skill_high rpss interval_coverage"
FORECAST_COLUMNS = "issued lead valid forecast lower upper forecast_temperature p_hot observed"
SCORE_LABELS = {
    "rmse": "RMSE in K",
    "rmse_extreme": "RMSE of extreme weeks in K",
    "skill": "Skill over climatology",
    "interval_coverage": "Coverage of the intervals",
    "crps": "CRPS in K",
    "rpss": "RPSS",
}


class Forecast(StudyKind):
    """How warm a region will be in the coming weeks."""

    name = "forecast"
    place = "region"
    stages = ("prepare", "tune", "select", "fit", "blend")
    model_type = "forecaster"
    preload: ClassVar = {
        "run": ("swelter_flows.forecast.flow", "swelter.data.schema"),
        "report": ("swelter.forecast.report",),
    }

    def study_class(self) -> type[Study]:
        from swelter.forecast.study import ForecastStudy

        return ForecastStudy

    def run(self, job: Job) -> Results:
        from swelter_flows.forecast import flow

        return flow.run(job)

    def check(self, job: Job) -> Mapping[Case, str]:
        from swelter_flows.forecast import flow

        return flow.check(job)

    def page(self, results: Results) -> Page:
        from swelter.forecast.report.pages import report_page

        return report_page(results)

    def summary(self, results: Results) -> str:
        from swelter.tables import format_table

        by_lead = results.table("skill").groupby(["variant", "model", "lead"], sort=False)
        rmse = by_lead["rmse"].mean().unstack().add_prefix("rmse lead ")
        return format_table(rmse.rename_axis(columns=None).reset_index())

    def load_model(self, folder: Path) -> Model:
        from swelter.forecast.model import ForecastModel

        return ForecastModel.load(folder)

    def evaluator(self) -> type[ChampionEvaluator]:
        from swelter.forecast.retraining import ForecastEvaluator

        return ForecastEvaluator

    def scores(self, model: str, metrics: Mapping[str, float]) -> dict[str, float]:
        own = f".{_forecaster_of(model)}."  # a region's forecasters share one run
        return {key.replace(own, "."): value for key, value in metrics.items() if own in key}

    def is_main(self, model: str) -> bool:
        return _forecaster_of(model) == "blend"

    def score_label(self, score: str) -> str:
        quantity, _, lead = score.partition(".lead")
        return f"{SCORE_LABELS.get(quantity, quantity)}, week {lead}" if lead else score

    def format_scores(self, scores: Mapping[str, float]) -> str:
        errors = [f"{value:.2f}" for name, value in scores.items() if name.startswith("rmse.")]
        return f"RMSE {' '.join(errors)} K"

    def model_tables(self, model: str, results: Results) -> dict[str, pd.DataFrame]:
        skill = results.table("skill")
        return {"skill": skill[skill["model"] == _forecaster_of(model)]}

    def format_model_table(self, name: str, table: pd.DataFrame) -> str:
        from swelter.tables import format_table

        return format_table(table.filter(SKILL_COLUMNS.split()).dropna(axis=1, how="all"), 3)

    def format_prediction(self, table: pd.DataFrame) -> str:
        from swelter.forecast.grid import mean_over_cells
        from swelter.forecast.issuing.bulletin import Bulletin
        from swelter.forecast.steps import now
        from swelter.tables import format_table

        if table["issued"].nunique() == 1:
            return str(Bulletin.of(table, now().date()))
        shown = mean_over_cells(table)[FORECAST_COLUMNS.split()].dropna(axis="columns", how="all")
        units = "forecast, lower and upper are in K from the normal; temperatures in degC."
        return f"{format_table(shown)}\n{units}"

    def latest(self, study: str) -> list[Block]:
        import pandas as pd

        from swelter.forecast.issuing.record import record_folder
        from swelter.forecast.report.latest import latest_forecast

        return latest_forecast(record_folder(study), pd.Timestamp.now())

    def after_retraining(self, study: StudySource, overrides: Overrides) -> list[str]:
        from swelter_flows.forecast.commands import record_forecasts

        record = record_forecasts(study, overrides)
        scored = record["scored"].sum()
        return [f"{record.attrs['folder']} holds {len(record)} forecasts, {scored} scored."]


def _forecaster_of(model: str) -> str:
    return model.rpartition(".")[2]
