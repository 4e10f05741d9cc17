"""A record's fit with its resamples, and the numbers that it gives for an event."""

from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from swelter.climate.tails import Tail, sign_of
from swelter.errors import DataError
from swelter.extremes.gev import GEV, Array
from swelter.extremes.likelihood import fit_gev

CONFIDENCE = 0.95
RESAMPLES = 1000
MAX_LOWER_BOUND = 1000
"""No interval claims that a ratio, or its inverse, or a return period, is surely above this.

All resamples may put an event beyond a ceiling, but no record of some decades proves it impossible.
"""


class Estimate(NamedTuple):
    """A best estimate and its 95% interval. Any of the three may be infinite."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, value: ArrayLike, resampled: Array) -> Self:
        """Return a value with the interval of its resamples."""
        low, high = interval(np.ravel(resampled))
        return cls(np.asarray(value).item(), float(low), float(high))

    def named(self, name: str) -> dict[str, float]:
        """Return the three as ``NAME``, ``NAME_low`` and ``NAME_high``."""
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


def interval(resampled: Array) -> tuple[Array, Array]:
    """Return the bounds along the first axis. They are order statistics, so infinities stay."""
    ordered = np.sort(resampled, axis=0)
    outside = int((1 - CONFIDENCE) / 2 * (len(ordered) - 1))
    return ordered[outside], ordered[-1 - outside]


@dataclass(frozen=True)
class EventNumbers:
    """How an event stands in one climate, and against a cooler one."""

    magnitude: Estimate
    """The event's value in degC. The resamples hold it fixed."""
    return_period: Estimate
    """In years. Infinite if the fit deems the event impossible."""
    probability_ratio: Estimate
    """How many times as likely it is as in the cooler climate. Infinite if it is impossible there,
    and NaN if in both."""
    intensity_change: Estimate
    """By how many degC it is warmer than an equally rare event in the cooler climate."""

    def table(self) -> pd.DataFrame:
        """Return the columns ``quantity, value, low, high``."""
        rows = [(field.name, *getattr(self, field.name)) for field in fields(self)]
        return pd.DataFrame(rows, columns=["quantity", *Estimate._fields])

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> Self:
        """Return the numbers that `table` lists."""
        rows = table.set_index("quantity")[list(Estimate._fields)]
        return cls(*(Estimate(*map(float, rows.loc[field.name])) for field in fields(cls)))


@dataclass(frozen=True)
class Fit:
    """A GEV whose location follows the global mean and any further covariates.

    A *climate* is a value for each covariate, the global mean first, as a departure from the
    event's year. So the event's own climate is all zeros.
    """

    tail: Tail
    covariates: tuple[str, ...]
    best: GEV
    """Fitted to the record. For the cold tail, to its negative."""
    resampled: GEV
    """Fitted to resamples of its years: those that converged."""
    failed: int
    """How many resamples did not."""

    def climate(self, warmer_by: float = 0) -> Array:
        """Return the event's climate with the global mean raised by so many degC."""
        return np.eye(len(self.covariates))[0] * warmer_by

    def numbers(
        self, magnitude: float, change: float, climate: Array | None = None
    ) -> EventNumbers:
        """Return an event's return period, probability ratio and change in intensity.

        Parameters
        ----------
        magnitude
            The event's value in degC.
        change
            By how many degC the global mean is lower in the climate that it is compared with.
        climate
            The climate in which it happens. By default that of the fitted event's year.
        """
        now = self.climate() if climate is None else climate
        both, sign = np.stack([now, now - self.climate(change)]), sign_of(self.tail)

        def three(gev: GEV) -> tuple[Array, Array, Array]:
            chance, cooler = gev.exceedance(sign * magnitude, both).T
            shift = gev.slopes[:, 0] * change
            # A resample may rule it out in both: take the limit as it nears the higher ceiling.
            limit = np.select([shift > 0, shift < 0], [np.inf, 0.0], 1.0)
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                ratio = np.where(chance + cooler > 0, chance / cooler, limit)
                return 1 / chance, ratio, sign * shift

        period, ratio, shift = map(Estimate.of, three(self.best), three(self.resampled))
        bounded = Estimate(
            ratio.value, min(ratio.low, MAX_LOWER_BOUND), max(ratio.high, 1 / MAX_LOWER_BOUND)
        )
        possible = self.best.exceedance(sign * magnitude, both).any()
        return EventNumbers(
            Estimate(magnitude, magnitude, magnitude),
            period._replace(low=min(period.low, MAX_LOWER_BOUND)),
            bounded if possible else Estimate(np.nan, np.nan, np.nan),
            shift,
        )

    def levels(self, periods: ArrayLike, climate: Array) -> tuple[Array, Array, Array]:
        """Return the levels in degC for some return periods, and their lower and upper bounds."""
        sign = sign_of(self.tail)
        low, high = interval(sign * self.resampled.level(periods, climate))
        return sign * self.best.level(periods, climate)[0], low, high

    def parameters(self) -> dict[str, Estimate]:
        """Return ``location``, ``scale``, ``shape`` and, as ``slope_NAME``, each covariate's slope.

        The location is that of the event's year. It and the slopes are in degC of the data, for
        either tail.
        """

        def named(gev: GEV) -> dict[str, Array]:
            sign = sign_of(self.tail)
            slopes = zip(self.covariates, sign * gev.slopes.T, strict=True)
            fixed = {"location": sign * gev.intercept, "scale": gev.scale, "shape": gev.shape}
            return fixed | {f"slope_{name}": slope for name, slope in slopes}

        resampled = named(self.resampled)
        return {name: Estimate.of(best, resampled[name]) for name, best in named(self.best).items()}


def fit_record(
    extremes: pd.Series,
    covariates: pd.DataFrame,
    tail: Tail = "hot",
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Fit:
    """Fit yearly extremes by maximum likelihood, and again to resamples of their years.

    Parameters
    ----------
    extremes
        Each year's maximum, or its minimum for the cold tail, in degC. Indexed by year.
    covariates
        For at least those years: the global mean in the first column, then any others. Each as a
        departure from the event's year.
    tail
        ``hot`` or ``cold``.
    resamples, seed
        How many times the years are drawn with replacement, and from which random stream.

    Raises
    ------
    DataError
        If no GEV can be fitted to them.
    """
    values = sign_of(tail) * extremes.to_numpy(float)
    design = covariates.loc[extremes.index].to_numpy(float)
    best, converged = fit_gev(values[None], design)
    drawn = np.random.default_rng(seed).integers(len(values), size=(resamples, len(values)))
    refits, kept = fit_gev(values[drawn], design[drawn])
    resampled = refits[kept]
    if not converged[0] or len(resampled) < resamples / 2:
        raise DataError(
            f"No extreme-value distribution fits these {len(values)} years.",
            "Check that the yearly extremes are not mostly one value, that each covariate varies, "
            "and that none repeats another.",
        )
    return Fit(tail, tuple(covariates.columns), best, resampled, resamples - len(resampled))
