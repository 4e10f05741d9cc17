"""The download clients are an optional extra."""

from collections.abc import Iterator
from contextlib import contextmanager

from swelter.errors import PluginError


@contextmanager
def needs_extra(provider: str) -> Iterator[None]:
    """Turn a failed import of a client into the command that installs it."""
    try:
        yield
    except ImportError as error:
        raise PluginError(
            f"Downloading from {provider} needs the extra `download` ({error}).",
            "Install it with: pip install 'swelter[download]'",
        ) from None
