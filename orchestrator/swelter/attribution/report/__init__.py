"""The pages of an attribution study. Each is made from the result files in a folder alone."""

from pathlib import Path

from swelter.attribution.report.event_page import event_page
from swelter.attribution.report.pages import comparison_page, report_page
from swelter.report.page import RunMap, write_page
from swelter.results import Results

__all__ = ["write_comparison", "write_event", "write_report"]


def write_report(folder: Path, run_map: RunMap = map) -> Path:
    """Write ``report.html`` and ``figures/`` into a folder of results, and return the page's path.

    ``run_map`` draws the figures: an executor's ``map`` spreads them over its processes.
    """
    return write_page(report_page(Results(folder)), folder / "report.html", run_map)


def write_comparison(folder: Path, run_map: RunMap = map) -> Path:
    """Write the verdicts and the robustness section alone, as ``comparison.html``."""
    return write_page(comparison_page(Results(folder)), folder / "comparison.html", run_map)


def write_event(folder: Path) -> Path:
    """Write the case study in a folder's ``event.nc`` as ``event.html``, with its figure."""
    return write_page(event_page(folder / "event.nc"), folder / "event.html")
