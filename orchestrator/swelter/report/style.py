"""One look for every figure: Okabe and Ito's colour-blind-safe palette, at a journal's sizes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
SKY, PURPLE, YELLOW = "#56B4E9", "#CC79A7", "#F0E442"
INK, GREY, PALE = "#1f2933", "#7b8794", "#e4e7eb"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, INK)
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
DIVERGING = ListedColormap(matplotlib.colormaps["RdBu_r"](np.linspace(0.09, 0.91, 255)))
"""Red for positive values and blue for negative ones, never so dark as to hide a coast."""

WIDTH = 7.1
"""Inches: the 180 mm of a two-column figure."""
PICTURE_WIDTH = 4.9
"""Inches: the widest figure whose labels can be read when a phone shows it whole."""
DPI = 200

_SETTINGS: dict[Any, Any] = {
    "font.size": 8,
    "text.color": INK,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.edgecolor": INK,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 8.5,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # a fixed place spares measuring every tick label on each draw
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": PALE,
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "legend.handlelength": 1.6,
    "legend.columnspacing": 1.4,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    **{
        f"{axis}tick.{key}": value
        for axis in "xy"
        for key, value in {
            "color": INK,
            "labelsize": 7,
            "major.width": 0.6,
            "major.size": 2.5,
        }.items()
    },
}
_one_at_a_time = threading.RLock()


@contextmanager
def styled(*, use_rcparams: bool = False) -> Iterator[None]:
    """Apply the style in place of the user's own settings, unless those are asked for."""
    with _one_at_a_time, matplotlib.rc_context():
        if not use_rcparams:
            matplotlib.rcdefaults()
            matplotlib.rcParams.update(_SETTINGS)
        matplotlib.rcParams["text.parse_math"] = False  # a user's "$" stays a dollar
        yield


def panels(figure: Figure, count: int, columns: int = 3, **shared: Any) -> list[Axes]:
    """Return ``count`` axes in rows of at most ``columns``. ``shared`` goes to ``subplots``."""
    columns = min(columns, count)
    axes = list(np.ravel(figure.subplots(-(-count // columns), columns, **shared)))
    for spare in axes[count:]:
        spare.remove()
    return axes[:count]


def title_panels(axes: list[Axes], titles: list[str]) -> None:
    """Title each panel, with a letter if there are several."""
    for position, (ax, title) in enumerate(zip(axes, titles, strict=True)):
        lettered = 1 < len(axes) <= 26
        ax.set_title(f"({chr(ord('a') + position)}) {title}" if lettered else title)


def legend_below(figure: Figure, *axes: Axes, columns: int = 6) -> None:
    """Put one legend under the figure, with each label of these axes once."""
    entries = {
        label: handle
        for ax in axes
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)
