"""The two tails of a distribution. Study files name them, so this imports nothing slow."""

from typing import Literal

Tail = Literal["hot", "cold"]


def sign_of(tail: Tail) -> int:
    """Return the factor that turns a tail's extremes into maxima."""
    return 1 if tail == "hot" else -1
