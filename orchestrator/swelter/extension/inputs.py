"""The arrays that go into a network, and the attributions that come out of an explainer."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Days = NDArray[np.intp]
"""Positions along the ``day`` axis of some `Inputs`; one may stand more than once."""


@dataclass(frozen=True)
class Layout:
    """What each input of a network is."""

    scalars: tuple[str, ...]
    """Names, such as ``spi30`` and ``co2``. There may be none."""
    fields: tuple[str, ...]
    """Names, such as ``g500``; a lag other than one day is in the name, as ``g500_lag2``."""
    lat: tuple[float, ...]
    """Cell centres in degrees north, ascending."""
    lon: tuple[float, ...]
    """Cell centres in degrees east, ascending."""
    site: tuple[float, float]
    """Latitude and longitude of the site, in the grid's longitude convention."""

    @property
    def field_shape(self) -> tuple[int, int, int]:
        """The sizes of ``(field, lat, lon)``."""
        return len(self.fields), len(self.lat), len(self.lon)


@dataclass(frozen=True)
class Inputs:
    """Standardised inputs. The fields may be a read-only memory map shared between processes."""

    scalars: Floats
    """``(day, scalar)``."""
    fields: Floats
    """``(day, field, lat, lon)``."""

    def __len__(self) -> int:
        return len(self.scalars)

    def take(self, days: Days | slice) -> "Inputs":
        """Return a copy of some days, or a view of a slice."""
        return Inputs(np.asarray(self.scalars[days]), np.asarray(self.fields[days]))


@dataclass(frozen=True)
class Attribution:
    """One network's log-odds on some days, shared out among its inputs."""

    scalars: Floats
    """``(day, scalar)``."""
    fields: Floats
    """``(day, field)``, each summed over its cells; or ``(day, 1)`` for all fields together."""
    maps: Floats | None = None
    """``(day, field, lat, lon)``, from an explainer that resolves cells."""

    @classmethod
    def zeros(cls, days: Inputs, *, maps: bool) -> "Attribution":
        """Return zeros for each scalar and field of some days, to `add` parts to."""
        shape = days.fields.shape
        return cls(
            np.zeros(days.scalars.shape, np.float32),
            np.zeros(shape[:2], np.float32),
            np.zeros(shape, np.float32) if maps else None,
        )

    def add(self, days: slice, part: "Attribution") -> None:
        """Add a part to some days, in place."""
        self.scalars[days] += part.scalars
        self.fields[days] += part.fields
        if self.maps is not None and part.maps is not None:
            self.maps[days] += part.maps


@dataclass(frozen=True)
class PathPoints:
    """Points on the straight lines from background days to explained days, and their weights.

    Draw ``k`` of day ``d`` lies at ``origin + fractions[d, k] * (day - origin)``.
    """

    origins: Days
    """``(draw)``: the background day that a draw starts from, the same for every explained day."""
    fractions: Floats
    """``(day, draw)``: how far along the line, from 0 at the origin to 1 at the day."""
    weights: Floats
    """``(draw)``, summing to one."""
