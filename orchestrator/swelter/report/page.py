"""A self-contained HTML page, findings first. Every piece of text on it is escaped."""

import base64
import html
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote

import jinja2
import pandas as pd
from pydantic import TypeAdapter

from swelter.report.plot import Plot, save
from swelter.report.style import WIDTH
from swelter.util.files import atomically

RunMap = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""Like the built-in `map`; an executor's ``map`` draws the figures in its processes."""

FIGURES = "figures"
FINDINGS = "findings.json"
MAX_EMBEDDED = 300
"""Further figures are only named, or a browser could not open the page."""
MISSING = "\N{EN DASH}"


@dataclass(frozen=True)
class Finding:
    """One thing that the reader should take away."""

    headline: str
    """A short sentence, set in bold."""
    detail: str = ""
    """The evidence, or what follows from it."""
    tone: Literal["result", "caution", "failure"] = "result"


@dataclass(frozen=True)
class Table:
    """A table whose cells are shown as they stand, without the index. Format numbers first."""

    rows: pd.DataFrame
    caption: str
    labels: int = 1
    """How many leading columns name the row. A repeated name is shown once."""
    prose: tuple[str, ...] = ()
    """Columns of words, which are set flush left and may wrap."""

    def body(self) -> Iterator[list[str]]:
        """Yield each row's text, with the names that repeat the row above left blank."""
        above: list[str] = []
        for row in self.rows.itertuples(index=False):
            cells = [MISSING if pd.isna(cell) else str(cell) for cell in row]
            yield [
                ""
                if column < self.labels - 1 and cells[: column + 1] == above[: column + 1]
                else cell
                for column, cell in enumerate(cells)
            ]
            above = cells


@dataclass(frozen=True)
class Section:
    """A heading and what stands under it. A string is a paragraph. An empty one is left out."""

    title: str
    blocks: Sequence["Block"]
    folded: bool = False
    """Shut until the reader opens it; always open in print."""


Block = str | Finding | Table | Plot | Section


@dataclass(frozen=True)
class ReportSummary:
    """A page's header and findings as plain text, which ``findings.json`` beside it holds."""

    title: str = ""
    subtitle: str = ""
    banner: str = ""
    findings: dict[str, list[Finding]] = field(default_factory=dict)
    """By the heading that they stand under, such as a site's name. The first may be empty."""

    def in_order(self) -> list[tuple[str, Finding]]:
        """Return each finding after its heading."""
        return [(heading, each) for heading, group in self.findings.items() for each in group]


def read_summary(folder: Path) -> ReportSummary:
    """Return the summary of the page in a folder. It is empty for pages from before 0.3."""
    path = folder / FINDINGS
    if not path.exists():
        return ReportSummary()
    return TypeAdapter(ReportSummary).validate_json(path.read_bytes())


@dataclass(frozen=True)
class Page:
    """A report. Its first section holds the findings."""

    title: str
    subtitle: str
    sections: Sequence[Section]
    banner: str = ""
    """What nobody may miss, such as that the data are synthetic."""
    footer: str = ""

    def plots(self) -> dict[str, Plot]:
        """Return the figures by name, in reading order."""
        return {block.name: block for block in walk(self.sections) if isinstance(block, Plot)}

    def summary(self) -> ReportSummary:
        """Return the header, and the findings of the first section."""
        findings: dict[str, list[Finding]] = {}

        def collect(blocks: Sequence[Block], heading: str) -> None:
            for block in blocks:
                if isinstance(block, Finding):
                    findings.setdefault(heading, []).append(block)
                elif isinstance(block, Section):
                    collect(block.blocks, block.title)

        for section in self.sections[:1]:
            collect(section.blocks, "")
        return ReportSummary(self.title, self.subtitle, self.banner, findings)

    def overview(self, contents: Mapping[str, Sequence[str]]) -> str:
        """Return the findings as a piece of HTML for a notebook, above some lists of names."""
        findings = [block for block in walk(self.sections[:1]) if isinstance(block, Finding)]
        template = templates().get_template("overview.html")
        return template.render(page=self, findings=findings, contents=contents)


def number(value: float, digits: int = 2, *, signed: bool = False) -> str:
    """Return a number as text, with a true minus sign, and a dash if it is missing."""
    if pd.isna(value):
        return MISSING
    # A signed bound keeps its sign when it rounds to zero: a verdict may hang on it.
    return f"{value:{'+' if signed else 'z'},.{digits}f}".replace("-", "\N{MINUS SIGN}")


def listed(words: Iterable[str]) -> str:
    """Return ``a, b and c``."""
    *most, last = words
    return f"{', '.join(most)} and {last}" if most else last


def walk(blocks: Iterable[Block]) -> Iterator[Block]:
    """Yield every block in reading order, those inside sections too."""
    for block in blocks:
        yield block
        if isinstance(block, Section):
            yield from walk(block.blocks)


def write_page(page: Page, path: Path, run_map: RunMap = map) -> Path:
    """Write a page to ``path``, with ``figures/`` and ``findings.json`` beside it."""
    folder = path.parent / FIGURES
    plots = page.plots()
    list(run_map(partial(save, folder=folder), list(plots.values())))
    _remove_stale_figures(path, keep=set(plots))

    def embedded(plot: Plot) -> str:
        return base64.b64encode((folder / f"{plot.name}.png").read_bytes()).decode()

    environment = templates()
    environment.filters["embedded"] = embedded
    text = environment.get_template("page.html").render(
        page=page, full_width=WIDTH, max_embedded=MAX_EMBEDDED
    )
    with atomically(path) as temporary:
        temporary.write_text(text, encoding="utf-8")
    with atomically(path.with_name(FINDINGS)) as temporary:
        temporary.write_bytes(TypeAdapter(ReportSummary).dump_json(page.summary(), indent=1))
    return path


def _remove_stale_figures(page: Path, keep: set[str]) -> None:
    """Delete what only the page's last edition showed, so that no old result passes for new."""
    if page.exists():
        text = page.read_text(encoding="utf-8")
        named = map(html.unescape, re.findall(rf"<code>{FIGURES}/([^</]+)\.pdf<", text))
        linked = map(unquote, re.findall(rf'href="{FIGURES}/([^"/]+)\.pdf"', text))  # up to 0.1
        for name in {Path(name).name for name in (*named, *linked)} - keep:
            for suffix in ("png", "pdf"):
                (page.parent / FIGURES / f"{name}.{suffix}").unlink(missing_ok=True)


def templates(*packages: str) -> jinja2.Environment:
    """Return the report's templates, with those of some other packages. They escape all text."""
    loaders = [jinja2.PackageLoader(package) for package in (*packages, "swelter.report")]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment
