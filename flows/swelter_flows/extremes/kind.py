"""The rarity of extremes as a kind of study."""

import math
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from swelter.extremes.fit import Estimate
from swelter.extremes.model import ExtremesModel
from swelter.extremes.report.findings import cases_of, first_at_each_site
from swelter.extremes.report.pages import numbers_rows, report_page
from swelter.extremes.result_tables import SCHEMAS
from swelter.extremes.retraining import ExtremesEvaluator
from swelter.extremes.study import ExtremesStudy
from swelter.extremes.wording import with_interval
from swelter.kinds import StudyKind
from swelter.model import Model
from swelter.report.page import Page
from swelter.results import Case, Results
from swelter.retraining.decision import ChampionEvaluator
from swelter.study.base import Study
from swelter.tables import format_table
from swelter_flows.engine.job import Job
from swelter_flows.extremes import flow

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
    score_labels = SCORE_LABELS
    schemas = SCHEMAS

    def study_class(self) -> type[Study]:
        return ExtremesStudy

    def run(self, job: Job) -> Results:
        return flow.run(job)

    def check(self, job: Job) -> Mapping[Case, str]:
        return flow.check(job)

    def page(self, results: Results) -> Page:
        return report_page(results)

    def summary(self, results: Results) -> str:
        cases = cases_of(results)
        sentences = "".join(f"{case.sentence()}\n" for case in first_at_each_site(cases))
        notes = "".join(f"{c.site} ({c.variant}): {note}\n" for c in cases for note in c.cautions())
        return "\n".join(filter(None, (sentences, format_table(numbers_rows(cases)), notes)))

    def load_model(self, folder: Path) -> Model:
        return ExtremesModel.load(folder)

    def evaluator(self) -> type[ChampionEvaluator]:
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
            rounded = f"{float(f'{value:.2g}'):,g}"
            return f"over {rounded}" if bound else rounded

        return (
            f"{scores['event']:.0f}: 1 in {shown('return_period')} years, "
            f"ratio {shown('probability_ratio')}, intensity {scores['intensity_change']:+.1f}"
        )

    def model_tables(self, model: str, results: Results) -> dict[str, pd.DataFrame]:
        names = ("extremes", "parameters", "warmer")
        return {name: results.table(name).drop(columns=["site", "variant"]) for name in names}

    def format_prediction(self, table: pd.DataFrame) -> str:
        rows = table[["year", "start", "end", "magnitude"]].dropna(axis="columns", how="all")
        for name in ESTIMATES:
            estimates = table[[name + end for end in BOUNDS]].to_numpy()
            ratio = name != "intensity_change"
            rows[name] = [with_interval(Estimate(*each), ratio=ratio) for each in estimates]
        return "\n".join([format_table(rows), *table["sentence"]])
