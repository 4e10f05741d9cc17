"""The order of a forecast report, and its captions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import pandas as pd
import xarray as xr

from swelter.errors import StudyError
from swelter.forecast.issuing.bulletin import place_of
from swelter.forecast.report import figures, findings, grid_maps, tables
from swelter.forecast.report.bulletin import bulletin_page
from swelter.forecast.report.findings import percent, weeks_ahead
from swelter.forecast.report.variants import with_comparisons
from swelter.forecast.scoring.maps import by_predictor, read_maps, read_patterns
from swelter.forecast.study import BLEND, CLIMATOLOGY
from swelter.report import maps
from swelter.report.page import Block, Finding, Page, Section
from swelter.report.plot import Plot
from swelter.results import Results
from swelter.study.document import read_document
from swelter.study.load import BASE
from swelter.study.overlay import merge

REGIONS_A_FIGURE = 6
MAX_BARS = 16
SELECTION_COLUMNS = ["region", "lead", "model", "groups", "rmse", "climatology_rmse", "selected"]
SYNTHETIC = (
    "These data are synthetic. The climate was made up, with a slow influence of an ocean patch "
    "planted in it, to show that the method finds it. Nothing here is a forecast for a real place."
)
GLOSSARY = (
    "A residual is a week's mean temperature less its normal: the trend and the seasonal cycle, "
    "with any drift from them. Climatology forecasts the normal, and persistence the latest "
    "residual. The "
    "blend weighs all the forecasters by their errors in the training years; it is the forecast to "
    "use. Lead 1 is the week that begins on the day of issue.",
    "Skill is the share by which the RMSE is below climatology's. It counts as shown when a block "
    "bootstrap of the test weeks puts it above zero, at a false discovery rate of 5% over all "
    "regions and leads. A few test years cannot show a skill of 1 or 2%. A week is extreme when it "
    "is more than one standard deviation from the training years' mean for that week.",
)


@dataclass(frozen=True)
class Variant:
    """One variant's results and settings."""

    results: Results
    name: str
    study: dict[str, Any]

    def table(self, name: str) -> pd.DataFrame:
        """Return its rows of a result table."""
        table = self.results.optional_table(name, variant=self.name)
        if name == "skill":  # earlier releases put outside forecasts there, scored on other weeks
            return table[~table["model"].isin(self.study.get("outside", ()))]
        return table

    @cached_property
    def maps(self) -> xr.Dataset | None:
        """Each cell's results, if the variant is on a grid."""
        return read_maps(self.results.folder, self.name)

    def look(self) -> figures.Look:
        """Return the models' colours and markers."""
        return figures.looks([*self.table("models")["model"], *self.table("skill")["model"]])

    def pages_of(self, name: str, table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, int]]:
        """Yield a figure's name, its rows and its number of regions, a few regions at a time."""
        regions = table["region"].unique()
        for page, first in enumerate(range(0, len(regions), REGIONS_A_FIGURE), 1):
            some = regions[first : first + REGIONS_A_FIGURE]
            suffix = f"-{page}" if page > 1 else ""
            yield f"{name}.{self.name}{suffix}", table[table["region"].isin(some)], len(some)


def report_page(results: Results) -> Page:
    """Return the whole report of a study."""
    study, skill = read_document(results.folder / "study.yaml"), results.table("skill")
    overlays = {BASE: {}} | study.get("variants", {})
    first, *others = variants = [
        Variant(results, name, merge(study, overlays[name])) for name in skill["variant"].unique()
    ]
    failed = [
        Finding(f"{row.region} ({row.variant}) has no results.", row.error, "failure")
        for row in results.optional_table("failures").itertuples()
    ]
    coming, tested = _coming_weeks(first), list(_tested(first))
    notes = first.table("notes").reindex(columns=["note", "caution"]).drop_duplicates()
    grave = notes["caution"].astype(bool)  # and all are, if an earlier release wrote them
    years = {period: ", ".join(spans) for period, spans in first.study["years"].items()}
    periods = (
        f"Tuned on {years['train']}, predictors selected on {years['validation']}, tested on "
        f"{years['test']}."
    )
    sections = [
        Section("In the test years", [periods, *(e for e in tested if e.tone != "caution")]),
        *coming.sections,
        *_details(first),
        Section("Gaps in the data", notes["note"][~grave].tolist()),
        Section("What the words mean", GLOSSARY),
    ]
    sources = [source["use"] for each in variants for source in each.study["data"].values()]
    page = replace(
        coming,
        sections=sections,
        banner=SYNTHETIC if "synthetic" in sources else "",
        answers=[*coming.answers, findings.skill_answer(first.table("skill"))],
        cautions=[
            *failed,
            *coming.cautions,
            *(e for e in tested if e.tone == "caution"),
            *(Finding(note, tone="caution") for note in notes["note"][grave]),
        ],
        variant=first.name,
        on_request={name: plot for each in others for name, plot in _figures_of(each).items()},
    )
    return with_comparisons(page, results)


def _coming_weeks(variant: Variant) -> Page:
    if len(bulletin := variant.table("bulletin")):
        return bulletin_page(bulletin, variant.maps, variant.name)
    return Page(f"Weekly mean temperature for {place_of(variant.table('skill')['region'])}", "", [])


def _tested(variant: Variant) -> Iterator[Finding]:
    """Yield what the test years show. Results of earlier releases lack some tables."""
    skill = variant.table("skill")
    yield from findings.skill_findings(skill)
    yield from findings.outside_findings(variant.table("outside"), variant.table("models"))
    yield from findings.event_findings(skill, variant.study.get("events", ()))
    if len(reliability := variant.table("reliability")):
        yield findings.probability_finding(skill, reliability)
    if len(fortnight := variant.table("fortnight")):
        yield findings.fortnight_finding(fortnight)
    yield findings.interval_finding(skill, variant.study["intervals"]["level"])
    yield findings.extremes_finding(skill)


def _figures_of(variant: Variant) -> dict[str, Callable[[], Plot]]:
    """Return the figures that a further variant may have, each made only when it is asked for."""

    def plot(name: str) -> Plot:
        page = _coming_weeks(variant)
        plots = replace(page, sections=[*page.sections, *_details(variant)]).plots()
        if name not in plots:
            raise StudyError(f"there is no figure '{name}'.", f"Use any of: {', '.join(plots)}.")
        return plots[name]

    kinds = (
        ["anomaly", "terciles", "skill-map", "rpss-map"]
        if variant.study["response"].get("grid")
        else ["outlook", "forecasts"]
    )
    kinds += ["skill", "reliability"] + (
        ["importance", "selection", "eofs"] if variant.study["predictors"] else []
    )
    return {f"{kind}.{variant.name}": partial(plot, f"{kind}.{variant.name}") for kind in kinds}


def _details(variant: Variant) -> list[Section]:
    return [
        Section("Skill", list(_skill(variant))),
        Section("Probabilities", list(_probabilities(variant))),
        Section("Forecasts and observations", list(_forecasts(variant))),
        Section("Predictors", list(_predictors(variant))),
        Section("The blend", [tables.blend_weights(variant.table("models"))]),
    ]


def _skill(variant: Variant) -> Iterator[Block]:
    skill = variant.table("skill")
    shown = skill[~skill["model"].isin([CLIMATOLOGY, "persistence"])]
    for name, rows, regions in variant.pages_of("skill", shown):
        yield Plot(
            name,
            partial(figures.draw_skill, skill=rows, look=variant.look()),
            "Skill in the test years, with 90% intervals. An interval that reaches below zero "
            "leaves it open whether the model beats climatology. Persistence is in the table.",
            height=0.5 + 2 * -(-regions // 3),
        )
    yield from _skill_map(variant, "skill", "RMSE below climatology (%)")
    blend = skill[skill["model"] == BLEND]
    yield tables.skill_by_region(blend)
    yield tables.rmse(skill)
    outside = variant.table("outside")
    for name, rows in outside.groupby("outside") if len(outside) else ():
        yield tables.rmse(rows, f"the weeks that {name} covers")


def _skill_map(variant: Variant, score: str, label: str) -> Iterator[Plot]:
    if variant.maps is not None:
        scores = variant.maps[[score, "skilful"]].sel(model=BLEND)
        yield Plot(
            f"{score}-map.{variant.name}",
            partial(grid_maps.draw_skill, scores=scores, name=score, label=label),
            f"The blend's {label} in each cell, over the test years. Dots mark the cells where its "
            "RMSE is not shown to be below climatology's, at a false discovery rate of 5%.",
            grid_maps.height(scores),
        )


def _probabilities(variant: Variant) -> Iterator[Block]:
    if not len(reliability := variant.table("reliability")):
        return
    bins = findings.pooled_reliability(reliability, ["event", "lead"])
    yield Plot(
        f"reliability.{variant.name}",
        partial(figures.draw_reliability, reliability=bins),
        "How often each event followed the blend's probability for it, in the test years of all "
        "regions. On the diagonal, the probabilities mean what they say. A larger marker holds "
        f"more forecasts; bins with under {findings.MIN_BIN_COUNT}, or under "
        f"{percent(findings.MIN_BIN_SHARE)} of them, are left out.",
        height=0.6 + 1.8 * -(-bins["event"].nunique() // len(figures.CLASSES)),
    )
    yield from _skill_map(variant, "rpss", "RPSS (%)")
    yield tables.probability_scores(variant.table("skill"))


def _forecasts(variant: Variant) -> Iterator[Block]:
    forecasts, level = variant.table("forecasts"), percent(variant.study["intervals"]["level"])
    lead = forecasts["lead"].min()
    shown = forecasts[(forecasts["model"] == BLEND) & (forecasts["lead"] == lead)]
    # The mean of the cells' intervals is no interval for the mean of a grid.
    for name, rows, regions in variant.pages_of("forecasts", shown) if variant.maps is None else ():
        yield Plot(
            name,
            partial(figures.draw_forecasts, forecasts=rows, level=level),
            f"The blend {weeks_ahead([lead])}, in the test years. Each interval rests on the "
            "errors known on its day of issue, and widens with the season's spread.",
            height=0.6 + 1.15 * regions,
        )
    yield tables.coverage(variant.table("skill"), level)


def _predictors(variant: Variant) -> Iterator[Block]:
    importance = variant.table("importance")
    if len(importance) and importance["group"].max() > 1:
        if len(leading := findings.leading_groups(importance, variant.table("skill"))):
            yield tables.leading_predictors(leading)
        bars = _by_source(importance)
        yield Plot(
            f"importance.{variant.name}",
            partial(figures.draw_importance, importance=bars, look=variant.look()),
            "How far the validation RMSE rises when predictors are permuted, summed by variable "
            "and by the region that they come from, and averaged over the regions forecast. "
            "“response” is those regions' own latest temperature. Each lead has its own scale. "
            "Where there is no skill, importance is noise.",
            height=1.3 + 0.22 * len(bars[["kind", "source"]].drop_duplicates()),
        )
    selection = variant.table("selection").reindex(columns=SELECTION_COLUMNS)
    ladders = selection.groupby("region")["groups"].transform("max") > 1
    for name, rows, regions in variant.pages_of("selection", selection[ladders]):
        yield Plot(
            name,
            partial(figures.draw_selection, selection=rows, look=variant.look()),
            "RMSE as groups of predictors are added in order of importance; the marker is the "
            "choice. The years that ranked the groups are among those scored, so these curves "
            "flatter the models.",
            height=0.9 + 0.95 * regions,
        )
    if patterns := read_patterns(variant.results.folder, variant.name):
        shape = max(
            maps.height_over_width(maps.extent(p.lat), maps.extent(p.lon)) for p in patterns
        )
        columns = 3 if shape > 0.7 else 2
        yield Plot(
            f"eofs.{variant.name}",
            partial(figures.draw_patterns, patterns=patterns, columns=columns),
            "The patterns of the most important components: the weekly anomaly that goes "
            "with one standard deviation of each, and its share of the region's variance. Grey "
            "cells are left out. A component with little variance may rank high by chance.",
            height=(0.5 + min(4.8 / columns * shape, 1.9)) * -(-len(patterns) // columns),
        )


def _by_source(importance: pd.DataFrame) -> pd.DataFrame:
    """Return the mean importance of each variable and of each predictor region."""
    single = by_predictor(importance)
    parts = single["predictor"].str.rsplit(".", n=2, expand=True)
    tables = []
    for kind, source in (("Variable", parts[0]), ("Region", parts[1])):
        sums = single.assign(source=source).groupby(["model", "lead", "source"], sort=False)
        table = (sums["importance"].sum() / importance["region"].nunique()).reset_index()
        largest = table.groupby("source")["importance"].max().nlargest(MAX_BARS).index
        tables.append(table[table["source"].isin(largest)].assign(kind=kind))
    return pd.concat(tables)
