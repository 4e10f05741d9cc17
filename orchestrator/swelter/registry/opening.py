"""Making sure, before any training, that its results can be registered."""

from swelter.registry.servers import check_server
from swelter.registry.store import connect, is_embedded, tracking_uri, writer_lock
from swelter.util.files import home, remove


def open_registry() -> None:
    """Create the home's registry if it is new, or check the one that the environment names."""
    if any(home().glob(".partial-*")):
        with writer_lock():  # under which they are made, so their makers are gone
            for leftover in home().glob(".partial-*"):
                remove(leftover)
    check_registry()
    connect()


def check_registry() -> None:
    """Refuse a registry outside the home that does not answer now."""
    if not is_embedded():
        check_server(tracking_uri())
