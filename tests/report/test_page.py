import pickle
import warnings
from functools import partial

import matplotlib
import numpy as np
import pandas as pd
import pytest

from swelter.report import font, maps
from swelter.report.page import Finding, Page, Section, Table, number, write_page
from swelter.report.plot import Plot

HOSTILE = r"<script>alert(1)</script> $\frac{$ & co"


def line(figure, title):
    figure.subplots().set_title(title)


def plot(name, title="A line"):
    return Plot(name, partial(line, title=title), title, height=1, width=3)


def page_of(*blocks):
    return Page(HOSTILE, HOSTILE, [Section(HOSTILE, blocks)], HOSTILE, HOSTILE)


def test_a_users_text_stays_text_on_the_page_and_in_figures(tmp_path):
    table = Table(pd.DataFrame({HOSTILE: [HOSTILE]}), HOSTILE)
    folded = Section(HOSTILE, [HOSTILE], folded=True)
    page = page_of(Finding(HOSTILE, HOSTILE), table, plot("São Paulo.base", HOSTILE), folded)
    html = write_page(page, tmp_path / "report.html").read_text()
    assert "<script" not in html
    assert html.count("&lt;script&gt;") == 15
    assert 'src="data:image/png;base64,iVBOR' in html
    assert (tmp_path / "figures" / "São Paulo.base.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.filterwarnings("error:Glyph")
def test_a_name_outside_the_slim_font_is_still_drawn(tmp_path):
    write_page(page_of(plot("a", "Ереван, CO₂")), tmp_path / "report.html")
    assert b"/Type3" not in (tmp_path / "figures" / "a.pdf").read_bytes()


@pytest.mark.filterwarnings("error:Glyph")
def test_letters_that_no_font_has_are_named_once(tmp_path, caplog):
    rare = "\N{CYPRO-MINOAN SIGN CM001}"
    html = write_page(page_of(plot("a", rare), plot("b", "Ереван")), tmp_path / "report.html")
    said = f"No installed font has the letters of “{rare}”"
    assert said in html.read_text("utf-8")
    assert caplog.text.count(said) == 1


def test_a_letter_outside_dejavu_sans_is_taken_from_another_font():
    figure = plot("a", "\N{HIRAGANA LETTER NO}").figure()  # of matplotlib's fonts, only STIX has it
    with warnings.catch_warnings(action="error"):
        figure.canvas.draw()
    assert not font.undrawable(figure)


def test_each_figure_is_one_picklable_job_and_the_users_settings_are_untouched(tmp_path):
    jobs = []

    def elsewhere(function, plots):
        jobs.extend(plots)
        return [pickle.loads(pickle.dumps(partial(function, job)))() for job in plots]

    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        write_page(page_of(plot("a"), plot("b"), plot("a")), tmp_path / "report.html", elsewhere)
        assert matplotlib.rcParams["font.size"] == 30
    assert [job.name for job in jobs] == ["a", "b"]


def test_a_rerun_removes_its_own_old_figures_and_nothing_else(tmp_path):
    write_page(page_of(plot("old één"), plot("kept")), tmp_path / "report.html")
    (tmp_path / "figures" / "mine.png").touch()
    write_page(page_of(plot("kept")), tmp_path / "report.html")
    assert {p.name for p in (tmp_path / "figures").iterdir()} == {
        "kept.png",
        "kept.pdf",
        "mine.png",
    }


def test_tables_show_a_repeated_name_once_and_a_dash_for_nothing():
    rows = pd.DataFrame({"site": ["a", "a", "b"], "variant": ["x", "x", "x"], "v": [1, None, 2]})
    body = list(Table(rows, "", labels=2).body())
    assert [row[:2] for row in body] == [["a", "x"], ["", "x"], ["b", "x"]]
    assert body[1][2] == number(np.nan)
    assert number(-0.001) == "0.00"
    assert number(-0.001, signed=True) == "\N{MINUS SIGN}0.00"


@pytest.mark.parametrize(
    ("lat", "lon", "cape"),
    [
        ((35, 45), (-10, 5), (-8.99, 37.02)),  # Cape St Vincent
        ((35, 45), (350, 365), (351.01, 37.02)),
        ((10, 70), (150, 240), (204.32, 18.91)),  # Ka Lae, Hawaii
        ((-50, -30), (-200, -170), (-181.45, -37.69)),  # East Cape, New Zealand
    ],
)
def test_coasts_are_in_place_in_any_longitude_convention(lat, lon, cape):
    assert np.nanmin(np.hypot(*(maps.coastline(lat, lon) - cape).T)) < 0.25


def test_the_date_line_is_not_drawn_as_a_coast_across_siberia():
    line = maps.coastline((60, 75), (160, 200))
    along_the_meridian = (line[1:, 0] == 180) & (line[:-1, 0] == 180)
    assert np.nanmin(np.abs(line[:, 0] - 180)) == 0
    assert not along_the_meridian.any()
    assert [maps.format_lon(lon) for lon in (170, 180, 240, 360)] == [
        "170°E",
        "180°",
        "120°W",
        "0°",
    ]
