"""The figures' fonts: DejaVu Sans, which matplotlib ships, and the machine's for other scripts.

Each PDF embeds the letters that it uses. Finding them among the whole font's 6,000 would take as
long as drawing the figure, so saved figures try a subset of Latin and Greek letters first.
"""

import logging
from functools import cache
from pathlib import Path

import matplotlib
from fontTools import subset
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, findfont, fontManager, get_font
from matplotlib.text import Text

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


def add_fallbacks(figure: Figure) -> None:
    """Give each text of a figure the further fonts that its script needs."""
    for text in figure.findobj(Text):
        if fallbacks := sorted(font for font in _fonts_for(text) if font and font != WHOLE):
            text.set_fontfamily([*text.get_fontfamily(), *fallbacks])


def undrawable(figure: Figure) -> list[str]:
    """Return the texts of a figure that have a letter which no installed font has."""
    return [text.get_text() for text in figure.findobj(Text) if None in _fonts_for(text)]


def _fonts_for(text: Text) -> set[str | None]:
    return {_font_with(c) for c in text.get_text() if c.isprintable() and not c.isascii()}


@cache
def _font_with(letter: str) -> str | None:
    """Return the family of an installed font that has a letter, preferring a plain sans-serif."""
    upright = [font for font in fontManager.ttflist if (font.style, font.weight) == ("normal", 400)]
    upright.sort(key=lambda font: (font.name != WHOLE, "Sans" not in font.name, font.name))
    for font in upright:
        # Last Resort has a box for every letter.
        is_real = Path(font.fname).exists() and "Last Resort" not in font.name
        if is_real and get_font(font.fname).get_char_index(ord(letter)):
            return font.name
    return None
