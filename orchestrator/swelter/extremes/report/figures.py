"""The figures of an extremes report. Each function draws on an empty figure."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from swelter.extremes.fit import MAX_LOWER_BOUND, Estimate
from swelter.report import style

EVIDENCE_COLOURS = {"observations": style.BLUE, "models": style.VERMILION, "all": style.INK}
_EVENT: dict[str, Any] = {
    "color": style.INK,
    "marker": "*",
    "markersize": 9,
    "linestyle": "",
    "zorder": 4,
}
_DOT: dict[str, Any] = {"marker": "o", "markersize": 2.6, "linestyle": ""}


def draw_return_levels(
    figure: Figure,
    levels: pd.DataFrame,
    years: pd.DataFrame,
    magnitude: float,
    climates: dict[str, str],
    shift: float,
    label: str,
) -> None:
    """Draw both climates' levels against the return period, with the years moved into each."""
    ax = figure.subplots()
    for climate, colour, moved in (("event", style.VERMILION, 0), ("cooler", style.BLUE, shift)):
        curve = levels[levels["climate"] == climate]
        ax.fill_between(
            curve["period"], curve["low"], curve["high"], color=colour, alpha=0.15, linewidth=0
        )
        ax.plot(curve["period"], curve["value"], color=colour, label=climates[climate])
        ax.plot(years["return_period"], years["adjusted"] - moved, color=colour, **_DOT)
    ax.axhline(magnitude, color=style.INK, linewidth=0.8, linestyle="--", label="the event")
    # A heavy tail's band would squeeze all else into a strip.
    shown = [*levels["value"], *years["adjusted"].dropna(), magnitude]
    margin = 0.15 * np.ptp(shown)
    ax.set(xscale="log", xlim=(1, levels["period"].max()), xlabel="Return period (years)")
    ax.set(ylim=(min(shown) - margin, max(shown) + margin), ylabel=label)
    _plain_log_axis(ax)
    ax.grid()
    style.legend_below(figure, ax)


def draw_series(
    figure: Figure, years: pd.DataFrame, line: pd.DataFrame, event: int | None, label: str
) -> None:
    """Draw the yearly extremes against the year and against the global mean.

    ``line`` has, at some values of ``gmst``, the levels of 2 and of 20 years in ``2`` and ``20``.
    """
    axes = by_year, by_warming = style.panels(figure, 2, sharey=True)
    used, lost = years[years["left_out"].isna()], years[years["left_out"].notna()]
    # A year that shows only its other season would squeeze the rest into a strip.
    lost = lost[(lost["value"] - used["value"].median()).abs() < np.ptp(used["value"])]
    for ax, x in zip(axes, ("year", "gmst"), strict=True):
        ax.plot(used[x], used["value"], color=style.GREY, label="years used", **_DOT)
        if len(lost):
            ax.plot(
                lost[x],
                lost["value"],
                color=style.ORANGE,
                fillstyle="none",
                markeredgewidth=0.7,
                label="left out",
                **_DOT,
            )
        if event:
            event_year = years[years["year"] == event]
            ax.plot(event_year[x], event_year["value"], label=f"the event of {event}", **_EVENT)
        ax.grid(axis="y")
    for period, dashes in ((2, "-"), (20, "--")):
        look: dict[str, Any] = {"color": style.VERMILION, "linestyle": dashes, "linewidth": 1}
        by_year.plot(years["year"], np.interp(years["gmst"], line["gmst"], line[period]), **look)
        by_warming.plot(line["gmst"], line[period], label=f"1 in {period} years", **look)
    by_year.set(xlabel="Year", ylabel=label)
    by_warming.set(xlabel="Smoothed global mean (°C)")
    style.title_panels(axes, ["By year", "By the global mean"])
    style.legend_below(figure, by_warming)


def draw_fit(figure: Figure, years: pd.DataFrame, unit: str) -> None:
    """Draw each year, moved into the event's climate, against what the fit expects of its rank."""
    ax, ranked = figure.subplots(), years.dropna(subset="expected").sort_values("expected")
    expected, band = ranked["expected"], (ranked["expected_low"], ranked["expected_high"])
    ax.fill_between(expected, *band, color=style.PALE, linewidth=0)
    ax.plot(expected, expected, color=style.GREY, linewidth=0.8)
    ax.plot(expected, ranked["adjusted"], color=style.VERMILION, **_DOT)
    ax.set(xlabel=f"Expected{unit}", ylabel=f"Found{unit}")


def draw_evidence(
    figure: Figure, rows: Sequence[tuple[str, str, bool, Estimate, Estimate]], unit: str
) -> None:
    """Draw rows of a label, its evidence, whether it is a synthesis, a shift and a ratio."""
    axes = shifts, ratios = style.panels(figure, 2, sharey=True)
    finite = [bound for *_, ratio in rows for bound in ratio if 0 < bound < np.inf]
    limits = (
        max(min([*finite, 1]), 0.1 / MAX_LOWER_BOUND) / 3,
        min(max([*finite, 1]), 10 * MAX_LOWER_BOUND) * 3,
    )
    for y, (_, evidence, combined, shift, ratio) in enumerate(rows):
        look: dict[str, Any] = {"color": EVIDENCE_COLOURS[evidence], "clip_on": False}
        width, marker = (3, "D") if combined else (1.1, "o")
        shifts.hlines(y, shift.low, shift.high, linewidth=width, **look)
        shifts.plot(shift.value, y, marker, markerfacecolor="white", **look)
        value, low, high = np.clip(ratio, *limits)
        ratios.hlines(y, low, high, linewidth=width, **look)
        for edge, arrow in zip(limits, "<>", strict=True):
            if edge in (low, high):
                ratios.plot(edge, y, arrow, **look)
        if value not in limits:
            ratios.plot(value, y, marker, markerfacecolor="white", **look)
    for ax, nothing in ((shifts, 0), (ratios, 1)):
        ax.axvline(nothing, color=style.GREY, linewidth=0.8)
        ax.grid(axis="x")
    shifts.set_yticks(range(len(rows)), [row[0] for row in rows])
    shifts.set(ylim=(len(rows) - 0.5, -0.5), xlabel=f"Change in intensity{unit}")
    ratios.set(xscale="log", xlim=limits, xlabel="Probability ratio")
    _plain_log_axis(ratios)
    style.title_panels(axes, ["How much warmer", "How much likelier"])


def _plain_log_axis(ax: Axes) -> None:
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter(lambda value, _: f"{value:,g}")
