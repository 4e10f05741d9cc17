"""The figures of an extremes report. Each function draws on an empty figure."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, Normalize
from matplotlib.dates import AutoDateLocator, num2date
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from swelter.extremes import wording
from swelter.extremes.fit import MAX_LOWER_BOUND, Estimate
from swelter.report import maps as basemap
from swelter.report import style
from swelter.report.page import number

EVIDENCE_COLOURS = {
    "observations": style.BLUE,
    "models": style.VERMILION,
    "all": style.INK,
    "future": style.ORANGE,
}
PERIOD_CLASSES = 2, 5, 10, 20, 50, 100
RATIO_CLASSES = 0.01, 0.1, 0.5, 2, 10, 100
_EVENT: dict[str, Any] = {
    "color": style.INK,
    "marker": "*",
    "markersize": 9,
    "linestyle": "",
    "zorder": 4,
}
_DOT: dict[str, Any] = {"marker": "o", "markersize": 2.6, "linestyle": ""}


class EvidenceRow(NamedTuple):
    """A row of a forest plot."""

    label: str
    evidence: str
    change: Estimate
    ratio: Estimate
    combined: bool = False
    used: bool = True


def draw_days(
    figure: Figure,
    days: pd.DataFrame,
    event: tuple[pd.Timestamp, pd.Timestamp],
    *,
    title: str,
    label: str,
    source: str,
    rain: bool,
    cold: bool,
) -> None:
    """Draw the days around an event against the normal, to stand alone in a newspaper."""
    ax, date, half_day = figure.subplots(), days["date"], pd.Timedelta(hours=12)
    colour = style.BLUE if rain != cold else style.VERMILION
    ax.axvspan(
        event[0] - half_day, event[1] + half_day, color=colour, alpha=0.15, lw=0, label="the event"
    )
    usual = days["usual_low"], days["usual_high"]
    ax.fill_between(date, *usual, color=style.PALE, linewidth=0, label="usual range", zorder=0)
    ax.plot(date, days["normal"], color=style.GREY, linewidth=1, label="normal")
    measured, ahead = days["value"].mask(days["forecast"]), days["forecast"]
    if rain:
        ax.bar(date, measured, color=colour, label="measured")
    else:
        ax.plot(date, measured, color=colour, label="measured")
    if ahead.any() and rain:
        ax.bar(
            date[ahead],
            days["value"][ahead],
            fill=False,
            edgecolor=colour,
            lw=0.6,
            label="forecast",
        )
    elif ahead.any():
        joined = ahead | ahead.shift(-1, fill_value=False)
        ax.plot(date[joined], days["value"][joined], color=colour, linestyle=":", label="forecast")
    if not (rain and cold):  # a dry spell has no peak
        within = days[date.between(*event)].dropna(subset="value")
        peak = within.loc[within["value"].idxmin() if cold else within["value"].idxmax()]
        text, place = number(peak["value"], 1), (peak["date"], peak["value"])
        offset: dict[str, Any] = {"xytext": (0, -9 if cold else 3), "textcoords": "offset points"}
        ax.annotate(text, place, ha="center", color=colour, **offset)
    ax.xaxis.set_major_locator(AutoDateLocator(maxticks=8))
    ax.xaxis.set_major_formatter(lambda value, _: f"{num2date(value).day} {num2date(value):%b}")
    ax.set(ylabel=label, xlim=(date.iloc[0], date.iloc[-1]))
    ax.margins(y=0.14)
    ax.grid(axis="y")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=5, borderaxespad=0.1, columnspacing=1)
    figure.suptitle(title, x=0.01, ha="left", size=10, wrap=True)
    figure.supxlabel(source, x=0.01, ha="left", size=6.5, color=style.GREY, wrap=True)


def draw_return_levels(
    figure: Figure,
    levels: pd.DataFrame,
    years: pd.DataFrame,
    magnitude: float,
    labels: dict[str, str],
    label: str,
) -> None:
    """Draw both climates' levels against the return period, with the years moved into each."""
    ax = figure.subplots()
    for climate, colour in (("event", style.VERMILION), ("cooler", style.BLUE)):
        curve = levels[levels["climate"] == climate]
        ax.fill_between(
            curve["period"], curve["low"], curve["high"], color=colour, alpha=0.15, linewidth=0
        )
        ax.plot(curve["period"], curve["value"], color=colour, label=labels[climate])
        ax.plot(years["return_period"], years[climate], color=colour, **_DOT)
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
    figure: Figure, years: pd.DataFrame, event: tuple[int, float, float] | None, label: str
) -> None:
    """Draw the yearly extremes, and ``level_2`` and ``level_20``, by year and by global mean.

    ``event`` is its year, its global mean and its value.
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
            ax.plot(event[x == "gmst"], event[2], label=f"the event of {event[0]}", **_EVENT)
        ax.grid(axis="y")
    for period, dashes in ((2, "-"), (20, "--")):
        look: dict[str, Any] = {"color": style.VERMILION, "linestyle": dashes, "linewidth": 1}
        by_year.plot("year", f"level_{period}", data=years, **look)
        line = years.sort_values("gmst")
        by_warming.plot(line["gmst"], line[f"level_{period}"], label=f"1 in {period} years", **look)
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


def draw_evidence(figure: Figure, rows: Sequence[EvidenceRow], unit: str, more: str) -> None:
    """Draw each row's change in intensity and probability ratio. ``more`` is a word like hotter."""
    axes = changes, ratios = style.panels(figure, 2, sharey=True)
    finite = [bound for row in rows for bound in row.ratio if 0 < bound < np.inf]
    ratio_limits = (
        max(min([*finite, 1]), 0.1 / MAX_LOWER_BOUND) / 3,
        min(max([*finite, 1]), 10 * MAX_LOWER_BOUND) * 3,
    )
    # A corrupt run must not squeeze the others into a strip.
    bounds = [0, *(bound for row in rows if row.used for bound in row.change)]
    margin = 0.15 * np.ptp(bounds)
    change_limits = min(bounds) - margin, max(bounds) + margin
    for y, row in enumerate(rows):
        colour = EVIDENCE_COLOURS[row.evidence] if row.used else style.GREY
        look: dict[str, Any] = {"color": colour, "clip_on": False}
        width, marker = (3, "D") if row.combined else (1.1, "o")
        for ax, estimate, limits in (
            (changes, row.change, change_limits),
            (ratios, row.ratio, ratio_limits),
        ):
            value, low, high = np.clip(estimate, *limits)
            ax.plot([low, high], [y, y], linewidth=width, solid_capstyle="butt", **look)
            for edge, arrow in zip(limits, "<>", strict=True):
                if edge in (low, high):
                    ax.plot(edge, y, arrow, **look)
            if value not in limits:
                ax.plot(value, y, marker, markerfacecolor="white", **look)
    for ax, nothing in ((changes, 0), (ratios, 1)):
        ax.axvline(nothing, color=style.GREY, linewidth=0.8)
        ax.grid(axis="x")
    changes.set_yticks(range(len(rows)), [row.label for row in rows])
    for tick, row in zip(changes.get_yticklabels(), rows, strict=True):
        tick.set_color(style.INK if row.used else style.GREY)
    changes.set(
        ylim=(len(rows) - 0.5, -0.5), xlim=change_limits, xlabel=f"Change in intensity{unit}"
    )
    ratios.set(xscale="log", xlim=ratio_limits, xlabel="Probability ratio")
    ratios.xaxis.set_major_locator(LogLocator(numticks=5))
    _plain_log_axis(ratios)
    style.title_panels(axes, [f"How much {more}", "How much likelier"])


def map_window(maps: xr.Dataset) -> tuple[basemap.Span, basemap.Span]:
    """Return the latitudes and longitudes that hold all the places."""
    if "site" not in maps.dims:
        has = maps["years"].notnull()
        spans = []
        for name, other in (("lat", "lon"), ("lon", "lat")):
            filled = np.flatnonzero(has.any(other))
            spans.append(tuple(basemap.edges(maps[name])[[filled[0], filled[-1] + 1]]))
        return spans[0], spans[1]
    lat, lon = maps["lat"].to_numpy(), _longitudes(maps)
    margin = max(0.08 * np.ptp(lat), 0.08 * np.ptp(lon), 0.5)
    return (lat.min() - margin, lat.max() + margin), (lon.min() - margin, lon.max() + margin)


def _longitudes(maps: xr.Dataset) -> np.ndarray:
    """Return the sites' longitudes in the convention that keeps them together."""
    lon = maps["lon"].to_numpy()
    return min((lon + 180) % 360 - 180, lon % 360, key=lambda each: round(np.ptp(each), 6))


def draw_maps(figure: Figure, maps: xr.Dataset, quantities: Sequence[str]) -> None:
    """Map each of some quantities: a grid's as cells, and a network's as dots."""
    axes, rain = style.panels(figure, len(quantities)), maps.attrs["units"] == wording.RAIN
    for ax, quantity in zip(axes, quantities, strict=True):
        values, label = maps[quantity].to_numpy(), maps[quantity].attrs["long_name"]
        unsure = np.zeros(values.shape, bool)
        if quantity.startswith("intensity_change"):
            limit = float(np.nanquantile(np.abs(values), 0.98)) or 1
            colours: Any = style.DIVERGING.reversed() if rain else style.DIVERGING
            norm, ticks = Normalize(-limit, limit), None
            unsure = ((maps[f"{quantity}_low"] <= 0) & (maps[f"{quantity}_high"] >= 0)).to_numpy()
        else:
            ticks = PERIOD_CLASSES if quantity == "return_period" else RATIO_CLASSES
            colours = style.DIVERGING
            if quantity == "return_period":
                colours = matplotlib.colormaps["GnBu" if rain else "YlOrRd"]
            norm = BoundaryNorm(ticks, colours.N, extend="both")
            values = values.clip(max=wording.NO_NUMBER)
        look: dict[str, Any] = {"cmap": colours, "norm": norm, "zorder": 2}
        if "site" in maps.dims:
            sizes = min(30, 3000 / values.size + 6) * np.where(unsure, 0.35, 1)
            look |= {"edgecolors": style.INK, "linewidths": 0.3, "zorder": 4}
            drawn: Any = ax.scatter(_longitudes(maps), maps["lat"], sizes, values, **look)
        else:
            edges = basemap.edges(maps["lon"]), basemap.edges(maps["lat"])
            drawn = ax.pcolormesh(*edges, values, rasterized=True, **look)
            rows, columns = np.nonzero(unsure)
            size = min(1.2, 60 / max(values.shape))
            ax.plot(
                maps["lon"][columns],
                maps["lat"][rows],
                ".",
                color=style.INK,
                ms=size,
                mew=0,
                rasterized=True,
            )
        basemap.draw_map(ax, *map_window(maps), fill_land=True)
        unit = wording.symbol(maps[quantity].attrs["units"])
        bar = figure.colorbar(
            drawn,
            ax=ax,
            ticks=ticks,
            format="{x:g}",
            location="bottom",
            extend="both",
            shrink=0.8,
            aspect=30,
            pad=0.04,
        )
        bar.set_label(f"{label} ({unit})" if unit else label)
        bar.outline.set_linewidth(0.5)


def _plain_log_axis(ax: Axes) -> None:
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter(lambda value, _: f"{value:,g}")
