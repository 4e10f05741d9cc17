"""The results of a study of any kind: a folder of tables, SHAP values and figures."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd
import xarray as xr

from swelter.errors import StudyError
from swelter.findings import ReportSummary, read_summary
from swelter.installed_kinds import DEFAULT_KIND, load_kind
from swelter.options import did_you_mean
from swelter.study.document import read_document
from swelter.tables import read_table
from swelter.versions import Version

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from swelter.report.page import Page

MAX_LISTED = 40
PLACES = ("site", "region")
PAGES = ("report.html", "comparison.html", "event.html")


class Case(NamedTuple):
    """One site or region in one variant of a study."""

    place: str
    variant: str

    def __str__(self) -> str:
        return f"{self.place} ({self.variant})"


@dataclass(frozen=True, repr=False)
class Results:
    """A folder of result files. A notebook shows its findings, and what it holds.

    `swelter.run` and `swelter.open_results` return it. Only the first knows `models`,
    `failures`, `computed` and `summary`.
    """

    folder: Path
    """Where the result files are."""
    models: Sequence[Version] = ()
    """The models that the run registered, or found registered."""
    failures: Mapping[Case, Exception] = field(default_factory=dict)
    """Why each site or variant that has no results failed."""
    computed: Mapping[str, int] = field(default_factory=dict)
    """For each stage, how many of its tasks were not found in the cache."""
    summary: str = ""
    """What the command ``swelter run`` prints of the results."""

    @functools.cached_property
    def kind(self) -> str:
        """The kind of study."""
        study = self.folder / "study.yaml"
        return str((read_document(study) if study.exists() else {}).get("kind", DEFAULT_KIND))

    @property
    def report(self) -> Path:
        """The HTML report."""
        pages = [self.folder / name for name in PAGES]
        return next(filter(Path.exists, pages), pages[0])

    @property
    def tables(self) -> list[str]:
        """The names that `table` takes."""
        return sorted(path.stem for path in self.folder.glob("*.csv"))

    @property
    def figures(self) -> list[str]:
        """The names of the report's figures, in its order."""
        return list(self._page.plots())

    @property
    def more_figures(self) -> list[str]:
        """The names of the figures that only `figure` draws: other variants' and places' own."""
        shown = self._page.plots()
        return [name for name in self._page.on_request if name not in shown]

    @property
    def findings(self) -> ReportSummary:
        """What the report says, as data: its ``answers``, ``cautions`` and other ``findings``."""
        stored = read_summary(self.folder)
        return stored if stored.title else self._page.summary()  # results from before 0.3

    def table(
        self, name: str, place: str | None = None, variant: str | None = None
    ) -> pd.DataFrame:
        """Return a result table. The manual gives each one's columns and units.

        Parameters
        ----------
        name
            One of `tables`, such as ``shares`` or ``skill``.
        place, variant
            Keep only the rows of this site or region, and of this variant.
        """
        self._require("table", name, self.tables)
        table = read_table(self.folder / f"{name}.csv")
        labels = _labels(table, place, variant)
        if (variant and "variant" not in labels) or (place and labels.keys().isdisjoint(PLACES)):
            raise StudyError(
                f"{name}.csv has no column by which to choose those rows.",
                f"Ask for the whole table. It has: {', '.join(table)}.",
            )
        for column, value in labels.items():
            self._require(f"{column} in {name}.csv called", value, table[column].unique().tolist())
        return _rows(table, place, variant)

    def optional_table(
        self, name: str, place: str | None = None, variant: str | None = None
    ) -> pd.DataFrame:
        """Return a `table` that only some studies or variants write, such as ``failures``.

        If there is no such table, or it lacks the place or the variant, it has no rows.
        """
        table = (
            self.table(name) if name in self.tables else pd.DataFrame(columns=[*PLACES, "variant"])
        )
        return _rows(table, place, variant)

    def shap(self, site: str, variant: str = "base") -> xr.Dataset:
        """Open the SHAP values of one site and variant, lazily.

        Returns
        -------
        xarray.Dataset
            ``totals`` on ``(member, time, feature)`` in log-odds, and the rest that the manual
            lists for the files in ``shap/``.
        """
        path = self.shap_path(site, variant)
        self._require("SHAP file", path.stem, sorted(p.stem for p in path.parent.glob("*.nc")))
        return xr.open_dataset(path)

    def shap_path(self, site: str, variant: str) -> Path:
        """Return where the SHAP values of one site and variant are."""
        return self.folder / "shap" / f"{site}.{variant}.nc"

    def figure(self, name: str, *, use_rcparams: bool = False) -> Figure:
        """Draw one of the report's figures anew, to be restyled and saved.

        Parameters
        ----------
        name
            One of `figures` or `more_figures`, such as ``trier.base.shares``.
        use_rcparams
            Take fonts, sizes and lines from matplotlib's current settings, not from swelter's.
        """
        shown, on_request = self._page.plots(), self._page.on_request
        self._require("figure", name, [*shown, *on_request])
        plot = shown[name] if name in shown else on_request[name]()
        return plot.figure(use_rcparams=use_rcparams)

    def __repr__(self) -> str:
        return f"<Results in {self.folder}: {', '.join(self.tables)}>"

    def _repr_html_(self) -> str:
        return self._page.overview(self.findings, {"Tables": self.tables, "Figures": self.figures})

    @functools.cached_property
    def _page(self) -> Page:
        return load_kind(self.kind).page_in(self)

    def _require(self, what: str, name: str, known: Sequence[str]) -> None:
        if name not in known:
            more = f" and {len(known) - MAX_LISTED:,} more" if len(known) > MAX_LISTED else ""
            raise StudyError(
                f"{self.folder} has no {what} '{name}'.{did_you_mean(name, known)}",
                f"Use one of: {', '.join(known[:MAX_LISTED])}{more}."
                if known
                else "This study writes none.",
            )


def _labels(table: pd.DataFrame, place: str | None, variant: str | None) -> dict[str, str]:
    wanted = dict.fromkeys(PLACES, place) | {"variant": variant}
    return {column: value for column, value in wanted.items() if value and column in table}


def _rows(table: pd.DataFrame, place: str | None, variant: str | None) -> pd.DataFrame:
    for column, value in _labels(table, place, variant).items():
        table = table[table[column] == value]
    return table.reset_index(drop=True)


def open_results(folder: str | Path) -> Results:
    """Return what `swelter.run`, `swelter.compare` or `swelter.event` wrote into a folder.

    Parameters
    ----------
    folder
        Such as ``results/trier``. It may have been moved, and needs no registry.
    """
    results = Results(Path(folder).expanduser().absolute())
    if not (results.tables and results.report.exists()):
        raise StudyError(
            f"{folder} holds no results of swelter.",
            "Name the folder with a study's report.html, by default results/<name>.",
        )
    return results
