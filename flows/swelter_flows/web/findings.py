"""The findings at the top of a stored report, as plain text.

It is read from the report itself, so the front page says what the report says, whichever release
wrote it. No markup comes along: the report may be from someone else's bundle.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path

from swelter.report.page import Finding

CHUNK = 1 << 16


@dataclass
class ReportSummary:
    """What a report begins with."""

    title: str = ""
    subtitle: str = ""
    banner: str = ""
    findings: dict[str, list[Finding]] = field(default_factory=lambda: defaultdict(list))
    """By the heading that they stand under, such as a site's name. The first may be empty."""

    def in_order(self) -> list[tuple[str, Finding]]:
        """Return each finding after its heading."""
        return [(heading, each) for heading, own in self.findings.items() for each in own]


def read_opening(report: Path) -> ReportSummary:
    """Return the header and the findings of a page that `swelter.report.page` wrote."""
    parser = _Parser()
    with report.open(encoding="utf-8", errors="replace") as stream:
        while not parser.done and (text := stream.read(CHUNK)):  # the rest is mostly figures
            parser.feed(text)
    return parser.opening


class _Parser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.opening, self.done = ReportSummary(), False
        self._heading = self._text = self._bold = ""
        self._classes: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag != "strong":
            self._text = self._bold = ""
            self._classes = (dict(attrs).get("class") or "").split()

    def handle_data(self, data: str) -> None:
        self._text += data

    def handle_endtag(self, tag: str) -> None:
        text = self._text.strip()
        if self.done or tag == "section":
            self.done = True
        elif tag == "h1":
            self.opening.title = text
        elif tag in ("h3", "h4", "summary"):
            self._heading = text
        elif tag == "details":
            self._heading = ""
        elif tag == "strong":
            self._bold, self._text = text, ""
        elif tag == "p":
            self._paragraph(text)

    def _paragraph(self, text: str) -> None:
        findings = self.opening.findings
        match self._classes:
            case ["subtitle"]:
                self.opening.subtitle = text
            case ["banner"]:
                self.opening.banner = text
            case ["finding", "result" | "caution" | "failure" as tone]:
                findings[self._heading].append(Finding(self._bold, text, tone))
