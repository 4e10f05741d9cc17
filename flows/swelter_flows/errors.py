"""Failures of the machine and not of the study: a full disk, a dead worker, a lost server."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from swelter.errors import SwelterError
from swelter.util.files import home

RESUME = "then run the same command again: what has finished is kept."
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
DENIED = (errno.EACCES, errno.EPERM, errno.EROFS)
PROBE_BYTES = 16_000_000


class MachineError(SwelterError):
    """Stops the whole run, as every site and variant would meet the same fate."""


@contextmanager
def full_disk_explained(*folders: Path) -> Iterator[None]:
    """Turn whatever a library raises on a full disk into one message.

    netCDF says only "HDF error" and Prefect only "500", so the disks are tried directly.
    """
    try:
        yield
    except Exception as error:
        if isinstance(error, MachineError):
            raise
        reported = _reported(error)
        if reported or not isinstance(error, SwelterError):
            for folder in folders:
                if reason := _refusal(folder):
                    raise _no_room(str(folder), reason) from None
        if reported:
            places = [*map(str, folders), tempfile.gettempdir()]
            raise _no_room(" or ".join(places), reported) from None
        raise


@contextmanager
def denial_explained() -> Iterator[None]:
    """Turn a file that may not be read or written into one message, whichever library met it."""
    try:
        yield
    except SwelterError:
        raise
    except Exception as error:
        for cause in _causes(error):
            if isinstance(cause, OSError) and cause.errno in DENIED and cause.filename:
                raise _denied(Path(os.fsdecode(cause.filename)), str(cause.strerror)) from None
            if "readonly database" in str(cause):
                raise _denied(home(), "its database is read-only") from None
        raise


def _denied(path: Path, reason: str) -> MachineError:
    if path.absolute().is_relative_to(home()):
        remedy = "Set SWELTER_HOME to a folder that you can write to, such as a copy of this one."
        return MachineError(f"{home()}: {reason}.", remedy)
    return MachineError(f"{path}: {reason}.", "Change its permissions, or name another place.")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _no_room(place: str, reason: str) -> MachineError:
    return MachineError(
        f"the disk or quota that holds {place} is full ({reason}).",
        f"Free some space (`swelter models prune` may help), {RESUME}",
    )


def _reported(error: BaseException | None) -> str | None:
    """Return the reason, if an error or any of its causes says that there is no room."""
    reasons = [*map(os.strerror, NO_ROOM), "database or disk is full"]
    # shutil, SQLAlchemy and MLflow pass on only the text of the error that they met.
    return next((r for cause in _causes(error) for r in reasons if r in str(cause)), None)


def _refusal(folder: Path) -> str | None:
    """Return why a folder takes no more data. Free space would not show a quota."""
    existing = next(each for each in (folder, *folder.parents) if each.exists())
    try:
        with tempfile.TemporaryFile(dir=existing) as probe:
            probe.write(os.urandom(PROBE_BYTES))
            os.fsync(probe.fileno())
    except OSError as error:
        return error.strerror if error.errno in NO_ROOM else None
    return None
