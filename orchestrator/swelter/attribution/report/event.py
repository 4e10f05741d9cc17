"""The case study of some days: the paper's Figures 8 and 9."""

import re
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from swelter.attribution.report import words
from swelter.attribution.report.case import mean_totals
from swelter.attribution.report.degrees import draw_stacked
from swelter.attribution.skill import CUT
from swelter.report import maps, style
from swelter.report.plot import Plot

STANDARD_GRAVITY = 9.80665
MAX_MARKED_DAYS = 45
MAX_TICKS = 10


def daily(event: xr.Dataset) -> pd.DataFrame:
    """Return what was observed and predicted on each day."""
    variable = words.Target.of(event.attrs).variable
    names = {"observed": variable, "standardised": f"{variable}_anomaly"}
    names |= {n: n for n in ("threshold", "extreme", "probability", "calibrated_probability")}
    return pd.DataFrame({column: event[name].to_series() for column, name in names.items()})


def peak_day(event: xr.Dataset) -> pd.Timestamp:
    """Return the hottest day, or the coldest; with no observation, the likeliest to be extreme."""
    days = daily(event)
    if days["observed"].isna().all():
        return days["probability"].idxmax()
    return (words.Target.of(event.attrs).sign * days["observed"]).idxmax()


def format_day(day: pd.Timestamp) -> str:
    """Return ``4 August 2003``."""
    return f"{day.day} {day.month_name()} {day.year}"


def _mapped_field(event: xr.Dataset) -> str:
    """Return the field that mattered most over the period, or the first if they are pooled."""
    fields = event["field"].to_numpy().tolist()
    return str(mean_totals(event).abs().mean().reindex(fields).fillna(0).idxmax())


def _lag(field: str) -> str:
    days = int(field.partition("_lag")[2] or 1)
    return f"{words.counted(days, 'day')} earlier" if days else "the same day"


def _contour_units(field: str) -> tuple[float, str]:
    """Return the factor that puts a field in a weather chart's units, and what it then is."""
    name = field.partition("_lag")[0]
    if re.fullmatch(r"g\d+", name):
        return 1 / STANDARD_GRAVITY, "geopotential height in metres"
    return (0.01, "pressure in hPa") if name == "psl" else (1, "the field in its own units")


def degrees_plot(degrees: pd.DataFrame, target: words.Target) -> Plot:
    """Return the figure of each day's anomaly and its parts, from a column for each."""
    caption = (
        f"The anomaly of the {target.quantity} from the {target.reference_years} normal, and its "
        "parts. A day without a dot was not observed."
    )
    return Plot(
        "event-degrees", partial(draw_degrees, degrees=degrees, units=target.units), caption
    )


def draw_degrees(figure: Figure, degrees: pd.DataFrame, units: str) -> None:
    """Draw a stack of parts for each day."""
    (ax,) = style.panels(figure, 1)
    draw_stacked(ax, degrees, units)
    _date_ticks(ax, degrees)
    style.legend_below(figure, ax, columns=7)


def event_plot(event: xr.Dataset, path: Path) -> Plot:
    """Return the figure of the case study in ``path``, which ``event`` has open."""
    field, peak = _mapped_field(event), peak_day(event)
    label = words.feature_label(field)
    caption = (
        "(a) Each input's SHAP value, averaged over the networks, with fields summed over the grid;"
        " shading is the observed anomaly. Below, orange marks the days observed and "
        "predicted to be extreme, and grey the others; a gap is a day without data. "
    )
    if "maps" in event:
        caption += f"(b) The SHAP values of {label} for the peak, {format_day(peak)}. (c) The"
    else:
        caption += f"(b) For the peak, {format_day(peak)}, the"
    caption += (
        f" standardised anomaly of {label} that the model was given, which is of "
        f"{_lag(field)}. Contours are "
        f"{_contour_units(field)[1]}; the dot is the site."
    )
    shape = maps.height_over_width(maps.extent(event["lat"]), maps.extent(event["lon"]))
    height = 4.3 + min(3 * shape, 3)
    return Plot("event", partial(draw_event, path=path), caption, height)


def draw_event(figure: Figure, path: Path) -> None:
    """Draw the SHAP values through time, and the maps of the peak day."""
    with xr.open_dataset(path) as event:
        rows = figure.add_gridspec(2, height_ratios=[3.1, figure.get_figheight() - 3.1])
        top, bottom = figure.add_subfigure(rows[0]), figure.add_subfigure(rows[1])
        ax, strip = top.subplots(2, sharex=True, height_ratios=[7, 1])
        _draw_course(ax, event)
        _draw_labels(strip, daily(event))

        field, peak = _mapped_field(event), peak_day(event)
        day, label = event.sel(time=peak, field=field), words.feature_label(field)
        shown = {
            "maps": (f"SHAP values of {label} for {format_day(peak)}", "SHAP value (log-odds)"),
            "anomaly": (f"Anomaly of {label}, {_lag(field)}", "Anomaly (s.d.)"),
        }
        shown = {name: text for name, text in shown.items() if name in event}
        axes = list(np.atleast_1d(bottom.subplots(1, len(shown))))
        for panel, (name, (_, units)) in zip(axes, shown.items(), strict=True):
            values = day[name].where(day["masked"] == 0)
            mesh = maps.draw_field(panel, values, maps.colour_limit(values))
            _draw_contours(panel, day["raw"] * _contour_units(field)[0])
            maps.mark_site(panel, event.attrs["site_lat"], event.attrs["site_lon"])
            maps.colour_bar(mesh, [panel], units, width=0.8 if len(axes) > 1 else 0.4)
    titles = ["What raised the risk, day by day", *(title for title, _ in shown.values())]
    style.title_panels([ax, *axes], titles)


def _draw_course(ax: Axes, event: xr.Dataset) -> None:
    # Days that were not explained break the lines.
    totals = mean_totals(event).asfreq("D")
    anomaly = daily(event)["standardised"].asfreq("D")
    heat = ax.twinx()
    heat.fill_between(anomaly.index, anomaly, color=style.ORANGE, alpha=0.22, lw=0)
    heat.set_ylabel("Observed anomaly (s.d.), shaded")
    heat.spines["right"].set_visible(True)
    ax.set(zorder=1, facecolor="none", ylabel="SHAP value (log-odds)")

    drivers = event["driver"].to_numpy()
    lines = {driver: cycle(("-", "--", ":", "-.")) for driver in drivers}
    size = 3.2 if len(totals) <= MAX_MARKED_DAYS else 1.5
    for feature, driver, marker in zip(totals, drivers, cycle(style.MARKERS)):
        line = next(lines[driver])
        colour, label = words.driver_colour(driver), words.feature_label(feature)
        ax.plot(totals[feature], ls=line, marker=marker, ms=size, color=colour, label=label)
    ax.axhline(0, color=style.INK, lw=0.5)
    ax.axvline(peak_day(event), color=style.GREY, lw=0.6, ls=":")
    ax.tick_params(axis="x", length=0)
    _align_zeros(ax, heat)
    ax.legend(
        loc="upper left", bbox_to_anchor=(1.09, 1), ncols=1 + len(drivers) // 14, handlelength=2.6
    )


def _align_zeros(*axes: Axes) -> None:
    """Stretch some y axes so that their zeros are level."""
    limits = np.array([ax.get_ylim() for ax in axes])
    reach = np.abs(limits).max(axis=1, keepdims=True)
    common = np.array([(limits / reach).min(), (limits / reach).max()])
    for ax, scale in zip(axes, reach, strict=True):
        ax.set_ylim(*(common * scale))


def _draw_labels(ax: Axes, days: pd.DataFrame) -> None:
    rows = {"predicted": days["probability"] > CUT, "observed": days["extreme"].dropna() == 1}
    for row, extreme in enumerate(rows.values()):
        colours = [style.ORANGE if hot else style.PALE for hot in extreme]
        ax.bar(extreme.index, 0.8, 0.9, row - 0.4, color=colours)
    half = pd.Timedelta(hours=12)
    ax.set(xlim=(days.index[0] - half, days.index[-1] + half), ylim=(-0.5, 1.5))
    ax.set_yticks([0, 1], rows)
    ax.tick_params(axis="y", length=0)
    ax.spines[:].set_visible(False)
    _date_ticks(ax, days)


def _date_ticks(ax: Axes, days: pd.DataFrame) -> None:
    every = days.asfreq("D").index
    ticks = every[:: -(-len(every) // MAX_TICKS)]
    one_year = every[0].year == every[-1].year
    ax.set_xticks(ticks, [f"{d.day} {d:%b}" + ("" if one_year else f"\n{d.year}") for d in ticks])


def _draw_contours(ax: Axes, field: xr.DataArray) -> None:
    if min(field.shape) > 1 and field.notnull().any():
        values = field.transpose("lat", "lon")
        lines = ax.contour(
            field["lon"], field["lat"], values, 7, colors=style.INK, linewidths=0.6, linestyles="--"
        )
        for label in ax.clabel(lines, fmt="%g", fontsize=6):
            label.set(zorder=4, bbox={"fc": "white", "alpha": 0.7, "lw": 0, "pad": 0.6})
