"""Pieces of the readers' messages."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from pathlib import Path

from swelter.data.vocabulary import common_meaning, quantity
from swelter.errors import DataError

UNPACKED = ".unpacked"
"""An archive's members lie in a temporary folder that has its name, and this after it."""


def listed(items: Iterable[object], most: int = 30) -> str:
    """Join some distinct items with commas, and count those beyond the first few."""
    words = list(dict.fromkeys(map(str, items)))
    more = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more


def file_name(path: Path) -> str:
    """Name a file briefly; the member of an archive, as ``reply.zip/data_0.nc``."""
    archive = next((folder for folder in path.parents if folder.suffix == UNPACKED), None)
    return f"{archive.stem}/{path.name}" if archive else path.name


def file_names(paths: Iterable[Path]) -> str:
    """Name some files briefly."""
    return listed(map(file_name, dict.fromkeys(paths)), most=3)


def require_variables(wanted: Iterable[str], present: Collection[str], origin: str) -> None:
    """Refuse the first of the wanted variables that is not present, listing those that are."""
    for name in wanted:
        if name in present:
            continue
        alike = [word for word in present if getattr(common_meaning(word), "name", "") == name]
        alike = alike or [word for word in present if quantity(word) is None]
        example = next(iter(get_close_matches(name, alike, n=1, cutoff=0.5)), "...")
        raise DataError(
            f"{origin} has no variable {name}. It has: {listed(present) or 'none'}.",
            f"If {name} is "
            f"there under another name, add `variables: {{{name}: {{name: {example}, "
            "units: ...}}` to the source.",
        )
