"""The report of a forecast study. It is made from the result files in a folder alone."""

from pathlib import Path

from swelter.forecast.report.pages import report_page
from swelter.report.page import RunMap, write_page
from swelter.results import Results

__all__ = ["write_report"]


def write_report(folder: Path, run_map: RunMap = map) -> Path:
    """Write ``report.html`` and ``figures/`` into a folder of results, and return the page's path.

    ``run_map`` draws the figures: an executor's ``map`` spreads them over its processes.
    """
    return write_page(report_page(Results(folder)), folder / "report.html", run_map)
