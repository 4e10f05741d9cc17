"""Staying within a provider's allowance of calls."""

import json
from collections.abc import Mapping
from pathlib import Path

from swelter.data.downloads import clock
from swelter.data.downloads.retries import LONGEST_WAIT_SECONDS, RESUMES
from swelter.errors import DownloadError
from swelter.util.files import atomically


class Budget:
    """A record of recent calls, kept on disk because the allowance outlasts a process.

    Parameters
    ----------
    limits
        The calls allowed in a window, by the window's length in seconds.
    """

    def __init__(self, provider: str, ledger: Path, limits: Mapping[int, float]) -> None:
        self.provider = provider
        self.ledger = ledger
        self.limits = limits

    def spend(self, calls: float) -> None:
        """Wait until some calls fit in every window, and enter them."""
        entries = json.loads(self.ledger.read_text()) if self.ledger.exists() else []
        entries = [entry for entry in entries if entry[0] > clock.now() - max(self.limits)]
        wait = max(self._wait(entries, calls, window) for window in self.limits)
        if wait > LONGEST_WAIT_SECONDS:
            raise DownloadError(
                f"{self.provider}'s allowance is used up.",
                f"Try again in {wait / 3600:.0f} hours. {RESUMES}",
            )
        if wait > 0:
            clock.pause(wait, f"keeping within {self.provider}'s allowance")
        with atomically(self.ledger) as ledger:
            ledger.write_text(json.dumps([*entries, (clock.now(), calls)]))

    def _wait(self, entries: list[list[float]], calls: float, window: int) -> float:
        """Return the seconds until the newest entry that does not fit has left a window."""
        for when, spent in reversed(entries):
            calls += spent
            if calls > self.limits[window]:
                return when + window - clock.now()
        return 0
