import shutil

import pandas as pd
import pytest

from browsing import PHONE, dead_links, page_in_browser, sticks_out
from swelter.report import page as report
from swelter.report.page import Finding, Page, Section, Table, write_page
from swelter.report.plot import Plot
from swelter.report.style import WIDTH

LABEL_POINTS = 8


def line(figure):
    figure.subplots()


@pytest.fixture(scope="module")
def mailed(tmp_path_factory):
    """A report, open on a phone, without the folder that it was written into."""
    wide = Table(pd.DataFrame({f"column {n}": ["1.23 (0.45 to 6.78)"] for n in range(9)}), "Wide.")
    sections = [
        Section("Findings", [Finding("Warm.", "a-site-with-no-spaces-in-its-long-name" * 3)]),
        Section("Figures", [Plot("shown", line, "Shown."), Plot("beyond", line, "Beyond.")]),
        Section("Tables", [wide]),
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(report, "MAX_EMBEDDED", 1)
        written = write_page(Page("A", "B", sections), tmp_path_factory.mktemp("a") / "report.html")
    alone = tmp_path_factory.mktemp("inbox") / "report.html"
    with page_in_browser() as page:
        page.set_viewport_size(PHONE)
        page.goto(shutil.copyfile(written, alone).as_uri())
        yield page


def test_a_report_that_is_mailed_alone_has_no_dead_links(mailed):
    assert mailed.locator("a").count()
    assert not dead_links(mailed)
    assert "Not on this page; see: figures/beyond.pdf" in mailed.inner_text("main")


def test_a_figures_labels_can_be_read_on_a_phone(mailed):
    pixels_a_point = mailed.locator("img").bounding_box()["width"] / (WIDTH * 72)
    assert LABEL_POINTS * pixels_a_point >= 9.5
    assert not sticks_out(mailed)
