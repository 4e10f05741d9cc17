"""The maps of a forecast on a grid, with a panel for each lead."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure

from swelter.report import maps, style

COLUMNS = 4
LEAST_CHANCE = 40
"""Percent. Below it no third is marked as the likeliest."""
CHANCES = (LEAST_CHANCE, 50, 60, 70, 80, 100)
TERCILES = {
    "p_below": ("Below normal", "Blues"),
    "p_normal": ("Near normal", "Greens"),
    "p_above": ("Above normal", "Reds"),
}
MAX_DOTS = 30
"""Along each side of a map."""


def height(cells: xr.Dataset, width: float = style.WIDTH) -> float:
    """Return the height in inches of a figure of some maps."""
    shape = maps.height_over_width(maps.extent(cells["lat"]), maps.extent(cells["lon"]))
    columns = _columns(cells, width)
    rows = -(-cells.sizes["lead"] // columns)
    return 0.6 + rows * (0.4 + min(0.88 * width / columns * shape, 3))


def draw_anomaly(figure: Figure, latest: xr.Dataset, titles: Sequence[str]) -> None:
    """Map the forecast residual."""
    _draw_signed(figure, latest["latest_forecast"], latest["latest_skilful"], titles, "°C")


def draw_skill(figure: Figure, scores: xr.Dataset, name: str, label: str) -> None:
    """Map one model's ``skill`` or ``rpss``, in percent."""
    titles = [f"Lead {lead}" for lead in scores["lead"].to_numpy()]
    _draw_signed(figure, 100 * scores[name], scores["skilful"], titles, label)


def draw_terciles(figure: Figure, latest: xr.Dataset, titles: Sequence[str]) -> None:
    """Map the probability of the likeliest third, in that third's colour."""
    axes, meshes = _panels(figure, latest, titles), {}
    edges = maps.edges(latest["lon"]), maps.edges(latest["lat"])
    for ax, lead in zip(axes, latest["lead"].to_numpy(), strict=True):
        week = latest.sel(lead=lead).transpose("lat", "lon")
        chances = 100 * np.stack([week[f"latest_{name}"] for name in TERCILES])
        maps.draw_field(ax, 0 * week["latest_forecast"], 1)
        for chance, (label, colours) in zip(chances, TERCILES.values(), strict=True):
            shown = (chance == chances.max(axis=0)) & (chance >= LEAST_CHANCE)
            shades = ListedColormap(colormaps[colours](np.linspace(0.25, 0.85, len(CHANCES) - 1)))
            norm, field = BoundaryNorm(CHANCES, shades.N), np.where(shown, chance, np.nan)
            meshes[label] = ax.pcolormesh(*edges, field, cmap=shades, norm=norm, rasterized=True)
        _dot_unskilled(ax, week["latest_skilful"])
    bars = figure.subfigs[1].subplots(1, len(meshes))
    for bar, (label, mesh) in zip(bars, meshes.items(), strict=True):
        figure.colorbar(mesh, bar, orientation="horizontal", label=f"{label} (%)")
        bar.set_box_aspect(0.05)


def _draw_signed(
    figure: Figure, field: xr.DataArray, skilful: xr.DataArray, titles: Sequence[str], label: str
) -> None:
    axes = _panels(figure, field.to_dataset(name="field"), titles)
    # One odd cell must not wash out the others.
    limit = float(np.nanquantile(np.abs(field), 0.99)) or 1.0
    for ax, lead in zip(axes, field["lead"].to_numpy(), strict=True):
        mesh = maps.draw_field(ax, field.sel(lead=lead), limit)
        _dot_unskilled(ax, skilful.sel(lead=lead))
    bar = figure.subfigs[1].subplots(1, 3, width_ratios=(1, 2, 1))
    for spare in bar[::2]:
        spare.set_axis_off()
    figure.colorbar(mesh, bar[1], orientation="horizontal", label=label, extend="both")
    bar[1].set_box_aspect(0.03)


def _columns(cells: xr.Dataset, width: float) -> int:
    shape = maps.height_over_width(maps.extent(cells["lat"]), maps.extent(cells["lon"]))
    return min(COLUMNS if shape > 0.8 and width >= style.WIDTH else 2, cells.sizes["lead"])


def _panels(figure: Figure, cells: xr.Dataset, titles: Sequence[str]) -> list[Axes]:
    """Return an axes for each lead, above a strip for the colour bars."""
    figure.subfigures(2, height_ratios=(figure.get_figheight() - 0.55, 0.55))
    above = cast(Figure, figure.subfigs[0])  # it makes axes as a figure does
    columns = _columns(cells, figure.get_figwidth())
    axes = style.panels(above, len(titles), columns, sharex=True, sharey=True)
    style.title_panels(axes, list(titles))
    return axes


def _dot_unskilled(ax: Axes, skilful: xr.DataArray) -> None:
    ax.locator_params(nbins=3)
    step = {name: slice(None, None, -(-skilful.sizes[name] // MAX_DOTS)) for name in ("lat", "lon")}
    if max(skilful.shape) > 2 * MAX_DOTS:
        skilful = skilful.isel(step)
    rows, columns = np.nonzero(skilful.transpose("lat", "lon").to_numpy() == 0)
    ax.plot(skilful["lon"][columns], skilful["lat"][rows], ".", color=style.INK, markersize=0.7)
