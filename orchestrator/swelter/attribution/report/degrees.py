"""The answer in degrees: for the latest decade's extremes, and for the long-term change."""

from collections.abc import Iterator, Mapping
from functools import partial
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from swelter.attribution.report import words
from swelter.attribution.report.case import CaseResults
from swelter.attribution.report.shares import BAR_OPACITY, INCHES_A_ROW, LABEL_LETTERS, TRUTH_MARK
from swelter.climate.calendar import format_season, season_year
from swelter.report import style
from swelter.report.page import Block, Finding, Table, listed, number
from swelter.report.plot import Plot

NEAR_TRUTH_DEGREES = 0.4
MUCH_DEGREES, MUCH_SHARE = 0.5, 0.1
"""From this size and this share of the anomaly on, the answer dwells on what is unexplained."""
ANSWER_INCHES = 4.6
PART_COLUMNS = ["value", "low", "high", "true_value"]


def parts_in_words(target: words.Target, parts: pd.DataFrame) -> str:
    """Return an anomaly's parts, and where much is unexplained, what that means for circulation."""
    anomaly, circulation, left = parts["value"][["anomaly", "circulation", "unexplained"]]
    if not abs(left) >= max(MUCH_DEGREES, MUCH_SHARE * abs(anomaly)):
        return target.parts(parts)
    whole = f"{number(circulation + left, 1, signed=True)}\N{NBSP}{target.units}"
    return (
        f"{target.parts(parts)}; if that is all flow which the model misses, circulation is {whole}"
    )


def how_found(about: Mapping[str, Any]) -> str:
    """Say what gave the degrees, from a result file's attributes."""
    if about.get("degrees_model") != "regression":
        return "Each year is explained by a network that never saw it."
    return (
        "Each year is explained by a regression that never saw it, so the degrees do not depend on "
        "the architecture or the explainer."
    )


def degree_findings(case: CaseResults) -> Iterator[Finding]:
    """Yield the two sentences that a report opens with."""
    target, extremes, every_day = case.target, case.latest("extreme"), case.latest("all")
    years = every_day["years"].iloc[0]
    if len(extremes):
        days = case.table("degrees")
        explained = 1 - days["unexplained"].var() / days["anomaly"].var()
        departure = target.departure(extremes["value"]["anomaly"])
        yield Finding(
            f"The {target.extremes} of {years} were {departure}: "
            f"{parts_in_words(target, extremes)}.",
            f"These are means over {words.counted(int(extremes['count'].iloc[0]), 'day')}, with "
            f"90% intervals. {how_found(case.about)} The drivers account for {explained:.0%} of "
            "the daily variance. Days that are picked for being extreme have more than their share "
            "of what is unexplained.",
        )
    detail = f"This is the long-term change, over all days from {format_season(case.months)}."
    if "forcing" not in every_day.index:
        detail += " The study has no forcing, so warming is among what is unexplained."
    yield Finding(
        f"As a whole, the seasons of {years} were "
        f"{target.departure(every_day['value']['anomaly'])}: {target.parts(every_day)}.",
        detail,
    )


def truth_findings(case: CaseResults) -> Iterator[Finding]:
    """Yield how near the long-term change comes to a synthetic climate's own."""
    if len(planted := case.latest("all").dropna(subset="true_value")):
        error, units = (planted["value"] - planted["true_value"]).abs().max(), case.target.units
        detail = "Found and true, in the long-term change: " + listed(
            f"{words.part_name(str(name))} {number(row['value'], signed=True)} against "
            f"{number(row['true_value'], signed=True)}"
            for name, row in planted.iterrows()
        )
        near = error <= NEAR_TRUTH_DEGREES
        how = "recovered to within" if near else "missed by up to"
        headline = f"The planted degrees are {how} {number(error)}\N{NBSP}{units}."
        yield Finding(headline, f"{detail}.", "result" if near else "caution")


def answer_plot(case: CaseResults) -> Plot:
    """Return the picture of the answer: the parts of the latest decade's extreme days, as bars."""
    target, parts = case.target, case.latest("extreme")
    days = target.extremes if len(parts) else "seasons"
    parts = parts if len(parts) else case.latest("all")
    caption = f"The {days} of {parts['years'].iloc[0]}, from the {target.reference_years} normal."
    return parts_plot(case.figure_name("answer"), parts, target.units, caption)


def parts_plot(name: str, parts: pd.DataFrame, units: str, caption: str) -> Plot:
    """Return bars of ``value, low, high`` by quantity, narrow enough for a phone."""
    draw = partial(draw_parts, parts=parts.reindex(columns=PART_COLUMNS), units=units)
    return Plot(name, draw, caption, 1.0 + INCHES_A_ROW * len(parts), ANSWER_INCHES)


def draw_parts(figure: Figure, parts: pd.DataFrame, units: str) -> None:
    """Draw an anomaly and its parts, with their intervals."""
    ax, colours = figure.add_subplot(), words.driver_colours(parts.index)
    _bars(ax, parts, [colours[name] for name in parts.index], units)
    ax.set_yticks(range(len(parts)), map(words.part_name, parts.index))
    style.legend_below(figure, ax)


def degree_blocks(case: CaseResults) -> list[Block]:
    """Return the figure of one case's degrees, and their table by decade."""
    if (decades := case.table("decades")).empty:
        return []
    target, days = case.target, case.table("degrees")
    year = season_year(pd.DatetimeIndex(days["date"]), case.months)
    yearly = days[list(case.latest("all").index)].groupby(year).mean()
    years = decades["years"].iloc[-1]
    panels = {
        f"{words.capitalised(name)} of {years}": latest
        for name, kind in ((target.extremes, "extreme"), ("all days", "all"))
        if len(latest := case.latest(kind))
    }
    caption = (
        f"The anomaly of the {target.quantity} from the {target.reference_years} normal, and its "
        "parts, which add up to it. Above, the latest decade; below, the mean of each season."
    )
    draw = partial(draw_degrees, panels=panels, yearly=yearly, units=target.units)
    height = 3.3 + INCHES_A_ROW * yearly.shape[1]
    tables = [
        Table(
            _by_decade(rows),
            f"{words.capitalised(name)}, decade by decade, in {target.units} with 90% intervals. "
            "Unlike the shares, these do not depend on which years are the test years.",
        )
        for name, kind in ((target.extremes, "extreme"), ("all days", "all"))
        if len(rows := decades[decades["days"] == kind])
    ]
    return [Plot(case.figure_name("degrees"), draw, caption, height), *tables]


def _by_decade(decades: pd.DataFrame) -> pd.DataFrame:
    table = [
        {"Years": str(years), "Days": number(rows["count"].iloc[0], 0)}
        | {"Anomaly": number(rows["value"].iloc[0], 1, signed=True)}
        | {
            words.capitalised(words.part_name(name)): words.with_span(*numbers, signed=True)
            for name, *numbers in rows[["quantity", "value", "low", "high"]].to_numpy()[1:]
        }
        for years, rows in decades.groupby("years", sort=False)
    ]
    return pd.DataFrame(table)


def draw_degrees(
    figure: Figure, panels: Mapping[str, pd.DataFrame], yearly: pd.DataFrame, units: str
) -> None:
    """Draw the latest decade's parts as bars, and under them each season's."""
    grid = figure.add_gridspec(2, len(panels), height_ratios=[0.3 + 0.2 * yearly.shape[1], 1.9])
    colours = words.driver_colours(yearly.columns)
    axes = [figure.add_subplot(grid[0, column]) for column in range(len(panels))]
    for ax, parts in zip(axes, panels.values(), strict=True):
        _bars(ax, parts, [colours[name] for name in parts.index], units)
        ax.set_yticks(range(len(parts)), map(words.part_name, parts.index))
    course = figure.add_subplot(grid[1, :])
    draw_stacked(course, yearly, units)
    course.set(xlabel="Year", xmargin=0.01)
    course.locator_params(axis="x", integer=True)
    style.title_panels([*axes, course], [*panels, "Season by season"])
    style.legend_below(figure, course, *axes, columns=7)


def draw_stacked(ax: Axes, parts: pd.DataFrame, units: str) -> None:
    """Stack each row's parts upwards and downwards from zero, and mark the ``anomaly``."""
    stacked = parts.drop(columns="anomaly").fillna(0)
    above, below = (stacked.clip(*bounds).cumsum(axis=1) for bounds in ((0, None), (None, 0)))
    for name, colour in words.driver_colours(stacked.columns).items():
        foot = above[name].where(stacked[name] > 0, below[name]) - stacked[name]
        ax.bar(parts.index, stacked[name], 0.85, foot, color=colour, label=words.part_name(name))
    ax.plot(parts["anomaly"], "o", color=style.INK, mec="white", mew=0.5, ms=3.5, label="anomaly")
    ax.axhline(0, color=style.INK, lw=0.5)
    ax.use_sticky_edges = False
    ax.set_ylabel(f"Anomaly ({units})")


def side_by_side(name: str, cases: Mapping[str, CaseResults], caption: str) -> list[Block]:
    """Return a figure with a panel for each part, and in it a row for each case with degrees."""
    latest = {
        fill(label, LABEL_LETTERS) + (" *" if case.skill_warning else ""): parts
        for label, case in cases.items()
        if len(parts := case.latest("extreme"))
    }
    if len(latest) < 2:
        return []
    if any(label.endswith("*") for label in latest):
        caption += " * Too little skill to be interpreted."
    units = listed(dict.fromkeys(case.target.units for case in cases.values()))
    draw = partial(draw_side_by_side, latest=latest, units=units)
    lines = sum(1 + label.count("\n") for label in latest)
    return [Plot(name, draw, caption, 1.1 + min(INCHES_A_ROW * lines, 100))]


def draw_side_by_side(figure: Figure, latest: Mapping[str, pd.DataFrame], units: str) -> None:
    """Draw each part of some cases' anomalies, for comparison down each panel."""
    parts = pd.concat(latest.values(), keys=range(len(latest)), names=["row"])
    names = [*parts.index.unique("quantity").drop(["anomaly", "unexplained"]), "unexplained"]
    axes = style.panels(figure, len(names), len(names), sharex=True, sharey=True)
    for ax, name in zip(axes, names, strict=True):
        rows = parts.xs(name, level="quantity").reindex(range(len(latest)))
        _bars(ax, pd.DataFrame(rows), [words.driver_colour(name)] * len(rows), units)
    axes[0].set_yticks(range(len(latest)), list(latest))
    style.title_panels(axes, [words.capitalised(words.part_name(name)) for name in names])
    style.legend_below(figure, *axes)


def _bars(ax: Axes, parts: pd.DataFrame, colours: list[str], units: str) -> None:
    rows = np.arange(len(parts))
    ax.barh(rows, parts["value"].fillna(0), 0.66, color=[(each, BAR_OPACITY) for each in colours])
    ax.hlines(rows, parts["low"], parts["high"], style.INK, lw=0.8, label="90% interval")
    if parts["true_value"].notna().any():
        ax.plot(parts["true_value"], rows, ls="", label="planted", zorder=5, **TRUTH_MARK)
    ax.axvline(0, color=style.INK, lw=0.5)
    ax.set(ylim=(len(parts) - 0.5, -0.5), xlabel=units)
    ax.tick_params(axis="y", length=0)
