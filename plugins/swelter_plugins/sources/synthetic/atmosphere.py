"""Gridded fields: a seasonal mean plus waves that travel east and slowly lose their shape."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from swelter_plugins.sources.synthetic.forcing import GLOBAL_KELVIN_PER_100_PPM, excess_co2
from swelter_plugins.sources.synthetic.processes import Series, Simulation, remember
from swelter_plugins.sources.synthetic.settings import PlantedSite, World

Waves = NDArray[np.complex64]
"""Amplitudes on ``(time, meridional, zonal)`` of a field with unit variance everywhere."""

ZONAL = np.arange(1, 13)
MERIDIONAL = np.arange(-12, 13, 2)
# A Gaussian spectrum, which makes highs and lows about 2,500 km across.
_POWER = np.exp(-0.5 * ((MERIDIONAL[:, None] / 7) ** 2 + (ZONAL / 6) ** 2))
SPECTRUM = _POWER / _POWER.sum()

DEGREES_A_DAY = 5
DAILY_PERSISTENCE = 0.85
RIDGE_RADIUS = 4
"""Standard deviation of the planted pattern, in degrees of arc."""
RIDGING_RADIUS = 7
OCEAN_MEMORY_DAYS = 45


class Lift(NamedTuple):
    """How far the places' heat lifts the 500 hPa surface: the product of the two, in metres."""

    heat: NDArray[np.float32]
    """``(time, place)``, in kelvin."""
    domes: NDArray[np.float32]
    """``(place, lat, lon)``, in metres per kelvin."""


@dataclass(frozen=True)
class Climatology:
    """A field's mean and spread, and how closely its weather follows that of g500."""

    units: str
    mean: float
    """At 45 degrees, over the year."""
    poleward: float
    """Change per degree of latitude."""
    seasonal: float
    """Amplitude of the seasonal cycle at 45 degrees."""
    sd: float
    """The standard deviation of daily anomalies at 45 degrees."""
    like_g500: float
    """Correlation with the g500 anomaly of the same cell."""
    rise: float = 0
    """Change for each metre that warming lifts the 500 hPa surface."""


def climatology(name: str) -> Climatology | None:
    """Return the climatology of a gridded variable, or None if there is no such field."""
    if name == "psl":
        return Climatology("Pa", 101_600, -12, -100, 700, 0.5)
    if name == "ts":
        return Climatology("degC", 13, -0.6, 6, 1.2, 0)
    level = re.fullmatch(r"([gt])([1-9]\d{0,2}|1000)", name)
    if not level:
        return None
    hpa = int(level[2])
    km = 44.3 * (1 - (hpa / 1016) ** 0.19)  # the standard atmosphere
    nearness = math.exp(-0.5 * abs(math.log(hpa / 500)))
    if level[1] == "t":
        return Climatology("K", max(288 - 6.5 * km, 217), -0.5, 7, 3.5, 0.6 * nearness, 1 / 20)
    # A layer expands in proportion to the logarithm of its pressures' ratio.
    rise = 9.807 * math.log(1016 / hpa) / math.log(1016 / 500)
    return Climatology("m2 s-2", 9807 * km, -20 * km, 220 * km, 450 + 70 * km, nearness, rise)


def grid(world: World) -> tuple[Series, Series]:
    """Return the latitudes and longitudes of the cell centres."""
    area, step = world.domain, world.resolution
    lat = np.arange(area.south, area.north + step / 1000, step)
    lon = np.arange(area.west, min(area.east + step / 1000, area.west + 360 - step / 2), step)
    return lat.round(6), lon.round(6)


@lru_cache(maxsize=2)
def _independent_waves(simulation: Simulation, name: str) -> Waves:
    shape = (len(simulation.time), *SPECTRUM.shape, 2)
    shocks = simulation.stream(name).standard_normal(shape, np.float32).view(np.complex64)[..., 0]
    shocks *= np.sqrt(SPECTRUM * (1 - DAILY_PERSISTENCE**2)).astype(np.float32)
    step = DAILY_PERSISTENCE * np.exp(-1j * ZONAL * np.radians(DEGREES_A_DAY))
    return remember(shocks, step.astype(np.complex64))


def waves(simulation: Simulation, name: str, like_g500: float = 1) -> Waves:
    """Return a field's weather: partly that of g500, and for the rest its own."""
    shared = _independent_waves(simulation, "g500")
    if like_g500 == 1:
        return shared
    independent = _independent_waves(simulation, name)
    return np.float32(like_g500) * shared + np.float32(math.sqrt(1 - like_g500**2)) * independent


def _harmonics(wavenumbers: NDArray[np.int_], degrees: Series) -> NDArray[np.complex64]:
    return np.exp(1j * np.outer(wavenumbers, np.radians(degrees))).astype(np.complex64)


def bell(world: World, lat: float, lon: float, radius: float, east: float = 0) -> xr.DataArray:
    """Return a Gaussian on ``(lat, lon)`` that is 1 at a point ``east`` degrees east of a place."""
    lats, lons = grid(world)
    across = ((lons - lon - east + 180) % 360 - 180) * np.cos(np.radians(lat))
    values = np.exp(-0.5 * ((lats[:, None] - lat) ** 2 + across**2) / radius**2)
    return xr.DataArray(values, {"lat": lats, "lon": lons}, name="pattern")


def ridge(world: World, site: PlantedSite) -> xr.DataArray:
    """Return the planted pattern: a bell overhead, or where tomorrow's air is today."""
    east = 0 if site.buildup else -DEGREES_A_DAY / 2
    weights = bell(world, site.lat, site.lon, RIDGE_RADIUS, east)
    return weights / weights.to_numpy().sum()


def southerly(world: World, site: PlantedSite) -> xr.DataArray:
    """Return the pattern of pressure that brings air from the south: high east, low west."""
    east, west = (
        bell(world, site.lat, site.lon, RIDGE_RADIUS, sign * DEGREES_A_DAY) for sign in (1, -1)
    )
    return east - west


def ridging(world: World) -> NDArray[np.float64]:
    """Return ``(lat, lon)``: by how many standard deviations g500 grows per 100 ppm."""
    middle = sum(world.domain.lat) / 2, sum(world.domain.lon) / 2
    places = [middle] if world.cells else [(s.lat, s.lon) for s in world.sites.values()]
    bells = [bell(world, lat, lon, RIDGING_RADIUS) for lat, lon in places]
    return world.ridging * GLOBAL_KELVIN_PER_100_PPM * np.max(bells, axis=0)


def pattern_index(
    world: World, simulation: Simulation, pattern: xr.DataArray, name: str = "g500"
) -> Series:
    """Return a weighted sum of a field's weather, without any rise or lift, at unit variance."""
    normal = climatology(name)
    assert normal
    lat, lon = pattern["lat"].to_numpy(), pattern["lon"].to_numpy()
    response = _harmonics(MERIDIONAL, lat) @ pattern.to_numpy() @ _harmonics(ZONAL, lon).T
    sd = np.sqrt((SPECTRUM * np.abs(response) ** 2).sum())
    response /= sd
    index = np.einsum("tmz,mz->t", waves(simulation, name, normal.like_g500), response).real
    if not world.ridging:
        return index
    trend = normal.like_g500 * (pattern.to_numpy() * ridging(world)).sum() / sd
    return index + trend * excess_co2(simulation) / 100


def ocean_index(simulation: Simulation) -> Series:
    """Return the slow, standardised temperature anomaly of the ocean patch."""
    return simulation.red_noise("ocean", OCEAN_MEMORY_DAYS)


class Field:
    """One gridded variable, which is drawn on the grid a year at a time."""

    def __init__(
        self,
        world: World,
        simulation: Simulation,
        name: str,
        normal: Climatology,
        lift: Lift | None = None,
    ) -> None:
        self.normal, self.lift = normal, lift
        self.lat, self.lon = grid(world)
        self.unevenness = 1 + world.rise_gradient * np.linspace(-1, 1, len(self.lat))
        self.ridging = normal.like_g500 * ridging(world) if world.ridging else None
        self.warming = excess_co2(simulation) / 100
        self.summer = simulation.summer
        self.risen = normal.rise * world.rise * excess_co2(simulation) / 100
        self.waves = waves(simulation, name, normal.like_g500)
        self.ocean = ocean_index(simulation) if name == "ts" else None
        patch = world.ocean
        self.in_patch = np.outer(
            (patch.south <= self.lat) & (self.lat <= patch.north),
            (self.lon - patch.west) % 360 <= patch.east - patch.west,
        )

    def on(self, days: slice) -> NDArray[np.float32]:
        """Return the values of some days on ``(time, lat, lon)``."""
        by_row = _harmonics(MERIDIONAL, self.lat).T @ self.waves[days]
        along = _harmonics(ZONAL, self.lon)
        anomaly = by_row.view(np.float32) @ np.stack([along.real, -along.imag], 1).reshape(
            -1, len(self.lon)
        )
        if self.ocean is not None:
            anomaly[:, self.in_patch] *= 0.6
            anomaly[:, self.in_patch] += 0.8 * self.ocean[days, None]
        if self.ridging is not None:
            anomaly += self.warming[days, None, None] * self.ridging
        normal, poleward = self.normal, np.abs(self.lat) - 45
        summer = self.summer[days, None] * np.clip(self.lat / 45, -1, 1)
        mean = normal.mean + normal.poleward * poleward + normal.seasonal * summer
        mean += self.risen[days, None] * self.unevenness
        anomaly *= (normal.sd * (1 + poleward / 60) * (1 - 0.25 * summer))[..., None]
        anomaly += mean[..., None]
        if self.lift:
            anomaly += normal.rise * np.tensordot(self.lift.heat[days], self.lift.domes, 1)
        return anomaly
