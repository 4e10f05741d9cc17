"""Variables that a file lacks, but that follow from another which it has."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from swelter.data.stamps import Stamps, distinct, resolves_extremes

Part = TypeVar("Part", bound=Any)
"""A dataclass with a ``name``: a table's column, or a gridded file's field."""


@dataclass(frozen=True)
class Derivation:
    """A daily statistic of another variable's steps. The vocabulary says which statistic."""

    source: str
    suffices: Callable[[Stamps], bool]
    """Whether the source's time stamps are close enough to give it."""


DERIVED = {
    "tasmax": Derivation("tas", resolves_extremes),
    "tasmin": Derivation("tas", resolves_extremes),
}


def with_derived(
    contents: Mapping[str, Sequence[Part]], records: Callable[[Sequence[Part]], Iterable[Stamps]]
) -> dict[str, Sequence[Part]]:
    """Add each variable of `DERIVED` that some files can give, and do not hold themselves.

    Parameters
    ----------
    contents
        The parts of each variable, by its name.
    records
        Returns the time stamps of each record that some parts make. All must suffice.
    """
    complete = dict(contents)
    for name, derivation in DERIVED.items():
        parts = contents.get(derivation.source)
        if name in contents or not parts:
            continue
        if all(derivation.suffices(distinct(s[~np.isnat(s)])) for s in records(parts)):
            complete[name] = [replace(part, name=name) for part in parts]
    return complete
