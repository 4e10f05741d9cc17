"""The download clients are an optional extra."""

from importlib import import_module

from swelter.errors import PluginError


def require_extra(module: str, provider: str) -> None:
    """Import a module of the extra `download`, or raise with the command that installs it."""
    try:
        import_module(module)
    except ImportError as error:
        raise PluginError(
            f"Downloading from {provider} needs the extra `download` ({error}).",
            "Install it with: pip install 'swelter[download]'",
        ) from None
