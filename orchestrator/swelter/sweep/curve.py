"""The specification curve: the estimates in order, above a grid of their choices.

It follows Simonsohn, Simmons and Nelson (2020).
"""

from collections.abc import Mapping
from functools import partial
from textwrap import fill, shorten

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from swelter.report import font, style
from swelter.report.plot import Plot
from swelter.study.variants import BASE
from swelter.sweep.estimates import Quantity

PANEL_INCHES, ROW_INCHES = 0.72, 0.125
MAX_GRID_INCHES = 8
LOGARITHMIC_FROM = 30
COLOURS = {
    "counted": style.BLUE,
    BASE: style.VERMILION,
    "climate model": style.GREEN,
    "too little skill": style.GREY,
    "control": style.PURPLE,
    "another question": style.ORANGE,
}


def curve_plot(
    name: str,
    rows: pd.DataFrame,
    quantities: Mapping[str, Quantity],
    shares: Mapping[str, float | None],
    caption: str,
) -> Plot:
    """Return the curve of some rows of `Estimates.at`, in the order of the first quantity.

    ``shares`` names the factors from top to bottom, each with its share of that one's variance.
    """
    lines = sum(rows[factor].nunique() + 1 for factor in shares)
    grid = min(ROW_INCHES * lines, MAX_GRID_INCHES)
    draw = partial(draw_curve, rows=rows, quantities=quantities, shares=shares, grid_inches=grid)
    return Plot(
        name, draw, caption, 0.4 + PANEL_INCHES * len(quantities) + grid, style.PICTURE_WIDTH
    )


def draw_curve(
    figure: Figure,
    rows: pd.DataFrame,
    quantities: Mapping[str, Quantity],
    shares: Mapping[str, float | None],
    grid_inches: float,
) -> None:
    """Draw a panel for each quantity, and under them a dot for each level of each variant."""
    factors = list(shares)
    columns = _in_order(rows, next(iter(quantities)), factors)
    heights = [PANEL_INCHES] * len(quantities) + [grid_inches]
    *panels, grid = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    size = float(np.clip(220 / len(columns), 1.2, 4))
    for ax, (name, quantity) in zip(panels, quantities.items(), strict=True):
        shown = rows[rows["quantity"] == name].merge(columns[[*factors, "x", "group"]])
        _draw_estimates(ax, shown, quantity, size)
    _draw_choices(grid, columns, rows, shares, size)
    others = columns["group"] == "another question"
    for ax in (*panels, grid) if others.any() and not others.all() else ():
        ax.axvline(columns["x"][others].min() - 0.5, color=style.GREY, lw=0.6, ls="--")
    grid.set(xlim=(-0.7, len(columns) - 0.3), xticks=[])
    figure.align_ylabels(panels)
    if columns["group"].nunique() > 1:
        style.legend_below(figure, *panels, columns=4)


def _in_order(rows: pd.DataFrame, first: str, factors: list[str]) -> pd.DataFrame:
    """Return a row for each column of the figure, with its position ``x`` and its ``group``."""
    ranked = rows.assign(rank=rows["value"].where(rows["quantity"] == first))
    columns = ranked.sort_values("rank", kind="stable").drop_duplicates(factors)
    groups = {
        "another question": columns["other_question"] != "",
        BASE: columns["variant"] == BASE,
        "too little skill": ~columns["reliable"],
        "control": columns["role"] == "control",
        "climate model": ~columns["counts"],
    }
    columns = columns.assign(group=np.select(list(groups.values()), list(groups), "counted"))
    columns = columns.sort_values("group", key=lambda g: g == "another question", kind="stable")
    return columns.assign(x=range(len(columns)))


def _draw_estimates(ax: Axes, shown: pd.DataFrame, quantity: Quantity, size: float) -> None:
    numbers = shown[["value", "low", "high"]].astype(float)
    finite = numbers.where(np.isfinite(numbers) & ((numbers > 0) | (not quantity.ratio)))
    bottom, top = finite.min().min(), finite.max().max()
    clipped = numbers.clip(bottom, top)  # what is infinite ends at the edge
    for group, colour in COLOURS.items():
        if (chosen := shown["group"] == group).any():
            x, ends = shown["x"][chosen], clipped[chosen]
            ax.vlines(x, ends["low"], ends["high"], colour, lw=size / 3, alpha=0.45)
            label = "other variants" if group == "counted" else group
            ax.plot(x, finite["value"][chosen], "o", color=colour, ms=size, mew=0, label=label)
            beyond = x[np.isposinf(numbers["value"][chosen])]
            ax.plot(beyond, [top] * len(beyond), "^", color=colour, ms=size, mew=0)
    if quantity.ratio and top > LOGARITHMIC_FROM * bottom:
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter(lambda value, _: f"{value:,.10g}")
        ax.minorticks_off()
    else:
        ax.locator_params(axis="y", nbins=3)
    if quantity.signed and bottom < 0 < top:
        ax.axhline(0, color=style.INK, lw=0.5)
    label = quantity.label.removeprefix("the ")
    units = f" ({quantity.units})" if quantity.units else ""
    ax.set_ylabel(
        fill(label + units, 14, break_long_words=False), rotation=0, ha="right", va="center"
    )
    ax.tick_params(axis="x", length=0)
    ax.grid(axis="y")


def _draw_choices(
    ax: Axes,
    columns: pd.DataFrame,
    rows: pd.DataFrame,
    shares: Mapping[str, float | None],
    size: float,
) -> None:
    labels: list[str] = []
    headings = []
    for factor, share in shares.items():
        headings.append(len(labels))
        labels.append(factor if share is None else f"{factor}: {share:.0%}")
        for level in rows[factor].unique():
            chosen = columns[columns[factor] == level]
            ax.axhline(len(labels), color=style.PALE, lw=0.6, zorder=0)
            colours = chosen["group"].map(COLOURS)
            ax.scatter(chosen["x"], [len(labels)] * len(chosen), size**2, colours, marker="s", lw=0)
            labels.append(shorten(level, 30, placeholder="…") if " " in level else level[:30])
    ax.set_yticks(range(len(labels)), labels)
    for row in headings:
        ax.get_yticklabels()[row].set(fontfamily=font.WHOLE, fontweight="bold")
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
