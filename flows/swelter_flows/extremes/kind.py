"""The rarity of extremes as a kind of study."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from swelter.kinds import StudyKind

if TYPE_CHECKING:
    from pathlib import Path

    import pandas as pd

    from swelter.model import Model
    from swelter.report.page import Page
    from swelter.results import Case, Results
    from swelter.retraining.decision import ChampionEvaluator
    from swelter.study.base import Study
    from swelter_flows.engine.job import Job

ESTIMATES = {
    "return_period": "Return period in years",
    "probability_ratio": "Probability ratio",
    "intensity_change": "Change in intensity",
}
BOUNDS = {"": "", "_low": ", lower bound", "_high": ", upper bound"}
SCORE_LABELS = {
    "event": "Year of the event",
    "magnitude": "Value of the event",
    **{
        name + end: label + bound
        for name, label in ESTIMATES.items()
        for end, bound in BOUNDS.items()
    },
    "change": "Global warming, °C",
    "years": "Years fitted",
    "p_distribution": "p-value of the fit",
}


class Extremes(StudyKind):
    """How rare a heatwave was, and how much likelier warming made it."""

    name = "extremes"
    stages = ("prepare", "fit")
    model_type = "gev"
    uses_workers = False
    predict_options = ("value",)

    def study_class(self) -> type[Study]:
        from swelter.extremes.study import ExtremesStudy

        return ExtremesStudy

    def run(self, job: Job) -> Results:
        from swelter_flows.extremes import flow

        return flow.run(job)

    def check(self, job: Job) -> Mapping[Case, str]:
        from swelter_flows.extremes import flow

        return flow.check(job)

    def page(self, results: Results) -> Page:
        from swelter.extremes.report.pages import report_page

        return report_page(results)

    def summary(self, results: Results) -> str:
        from swelter.extremes.report.findings import cases_of, first_at_each_site
        from swelter.extremes.report.pages import numbers_rows
        from swelter.tables import format_table

        cases = cases_of(results)
        sentences = "".join(f"{case.sentence()}\n" for case in first_at_each_site(cases))
        notes = "".join(f"{c.site} ({c.variant}): {note}\n" for c in cases for note in c.cautions())
        return "\n".join(filter(None, (sentences, format_table(numbers_rows(cases)), notes)))

    def load_model(self, folder: Path) -> Model:
        from swelter.extremes.model import ExtremesModel

        return ExtremesModel.load(folder)

    def evaluator(self) -> type[ChampionEvaluator]:
        from swelter.extremes.retraining import ExtremesEvaluator

        return ExtremesEvaluator

    def scores(self, model: str, metrics: Mapping[str, float]) -> dict[str, float]:
        # A run's metrics hold no infinity. Only that is ever missing beside a lower bound.
        bounded = [name for name in ESTIMATES if f"{name}_low" in metrics]
        scores = {name + end: math.inf for name in bounded for end in BOUNDS} | dict(metrics)
        return {name: scores[name] for name in SCORE_LABELS if name in scores}

    def format_scores(self, scores: Mapping[str, float]) -> str:
        def shown(name: str) -> str:
            if name not in scores:
                return "unknown"
            bound = math.isinf(scores[name])
            value = scores[f"{name}_low" if bound else name]
            return f"{'over ' * bound}{float(f'{value:.2g}'):,g}"

        return (
            f"{scores['event']:.0f}: 1 in {shown('return_period')} years, "
            f"ratio {shown('probability_ratio')}, intensity {scores['intensity_change']:+.1f}"
        )

    def score_label(self, score: str) -> str:
        return SCORE_LABELS.get(score, score)

    def model_tables(self, model: str, results: Results) -> dict[str, pd.DataFrame]:
        names = ("extremes", "parameters", "warmer")
        return {name: results.table(name).drop(columns=["site", "variant"]) for name in names}

    def format_prediction(self, table: pd.DataFrame) -> str:
        from swelter.extremes.fit import Estimate
        from swelter.extremes.wording import with_interval
        from swelter.tables import format_table

        rows = table[["year", "start", "end", "magnitude"]].dropna(axis="columns", how="all")
        for name in ESTIMATES:
            estimates = table[[name + end for end in BOUNDS]].to_numpy()
            ratio = name != "intensity_change"
            rows[name] = [with_interval(Estimate(*each), ratio=ratio) for each in estimates]
        return "\n".join([format_table(rows), *table["sentence"]])
