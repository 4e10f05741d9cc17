"""A site's rain, soil and temperature, and the planted terms that make its days hot."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from swelter_plugins.sources.synthetic import atmosphere
from swelter_plugins.sources.synthetic.processes import Series, Simulation, mean_before, remember
from swelter_plugins.sources.synthetic.settings import World

KELVIN_PER_LOG_ODDS = 1.0
SOIL_DAYS = 7
LOWER_LAYERS_MEMORY_DAYS = (25, 90)


@dataclass(frozen=True)
class Regime:
    """What sets a humid site apart from a desert."""

    tasmax: float
    """Yearly mean, in degC."""
    wet_days: float
    """The share of days with rain."""
    drying_days: float
    """Memory of the top soil."""
    dry_soil: float
    """What the soil holds after a long drought, in m3 m-3."""
    usual_water: float
    """What it holds beyond that on average."""


REGIMES = {"humid": Regime(16, 0.4, 12, 0.14, 0.12), "desert": Regime(28, 0.02, 4, 0.02, 0.002)}


def co2(simulation: Simulation) -> Series:
    """Return daily CO2 in ppm, rising much as the real record does."""
    day = simulation.time.day_of_year.to_numpy()
    return _co2_trend(simulation.time.year.to_numpy() + day / 365.25) + 3 * np.cos(
        2 * np.pi * (day - 105) / 365.25
    )


def _co2_trend(year: Series) -> Series:
    since = np.maximum(year - 1900, 0) / 100
    return 296 + 20 * since + 51 * since**3.3


class Surface:
    """The daily series of one site. Each is computed when it is first asked for."""

    def __init__(self, world: World, simulation: Simulation, name: str) -> None:
        self.world, self.simulation, self.name = world, simulation, name
        self.site = world.sites[name]
        self.regime = REGIMES[self.site.climate]
        self.summer = simulation.summer * np.clip(self.site.lat / 45, -1, 1)

    def _stream(self, purpose: str) -> np.random.Generator:
        return self.simulation.stream(f"{self.name}/{purpose}")

    @cached_property
    def _ridge(self) -> Series:
        return atmosphere.pattern_index(self.simulation, atmosphere.ridge(self.world, self.site))

    @cached_property
    def _showers(self) -> Series:
        """Rain without its seasonal cycle, 1 on an average wet day. A ridge makes it rarer."""
        days = len(self.summer)
        lift = 0.95 * self._stream("wet").standard_normal(days) - 0.31 * self._ridge
        wet = lift > NormalDist().inv_cdf(1 - self.regime.wet_days)
        return wet * self._stream("rain").gamma(2, 0.5, days)

    @cached_property
    def _wetness(self) -> list[Series]:
        """Each layer's water as a multiple of its mean. A layer is fed by the one above."""
        layers = [self._showers / self.regime.wet_days]
        for memory in (self.regime.drying_days, *LOWER_LAYERS_MEMORY_DAYS):
            kept = np.exp(-1 / memory)
            layers.append(1 + remember((layers[-1] - 1) * (1 - kept), kept))
        return layers[1:]

    def _soil(self, layer: int) -> Series:
        water = self.regime.usual_water * (1 - 0.15 * self.summer)
        return self.regime.dry_soil + water * self._wetness[layer]

    @cached_property
    def terms(self) -> dict[str, Series]:
        """Each planted feature's additive term in the log-odds that a day is extreme."""
        # The spread of a weekly mean of the top soil, were the showers independent.
        kept = np.exp(-1 / self.regime.drying_days)
        variance = (1.5 / self.regime.wet_days - 1) * (1 - kept) / (1 + kept)
        apart = np.abs(np.subtract.outer(range(SOIL_DAYS), range(SOIL_DAYS)))
        soil_sd = np.sqrt(variance * np.mean(kept**apart))
        dryness = (1 - mean_before(self._wetness[0], 1, SOIL_DAYS)) / soil_sd
        midsummer_co2 = _co2_trend(self.simulation.time.year.to_numpy() + 0.54)
        return {
            "g500": self.site.circulation * mean_before(self._ridge, 1, 1),
            "swvl1": self.site.land * dryness,
            "co2": self.site.forcing * (midsummer_co2 - 330) / 100,
        }

    @cached_property
    def _heat(self) -> Series:
        """The tasmax anomaly. Logistic noise makes the terms the log-odds of passing any level."""
        noise = self._stream("heat").logistic(size=len(self.summer))
        return KELVIN_PER_LOG_ODDS * (sum(self.terms.values()) + noise)

    @cached_property
    def tasmax(self) -> Series:
        """Daily maximum temperature, in degC."""
        return self.regime.tasmax + 11 * self.summer + self._heat

    @cached_property
    def tas(self) -> Series:
        """Daily mean temperature, in degC. The ocean acts on it through the nights."""
        ocean = mean_before(atmosphere.ocean_index(self.simulation), 7, 28)
        nights = self.site.teleconnection * ocean + self.simulation.red_noise(f"{self.name}/tas", 2)
        return self.tasmax - np.maximum(6 + 0.4 * self._heat - nights, 0.5)

    @property
    def tasmin(self) -> Series:
        """Daily minimum temperature, in degC."""
        return 2 * self.tas - self.tasmax

    @property
    def pr(self) -> Series:
        """Rain, in mm/day."""
        return 5 * (1 - 0.15 * self.summer) * self._showers

    @property
    def swvl1(self) -> Series:
        """Water in the top soil, in m3 m-3."""
        return self._soil(0)

    @property
    def swvl2(self) -> Series:
        """Water in the middle layer, in m3 m-3."""
        return self._soil(1)

    @property
    def swvl3(self) -> Series:
        """Water in the deep layer, in m3 m-3."""
        return self._soil(2)
