"""Pieces of the readers' messages."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from pathlib import Path

from swelter.data.vocabulary import common_meaning, quantity
from swelter.errors import DataError


def listed(items: Iterable[object], most: int = 30) -> str:
    """Join some distinct items with commas, and count those beyond the first few."""
    words = list(dict.fromkeys(map(str, items)))
    more = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more


def file_names(paths: Iterable[Path]) -> str:
    """Name some files briefly."""
    return listed((path.name for path in paths), most=3)


def require_variables(wanted: Iterable[str], present: Collection[str], origin: str) -> None:
    """Refuse the first of the wanted variables that is not present, listing those that are."""
    for name in wanted:
        if name in present:
            continue
        alike = [word for word in present if getattr(common_meaning(word), "name", "") == name]
        alike = alike or [word for word in present if quantity(word) is None]
        example = next(iter(get_close_matches(name, alike, n=1, cutoff=0.5)), "...")
        raise DataError(
            f"{origin} has no variable {name}. It has: {listed(present) or 'none'}. If {name} is "
            f"there under another name, add `variables: {{{name}: {{name: {example}, "
            "units: ...}}` to the source."
        )
