"""What a study asks of one of its sources."""

from dataclasses import dataclass

from swelter.extension.source import Request

__all__ = ["DataRequest", "Request"]


@dataclass(frozen=True)
class DataRequest:
    """A request, addressed to one of a study's sources."""

    data: str
    """The source's name under ``data`` in the study file."""
    request: Request
