"""A figure described as a job that any process can draw."""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from swelter.report import font
from swelter.report.style import DPI, WIDTH, styled
from swelter.util.files import atomically
from swelter.util.reductions import numpy_reductions

SCREEN_DPI = 130


@dataclass(frozen=True)
class Plot:
    """A figure that is yet to be drawn.

    Examples
    --------
    ``Plot("skill", partial(draw_skill, table=skill), "RMSE by lead.", height=2.6)``
    """

    name: str
    """Of its files, without a suffix. Plots with one name are one figure, and are drawn once."""
    draw: Callable[[Figure], None]
    """Draws on an empty figure. To be picklable: a `functools.partial` of a module's function."""
    caption: str
    height: float = 2.6
    """Inches."""
    width: float = WIDTH

    def figure(self, *, use_rcparams: bool = False) -> Figure:
        """Return the figure, in swelter's style or in that of matplotlib's current settings."""
        with styled(use_rcparams=use_rcparams), numpy_reductions():
            figure = _NotebookFigure((self.width, self.height), DPI)
            FigureCanvasAgg(figure)
            figure.set_layout_engine(ConstrainedLayoutEngine(w_pad=0.06, h_pad=0.05, wspace=0.04))
            self.draw(figure)
            font.add_fallbacks(figure)
        return figure


class _NotebookFigure(Figure):
    """Shows itself in a notebook that has not imported pyplot."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=SCREEN_DPI)
        return image.getvalue()


def save(plot: Plot, folder: Path) -> list[str]:
    """Write a plot into a folder as PNG and PDF. Return its texts that no font can draw."""
    with styled(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the page says it, and only once
        matplotlib.rcParams["font.family"] = font.families()
        figure = plot.figure(use_rcparams=True)
        if layout := figure.get_layout_engine():  # once here, and not again for each file format
            layout.execute(figure)
            figure.set_layout_engine(None)
        with atomically(folder / f"{plot.name}.png") as path:
            figure.savefig(path, pil_kwargs={"compress_level": 4})
        with atomically(folder / f"{plot.name}.pdf") as path:
            figure.savefig(path, metadata={"CreationDate": None})
    return font.undrawable(figure)
