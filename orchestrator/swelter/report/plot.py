"""A figure described as a job that any process can draw."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from swelter.report.style import DPI, WIDTH, styled
from swelter.util.files import atomically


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

    def figure(self) -> Figure:
        """Return the figure, drawn and laid out."""
        with styled():
            figure = Figure((self.width, self.height), DPI)
            FigureCanvasAgg(figure)
            # Laid out once here, and not again for each file format.
            layout = ConstrainedLayoutEngine(w_pad=0.06, h_pad=0.05, wspace=0.04)
            figure.set_layout_engine(layout)
            self.draw(figure)
            layout.execute(figure)
            figure.set_layout_engine(None)
        return figure


def save(plot: Plot, folder: Path) -> None:
    """Draw a plot, and write it into a folder as PNG and PDF."""
    with styled():
        figure = plot.figure()
        with atomically(folder / f"{plot.name}.png") as path:
            figure.savefig(path, pil_kwargs={"compress_level": 4})
        with atomically(folder / f"{plot.name}.pdf") as path:
            figure.savefig(path, metadata={"CreationDate": None})
