"""One number, one place: what a study found, wherever a user reads it."""

import html
import re
import tempfile
from pathlib import Path

from starlette.testclient import TestClient

from swelter.findings import MAX_CAUTIONS
from swelter_flows.web import pages


def plain(text):
    return " ".join(text.split())


def text_of(markup):
    return plain(html.unescape(re.sub("<[^>]+>", " ", markup.replace("<wbr>", ""))))


def assert_same_findings_everywhere(results):
    """The terminal has the first screen; the report, a notebook and the registry have it all."""
    stored = results.findings
    with tempfile.TemporaryDirectory() as scratch:
        site = pages.Site(pages.Links("", "/mlflow", None), Path(scratch))
        served = TestClient(site.app({})).get(f"/studies/{results.models[0].study}")
    assert stored.answers
    for finding in (*stored.answers, *stored.cautions[:MAX_CAUTIONS]):
        assert finding.headline in results.summary
    for markup in (results.report.read_text("utf-8"), results._repr_html_(), served.text):
        shown = text_of(markup)
        for _, finding in stored.in_order():
            assert plain(finding.headline) in shown
