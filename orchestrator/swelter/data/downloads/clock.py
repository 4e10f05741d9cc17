"""The clock that all downloads use."""

import logging
import time
from datetime import UTC, date, datetime

log = logging.getLogger(__name__)

WORTH_SAYING_SECONDS = 10


def now() -> float:
    """Return the seconds since 1970."""
    return time.time()


def today() -> date:
    """Return the date in UTC, by which providers publish."""
    return datetime.fromtimestamp(now(), UTC).date()


def sleep(seconds: float) -> None:
    """Let time pass."""
    time.sleep(seconds)


def pause(seconds: float, reason: str) -> None:
    """Wait, and say why if the wait is long enough to look like a hang."""
    level = logging.INFO if seconds >= WORTH_SAYING_SECONDS else logging.DEBUG
    log.log(level, "Waiting %.0f s: %s", seconds, reason)
    sleep(seconds)


def format_duration(seconds: float) -> str:
    """Return a rough length of time, such as ``13 minutes`` or ``3 weeks``."""
    units = {"weeks": 7 * 86400, "days": 86400, "hours": 3600, "minutes": 60}
    fitting = (
        f"{seconds / size:.0f} {unit}" for unit, size in units.items() if seconds >= 2 * size
    )
    return next(fitting, "a minute")
