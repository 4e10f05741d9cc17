"""The saved figures' font: the Latin and Greek letters of DejaVu Sans, which matplotlib ships.

Each PDF embeds the letters that it uses. Finding them among the whole font's 6,000 would take as
long as drawing the figure. The font is added to matplotlib's list when a figure is first saved.
"""

import logging
from functools import cache
from pathlib import Path

import matplotlib
from fontTools import subset
from matplotlib.font_manager import FontEntry, findfont, fontManager

from swelter.util.files import atomically

WHOLE, SLIM = "DejaVu Sans", "DejaVu Slim"
LETTERS = (*range(0x20, 0x180), *range(0x391, 0x3CA), *map(ord, "₂\N{MINUS SIGN}\N{EN DASH}"))


@cache
def families() -> list[str]:
    """Return ``font.family``: the slim font, and the whole one for any other letter."""
    logging.getLogger("fontTools").setLevel(logging.ERROR)  # dozens of lines for each PDF
    path = Path(matplotlib.get_cachedir(), "swelter-slim-1.ttf")
    if not path.exists():
        options = subset.Options(layout_features=["kern"], notdef_outline=True)
        subsetter = subset.Subsetter(options)
        subsetter.populate(unicodes=LETTERS)
        with subset.load_font(findfont(WHOLE), options) as font, atomically(path) as temporary:
            subsetter.subset(font)
            font.save(temporary)
    fontManager.ttflist.append(FontEntry(fname=str(path), name=SLIM, size="scalable"))
    return [SLIM, WHOLE]
