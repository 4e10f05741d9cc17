"""Extreme days year by year, and their trends: the paper's Figures 4 and B1."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from swelter.attribution.report import words
from swelter.attribution.report.case import CaseResults
from swelter.climate.trends import Trend, linear_trend
from swelter.report import style
from swelter.report.page import Block, Finding, Table, number
from swelter.report.plot import Plot

SIGNIFICANCE = 0.05
LATER_STARTS = (1980, 1990, 2000)
MIN_TREND_YEARS = 10
ENOUGH_DAYS = 2 / 3
"""A season with a smaller part of its days is left out of trends."""


def yearly_counts(case: CaseResults) -> pd.DataFrame:
    """Return a case's rows of ``counts.csv``, and each count ``scaled`` to a whole season.

    Unscaled, a record that has grown more complete would show a trend that the climate lacks.
    """
    counts = case.table("counts")
    part = counts["days"] / counts["days"].max()
    return counts.assign(scaled=(counts["extremes"] / part).where(part >= ENOUGH_DAYS))


def trends(counts: pd.DataFrame) -> dict[str, Trend]:
    """Return the trend of the whole record and of the paper's later periods, if long enough."""
    usable = counts.dropna(subset="scaled")
    first, last = int(usable["year"].min()), int(usable["year"].max())
    by_period = {
        f"{since}-{last}": linear_trend(usable["year"], usable["scaled"], since=since)
        for since in (first, *(start for start in LATER_STARTS if start > first))
    }
    return {period: trend for period, trend in by_period.items() if trend.years >= MIN_TREND_YEARS}


def _p_value(trend: Trend) -> str:
    return "< 0.001" if trend.p_value < 0.001 else number(trend.p_value, 3)


def _slope(trend: Trend) -> str:
    return words.with_span(trend.slope, trend.low, trend.high, signed=True)


def trend_findings(case: CaseResults) -> list[Finding]:
    """Return whether extreme days have become more frequent, if the record is long enough."""
    if not (by_period := trends(yearly_counts(case))):
        return []
    period, trend = next(iter(by_period.items()))
    headline = "The number of extreme days shows no significant trend."
    if trend.p_value < SIGNIFICANCE:
        headline = f"Extreme days have become {'more' if trend.slope > 0 else 'less'} frequent."
    detail = (
        f"Over {period} the yearly count changes by {number(trend.slope, 1, signed=True)} days a "
        f"decade (95% interval {words.span(trend.low, trend.high, signed=True)})."
    )
    return [Finding(headline, detail)]


def count_blocks(case: CaseResults) -> list[Block]:
    """Return the figure of one case's yearly counts, and the table of their trends."""
    counts = yearly_counts(case)
    by_period = trends(counts)
    caption = "Extreme days in each season."
    if len(reference := counts["scaled"][counts["reference"] == 1].dropna()):
        caption += f" The reference years average {number(reference.mean(), 1)}"
        if (target := case.target).threshold is None:
            expected = counts["days"].max() * min(target.percentile, 100 - target.percentile) / 100
            caption += f", where the percentile leads one to expect {number(expected, 1)}"
        caption += "."
    plot = partial(
        Plot, case.figure_name("counts"), partial(draw_counts, counts=counts, by_period=by_period)
    )
    if not by_period:
        return [plot(f"{caption} Under {MIN_TREND_YEARS} seasons are too few for a trend.")]
    caption += " Trends have 95% intervals; a filled dot and a star mark significance at 5%."
    rows = pd.DataFrame(
        [
            (period, trend.years, _slope(trend), _p_value(trend))
            for period, trend in by_period.items()
        ],
        columns=["Period", "Seasons", "Days a decade (95% interval)", "p"],
    )
    about = (
        "Least-squares trends in the yearly count, with Student's t test, which takes the years to "
        "be independent. Counts are scaled to a whole season, and seasons with under two thirds of "
        "their days are left out."
    )
    return [plot(caption), Table(rows, about)]


def draw_counts(figure: Figure, counts: pd.DataFrame, by_period: dict[str, Trend]) -> None:
    """Draw the yearly counts and, if there are any, their trends."""
    axes = style.panels(figure, 2, width_ratios=[2.9, 1]) if by_period else style.panels(figure, 1)
    ax, usable, reference = axes[0], counts["scaled"].notna(), counts["reference"] == 1
    gaps = counts["scaled"] > counts["extremes"]
    for label, kept, column, look in (
        ("reference years", usable & reference, "extremes", {"color": style.GREY}),
        ("other years", usable & ~reference, "extremes", {"color": style.ORANGE}),
        ("scaled for missing days", gaps, "scaled", {"color": "#cfd5db", "zorder": 0.9}),
        ("too few days", ~usable, "extremes", {"fc": "white", "ec": style.GREY, "lw": 0.6}),
    ):
        if kept.any():
            ax.bar(counts["year"][kept], counts[column][kept], label=label, **look)
    ax.set(xlabel="Year", ylabel="Extreme days", xmargin=0.01)
    ax.locator_params(integer=True)
    if by_period:
        years, hot = counts["year"][usable], counts["scaled"][usable]
        period, whole = next(iter(by_period.items()))
        ends = np.array([years.min(), years.max()])
        line = hot.mean() + whole.slope * (ends - years.mean()) / 10
        ax.plot(ends, line, color=style.INK, label=f"trend, {period}")
        _draw_trends(axes[1], by_period)
    ax.set_ylim(bottom=0)
    style.title_panels(axes, ["Yearly count", "Trend"][: len(axes)])
    style.legend_below(figure, ax)


def _draw_trends(ax: Axes, by_period: dict[str, Trend]) -> None:
    labels = []
    for row, (period, trend) in enumerate(by_period.items()):
        significant = trend.p_value < SIGNIFICANCE
        ax.plot([trend.low, trend.high], [row, row], color=style.INK, lw=0.9)
        ax.plot(trend.slope, row, "o", ms=5, mec=style.INK, mfc=style.INK if significant else "w")
        labels.append(period + ("*" if significant else ""))
    ax.axvline(0, color=style.GREY, lw=0.6)
    ax.set(ylim=(len(by_period) - 0.5, -0.5), xlabel="Days a decade")
    ax.set_yticks(range(len(by_period)), labels)
