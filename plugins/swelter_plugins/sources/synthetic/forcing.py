"""What every site shares: CO2, the warming that follows it, and a climate index."""

import numpy as np

from swelter_plugins.sources.synthetic.processes import Series, Simulation, remember

GLOBAL_KELVIN_PER_100_PPM = 1.0
INDEX_MEMORY_DAYS = 15
YEARLY_PERSISTENCE = 0.4


def co2(simulation: Simulation) -> Series:
    """Return daily CO2 in ppm, rising much as the real record does."""
    day = simulation.time.day_of_year.to_numpy()
    return _co2_trend(simulation.time.year.to_numpy() + day / 365.25) + 3 * np.cos(
        2 * np.pi * (day - 105) / 365.25
    )


def excess_co2(simulation: Simulation) -> Series:
    """Return, for each day, its year's midsummer CO2 above 330 ppm.

    The global mean's variability is added as the ppm that would warm as much.
    """
    year = simulation.time.year.to_numpy()
    shocks = simulation.stream("gmst").standard_normal(year[-1] - year[0] + 1)
    kelvin = remember(shocks * np.sqrt(1 - YEARLY_PERSISTENCE**2), YEARLY_PERSISTENCE)
    natural = 100 * simulation.variability / GLOBAL_KELVIN_PER_100_PPM * kelvin[year - year[0]]
    return _co2_trend(year + 0.54) - 330 + natural


def gmst(simulation: Simulation) -> Series:
    """Return the global mean temperature anomaly in degC, which is constant within a year."""
    return 0.2 + GLOBAL_KELVIN_PER_100_PPM * excess_co2(simulation) / 100


def index(simulation: Simulation) -> Series:
    """Return a standardised daily index that is independent of the fields."""
    return simulation.red_noise("index", INDEX_MEMORY_DAYS)


def _co2_trend(year: Series) -> Series:
    since = np.maximum(year - 1900, 0) / 100
    return 296 + 20 * since + 51 * since**3.3
