"""A self-contained HTML page, with the answer first. Every piece of text on it is escaped."""

import base64
import dataclasses
import html
import json
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from swelter.extension import Source
from swelter.extension.catalogue import Catalogue
from swelter.extension.source import Credit
from swelter.findings import ANSWERS, CAUTIONS, MAX_CAUTIONS, ReportSummary
from swelter.findings import Finding as Finding
from swelter.report.plot import Plot, save
from swelter.report.style import WIDTH
from swelter.util.files import atomically
from swelter.versions import Version

RunMap = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""Like the built-in `map`; an executor's ``map`` draws the figures in its processes."""

FIGURES = "figures"
MAX_EMBEDDED = 300
"""Further figures are only named, or a browser could not open the page."""
MAX_NAMED_VERSIONS = 2
_REGISTERED = '<span id="registered"></span>'
MISSING = "\N{EN DASH}"

log = logging.getLogger(__name__)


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
class Page:
    """A report: a first screen with the answer, and below it sections that fold.

    The first section holds further findings. Without ``answers``, the sections lie open.
    """

    title: str
    """The question and the place."""
    subtitle: str
    sections: Sequence[Section]
    banner: str = ""
    """What nobody may miss, such as that the data are synthetic."""
    footer: str = ""
    _: KW_ONLY
    answers: Sequence[Finding] = ()
    """The answer in a sentence; or one for each of a few places. Their details fold."""
    picture: Plot | None = None
    """The answer's figure. A phone shows it whole, so it is at most `PICTURE_WIDTH` wide."""
    cautions: Sequence[Finding] = ()
    """What changes how to read the answer, the gravest first. All but `MAX_CAUTIONS` fold."""
    variant: str = ""
    """The variant whose numbers the answers give."""
    credits: Sequence[Credit] = ()
    """By default those of the sources in the ``provenance.json`` beside the page."""
    on_request: Mapping[str, Callable[[], Plot]] = field(default_factory=dict)
    """By name, figures that only `Results.figure` draws, such as one place's among many."""

    def blocks(self) -> Iterator[Block]:
        """Yield every block in reading order."""
        picture = [self.picture] if self.picture else []
        return walk([*self.answers, *self.cautions, *picture, *self.sections])

    def plots(self) -> dict[str, Plot]:
        """Return the page's figures by name, in reading order."""
        return {block.name: block for block in self.blocks() if isinstance(block, Plot)}

    def summary(self) -> ReportSummary:
        """Return the first screen, and the findings of the first section."""
        findings = {ANSWERS: list(self.answers), CAUTIONS: list(self.cautions)}

        def collect(blocks: Sequence[Block], heading: str) -> None:
            for block in blocks:
                if isinstance(block, Finding):
                    findings.setdefault(heading, []).append(block)
                elif isinstance(block, Section):
                    collect(block.blocks, block.title)

        for section in self.sections[:1]:
            collect(section.blocks, section.title if self.answers else ANSWERS)
        return ReportSummary(
            self.title,
            self.subtitle,
            self.banner,
            {heading: group for heading, group in findings.items() if group},
            self.variant,
            self.picture.name if self.picture else "",
            tuple(self.credits),
        )

    def overview(self, summary: ReportSummary, contents: Mapping[str, Sequence[str]]) -> str:
        """Return stored findings as a piece of HTML for a notebook, above some lists of names."""
        template = templates().get_template("overview.html")
        return template.render(summary=summary, contents=contents)


def credits_of(sources: Iterable[Source | type[Source]]) -> list[Credit]:
    """Return the credits that some sources ask for, each once."""
    return list(dict.fromkeys(source.credit for source in sources if source.credit))


def _credits_in(folder: Path) -> list[Credit]:
    """Return the credits of the installed sources that a folder of results came from."""
    if not (path := folder / "provenance.json").exists():
        return []
    used = {(each["kind"], each["name"]) for each in json.loads(path.read_bytes())["plugins"]}
    plugins = (each.plugin for each in Catalogue().installed)
    return credits_of(p for p in plugins if issubclass(p, Source) and (p.kind, p.name) in used)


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
    undrawable = run_map(partial(save, folder=folder), list(plots.values()))
    page = dataclasses.replace(page, credits=page.credits or _credits_in(path.parent))
    if texts := sorted({text for each in undrawable for text in each or ()}):
        note = (
            f"No installed font has the letters of “{texts[0]}”, so figures show boxes for them. "
            "Install one, such as Noto Sans, and delete matplotlib's font cache."
        )
        log.warning("%s", note)
        page = dataclasses.replace(page, footer=f"{note} {page.footer}".strip())
    _remove_stale_figures(path, keep=set(plots))

    def embedded(plot: Plot) -> str:
        return base64.b64encode((folder / f"{plot.name}.png").read_bytes()).decode()

    environment = templates()
    environment.filters["embedded"] = embedded
    text = environment.get_template("page.html").render(
        page=page,
        version=version("swelter"),
        full_width=WIDTH,
        max_embedded=MAX_EMBEDDED,
        max_cautions=MAX_CAUTIONS,
    )
    with atomically(path) as temporary:
        temporary.write_text(text, encoding="utf-8")
    page.summary().write(path.parent)
    return path


def with_versions(page: str, versions: Sequence[Version]) -> str:
    """Return a page's HTML with the registered versions that it describes named in its header."""
    named = listed(f"{each.name} version {each.version}" for each in versions)
    if len(versions) > MAX_NAMED_VERSIONS:
        numbers = listed(map(str, sorted({each.version for each in versions})))
        named = f"{len(versions):,} models, version {numbers}"
    return page.replace(_REGISTERED, f"Registered as {html.escape(named)}. ", 1)


def _remove_stale_figures(page: Path, keep: set[str]) -> None:
    """Delete what only the page's last edition showed, so that no old result passes for new."""
    if page.exists():
        text = page.read_text(encoding="utf-8")
        named = map(html.unescape, re.findall(rf"<code>{FIGURES}/([^</]+)\.pdf<", text))
        for name in {Path(name).name for name in named} - keep:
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
