"""The one folder that holds swelter's state."""

import os
from pathlib import Path


def home() -> Path:
    """Return ``SWELTER_HOME``, by default ``./mlruns``, as an absolute path."""
    return Path(os.environ.get("SWELTER_HOME") or "mlruns").expanduser().resolve()
