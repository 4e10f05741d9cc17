"""Whether a fit with new years replaces the champion."""

from pathlib import Path

import pandas as pd

from swelter.extremes import wording
from swelter.extremes.fit import EventNumbers
from swelter.extremes.model import ExtremesModel
from swelter.extremes.preparation import extremes_of
from swelter.extremes.reading import read_target
from swelter.extremes.study import ExtremesStudy
from swelter.results import Results
from swelter.retraining.decision import ChampionEvaluator, Evidence, corrupt
from swelter.util.reductions import numpy_reductions
from swelter.util.years import format_years

REJECTED = 0.01
"""A challenger whose fit has a lower p-value is rejected, unless the champion's has too."""
MAX_TYPICAL_REVISION, MAX_REVISION = 1, 5
"""By how many times the fit's scale the median year, and any year, may be revised."""


class ExtremesEvaluator(ChampionEvaluator):
    """A champion's years, checked against today's data.

    A new year gives one value, which cannot tell two fits apart. So the fit with more years wins,
    unless they spoil it.
    """

    question = ("target", "sites")
    viewpoint = ("event", "warming.change")

    @numpy_reductions()
    def __init__(self, model: ExtremesModel, results: Path, study: ExtremesStudy) -> None:
        self._results = Results(results)
        series = read_target(study, model.site, study.target_need(model.site))
        now = extremes_of(study, series, model.seasons.searched)
        before = _fitted(self._results)
        before = before[before.index.isin(study.fitted_years or before.index)]
        # The last year may have been under way, and may have had a greater extreme since.
        before = before.drop(self._results.table("years")["year"].max(), errors="ignore")
        revision = (now["value"].reindex(before.index) - before).abs()
        scale = model.fit.best.scale[0]
        if revision.isna().any():
            lost = format_years(list(revision.index[revision.isna()]))
            raise corrupt(model.name, f"{lost} had values, and now has none")
        if (
            revision.median() > MAX_TYPICAL_REVISION * scale
            or revision.max() > MAX_REVISION * scale
        ):
            year = revision.idxmax()
            change = f"from {before[year]:.4g} to {now.at[year, 'value']:.4g}"
            raise corrupt(model.name, f"the extreme of {year} has changed {change}")
        self._revised = list(revision.index[revision > scale / 100])

    def against(self, results: Path) -> Evidence:
        """Say what the new years changed, and whether the distribution still fits."""
        champion, challenger = self._results, Results(results)
        remarks = []
        if added := _fitted(challenger).index.difference(_fitted(champion).index).tolist():
            remarks.append(f"New years in the fit: {format_years(added)}.")
        if self._revised:
            remarks.append(f"Revised extremes: {format_years(self._revised)}.")
        remarks.append(f"Now: {_numbers(challenger)}. Before: {_numbers(champion)}.")
        before, now = (
            each.table("fits")["p_distribution"].item() for each in (champion, challenger)
        )
        flaw = f"the distribution no longer fits the years (p = {now:.3f})"
        return Evidence(flaw if now < REJECTED <= before else None, None, remarks)


def _fitted(results: Results) -> pd.Series:
    years = results.table("years").set_index("year")
    return years["value"][years["left_out"].isna()]


def _numbers(results: Results) -> str:
    numbers = EventNumbers.from_table(results.table("extremes"))
    return (
        f"{results.table('fits')['event'].item()} has a return period of "
        f"{wording.rounded(numbers.return_period.value)} years, a ratio of "
        f"{wording.rounded(numbers.probability_ratio.value)} and a change in intensity of "
        f"{numbers.intensity_change.value:+.2f}"
    )
