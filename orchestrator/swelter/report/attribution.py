"""The public path of the functions that write an attribution's pages."""

from swelter.attribution.report import write_comparison, write_event, write_report

__all__ = ["write_comparison", "write_event", "write_report"]
